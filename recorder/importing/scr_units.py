"""The units and signs of an SCR log's columns, as far as they show without placing the car on a track."""

import math
from collections.abc import Mapping

import numpy as np

from recorder.importing.scr_columns import SPEED_UNITS
from recorder.importing.scr_table import Columns, Table, series_of
from torcs_sim.errors import DriveError
from torcs_sim.sensors import RANGE_M

Factors = Mapping[str, float]  # to SCR's units and signs, by the name of a series. 0 leaves it out

DEGREE = math.pi / 180
SPEEDS = "speedX", "speedY", "speedZ"
SPIN_FACTORS = 1.0, DEGREE, 100.0  # the last is gym-torcs's
WHEEL_RADII_M = 0.26, 0.42  # of any car
MIN_ROWS = 25  # that show anything
WINDOW_ROWS = 5  # over which a change stands out from the rounding of a log's numbers
MIN_CORRELATION = 0.7


def scaled(columns: Columns, factors: Factors) -> Columns:
    each = ((name, values, factors.get(series_of(name), 1)) for name, values in columns.items())
    return {name: values if factor == 1 else values * factor for name, values, factor in each if factor}


def combined(first: Factors, second: Factors) -> Factors:
    return {name: first.get(name, 1) * second.get(name, 1) for name in {**first, **second}}


def evident_factors(table: Table) -> Factors:
    """Those that are stated, and those that the size of the numbers gives away."""
    columns, factors = table.columns, dict(table.scales)

    def largest(series: str) -> float:
        return max((abs(each).max(initial=0) for name, each in columns.items() if series_of(name) == series), default=0)

    factors = {name: factors["speedX"] for name in SPEEDS if "speedX" in factors} | factors
    if 0 < largest("track") <= 1:
        factors.setdefault("track", RANGE_M)
    if 0 < largest("opponents") <= 1:
        factors.setdefault("opponents", RANGE_M)
    if largest("angle") > 2 * math.pi:
        factors.setdefault("angle", DEGREE)
    if 0 < largest("rpm") < 100:  # scaled down by nobody knows how much
        factors.setdefault("rpm", 0)
    if len(gaps := np.diff(columns.get("curLapTime", [])[:1000])) and np.median(gaps) >= 10:
        factors.setdefault("curLapTime", 0.001)
    elif len(gaps) >= MIN_ROWS and np.mean(gaps == 0) > 0.5 and not 0 < gaps.max() < 0.05:  # too coarse to time rows
        factors.setdefault("curLapTime", 0)
    return {**_command_factors(table), **factors}


def _command_factors(table: Table) -> Factors:
    """A controller that asks for too much also asks for less than all. Percentages are hardly ever under 1."""
    columns, factors = table.columns, dict[str, float]()
    for name in sorted(columns.keys() & {"accel", "brake"} - table.scales.keys()):
        pressed = columns[name][columns[name] > 0]
        if len(pressed) and np.mean(pressed > 1.5) > 0.75 and pressed.max() <= 100:
            if pressed.max() < 100 and 0.01 not in {**table.scales, **factors}.values():
                raise DriveError(f"{table.path}: {unclear(name)}")
            factors[name] = 0.01
    speeds = columns.get("speedX", np.ones(len(table.lines)))
    fast = columns.get("steer", 0 * speeds)[speeds >= speeds.max(initial=0) / 2]
    usual_share = 0 if 0.01 in {**table.scales, **factors}.values() else 0.15  # of full lock, at speed
    if "steer" not in table.scales and len(fast) and np.mean(abs(fast) > 1.5) > usual_share:
        raise DriveError(f"{table.path}: {unclear('steer')}")
    return factors


def unclear(command: str) -> str:
    return (
        f"its {command} is often far past 1, which is its limit: give --unit {command}=% if it is a percentage, "
        f"--unit {command}=1 if the server was left to clip it, or any other factor"
    )


def front_wheel_radii_m(columns: Columns) -> np.ndarray:
    """For each row in which the car rolls briskly, if the units are SCR's."""
    if not {"speedX", "wheelSpinVel0", "wheelSpinVel1"} <= columns.keys():
        return np.zeros(0)
    speeds, spins = columns["speedX"], (columns["wheelSpinVel0"] + columns["wheelSpinVel1"]) / 2
    rolling = (speeds > speeds.max(initial=0) / 4) & (spins > 0)
    return speeds[rolling] / 3.6 / spins[rolling]


def by_wheels(columns: Columns) -> list[tuple[float, float]] | None:
    """The factors for speed and for spin that give the wheels a likely size. None if they are not seen to roll."""
    if len(radii_m := front_wheel_radii_m(columns)) < MIN_ROWS or columns["speedX"].max() < 5:
        return None
    radius_m, (low_m, high_m) = np.median(radii_m), WHEEL_RADII_M
    pairs = [(speed, spin) for speed in SPEED_UNITS.values() for spin in SPIN_FACTORS]
    return [(speed, spin) for speed, spin in pairs if low_m <= radius_m * speed / spin <= high_m]


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """About zero, not about the means, so that a steady drift counts."""
    norm = math.sqrt((first @ first) * (second @ second))
    return float(first @ second) / norm if norm and len(first) >= MIN_ROWS else 0.0


def windows(values: np.ndarray) -> np.ndarray:
    return np.diff(values[::WINDOW_ROWS])


def integral(rates: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    return np.cumulative_sum((rates[1:] + rates[:-1]) / 2 * np.diff(ticks), include_initial=True)


def sideways(columns: Columns, ticks: np.ndarray, width_m: float | None) -> tuple[float | None, float]:
    """A car crosses the road as its speeds and its angle say. Signs are -1 where they contradict trackPos's.

    Return how far that is in a tick, for one unit of speed and one of angle: the metres driven, times the radians,
    times the angle's sign. And return the sign of speedY.
    """
    if not (width_m and {"speedX", "angle", "trackPos"} <= columns.keys()) or len(ticks) < MIN_ROWS * WINDOW_ROWS:
        return None, 1.0
    crossed_m = windows(columns["trackPos"]) * width_m / 2
    turned = windows(integral(-columns["speedX"] * columns["angle"], ticks))
    slid = windows(integral(columns.get("speedY", 0 * ticks), ticks))
    parts = np.array([crossed_m, turned, slid])
    crossed_m, turned, slid = parts[:, (abs(parts) <= np.quantile(abs(parts), 0.9, 1, keepdims=True)).all(0)]
    (by_angle, by_slide), *_ = np.linalg.lstsq(np.column_stack([turned, slid]), crossed_m)
    if abs(correlation(crossed_m - by_slide * slid, turned)) < MIN_CORRELATION:
        return None, 1.0
    return float(by_angle), -1.0 if correlation(crossed_m - by_angle * turned, slid) < -MIN_CORRELATION else 1.0


def ranges_contradict_track_pos(columns: Columns, angles_deg: tuple[float, ...]) -> bool:
    """The nearer edge is on the side that trackPos says. The first range finder is the leftmost, if no angles say."""
    rays = [columns[f"track{index}"] for index in range(19) if f"track{index}" in columns]
    if len(rays) < 2 or "trackPos" not in columns:
        return False
    left, right = (rays[0], rays[-1]) if not angles_deg or angles_deg[0] < angles_deg[-1] else (rays[-1], rays[0])
    seen = (left > 0) & (right > 0) & (abs(columns["trackPos"]) > 0.1)
    return correlation(columns["trackPos"][seen], (right - left)[seen] / (right + left)[seen]) < -MIN_CORRELATION
