"""Settling how to read an SCR log: its speeds, distances, wheels and range finders must agree with the track."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recorder.importing import scr_clock as clocks
from recorder.importing import scr_units as units
from recorder.importing.log import Log, Notes, drives
from recorder.importing.scr_angles import (
    Angles,
    aimed_angles_deg,
    measured_angles_deg,
    present_rays,
    road_width_m,
    stated_angles_deg,
    usual_angles_deg,
)
from recorder.importing.scr_clock import SERVER_STEP_S, USUAL_ROW_S, Pace, agree
from recorder.importing.scr_laps import STANDING_MPS
from recorder.importing.scr_rows import Reading, to_log
from recorder.importing.scr_table import Columns, Table
from recorder.importing.scr_units import DEGREE, Factors, combined, scaled
from torcs_sim.locating import Estimate, estimate, stretched
from torcs_sim.race import STEP_S
from torcs_sim.track import Track

FITS, DOUBTFUL = 0.25, 0.55  # misfits: right logs stay under 0.2, or under 0.5 with noisy sensors
RAY_FITS, RAY_MISSES = 0.5, 0.8
BETTER = 0.8  # a less usual reading must have at most this share of a more usual one's misfit
WIDTH_TOLERANCE = 0.08
MIN_BITE_PER_M = 0.015  # full lock gives about 0.1, or a third of that at speed. Less, and steering has another unit
SAMPLE_STEPS, TIMING_STEPS = 300, 6000
NUDGE, SETTLED = 0.06, 0.01  # a clock is tried this much too fast and too slow, and both must end this near
SCALED_SPEED = "its speed never passes 1.5, so it is not in km/h: give its factor, as in --unit speed=300"


class Trial(NamedTuple):
    """The drive that shows most of a log, read in one way."""

    reading: Reading
    log: Log
    rows: np.ndarray  # a step apart
    estimate: Estimate

    @property
    def misfit(self) -> float:
        return self.estimate.misfit

    @property
    def readings(self) -> Columns:
        return {name: values[self.rows] for name, values in self.log.readings.items()}

    def beats(self, other: Trial) -> bool:
        return self.misfit < BETTER * other.misfit


class Verdict(NamedTuple):
    reading: Reading  # the likeliest
    doubt: str  # why that will not do, with the way out. A wrong track causes doubts too, and is to be named first
    misfit: float
    knows_angles: bool  # whatever the track


class Inquiry:
    """Each reading that the log alone allows is tried on the track, the most usual first."""

    def __init__(self, table: Table, track: Track | None, row_s: float | None) -> None:
        self._table, self._track, self._row_s = table, track, row_s
        self._factors = units.evident_factors(table)
        self._columns = columns = scaled(table.columns, self._factors)
        self._clock = clocks.clock_of(columns, row_s)
        self._driven_m = clocks.driven_m(columns, self._clock.ticks)
        self._sideways_m, self._slide = units.sideways(columns, self._clock.ticks, track.width_m if track else None)
        self._wheels = units.by_wheels(columns)
        self._is_free = "speedX" not in table.scales
        self._units_kmh = clocks.possible_units_kmh(columns) if self._is_free else [1.0]
        self._stated_deg = stated_angles_deg(table)
        self._usual_deg, self._is_usual = usual_angles_deg(columns)

    def verdict(self) -> Verdict:
        trial = self._search(SAMPLE_STEPS)
        if trial.misfit > FITS or (trial.estimate.likeliest and not trial.estimate.is_sure):  # look further
            trial = self._search(4 * SAMPLE_STEPS)
        trial = self._aimed(trial)
        pace, doubt = self._timed(trial) if self._clock.tick_s is None else self._checked(trial)
        wheels = units.by_wheels(scaled(self._columns, {"speedX": pace.unit_kmh}))
        spin = 1 if wheels is None else next((spin for unit, spin in wheels if unit == 1), 0)
        bite_per_m = self._steering_per_m(trial)
        found = {"wheelSpinVel": spin, "steer": math.copysign(1, bite_per_m or 1)}
        is_clipped = (
            "steer" not in self._table.scales and abs(self._columns.get("steer", np.zeros(1))).max(initial=0) > 1.01
        )
        if is_clipped and 0 < abs(bite_per_m) < MIN_BITE_PER_M:
            doubt = doubt or units.unclear("steer")
        factors = combined(trial.reading.factors, self._unless_stated(found))
        reading, knows_angles = replace(trial.reading, pace=pace, factors=factors), self._stated_deg or self._is_usual
        return Verdict(reading, self._angles_doubt(trial) or doubt, trial.misfit, bool(knows_angles))

    def misfit(self) -> float:
        """The least that any reading has, for comparing tracks. One of another width is not worth a search."""
        known_deg = self._stated_deg or (self._usual_deg[0] if self._is_usual else None)
        width_m = known_deg and road_width_m(self._columns, known_deg)
        if self._track and width_m and not agree(width_m, self._track.width_m, WIDTH_TOLERANCE):
            return 1.0
        return self._search(2 * SAMPLE_STEPS).misfit

    def _search(self, steps: int) -> Trial:
        best: Trial | None = None
        paces = self._paces()
        for factors, angles_deg, has_rival in self._views():
            for pace in paces:
                trial = self._try(Reading(factors, pace, angles_deg, self._row_s), steps)
                best = trial if best is None or trial.beats(best) else best
            assert best
            if not (has_rival or best.misfit > FITS or best.estimate.worst_ray > RAY_FITS):
                break
        assert best
        return best

    def _try(self, reading: Reading, steps: int) -> Trial:
        log = to_log(self._table, reading, "lap", self._track, Notes())
        telling = np.ones(len(log.lines), bool) if log.speeds_mps is None else log.speeds_mps > STANDING_MPS
        telling &= abs(log.readings.get("trackPos", 0 * log.times_s)) <= 1
        rows = max(drives(log, steps, Notes()), key=lambda rows: telling[rows].sum(), default=np.zeros(0, int))
        rows = rows[telling[rows].argmax() :] if len(rows) else rows
        trial = Trial(reading, log, rows[:steps], Estimate())
        if not self._track:
            return trial
        return trial._replace(estimate=estimate(trial.readings, reading.angles_deg, self._track, STEP_S))

    def _aimed(self, trial: Trial) -> Trial:
        """Once the car is placed, the track shows each ray's own angle, which may not be the one in its heading."""
        fits = trial.reading.angles_deg in (*self._usual_deg, self._stated_deg) and trial.estimate.worst_ray < RAY_FITS
        if self._table.angles_told or fits or not (self._track and (poses := trial.estimate.poses)):
            return trial
        angles_deg = aimed_angles_deg(trial.readings, poses, self._track, trial.reading.angles_deg)
        if angles_deg == trial.reading.angles_deg:
            return trial
        aimed = self._try(replace(trial.reading, angles_deg=angles_deg), len(trial.rows))
        return aimed if aimed.misfit <= min(FITS, trial.misfit) else trial

    def _paces(self) -> list[Pace]:
        """Those worth trying."""
        tick_s, units_kmh = self._clock.tick_s, self._likely_units_kmh()
        if tick_s is None:
            guesses_m = [Pace(unit, USUAL_ROW_S).tick_m for unit in units_kmh[:2]]
            if self._sideways_m and not any(agree(abs(self._sideways_m), each, 0.25) for each in guesses_m):
                guesses_m += [abs(self._sideways_m)] if abs(self._sideways_m) > guesses_m[0] / 2 else []
            return [self._nominal(each) for each in ([self._driven_m] if self._driven_m else guesses_m)]
        if self._driven_m:
            paces = [Pace(unit, tick_s) for unit in self._units_kmh + [clocks.GYM_TORCS_KMH] * self._is_free]
            return [min(paces, key=lambda pace: abs(math.log(pace.tick_m / (self._driven_m or 1))))]
        paces = [Pace(unit, tick_s) for unit in units_kmh]
        return sorted(paces, key=lambda pace: not (self._sideways_m and agree(abs(self._sideways_m), pace.tick_m, 0.2)))

    def _likely_units_kmh(self) -> list[float]:
        return [unit for unit, _ in self._wheels or () if unit in self._units_kmh][:1] or self._units_kmh

    def _nominal(self, tick_m: float) -> Pace:
        """Any that goes so far places the car equally well."""
        paces = clocks.divide(tick_m, self._likely_units_kmh(), self._columns) if "speedX" in self._columns else []
        tick_s = min(max(paces[0].tick_s if paces else 3.6 * tick_m, SERVER_STEP_S / 4), 0.5)
        return Pace(3.6 * tick_m / tick_s, tick_s)

    def _views(self) -> Iterator[tuple[Factors, Angles, bool]]:
        """The units and signs of the car's pose, the range finders' angles, and whether the next is as likely."""
        turn = {"angle": self._angle_factor(), "speedY": self._slide}
        if units.ranges_contradict_track_pos(self._columns, self._table.angles_deg):
            sides = [(combined(turn, {"trackPos": -1, "angle": -1, "speedY": -1}), 1), (turn, -1), (turn, 1)]
        else:
            sides = [(turn, 1)]
        for place, (signs, side) in enumerate(sides):
            factors = combined(self._factors, self._unless_stated(signs))
            fans = [self._stated_deg] if self._stated_deg else self._usual_deg[: 1 if self._is_usual else None]
            own = None
            if self._track and not self._stated_deg and side > 0:
                own = measured_angles_deg(scaled(self._table.columns, factors), self._track.width_m, fans[0])
                if own and self._is_usual and own[0] != fans[0][0]:  # then it is the road's width that differs
                    own = None
            for fan in [fans[0], *filter(None, [own]), *fans[1:]] if side > 0 or not self._stated_deg else ():
                has_rival = place < len(sides) - 2 or (own is not None and fan is fans[0])
                yield factors, tuple(side * angle + 0 for angle in fan), has_rival

    def _angle_factor(self) -> float:
        if not self._sideways_m:
            return 1.0
        slowest_m = Pace(1, self._clock.tick_s or SERVER_STEP_S).tick_m
        radians = abs(self._sideways_m) / (self._driven_m or slowest_m)
        # gym-torcs divides the angle by π. Without a distance, that looks too much like speeds in m/s.
        by_pi = self._driven_m and agree(radians, math.pi, 0.3) and abs(self._columns["angle"]).max() <= 1
        return math.copysign(DEGREE if radians < 0.1 else math.pi if by_pi else 1, self._sideways_m)

    def _unless_stated(self, factors: Factors) -> Factors:
        """A stated unit leaves only the sign open."""
        stated = self._table.scales
        return {name: math.copysign(1, factor) if name in stated else factor for name, factor in factors.items()}

    def _steering_per_m(self, trial: Trial) -> float:
        """How sharply the car's path bends to the left for each unit of steering. 0 if that does not show."""
        if not (self._track and (poses := trial.estimate.poses) and trial.log.actions is not None):
            return 0.0
        turns_rad = np.diff(poses.yaws_rad(self._track))
        steered_m = (trial.log.actions[trial.rows, 0] * poses.speed_mps)[:-1] * STEP_S
        is_clear = abs(units.correlation(steered_m, turns_rad)) > 0.5
        return float(steered_m @ turns_rad / (steered_m @ steered_m)) if is_clear else 0.0

    def _checked(self, trial: Trial) -> tuple[Pace, str]:
        """For a log whose clock is known."""
        pace, is_told = trial.reading.pace, self._row_s and not self._is_free
        if self._driven_m and not (agree(self._driven_m, pace.tick_m) or is_told):
            row_s = float(np.median(np.diff(self._clock.ticks))) * 3.6 * self._driven_m
            return pace, (
                f"its distance, speed and clock disagree: if its speeds are in km/h, give --row-s {row_s:.3g}; "
                f"if its clock is right, give --unit speed={3.6 * self._driven_m / pace.tick_s:.3g}"
            )
        if pace.unit_kmh == clocks.GYM_TORCS_KMH and not (self._driven_m or trial.misfit <= FITS):
            return pace, SCALED_SPEED
        return pace, ""

    def _timed(self, trial: Trial) -> tuple[Pace, str]:
        """For a log without a clock. If only the range finders show the distance, it must not depend on a guess."""
        guess = trial.reading.pace
        if not len(trial.rows):
            return guess, ""
        starts_m = [guess.tick_m] if self._driven_m else [guess.tick_m * (1 - NUDGE), guess.tick_m * (1 + NUDGE)]
        ends_m = [self._refined(trial.reading, each, 1 if self._driven_m else 4) for each in starts_m]
        if not (all(ends_m) and agree(ends_m[0], ends_m[-1], SETTLED)):
            return guess, (
                "it has no curLapTime, and its driving does not show how far apart its rows are: give --row-s "
                f"({USUAL_ROW_S} for a row at each step of the server), or name a clock: --column curLapTime=NAME"
            )
        paces = clocks.divide(sum(ends_m) / len(ends_m), self._likely_units_kmh(), self._columns)
        if self._units_kmh == [clocks.GYM_TORCS_KMH]:
            return guess, SCALED_SPEED
        if len(paces) == 1:
            return paces[0], ""
        return guess, "it has no curLapTime, and nothing shows the unit of its speeds: give --unit speed=km/h or m/s"

    def _refined(self, reading: Reading, tick_m: float, rounds: int) -> float:
        """The path's length over the speeds' sum. 0 if the path is not known."""
        for _ in range(rounds):
            _, log, rows, placed = trial = self._try(replace(reading, pace=self._nominal(tick_m)), TIMING_STEPS)
            if self._track and (poses := placed.poses):
                if not self._driven_m:
                    poses = stretched(poses, trial.readings, reading.angles_deg, self._track)
                moved_m = abs(np.diff(self._track.points(poses.along_m, poses.offset_m)))
            elif self._driven_m:
                moved_m = abs(np.diff(log.readings.get("distRaced", log.readings.get("distFromStart", []))[rows]))
            else:
                return 0.0
            speeds_mps = np.hypot(log.readings.get("speedX", 0 * log.times_s), log.readings.get("speedY", 0)) / 3.6
            expected_m = np.diff(units.integral(speeds_mps, log.times_s)[rows])
            ratios = moved_m / expected_m.clip(1e-6)
            usable = (expected_m > STANDING_MPS * STEP_S) & (ratios > 0.5) & (ratios < 2)
            if usable.sum() < 10:
                return 0.0
            tick_m *= (ratio := moved_m[usable].sum() / expected_m[usable].sum())
            if agree(ratio, 1, SETTLED / 5):
                break
        return tick_m

    def _angles_doubt(self, trial: Trial) -> str:
        if not (len(trial.rows) and present_rays(self._columns)):
            return ""
        if self._factors.get("track", 1) != self._table.scales.get("track", 1) and not trial.misfit <= FITS:
            return (
                "its range finders never pass 1, so they are not in metres: give their factor, as in --unit track=200"
            )
        has_stray = trial.misfit <= DOUBTFUL and trial.estimate.worst_ray > max(RAY_MISSES, 2.5 * trial.misfit)
        if not self._stated_deg and (has_stray or not (self._is_usual or trial.misfit <= DOUBTFUL)):
            return "it does not show where its range finders pointed: give the client's with --angles -90 -75 ..."
        return ""
