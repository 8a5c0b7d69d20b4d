"""When each row of an SCR log was written, and the unit of its speeds. Distance ties the one to the other."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recorder.importing.log import MAX_ROW_S, MIN_GAP_S
from recorder.importing.scr_columns import CLOCKS, SPEED_UNITS
from recorder.importing.scr_laps import STANDING_MPS
from recorder.importing.scr_table import PLACE, Columns
from recorder.importing.scr_units import WINDOW_ROWS, integral, windows

SERVER_STEP_S, USUAL_ROW_S, LONGEST_SERVER_STEP_S = 0.02, 0.021, 0.022  # the server's clock rounds a step up, or not
TOLERANCE = 0.12  # between a clock and what a first look at the distance makes of it
GYM_TORCS_KMH = 300.0  # its unit of speed
MAX_KMH, MAX_MPS2 = 400.0, 45.0  # of any car


class Clock(NamedTuple):
    ticks: np.ndarray
    tick_s: float | None  # None if the log does not say


class Pace(NamedTuple):
    unit_kmh: float  # of the log's speeds
    tick_s: float

    @property
    def tick_m(self) -> float:
        """How far a unit of speed goes in a tick. Distances show this, but not how it divides into the two."""
        return self.unit_kmh / 3.6 * self.tick_s


def clock_of(columns: Columns, row_s: float | None) -> Clock:
    if row_s:
        return Clock(columns[PLACE], row_s)
    if "curLapTime" in columns:
        return Clock(_race_times_s(columns), 1.0)
    return Clock(_rows_passed(columns), None)


def _race_times_s(columns: Columns) -> np.ndarray:
    """The lap's clock begins again at the line, which a car crosses moving, and at a restart, where it stands."""
    times_s, speeds = columns["curLapTime"], columns.get("speedX", np.array([np.inf]))
    gaps_s = np.diff(times_s, prepend=times_s[:1])
    row_s = np.median(gaps_s[gaps_s > 0]) if (gaps_s > 0).any() else 0
    moving = speeds > min(3.6 * STANDING_MPS, speeds.max(initial=0) / 10)  # in whatever unit
    at_line = (gaps_s < 0) & (times_s >= 0) & (times_s <= max(MIN_GAP_S, 2.5 * row_s)) & moving
    return times_s + np.cumsum(np.where(at_line, row_s - gaps_s, 0))


def _rows_passed(columns: Columns) -> np.ndarray:
    """A row is a tick. Another clock, which may be the wall's, shows holes; and more if the distance bears it out."""
    clock = next((columns[name] for name in CLOCKS if name in columns), None)
    if clock is None or len(clock) < 2 or not (usual := np.median(np.diff(clock))) > 0:
        return columns[PLACE]
    rows, gaps = np.diff(columns[PLACE]), np.diff(clock) / usual
    ticks = np.where((gaps < 0) | (gaps > MIN_GAP_S / SERVER_STEP_S), gaps, rows)
    if (odometer_m := _odometer_m(columns)) is not None:
        moved_m, speeds = np.diff(odometer_m), columns["speedX"][1:]
        if (seen := (moved_m > 0) & (gaps > 0) & (ticks > 0) & (speeds > speeds.max() / 4)).any():
            errors = np.log(moved_m[seen] / speeds[seen] / [ticks[seen], gaps[seen]])
            by_rows, by_clock = abs(errors - np.median(errors, 1, keepdims=True)).mean(1)
            ticks = gaps if by_clock < by_rows else ticks
    return np.cumulative_sum(ticks, include_initial=True)


def _odometer_m(columns: Columns) -> np.ndarray | None:
    return columns.get("distFromStart", columns.get("distRaced")) if "speedX" in columns else None


def driven_m(columns: Columns, ticks: np.ndarray) -> float | None:
    """A pace's `tick_m`, to a few percent, if the log has a distance and the car moves."""
    if (odometer_m := _odometer_m(columns)) is None or len(ticks) < 2:
        return None
    moved_m, expected = windows(odometer_m), windows(integral(columns["speedX"], ticks))
    speeds = columns["speedX"][::WINDOW_ROWS][1:]
    brisk = (speeds > speeds.max(initial=0) / 4) & (expected > 0) & (moved_m > 0)
    return float(np.median(moved_m[brisk] / expected[brisk])) if moved_m[brisk].sum() > 10 else None


def possible_units_kmh(columns: Columns) -> list[float]:
    """SCR's own comes first."""
    top = columns.get("speedX", np.zeros(0)).max(initial=0)
    if 0 < top < 1.5 and len(columns[PLACE]) > 500:
        return [GYM_TORCS_KMH]
    return [unit for unit in SPEED_UNITS.values() if unit == 1 or 0 < top * unit <= MAX_KMH]


def agree(first: float, second: float, tolerance: float = TOLERANCE) -> bool:
    return abs(math.log(first / second)) <= tolerance


def divide(tick_m: float, units_kmh: Sequence[float], columns: Columns) -> list[Pace]:
    """The ways for a log without a clock to have gone so far. A wrong unit scales accelerations by its square."""
    paces = [Pace(unit, 3.6 * tick_m / unit) for unit in units_kmh]
    if len(paces) > 1:
        change = np.quantile(abs(windows(columns["speedX"])), 0.98) / WINDOW_ROWS
        paces = [pace for pace in paces if change * pace.unit_kmh / 3.6 / pace.tick_s <= MAX_MPS2]
        paces = [pace for pace in paces if 0.9 * SERVER_STEP_S <= pace.tick_s <= MAX_ROW_S]
    usual = [pace for pace in paces if 0.97 * SERVER_STEP_S <= pace.tick_s <= 1.03 * LONGEST_SERVER_STEP_S]
    if usual and usual[0].unit_kmh != SPEED_UNITS["mph"]:  # which could as well be km/h at 30 rows a second
        return [usual[0]._replace(tick_s=SERVER_STEP_S) if usual[0].tick_s < 1.005 * SERVER_STEP_S else usual[0]]
    return [pace for pace in paces if pace.unit_kmh != SPEED_UNITS["mph"] or pace in usual or len(units_kmh) == 1]
