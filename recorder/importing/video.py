"""Screen recordings of the road view. They become demonstrations with frames only."""

import contextlib
import itertools
import math
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from recorder.config import ImportConfig
from recorder.episode import Episode
from recorder.importing.cuts import STILL_STEPS, Shot, with_breaks
from recorder.importing.log import MIN_STEPS, Maker, Notes, Place, to_frame
from torcs_sim.errors import DriveError
from torcs_sim.race import STEP_S

NAME = "an MP4, MOV, MKV or WebM video"
SUFFIXES = ".mp4", ".m4v", ".mov", ".mkv", ".webm"  # not AVI, which does not say when its frames are shown
MAX_WIDTH, MAX_HEIGHT = 8192, 4320
# FFmpeg goes by the content, and a playlist would have it open other files and addresses.
PLAIN_FILES = {"format_whitelist": "mov,matroska", "max_pixels": str(MAX_WIDTH * MAX_HEIGHT)}
ROUNDING_S = 0.002  # of the frames' times, in a container that counts milliseconds


def recognises(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def read(path: Path, config: ImportConfig, notes: Notes) -> Iterator[Maker]:
    place, ranges_s = Place.of(config, "video", notes, in_torcs=True, quality="full"), list(map(range_s, config.time))
    for start_s, end_s in ranges_s or [(0, math.inf)]:
        with contextlib.closing(_frames(path, start_s, end_s, config.crop)) as frames:
            if len(list(itertools.islice(frames, 2))) < 2:
                within = f" from {start_s:g} to {end_s:g} s" if ranges_s else ""
                raise DriveError(f"{path} holds less than one step of {STEP_S} s{within}: name a longer stretch")
    notes.converted(f"A frame every {STEP_S} s, and no actions, so training will learn from watching alone (GAIfO)")

    def makers() -> Iterator[Maker]:
        for start_s, end_s in ranges_s or [(0, math.inf)]:
            shots = with_breaks(_frames(path, start_s, end_s, config.crop))
            for piece in _pieces(shots, place.steps, lambda what: notes.omissions.append(f"{path}, {what}")):
                yield partial(_episode, piece, place)

    return makers()


def _pieces(shots: Iterable[Shot], steps: int, left_out: Callable[[str], None]) -> Iterator[list[np.ndarray]]:
    """Unbroken driving, in episodes. Each begins with the frame that ends the one before."""
    piece, is_all = list[Shot](), True  # a whole stretch is kept, however short
    for why, group in itertools.groupby(shots, lambda shot: shot.broken_by):
        if not why:
            for shot in group:
                piece.append(shot)
                if len(piece) > steps:
                    yield [each.frame for each in piece]
                    piece, is_all = [shot], False
            continue
        (last,) = deque(group, maxlen=1)
        is_long = len(piece) > MIN_STEPS
        if is_long:
            yield [each.frame for each in piece]
        short = "" if is_long or len(piece) < 2 else f", and less than {MIN_STEPS * STEP_S:g} s before it"
        left_out(f"{piece[-1 if is_long else 0].time_s:.1f} to {last.time_s:.1f} s: {why}{short}")
        piece, is_all = [last], False
    if len(piece) > MIN_STEPS or is_all:
        yield [each.frame for each in piece]


def _episode(frames: list[np.ndarray], place: Place) -> list[Episode]:
    outcome = "finished" if len(frames) > place.steps else "stopped"
    return [Episode(place.mode, STEP_S, "imported", outcome, False, setup=place.setup, frames=np.array(frames))]


def _frames(path: Path, start_s: float, end_s: float, crop: tuple[int, ...]) -> Generator[Shot]:
    """What is on the screen at each step. Frames come at any times, and each stays until the next."""
    first = 0
    for picture, until_s in _shown(path, start_s):
        end = math.ceil((min(until_s - ROUNDING_S, end_s + ROUNDING_S) - start_s) / STEP_S)
        if steps := range(first, end):
            frame, first = to_frame(_cropped(picture(), crop, path)), end
            for step in sorted({*steps[: STILL_STEPS + 1], steps[-1]}):  # enough to show a freeze, however long
                yield Shot(start_s + step * STEP_S, frame)
        if until_s > end_s + 2 * ROUNDING_S:
            return


def _shown(path: Path, start_s: float) -> Iterator[tuple[Callable[[], np.ndarray], float]]:
    """How to get each picture from a little before `start_s`, with the time at which it leaves the screen."""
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
                last = partial(_displayed, frame, float(stream.sample_aspect_ratio or 1))
            if last:
                yield last, time_s + 2 * ROUNDING_S
    except av.FFmpegError as error:
        raise DriveError(f"{path} is no video, or it is damaged ({error.strerror}): name a whole recording") from None


def _displayed(frame: av.VideoFrame, pixel_width: float) -> np.ndarray:
    """With square pixels, and then turned and mirrored as its display matrix says."""
    picture: np.ndarray = frame.to_ndarray(format="rgb24")
    if pixel_width != 1:
        picture = cv2.resize(picture, (int(np.clip(round(frame.width * pixel_width), 1, MAX_WIDTH)), frame.height))
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return picture
    (x_by_x, y_by_x), (x_by_y, y_by_y) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(y_by_x) > abs(x_by_x):
        picture, x_by_x, y_by_y = picture.swapaxes(0, 1), x_by_y, y_by_x
    return picture[:: -1 if y_by_y < 0 else 1, :: -1 if x_by_x < 0 else 1]


def _cropped(picture: np.ndarray, crop: tuple[int, ...], path: Path) -> np.ndarray:
    rows, columns, _ = picture.shape
    left, top, width, height = crop or (0, 0, columns, rows)
    if left + width > columns or top + height > rows:
        raise DriveError(f"--crop {' '.join(map(str, crop))} reaches outside {path}'s {columns}×{rows}: keep it within")
    return np.ascontiguousarray(picture[top : top + height, left : left + width])


def range_s(text: str) -> tuple[float, float]:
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
