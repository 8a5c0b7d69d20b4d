"""Other people's logs, which are timed rows, and their conversion to episodes with our step."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from recorder.config import ImportConfig
from recorder.episode import Episode, Table
from torcs_sim import sensors
from torcs_sim.env import ACTION_UNITS, AUX_UNITS, PAST_ACTION_UNITS, ROAD_CAMERA
from torcs_sim.errors import DriveError
from torcs_sim.race import STEP_S
from torcs_sim.tasks import DEFAULT_CAR, TASKS

MIN_GAP_S = 0.25  # a longer pause between rows ends an episode
MAX_ROW_S = 1.0
MIN_STEPS = 10

Maker = Callable[[], Sequence[Episode]]  # does the slow part of an import, in any thread


@dataclass
class Notes:
    """What an import has to tell."""

    conversions: dict[str, None] = field(default_factory=dict)  # each once, in order
    omissions: list[str] = field(default_factory=list)
    greatest: tuple[int, str] = 0, ""  # the omission of the most lines

    def converted(self, what: str) -> None:
        self.conversions[what] = None

    def left_out(self, path: Path, lines: Sequence[int] | np.ndarray, why: str) -> None:
        """Lines in a row are named together."""
        runs = np.split(np.asarray(lines), np.flatnonzero(np.diff(lines) > 1) + 1) if len(lines) else []
        for run in runs:
            where = f"line {run[0]}" if len(run) == 1 else f"lines {run[0]} to {run[-1]}"
            self.omissions.append(f"{path}, {where}: {why}")
            if len(run) > self.greatest[0]:
                self.greatest = len(run), self.omissions[-1]


@dataclass(frozen=True)
class Place:
    """Where imported demonstrations are to be driven."""

    mode: str
    steps: int
    setup: str

    @classmethod
    def of(
        cls, config: ImportConfig, source: str, notes: Notes, in_torcs: bool, mode: str = "lap", **details: str
    ) -> Place:
        """Data that comes from TORCS is driven on the mode's own track unless told otherwise; other data, nowhere."""
        task = TASKS[mode := config.mode or mode]
        setup: dict[str, object] = {"source": source, **details}
        if in_torcs or config.track:
            track, car = config.track or task.default_track, config.car or DEFAULT_CAR
            traffic = (task.default_traffic if mode == "pass" else 0) if config.traffic is None else config.traffic
            setup |= {"simulator": "torcs", "track": track, "car": car, "traffic": traffic}
            notes.converted(
                f"To be driven as {mode} on {track} in {car}, with a traffic of {traffic} "
                "(--mode, --track, --car and --traffic say otherwise)"
            )
        else:
            notes.converted("Without its simulator, training finds styles and clones them, and drives nothing")
        return cls(mode, config.steps or task.default_steps, json.dumps(setup))


@dataclass(frozen=True)
class Log:
    """Rows in our units and signs. The action of a row was chosen on seeing it."""

    path: Path
    lines: np.ndarray
    times_s: np.ndarray
    actions: np.ndarray | None
    speeds_mps: np.ndarray | None = None
    readings: Mapping[str, np.ndarray] = field(default_factory=dict)
    angles_deg: Sequence[float] = sensors.ANGLES_DEG
    images: Sequence[Path] = ()
    breaks: np.ndarray | None = None  # true for a row that does not follow from the one before


def to_makers(log: Log, place: Place, notes: Notes) -> list[Maker]:
    """Cut a log's unbroken drives into episodes of equal length."""
    cut = [piece for rows in drives(log, place.steps, notes) for piece in pieces(rows, place.steps)]
    return [partial(_episode, log, rows, place, notes) for rows in cut]


def drives(log: Log, steps: int, notes: Notes) -> list[np.ndarray]:
    """Split a log at its pauses, and take a row for each of our steps."""
    gaps_s = np.diff(log.times_s)
    row_s = float(np.median(gaps_s[gaps_s > 0])) if (gaps_s > 0).any() else STEP_S
    if row_s > MAX_ROW_S:
        raise DriveError(f"{log.path}: its rows seem {row_s:.3g} s apart: if its times are not seconds, give --row-s")
    means = "" if log.actions is None else ", each with the mean of its actions"
    notes.converted(f"Rows {row_s:.2g} s apart became steps of {STEP_S} s{means}")
    found = []
    breaks = (gaps_s < 0) | (gaps_s > max(MIN_GAP_S, 2.5 * row_s))
    if log.breaks is not None:
        breaks |= log.breaks[1:]
    for run in np.split(np.arange(len(log.lines)), np.flatnonzero(breaks) + 1) if len(log.lines) else ():
        times_s = log.times_s[run] - log.times_s[run[0]]
        moments_s = STEP_S * np.arange(int(times_s[-1] / STEP_S + 1e-3) + 1)
        rows = run[np.interp(moments_s, times_s, np.arange(len(run))).round().astype(int)]
        if len(rows) <= min(MIN_STEPS, steps):
            notes.left_out(log.path, log.lines[run], f"less than {MIN_STEPS * STEP_S:g} s between two breaks")
        else:
            found.append(rows)
    return found


def pieces(rows: np.ndarray, steps: int) -> list[np.ndarray]:
    """Each begins with the row that ends the one before."""
    return [rows[first : first + steps + 1] for first in range(0, len(rows) - 1, steps)]


def to_frame(picture: np.ndarray) -> np.ndarray:
    """Scale to our width, and cut what is too much off the top, as our own camera cuts the sky."""
    rows, columns, _ = ROAD_CAMERA.shape
    height = max(rows, round(picture.shape[0] * columns / picture.shape[1]))
    # Averaging is four times as slow, and gains nothing until the picture is halved.
    method = cv2.INTER_AREA if picture.shape[1] > 2 * columns else cv2.INTER_LINEAR
    return cv2.resize(picture, (columns, height), interpolation=method)[-rows:]


def _episode(log: Log, rows: np.ndarray, place: Place, notes: Notes) -> list[Episode]:
    """Several, if an image turns out to be damaged."""
    frames = [_read_frame(log.images[row]) for row in rows] if log.images else []
    damaged = [index for index, frame in enumerate(frames) if frame is None]
    for index in damaged:
        notes.left_out(log.path, [log.lines[rows[index]]], f"{log.images[rows[index]].name} cannot be decoded")
    intact = [slice(before + 1, end) for before, end in zip([-1, *damaged], [*damaged, len(rows)], strict=True)]
    return [assemble(log, rows[each], frames[each], place) for each in intact if len(rows[each]) > 1]


def assemble(log: Log, rows: np.ndarray, frames: Sequence[np.ndarray | None], place: Place) -> Episode:
    actions = None if log.actions is None else _mean_actions(log.actions, rows)
    telemetry, motion = {}, {}
    if log.speeds_mps is not None:
        motion["velocity_x"] = telemetry["speed_mps"] = speeds_mps = log.speeds_mps[rows]
        telemetry["distance_m"] = np.cumulative_sum(speeds_mps[1:] + speeds_mps[:-1], include_initial=True) * STEP_S / 2
    return Episode(
        mode=place.mode,
        dt_s=STEP_S,
        driver="imported",
        outcome="finished" if len(rows) > place.steps else "stopped",
        terminated=False,
        setup=place.setup,
        frames=np.array(frames) if frames else None,
        aux=aux_of(motion, actions) if frames else None,
        sensors=_table({name: values[rows] for name, values in log.readings.items()}, sensors.UNITS),
        actions=None if actions is None else Table(actions, ACTION_UNITS),
        telemetry=telemetry,
        angles_deg=log.angles_deg,
    )


def aux_of(motion: Mapping[str, np.ndarray], actions: np.ndarray | None) -> Table | None:
    """From those of its columns that are known, and the actions."""
    if actions is None:
        return _table(motion, AUX_UNITS)
    earlier = np.pad(actions, ((2, 0), (0, 0)))
    past = zip(PAST_ACTION_UNITS, np.hstack([earlier[1:], earlier[:-1]]).T, strict=True)
    return _table({**motion, **dict(past)}, AUX_UNITS)


def _mean_actions(actions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sums = np.add.reduceat(actions[: rows[-1] + 1], rows)[:-1]
    return (sums / np.diff(rows).clip(1)[:, None]).astype(np.float32).clip([-1, 0, 0], 1)


def _table(columns: Mapping[str, np.ndarray], units: Mapping[str, str]) -> Table | None:
    present = {name: unit for name, unit in units.items() if name in columns}
    return Table(np.column_stack([columns[name] for name in present]), present) if present else None


def _read_frame(path: Path) -> np.ndarray | None:
    try:
        picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error:
        return None
    return None if picture is None else to_frame(picture)


def find_images(
    log_path: Path, named: Sequence[tuple[int, str]], folders: Sequence[Path], notes: Notes
) -> list[Path | None]:
    """Each (line, name)'s file, in any letter case, or None if it is missing or empty."""
    files = {path.name.lower(): path for folder in folders if folder.is_dir() for path in folder.iterdir()}
    found: list[Path | None] = []
    for line, name in named:
        path = files.get(name.lower())
        found.append(path if path and path.is_file() and path.stat().st_size else None)
        if not found[-1]:
            notes.left_out(log_path, [line], f"its image {name} is {'empty' if path else 'missing'}")
    return found
