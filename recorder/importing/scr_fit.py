"""Whether SCR logs were driven on the track and in the car that they are said to be, and if not, in which."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recorder.console import count
from recorder.importing.scr_table import Columns
from torcs_sim.engine.protocol import Start
from torcs_sim.errors import DriveError
from torcs_sim.locating import misfit
from torcs_sim.race import STEP_S, Race, Setup
from torcs_sim.track import Track

FITS, DOUBTFUL, HOPELESS = 0.25, 0.55, 0.7  # misfits: right logs stay under 0.2, or under 0.5 with noisy sensors
CLEARLY_LESS = 0.5  # another track must have at most this share of the named one's misfit
AS_GOOD = 1.5  # tracks within this factor of the least misfit are all named
MIN_STEPS, MAX_STEPS = 50, 1200  # of a drive whose range finders are evidence
LENGTH_TOLERANCE_M = 20.0
RADIUS_TOLERANCE = 0.04
GEARING_MARGIN = 1.25  # over the stock top speed; no engine pulls a gear that much taller
REVS_MARGIN = 1.5  # over the stock red line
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


class Objection(NamedTuple):
    option: str  # track or car
    path: Path  # of a log that shows it
    why: str
    likely: Sequence[str]  # the best first
    wrong: int  # how many logs


def require_fit(logs: Sequence[Evidence], race: Race, car: str) -> list[Angles | None]:
    """Refuse logs that contradict the race's track or the car. Return the angles that fit each log, if any do."""
    fits = [_fit(log, race.track) for log in logs]
    if objections := [each for each in (_to_track(logs, fits, race), _to_car(logs, race, car)) if each]:
        raise MisfitError(_explain(objections, len(logs)))
    return [fit.angles_deg if fit.misfit <= DOUBTFUL else None for fit in fits]


def _to_track(logs: Sequence[Evidence], fits: Sequence[Fit], race: Race) -> Objection | None:
    track = race.track
    doubtful = [
        (log, fit)
        for log, fit in zip(logs, fits, strict=True)
        if fit.wrong_length or (fit.misfit > FITS and _steps(log) >= MIN_STEPS)
    ]
    if not doubtful:
        return None
    log, fit = max(doubtful, key=lambda each: each[1].doubt)  # a search takes seconds, so the worst stands for all
    doubts = {}
    for name in sorted(race.install.tracks):
        race.load(name)
        doubts[name] = _fit(log, race.track).doubt
    race.load(track.name)
    limit = min(DOUBTFUL, CLEARLY_LESS * fit.doubt, AS_GOOD * min(doubts.values()))
    likely = sorted((name for name in doubts if doubts[name] <= limit), key=doubts.__getitem__)
    why = f"its range finders do not fit {track.name}"
    if fit.wrong_length:
        why = f"its laps reach {log.readings['distFromStart'].max():,.0f} m, but {track.name} is {track.length_m:,.0f}"
    if likely or fit.wrong_length:
        wrong = sum(each.doubt > CLEARLY_LESS * min(fit.doubt, 1) for _, each in doubtful)
        return Objection("track", log.path, why, likely, wrong)
    if fit.misfit > HOPELESS and _steps(log) >= 2 * MIN_STEPS and len(log.possible_angles_deg) == 1:
        raise DriveError(f"{log.path}: {why}, nor any installed track: check --angles, and its columns' units")
    return None


def _to_car(logs: Sequence[Evidence], race: Race, name: str) -> Objection | None:
    """A set-up changes a car's gears, but not its wheels. Logs that fit no car at all have other units, and pass."""
    car = _measure(race, name)
    if not (wrong := [log for log in logs if _contradiction(log.readings, car)]):
        return None
    readings = wrong[0].readings
    cars = [_measure(race, each) for each in sorted(race.install.cars)]
    if not (likely := [each for each in cars if not _contradiction(readings, each)]):
        return None
    likely = [each for each in likely if each.top_speed_mps > _top_speed_mps(readings)] or likely
    radius_m = _wheel_radius_m(readings)
    likely.sort(key=lambda each: abs(each.wheel_radius_m - radius_m) if radius_m else -each.top_speed_mps)
    return Objection("car", wrong[0].path, _contradiction(readings, car), [each.name for each in likely], len(wrong))


def _explain(objections: Sequence[Objection], logs: int) -> str:
    """Options mend what is wrong with most logs. A stray has to leave."""
    shown = [each for each in objections if 2 * each.wrong > logs] or objections[:1]
    first, causes = shown[0], []
    for each in shown:
        others = " and others" if each.likely[MAX_NAMED:] else ""
        causes.append(f"{each.why}; it fits {', '.join(each.likely[:MAX_NAMED]) or 'nothing installed'}{others}")
    options = " ".join(f"--{each.option} {each.likely[0] if each.likely else 'NAME'}" for each in shown)
    way_out = f"give {options}" if all(len(each.likely) == 1 for each in shown) else f"name its own, as in {options}"
    if 2 * first.wrong <= logs:
        way_out = f"move it away from the {count(logs - first.wrong, 'log')} with no such fault, and for it {way_out}"
    return f"{first.path}: {'; and '.join(causes)}: {way_out}"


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


def _contradiction(readings: Columns, car: Car) -> str:
    """Empty if the car could have given these readings."""
    if (top_mps := _top_speed_mps(readings)) > GEARING_MARGIN * car.top_speed_mps:
        return f"it reaches {3.6 * top_mps:.0f} km/h, but {car.name} only {3.6 * car.top_speed_mps:.0f}"
    if (radius_m := _wheel_radius_m(readings)) and abs(radius_m / car.wheel_radius_m - 1) > RADIUS_TOLERANCE:
        return f"its front wheels have a radius of {radius_m:.3f} m, but {car.name}'s have {car.wheel_radius_m:.3f}"
    revs = readings.get("rpm", ())  # in 0.1 rad/s, which is about a revolution a minute
    if len(revs) >= MIN_STEPS and (high := np.quantile(revs, 0.9)) > REVS_MARGIN * 10 * car.red_line_radps:
        return f"its rpm reaches {high:,.0f}, but {car.name}'s only {10 * car.red_line_radps:,.0f}"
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
