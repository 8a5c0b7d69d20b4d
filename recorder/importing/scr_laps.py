"""An unbroken drive in an SCR log as episodes: one for each lap, or pieces of equal length."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from recorder.importing.log import MIN_STEPS, Log, Notes, Place, assemble, pieces
from recorder.importing.repeats import SampledEpisode, to_marks
from torcs_sim.env import MAX_STEPS
from torcs_sim.locating import Poses
from torcs_sim.race import STEP_S
from torcs_sim.track import Track

AT_LINE_M = 30.0  # the log of a lap may begin and end a few rows short of the line
MAX_RUN_UP_M = 250.0  # from the back of the grid
MOMENT_STEPS = 30  # a client logs for a moment before its first lap, and after its last
STANDING_MPS = 3.0

Stretch = tuple[np.ndarray, bool]  # its rows within the drive, and whether it is whole


@dataclass(frozen=True)
class PlacedEpisode(SampledEpisode):
    poses: np.ndarray | None = None  # a row of `Poses` for each step
    lines: tuple[int, int] = 0, 0  # the first and the last in its log


def to_episodes(
    log: Log, rows: np.ndarray, poses: Poses | None, place: Place, track: Track | None, by_lap: bool, notes: Notes
) -> list[PlacedEpisode]:
    """`rows` are those of the log's that are a step apart."""
    readings = {name: log.readings[name][rows] for name in ("distFromStart", "curLapTime") if name in log.readings}
    if not by_lap:
        stretches = [(piece, len(piece) > place.steps) for piece in pieces(np.arange(len(rows)), place.steps)]
    elif "distFromStart" in readings:
        stretches = _laps_by_place(*_unwrapped(readings["distFromStart"], track))
    elif track and poses:
        stretches = _laps_by_place(poses.along_m, track.length_m)
    elif "curLapTime" in readings:
        stretches = _laps_by_clock(readings["curLapTime"])
    else:
        notes.converted("Nothing shows where laps end, so each unbroken drive is one episode (--steps cuts them)")
        stretches = [(np.arange(len(rows)), False)]

    episodes = []
    for stretch, whole in stretches:
        for piece in pieces(stretch, MAX_STEPS):
            kept: np.ndarray = rows[piece]
            first, last = int(kept[0]), int(kept[-1])
            logged: list[np.ndarray] = [each[first : last + 1] for each in log.readings.values()]
            fields: dict[str, Any] = dict(vars(assemble(log, kept, (), place)))
            fields["outcome"] = "finished" if whole and len(piece) == len(stretch) else "stopped"
            fields["marks"] = to_marks(np.array(logged, np.float32).T)
            fields["lines"] = int(log.lines[first]), int(log.lines[last])
            if track and poses:
                fields |= {"telemetry": _telemetry(poses, piece, track), "poses": np.transpose(poses)[piece]}
            episodes.append(PlacedEpisode(**fields))
    return episodes


def _unwrapped(from_start_m: np.ndarray, track: Track | None) -> tuple[np.ndarray, float]:
    """With the length of a lap, which without the track shows only where the log crosses the line."""
    length_m = track.length_m if track else float(from_start_m.max())
    if not track and np.diff(from_start_m).min() > -max(length_m / 2, AT_LINE_M):
        return from_start_m, math.inf
    return np.unwrap(from_start_m, period=length_m), length_m


def _laps_by_place(along_m: np.ndarray, length_m: float) -> list[Stretch]:
    furthest_m = np.maximum.accumulate(along_m)  # a car that spins on the line crosses it only once
    lines = np.flatnonzero(np.diff(furthest_m // length_m)) + 1
    from_grid = along_m[1] - along_m[0] < STANDING_MPS * STEP_S and length_m - along_m[0] < MAX_RUN_UP_M

    def is_whole(lap: np.ndarray) -> bool:
        lap_began_m = math.ceil((along_m[lap[0]] - AT_LINE_M) / length_m) * length_m
        return bool(furthest_m[lap[-1]] >= lap_began_m + length_m - AT_LINE_M)

    return [(lap, is_whole(lap)) for lap in _between(lines[1:] if from_grid else lines, len(along_m))]


def _laps_by_clock(lap_times_s: np.ndarray) -> list[Stretch]:
    lines = np.flatnonzero(np.diff(lap_times_s) < 0) + 1
    laps = _between(lines, len(lap_times_s))
    return [(lap, bool(lap_times_s[lap[0]] <= MIN_STEPS * STEP_S and lap[-1] in lines)) for lap in laps]


def _between(lines: np.ndarray, count: int) -> list[np.ndarray]:
    """The first row past a line ends one lap and begins the next."""
    ends = [0, *lines[lines > MOMENT_STEPS]]
    if len(ends) == 1 or count - 1 - ends[-1] > MOMENT_STEPS:
        ends.append(count - 1)
    return [np.arange(first, last + 1) for first, last in itertools.pairwise(ends)]


def _telemetry(poses: Poses, rows: np.ndarray, track: Track) -> Mapping[str, np.ndarray]:
    along_m, offset_m, _, speed_mps = (values[rows] for values in poses)
    points = track.points(along_m, offset_m)
    return {
        "x_m": points.real,
        "y_m": points.imag,
        "speed_mps": speed_mps,
        "distance_m": along_m - along_m[0],
        "offset_m": offset_m,
    }
