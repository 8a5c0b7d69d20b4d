"""Demonstrated laps as states, less what nobody would want imitated: spins, crashes, stops and copies."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drive_imitate.driving.profiles import STANDING_MPS
from drive_imitate.driving.state import ALONG, ANGLE, OFFSET, SPEED, TRACK
from recorder.console import say_of
from recorder.episode import Episode, stretches
from recorder.folder import task_of
from torcs_sim.env import MAX_RUN_UP_M
from torcs_sim.locating import locate
from torcs_sim.race import STEP_S
from torcs_sim.tasks import Lap
from torcs_sim.track import Track

SPUN_RAD = 1.0
IMPACT_MPS = 8.0  # lost in one step, which no brakes can do
BEFORE_INCIDENT_S, AFTER_INCIDENT_S = 3, 8  # the mistake that led to it, and getting back up to speed
SHORTEST_STEPS = 10
SHORT_OF_LINE_M = 30.0  # a log's last row may be
SAME_LAP_M = 0.05  # root mean square, across the road


@dataclass(frozen=True)
class DemonstratedLap:
    """One episode, which may be more or less than a lap."""

    path: Path
    states: np.ndarray  # (T + 1, n), with ALONG running on past the line
    stretches: list[tuple[int, int]]  # the (first, end) steps worth imitating
    has_incident: bool
    is_from_grid: bool
    is_launched: bool  # it began standing, or at a speed that the recorder chose
    time_s: float | None  # of its first lap, if it has one

    @property
    def pieces(self) -> list[np.ndarray]:
        return [self.states[first : end + 1] for first, end in self.stretches]

    def repeats(self, other: DemonstratedLap) -> bool:
        """Whether it is the same drive, though it may have been saved with other digits."""
        if self.states.shape != other.states.shape:
            return False
        return bool(np.square(self.states - other.states)[:, [TRACK, OFFSET, SPEED]].mean(0).max() < SAME_LAP_M**2)


def mostly_from_grid(laps: Sequence[DemonstratedLap]) -> bool:
    return 2 * sum(lap.is_from_grid for lap in laps) > len(laps)


def worth_imitating(read: Mapping[Path, DemonstratedLap | None]) -> list[DemonstratedLap]:
    """It says what it leaves out."""
    say_of([path for path, lap in read.items() if not lap], "Leaving out", "whose sensors do not show the place")
    placed = list(filter(None, read.values()))
    say_of([lap.path for lap in placed if not lap.stretches], "Leaving out", "with no clean driving")
    alike: dict[tuple[int, ...], list[DemonstratedLap]] = {}  # by length, or comparing all would take too long
    laps, copies = [], []
    for lap in filter(lambda lap: lap.stretches, placed):
        if any(map(lap.repeats, earlier := alike.setdefault(lap.states.shape, []))):
            copies.append(lap.path)
        else:
            earlier.append(lap)
            laps.append(lap)
    say_of(copies, "Leaving out", "already seen in another file")
    spoilt = [lap.path for lap in laps if lap.has_incident]
    say_of(spoilt, "Leaving out the seconds around a spin, a crash, a stop or a trip off the road in")
    return laps


def read_lap(
    path: Path, episode: Episode, usable: Sequence[tuple[int, int]], tracks: Sequence[Track], size: int
) -> DemonstratedLap | None:
    """None, if its sensors do not say where on these tracks it was. States have `size` columns."""
    names = [track.name for track in tracks]
    if not episode.sensors or (name := task_of(episode).track) not in names:
        return None
    track = tracks[names.index(name)]
    readings = dict(zip(episode.sensors.units, episode.sensors.values.T, strict=True))
    if (poses := locate(readings, episode.angles_deg, track, episode.dt_s)) is None:
        return None
    states = np.zeros((episode.steps + 1, size), np.float32)
    states[:, TRACK], states[:, [ALONG, OFFSET, ANGLE, SPEED]] = names.index(name), np.transpose(poses)

    is_standing = poses.speed_mps < STANDING_MPS
    is_waiting = np.logical_and.accumulate(is_standing)  # for the green light
    is_wrong = (is_standing & ~is_waiting) | (abs(poses.angle_rad) > SPUN_RAD)
    is_wrong |= abs(poses.offset_m) > track.width_m / 2 + Lap.verge_m
    is_wrong[1:] |= np.diff(poses.speed_mps) < -IMPACT_MPS
    wanted = np.zeros(episode.steps, bool)
    for first, end in usable:
        wanted[first:end] = True
    wanted &= ~is_waiting[1:]
    for first, end in stretches(is_wrong):
        wanted[max(0, first - round(BEFORE_INCIDENT_S / STEP_S)) : end + round(AFTER_INCIDENT_S / STEP_S)] = False
    kept = [(first, end) for first, end in stretches(wanted) if end - first >= min(SHORTEST_STEPS, episode.steps)]

    to_line_m = -poses.along_m[0] % track.length_m
    is_from_grid = bool(is_standing[0] and to_line_m < MAX_RUN_UP_M)
    covered_m, lap_m = (
        np.maximum.accumulate(poses.along_m - poses.along_m[0]),
        track.length_m + is_from_grid * to_line_m,
    )
    time_s = STEP_S * np.interp(lap_m, covered_m, np.arange(len(covered_m)))
    is_whole = covered_m[-1] > lap_m - SHORT_OF_LINE_M
    has_incident = bool(is_wrong.any()) or episode.terminated
    is_launched = bool(is_standing[0]) or "starts" in json.loads(episode.setup or "{}")
    return DemonstratedLap(
        path, states, kept, has_incident, is_from_grid, is_launched, float(time_s) if is_whole else None
    )
