"""Whether SCR logs were driven on the track and in the car that they are said to be, and if not, in which."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recorder.importing.scr_table import Columns
from torcs_sim.engine.protocol import Start
from torcs_sim.errors import DriveError
from torcs_sim.locating import misfit
from torcs_sim.race import STEP_S, Race, Setup
from torcs_sim.track import Track

FITS, DOUBTFUL, HOPELESS = 0.25, 0.4, 0.7  # misfits; right logs are mostly under 0.2, and wrong widths over 0.8
CLEARLY_LESS = 0.5  # another track must have at most this share of the named one's misfit
MIN_STEPS, MAX_STEPS = 50, 1200  # of a drive whose range finders are evidence
LENGTH_TOLERANCE_M = 20.0
RADIUS_TOLERANCE = 0.04
GEARING_MARGIN = 1.25  # over the stock top speed; no engine pulls a gear that much taller
ROLLING_MPS = 10.0
MAX_NAMED = 3

Angles = tuple[float, ...]


class MisfitError(DriveError):
    """Logs contradict the track or the car."""


class Evidence(NamedTuple):
    path: Path
    readings: Columns  # every row
    drive: Columns  # the longest unbroken one, a row for each step
    possible_angles_deg: Sequence[Angles]


class Fit(NamedTuple):
    misfit: float  # NaN if the range finders show nothing
    angles_deg: Angles
    wrong_length: bool

    @property
    def doubt(self) -> float:
        return math.inf if self.wrong_length else np.nan_to_num(self.misfit)


class Car(NamedTuple):
    name: str
    top_speed_mps: float
    wheel_radius_m: float  # in front
    red_line_radps: float


def require_track(logs: Sequence[Evidence], race: Race) -> list[Angles | None]:
    """Refuse logs that are not of the race's track. Return the angles that fit each, if any do."""
    track = race.track
    fits = [_fit(log, track) for log in logs]
    doubtful = [
        (log, fit)
        for log, fit in zip(logs, fits, strict=True)
        if fit.wrong_length or (fit.misfit > FITS and _steps(log) >= MIN_STEPS)
    ]
    if doubtful:  # the search takes seconds, so the worst log stands for all
        log, fit = max(doubtful, key=lambda each: each[1].doubt)
        doubts = {}
        for name in sorted(race.install.tracks):
            race.load(name)
            doubts[name] = _fit(log, race.track).doubt
        race.load(track.name)
        limit = min(DOUBTFUL, CLEARLY_LESS * fit.doubt, 1.5 * min(doubts.values()))
        likely = sorted((name for name in doubts if doubts[name] <= limit), key=doubts.__getitem__)
        why = f"its range finders do not fit {track.name}"
        if fit.wrong_length:
            furthest_m = log.readings["distFromStart"].max()
            why = f"its laps reach {furthest_m:,.0f} m, but {track.name} is {track.length_m:,.0f} m long"
        if likely or fit.wrong_length:
            raise _refusal(log, why, "track", likely, len(doubtful), len(logs))
        if fit.misfit > HOPELESS and len(log.possible_angles_deg) == 1:
            raise DriveError(f"{log.path}: {why}, nor any installed track: check --angles, and its columns' units")
    return [fit.angles_deg if fit.misfit <= DOUBTFUL else None for fit in fits]


def require_car(logs: Sequence[Evidence], race: Race, name: str) -> None:
    """A set-up changes a car's gears, but not its wheels. Logs that fit no car at all have other units, and pass."""
    car = _measure(race, name)
    if not (wrong := [log for log in logs if _objection(log.readings, car)]):
        return
    readings = wrong[0].readings
    cars = [_measure(race, each) for each in sorted(race.install.cars)]
    if likely := [each for each in cars if not _objection(readings, each)]:
        top_radps = np.quantile(readings.get("rpm", 0), 0.99) / 10
        likely = [each for each in likely if each.red_line_radps > 0.9 * top_radps] or likely
        likely = [each for each in likely if each.top_speed_mps > _top_speed_mps(readings)] or likely
        radius_m = _wheel_radius_m(readings)
        likely.sort(key=lambda each: abs(each.wheel_radius_m - radius_m) if radius_m else -each.top_speed_mps)
        why = _objection(readings, car)
        raise _refusal(wrong[0], why, "car", [each.name for each in likely], len(wrong), len(logs))


def _refusal(log: Evidence, why: str, kind: str, likely: Sequence[str], wrong: int, logs: int) -> MisfitError:
    if not likely:
        found, way_out = f"it fits no installed {kind}", f"install its {kind}, and name it with --{kind}"
    elif len(likely) == 1:
        found, way_out = f"it fits {likely[0]}", f"give --{kind} {likely[0]}"
    else:
        found = f"it fits {', '.join(likely[:MAX_NAMED])}{' and others' if likely[MAX_NAMED:] else ''}"
        way_out = f"give its own, such as --{kind} {likely[0]}"
    if wrong < logs:
        found += f", unlike {logs - wrong} of the {logs} logs"
        way_out = f"move it out of the folder, or {way_out}"
    return MisfitError(f"{log.path}: {why}; {found}: {way_out}")


def _steps(log: Evidence) -> int:
    return max(map(len, log.drive.values()), default=0)


def _fit(log: Evidence, track: Track) -> Fit:
    from_start_m = log.readings.get("distFromStart", np.zeros(0))
    furthest_m = from_start_m.max(initial=0)
    if furthest_m > track.length_m + LENGTH_TOLERANCE_M:
        return Fit(math.nan, log.possible_angles_deg[0], True)
    drive = {name: values[:MAX_STEPS] for name, values in log.drive.items()}
    least, angles_deg = min((misfit(drive, each, track, STEP_S), each) for each in log.possible_angles_deg)
    # Two drives in one file can look like a crossing of the line, so range finders that fit overrule it.
    crosses = furthest_m > 10 * LENGTH_TOLERANCE_M and (np.diff(from_start_m) < LENGTH_TOLERANCE_M - furthest_m).any()
    too_short = crosses and furthest_m < track.length_m - LENGTH_TOLERANCE_M and not least <= FITS
    return Fit(least, angles_deg, bool(too_short))


def _measure(race: Race, name: str) -> Car:
    race.start(Setup(race.track.name, [Start(name, 0.0, 0.0, ROLLING_MPS)]))
    car, top_speeds_mps = race.cars[0], race.specs[0].top_speeds_mps
    radius_m = ROLLING_MPS / car.front_right_radps
    for _ in range(5):  # until the clutch has closed
        race.advance((0.0, 0.0, 0.0))
    car = race.cars[0]
    return Car(name, top_speeds_mps[-1], radius_m, car.engine_radps * top_speeds_mps[car.gear - 1] / car.speed_mps)


def _objection(readings: Columns, car: Car) -> str:
    """Empty if the car could have given these readings."""
    if (top_mps := _top_speed_mps(readings)) > GEARING_MARGIN * car.top_speed_mps:
        return f"it reaches {3.6 * top_mps:.0f} km/h, but {car.name} only {3.6 * car.top_speed_mps:.0f}"
    if (radius_m := _wheel_radius_m(readings)) and abs(radius_m / car.wheel_radius_m - 1) > RADIUS_TOLERANCE:
        return f"its front wheels have a radius of {radius_m:.3f} m, but {car.name}'s have {car.wheel_radius_m:.3f}"
    return ""


def _top_speed_mps(readings: Columns) -> float:
    speeds_kmh = readings.get("speedX", np.zeros(0))
    return float(np.quantile(speeds_kmh, 0.99)) / 3.6 if len(speeds_kmh) else 0.0


def _wheel_radius_m(readings: Columns) -> float | None:
    """The front wheels mostly roll freely. Where they slip, as on dirt, the rows disagree and show nothing."""
    if not {"speedX", "wheelSpinVel0", "wheelSpinVel1"} <= readings.keys():
        return None
    speeds_mps, spins_radps = readings["speedX"] / 3.6, (readings["wheelSpinVel0"] + readings["wheelSpinVel1"]) / 2
    if (rolling := (speeds_mps > ROLLING_MPS) & (spins_radps > 0)).sum() < 4 * MIN_STEPS:
        return None
    low_m, radius_m, high_m = np.quantile(speeds_mps[rolling] / spins_radps[rolling], [0.25, 0.5, 0.75])
    return float(radius_m) if high_m - low_m < RADIUS_TOLERANCE * radius_m else None
