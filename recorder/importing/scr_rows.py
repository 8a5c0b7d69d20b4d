"""An SCR log's table as timed rows in our units, once it is known how to read it."""

from dataclasses import dataclass

import numpy as np

from recorder.importing.log import MIN_GAP_S, Log, Notes
from recorder.importing.scr_angles import Angles
from recorder.importing.scr_clock import Pace, clock_of
from recorder.importing.scr_table import Columns, Table
from recorder.importing.scr_units import SPEEDS, Factors, combined, scaled
from torcs_sim import sensors
from torcs_sim.race import MAX_START_MPS
from torcs_sim.track import Track

MAX_SPEED_JUMP_KMH = 25  # in one row; more is a restart or a crash
MAX_JUMP_M = 15.0  # along the track, beyond what a car can drive between two rows
MAX_SLIP_M = 2.0  # beyond what its own speed accounts for


@dataclass(frozen=True)
class Reading:
    """How to read a log."""

    factors: Factors
    pace: Pace
    angles_deg: Angles
    row_s: float | None  # if it was told

    @property
    def all_factors(self) -> Factors:
        return combined(self.factors, dict.fromkeys(SPEEDS, self.pace.unit_kmh))


def to_log(table: Table, reading: Reading, mode: str, track: Track | None, notes: Notes) -> Log:
    columns = scaled(table.columns, reading.all_factors)
    times_s = clock_of(columns, reading.row_s).ticks * reading.pace.tick_s
    actions = _actions(columns, notes)
    driving = _driving(table, columns, mode, notes)
    keep = slice(None) if driving.all() else driving  # which copies nothing
    kept = {name: columns[name][keep] for name in sensors.UNITS if name in columns}
    breaks = _jumps(kept, times_s[keep], track, crashes=mode != "lap")
    return Log(
        table.path,
        table.lines[keep],
        times_s[keep],
        None if actions is None else actions[keep],
        kept["speedX"] / 3.6 if "speedX" in kept else None,
        kept,
        reading.angles_deg,
        breaks=breaks,
    )


def _actions(columns: Columns, notes: Notes) -> np.ndarray | None:
    if "steer" not in columns:
        notes.converted(
            "No column is an action, so training will learn from the sensors alone, by GAIfO "
            "(if there are actions, name them: --column steer=NAME --column accel=NAME --column brake=NAME)"
        )
        return None
    steer, accel = columns["steer"], columns["accel"]
    if "brake" not in columns:
        notes.converted("Missing: brake, for which accel below 0 stands")
    actions = np.column_stack([steer, accel, columns.get("brake", -accel)])
    if (abs(actions) > 1).any():
        notes.converted("Actions beyond their ranges were clipped, as the server clips them")
    return actions.clip([-1, 0, 0], 1)


def _driving(table: Table, columns: Columns, mode: str, notes: Notes) -> np.ndarray:
    """Which rows to keep. A lap keeps its kerbs and its mishaps, which training tells apart."""
    zeros = np.zeros(len(table.lines))
    keep = columns.get("curLapTime", zeros) >= 0
    if not keep.all():
        notes.converted("Left out: the countdown, in every log that has one")
    if mode != "lap":
        for why, unwanted in {
            "off the road": abs(columns.get("trackPos", zeros)) > 1,
            "in reverse": (columns.get("gear", zeros) < 0) | (columns.get("speedX", zeros) < -3),
        }.items():
            notes.left_out(table.path, table.lines[unwanted & keep], why)
            keep &= ~unwanted
    return keep


def _jumps(readings: Columns, times_s: np.ndarray, track: Track | None, crashes: bool) -> np.ndarray:
    """True for each row in which the car was put somewhere else; and if asked, for each in which it crashed."""

    def change(values: np.ndarray) -> np.ndarray:
        return abs(np.diff(values, prepend=values[:1]))

    zeros, gaps_s = np.zeros(len(times_s)), change(times_s)
    from_start_m, speeds_kmh = readings.get("distFromStart", zeros), readings.get("speedX", zeros)
    length_m = track.length_m if track else from_start_m.max(initial=0)
    moved_m = np.minimum(change(from_start_m), length_m - change(from_start_m))
    if "distFromStart" not in readings:
        moved_m = change(readings.get("distRaced", zeros))
    jolted = change(speeds_kmh) > MAX_SPEED_JUMP_KMH + 3.6 * 30 * (gaps_s - MIN_GAP_S / 2).clip(0)
    if not crashes:  # a standstill is then the only sign of a restart, in a log with neither clock nor place
        jolted &= (abs(speeds_kmh) < 1) & readings.keys().isdisjoint({"curLapTime", "distFromStart", "distRaced"})
    jumps = jolted | (moved_m > MAX_JUMP_M + MAX_START_MPS * gaps_s)
    if "curLapTime" not in readings and "speedX" in readings:  # only the car's motion then shows that rows are missing
        speeds_mps = np.hypot(speeds_kmh, readings.get("speedY", 0)) / 3.6
        reach_m = (speeds_mps + change(speeds_mps)) * gaps_s
        crossed_m = change(readings.get("trackPos", zeros)) * (track.width_m / 2 if track else 0)
        jumps |= moved_m > MAX_SLIP_M + np.maximum(2.5 * reach_m, speeds_mps * MIN_GAP_S)
        jumps |= crossed_m > MAX_SLIP_M / 4 + reach_m
    return jumps
