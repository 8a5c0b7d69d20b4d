"""One race from the grid, as an SCR client sees it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from torcs_sim.engine.protocol import TICK_S, Camera
from torcs_sim.install import find_torcs
from torcs_sim.race import Race, Setup, require_traffic
from torcs_sim.scr import messages
from torcs_sim.scr.messages import NO_FOCUS, Action
from torcs_sim.sensors import RangeFinders, Sensors
from torcs_sim.tasks import DEFAULT_CAR, Lap

FOCUS_FAN_DEG, FOCUS_EVERY_S = (-2, -1, 0, 1, 2), 1.0
NOISE = {"track": 0.1, "opponents": 0.02, "focus": 0.01}  # standard deviations, as shares of a reading
VISION = Camera(64, 64, fast=True)


@dataclass(frozen=True)
class Rules:
    track: str = Lap.default_track
    car: str = DEFAULT_CAR
    traffic: int = 0
    laps: int | None = None  # None for no end
    step_s: float = 0.02
    grid_m: float = 25.0  # before the start line
    fuel: bool = True
    noisy: bool = False
    vision: bool = False
    extended: bool = False  # with the two readings that gym-torcs's game adds
    seed: int = 0

    def require_possible(self) -> None:
        find_torcs().require_place(self.track, self.car)
        require_traffic(self.traffic)


class Heat:
    def __init__(self, race: Race, rules: Rules, angles_deg: Sequence[float], rng: np.random.Generator) -> None:
        self._race, self._rules, self._rng = race, rules, rng
        starts = Lap(race.track).grid(rng, rules.car, rules.traffic, rules.grid_m)
        race.start(Setup(rules.track, starts), fuel=rules.fuel)
        self._sensors, self._focus = Sensors(race, angles_deg), RangeFinders(race.track, FOCUS_FAN_DEG)
        self._sensors.restart(from_grid=True)
        self.action, self._focus_due_s = Action(gear=0, focus=NO_FOCUS), 0.0

    @property
    def begun(self) -> bool:
        return self._race.ticks > 0

    @property
    def over(self) -> bool:
        laps, race = self._rules.laps, self._race
        return race.has_frozen or (laps is not None and self._past_line_m >= laps * race.track.length_m)

    def advance(self) -> None:
        """One step under `action`."""
        steer, accelerate, brake, clutch, gear = self.action[:5]
        ticks = round(self._rules.step_s / TICK_S)
        self._race.advance((steer, accelerate, brake), ticks, gearbox=(clutch, int(gear)))

    def state(self) -> bytes:
        groups = messages.to_groups(self._sensors.read())
        groups["focus"] = self._read_focus(on_road=abs(groups["trackPos"][0]) <= 1)
        for name, spread in NOISE.items() if self._rules.noisy else ():
            groups[name] = [each if each < 0 else each * self._rng.normal(1, spread) for each in groups[name]]
        if self._rules.extended:
            groups["totalDistFromStart"] = [self._past_line_m]
            groups["lap"] = [max(0, 1 + self._past_line_m // self._race.track.length_m)]
        in_order = {name: groups[name] for name in sorted(groups, key=lambda name: (name == "focus", name))}
        return messages.compose(in_order, self._race.engine.frame() if self._rules.vision else None)

    @property
    def _past_line_m(self) -> float:
        return self._race.covered_m[0] - self._rules.grid_m

    def _read_focus(self, on_road: bool) -> list[float]:
        race, car = self._race, self._race.cars[0]
        if not on_road or self.action.focus == NO_FOCUS or race.time_s < self._focus_due_s:
            return [-1] * len(FOCUS_FAN_DEG)
        self._focus_due_s = race.time_s + FOCUS_EVERY_S
        heading_rad = car.yaw_rad - math.radians(self.action.focus)
        return self._focus.measure(complex(car.x_m, car.y_m), heading_rad, car.along_m).tolist()
