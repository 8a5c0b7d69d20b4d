"""Screen recordings of the road view. They become demonstrations with frames only."""

import contextlib
import itertools
import math
import re
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np

from recorder.config import ImportConfig
from recorder.episode import Episode
from recorder.importing.log import MIN_STEPS, Maker, Notes, Place, to_frame
from torcs_sim.errors import DriveError
from torcs_sim.race import STEP_S

NAME = "an MP4, MOV, MKV or WebM video"
SUFFIXES = ".mp4", ".m4v", ".mov", ".mkv", ".webm"  # not AVI, which does not say when its frames are shown
# FFmpeg goes by the content, and a playlist would have it open other files and addresses.
PLAIN_FILES = {"format_whitelist": "mov,matroska", "max_pixels": str(8192 * 4320)}
ROUNDING_S = 0.002  # of the frames' times, in a container that counts milliseconds
MAX_STILL_S = 60


def recognises(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def read(path: Path, config: ImportConfig, notes: Notes) -> Iterator[Maker]:
    place, ranges_s = Place.of(config, "video", notes, in_torcs=True, quality="full"), list(map(_range_s, config.time))
    for start_s, end_s in ranges_s or [(0, math.inf)]:
        with contextlib.closing(_frames(path, start_s, end_s, config.crop)) as frames:
            if len(list(itertools.islice(frames, 2))) < 2:
                within = f" from {start_s:g} to {end_s:g} s" if ranges_s else ""
                raise DriveError(f"{path} holds less than one step of {STEP_S} s{within}: name a longer stretch")
    notes.converted(f"A frame every {STEP_S} s, and no actions, so training will learn from watching alone (GAIfO)")

    def makers() -> Iterator[Maker]:
        for start_s, end_s in ranges_s or [(0, math.inf)]:
            frames = _frames(path, start_s, end_s, config.crop)
            yield partial(_episode, piece := list(itertools.islice(frames, place.steps + 1)), place)
            while len(piece := [piece[-1], *itertools.islice(frames, place.steps)]) > min(MIN_STEPS, place.steps):
                yield partial(_episode, piece, place)

    return makers()


def _episode(frames: list[np.ndarray], place: Place) -> list[Episode]:
    outcome = "finished" if len(frames) > place.steps else "stopped"
    return [Episode(place.mode, STEP_S, "imported", outcome, False, setup=place.setup, frames=np.array(frames))]


def _frames(path: Path, start_s: float, end_s: float, crop: tuple[int, ...]) -> Generator[np.ndarray]:
    """What is on the screen at each step. Frames come at any times, and each stays until the next."""
    step = 0
    for frame, until_s in _shown(path, start_s):
        if min(until_s, end_s) - start_s - step * STEP_S > MAX_STILL_S:
            raise DriveError(
                f"{path} stands still for over {MAX_STILL_S} s until {until_s:.0f} s: leave that out with --time"
            )
        while (now_s := start_s + step * STEP_S) < until_s - ROUNDING_S:
            if now_s > end_s + ROUNDING_S:
                return
            yield to_frame(_cropped(_upright(frame), crop, path))
            step += 1


def _shown(path: Path, start_s: float) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame from a little before `start_s`, with the time at which it leaves the screen."""
    try:
        with path.open("rb") as file, av.open(file, "r", options=PLAIN_FILES) as container:
            if not container.streams.video:
                raise DriveError(f"{path} has no picture: name a screen recording")
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            origin, tick_s = stream.start_time or 0, float(stream.time_base or 1)
            if start_s:
                container.seek(origin + int(start_s / tick_s), stream=stream)
            last = None
            for frame in container.decode(stream):
                time_s = ((frame.pts or 0) - origin) * tick_s
                if last:
                    yield last, time_s
                last = frame
            if last:
                yield last, time_s + 2 * ROUNDING_S
    except av.FFmpegError as error:
        raise DriveError(f"{path} is no video, or it is damaged ({error.strerror}): name a whole recording") from None


def _upright(frame: av.VideoFrame) -> np.ndarray:
    return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))


def _cropped(picture: np.ndarray, crop: tuple[int, ...], path: Path) -> np.ndarray:
    rows, columns, _ = picture.shape
    left, top, width, height = crop or (0, 0, columns, rows)
    if left + width > columns or top + height > rows:
        raise DriveError(f"--crop {' '.join(map(str, crop))} reaches outside {path}'s {columns}×{rows}: keep it within")
    return np.ascontiguousarray(picture[top : top + height, left : left + width])


def _range_s(text: str) -> tuple[float, float]:
    """Such as 90-130, 1:30-2:10, or 90- for the rest."""
    clock = r"((?:\d{1,4}:){0,2}\d{1,6}(?:\.\d+)?)?"
    if match := re.fullmatch(f"{clock}-{clock}", text.replace(" ", "")):
        start_s, end_s = (
            sum(float(part) * 60**place for place, part in enumerate(reversed(each.split(":")))) if each else default
            for each, default in zip(match.groups(), (0, math.inf), strict=True)
        )
        if start_s < end_s:
            return start_s, end_s
    raise DriveError(f"--time {text} is not a stretch from one time to a later one: write it like 90-130 or 1:30-2:10")
