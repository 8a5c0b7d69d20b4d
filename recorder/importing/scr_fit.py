"""Whether SCR logs were driven on the track and in the car that they are said to be, and if not, in which."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recorder.console import count
from recorder.importing.scr_physics import DOUBTFUL, FITS, RAY_FITS
from recorder.importing.scr_table import Columns
from recorder.importing.scr_units import front_wheel_radii_m
from torcs_sim.engine.protocol import Start
from torcs_sim.errors import DriveError
from torcs_sim.race import Race, Setup
from torcs_sim.track import Track

HOPELESS = 0.7  # a misfit
CLEARLY_LESS = 0.5  # another track must have at most this share of the named one's misfit
AS_GOOD = 1.5  # tracks within this factor of the least misfit are all named
MIN_STEPS = 50  # of a drive whose range finders are evidence
LENGTH_TOLERANCE_M = 20.0
RADIUS_TOLERANCE = 0.04
GEARING_MARGIN = 1.25  # over the stock top speed; no engine pulls a gear that much taller
REVS_MARGIN = 1.5  # over the stock red line
ROLLING_MPS = 10.0
MAX_NAMED = 3


class MisfitError(DriveError):
    """Logs contradict the track or the car."""

    settled: Mapping[str, str] = {}  # the options that mend them all, if there is no choice


class Evidence(NamedTuple):
    """What a log shows of its track and its car."""

    path: Path
    steps: int  # of its longest drive
    misfit: float  # of that, on the named track; NaN if the range finders show nothing
    worst_ray: float
    knows_angles: bool
    reread: Callable[[], Callable[[Track], float]]  # gives its misfit on any track
    furthest_m: float
    crosses_line: bool
    top_speed_mps: float
    wheel_radius_m: float | None
    high_rpm: float

    @classmethod
    def of(
        cls,
        path: Path,
        readings: Columns,
        steps: int,
        misfit: float,
        worst_ray: float,
        knows_angles: bool,
        reread: Callable[[], Callable[[Track], float]],
    ) -> Evidence:
        def high(name: str, share: float) -> float:
            return float(np.quantile(readings[name], share)) if len(readings.get(name, ())) >= MIN_STEPS else 0.0

        from_start_m = readings.get("distFromStart", np.zeros(0))
        furthest_m = from_start_m.max(initial=0)
        wraps = (np.diff(from_start_m) < LENGTH_TOLERANCE_M - furthest_m).any()
        crosses = bool(wraps and furthest_m > 10 * LENGTH_TOLERANCE_M)
        top_mps, radius_m, rpm = high("speedX", 0.99) / 3.6, _wheel_radius_m(readings), high("rpm", 0.9)
        return cls(path, steps, misfit, worst_ray, knows_angles, reread, furthest_m, crosses, top_mps, radius_m, rpm)

    def is_doubtful(self, track: Track) -> bool:
        """On another track that is as wide, only the rays that reach furthest may miss."""
        if self.steps < MIN_STEPS:
            return self.doubt(track, self.misfit) == math.inf
        return self.doubt(track, self.misfit) > FITS or self.worst_ray > RAY_FITS

    def doubt(self, track: Track, misfit: float) -> float:
        """The misfit, or infinity if the track's length is wrong."""
        spare_m = track.length_m - self.furthest_m
        # Two drives in one file can look like a crossing of the line, so range finders that fit overrule it.
        too_long = self.crosses_line and spare_m > LENGTH_TOLERANCE_M and not misfit <= FITS
        return math.inf if too_long or spare_m < -LENGTH_TOLERANCE_M else float(np.nan_to_num(misfit))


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


def require_fit(logs: Sequence[Evidence], race: Race, car: str) -> None:
    """Refuse logs that contradict the race's track or the car."""
    if objections := [each for each in (_to_track(logs, race), _to_car(logs, race, car)) if each]:
        error = MisfitError(_explain(objections, len(logs)))
        if all(len(each.likely) == 1 and 2 * each.wrong > len(logs) for each in objections):
            error.settled = {each.option: each.likely[0] for each in objections}
        raise error


def _to_track(logs: Sequence[Evidence], race: Race) -> Objection | None:
    track = race.track
    doubtful = [(log.doubt(track, log.misfit), log) for log in logs if log.is_doubtful(track)]
    if not doubtful:
        return None
    doubt, log = max(doubtful, key=lambda each: each[0])  # a search takes seconds, so the worst stands for all
    misfit_on, doubts, as_long = log.reread(), {}, set()
    for name in sorted(race.install.tracks):
        race.load(name)
        doubts[name] = log.doubt(race.track, 0) or log.doubt(race.track, misfit_on(race.track))
        if log.doubt(race.track, 1) < math.inf:
            as_long.add(name)
    race.load(track.name)
    others = [name for name in doubts if name != track.name and (name in as_long or not as_long)]
    least = min(map(doubts.__getitem__, others), default=0)
    limit = min(DOUBTFUL, CLEARLY_LESS * min(doubt, doubts[track.name]), AS_GOOD * least)
    likely = sorted((name for name in others if doubts[name] <= limit), key=doubts.__getitem__)
    why = f"its range finders do not fit {track.name}"
    if doubt == math.inf:
        why = f"its laps reach {log.furthest_m:,.0f} m, but {track.name} is {track.length_m:,.0f}"
    if likely or doubt == math.inf:
        wrong = sum(each > CLEARLY_LESS * min(doubt, 1) for each, _ in doubtful)
        return Objection("track", log.path, why, likely, wrong)
    if doubt > HOPELESS and log.steps >= 2 * MIN_STEPS and log.knows_angles:
        raise DriveError(f"{log.path}: {why}, nor any installed track: check --angles, and its columns' units")
    return None


def _to_car(logs: Sequence[Evidence], race: Race, name: str) -> Objection | None:
    """A set-up changes a car's gears, but not its wheels. Logs that fit no car at all have other units, and pass."""
    car = _measure(race, name)
    if not (wrong := [log for log in logs if _contradiction(log, car)]):
        return None
    log, cars = wrong[0], [_measure(race, each) for each in sorted(race.install.cars)]
    if not (likely := [each for each in cars if not _contradiction(log, each)]):
        return None
    likely = [each for each in likely if each.top_speed_mps > log.top_speed_mps] or likely
    radius_m = log.wheel_radius_m
    likely.sort(key=lambda each: abs(each.wheel_radius_m - radius_m) if radius_m else -each.top_speed_mps)
    return Objection("car", log.path, _contradiction(log, car), [each.name for each in likely], len(wrong))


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


def _measure(race: Race, name: str) -> Car:
    race.start(Setup(race.track.name, [Start(name, 0.0, 0.0, ROLLING_MPS)]))
    car, top_speeds_mps = race.cars[0], race.specs[0].top_speeds_mps
    radius_m = ROLLING_MPS / car.front_right_radps
    for _ in range(5):  # until the clutch has closed
        race.advance((0.0, 0.0, 0.0))
    car = race.cars[0]
    return Car(name, top_speeds_mps[-1], radius_m, car.engine_radps * top_speeds_mps[car.gear - 1] / car.speed_mps)


def _contradiction(log: Evidence, car: Car) -> str:
    """Empty if the car could have given that log."""
    if log.top_speed_mps > GEARING_MARGIN * car.top_speed_mps:
        return f"it reaches {3.6 * log.top_speed_mps:.0f} km/h, but {car.name} only {3.6 * car.top_speed_mps:.0f}"
    if (radius_m := log.wheel_radius_m) and abs(radius_m / car.wheel_radius_m - 1) > RADIUS_TOLERANCE:
        return f"its front wheels have a radius of {radius_m:.3f} m, but {car.name}'s have {car.wheel_radius_m:.3f}"
    if log.high_rpm > REVS_MARGIN * 10 * car.red_line_radps:  # SCR's is in 0.1 rad/s, about a revolution a minute
        return f"its rpm reaches {log.high_rpm:,.0f}, but {car.name}'s only {10 * car.red_line_radps:,.0f}"
    return ""


def _wheel_radius_m(readings: Columns) -> float | None:
    """The front wheels mostly roll freely. Where they slip, as on dirt, the rows disagree and show nothing."""
    if len(radii_m := front_wheel_radii_m(readings)) < 4 * MIN_STEPS or readings["speedX"].max() < 3.6 * ROLLING_MPS:
        return None
    low_m, radius_m, high_m = np.quantile(radii_m, [0.25, 0.5, 0.75])
    return float(radius_m) if high_m - low_m < RADIUS_TOLERANCE * radius_m else None
