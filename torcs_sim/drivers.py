"""The built-in drivers. Each reads the race's exact state, and drives one episode."""

import itertools
import math
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from torcs_sim import autopilot
from torcs_sim.autopilot import CAR_LENGTH_M, LANE_WIDTH_M
from torcs_sim.engine.protocol import CarState
from torcs_sim.env import Observation, TorcsEnv
from torcs_sim.handling import Handling
from torcs_sim.keyboard import Keys, smooth_keys
from torcs_sim.race import STEP_S
from torcs_sim.racing_line import racing_line
from torcs_sim.tasks import Lap, Pass, Turn

NOISE_MEMORY_S = 0.5
NOISE_STD = np.array([0.02, 0.04, 0.0])
LAP_PREVIEW_S, LAP_LEAD_S, LAP_UNDERSTEER = 0.8, 0.22, 2e-4
LAP_FOLLOWING = {"lane_m": 3.0, "room_m": 7.0}
LAP_BEND_GAIN = 1.17  # over a speed that is safe for any car
LAP_EDGE_M, LAP_CLEARANCE_M = 0.7, LANE_WIDTH_M + 1.3  # the room that it leaves itself at that pace
LAP_LINES = np.linspace(-1, 1, 21)  # to choose among, across the room that there is
LAP_STYLES = "racing", "touring"
TOURING_PACE = 0.8
STYLE_CLEARANCE_M = 0.8  # more, since a style's line may pull it towards the car that it is passing
_ONE_OR_NEITHER = (False, False), (True, False), (False, True)
KEY_CHOICES = np.array([Keys(*hand, *foot) for hand, foot in itertools.product(_ONE_OR_NEITHER, repeat=2)])


class ScriptedDriver:
    """A smooth driver whose speed, line, timing and correlated noise differ in each episode.

    On a lap its style is one of `LAP_STYLES`, or None to keep near the middle at the racing pace.
    """

    preview_s = 0.7

    def __init__(self, env: TorcsEnv, style: str | None, rng: np.random.Generator) -> None:
        self._race, self._task, self._style, self._rng = env.race, env.task, style, rng
        self._noise = np.zeros(3)
        self._line_m: float | None = None
        self._wait_s = rng.uniform(0.0, 0.8)  # before it leaves its starting line
        self._drift_mps = rng.uniform(2.0, 3.5)  # how fast it moves across the road
        self._width = rng.uniform(0, 1)  # where its line lies between the narrowest and the widest of its style
        self._pace = rng.uniform(0, 1)
        self._return_lead_m = rng.uniform(6, 14)

    def __call__(self, observation: Observation) -> np.ndarray:
        memory = math.exp(-STEP_S / NOISE_MEMORY_S)
        self._noise = memory * self._noise + math.sqrt(1 - memory**2) * self._rng.normal(0, NOISE_STD)
        calm = min(1.0, (20 / max(self._race.cars[0].speed_mps, 1)) ** 2)  # the same wobble at speed would throw it off
        noise = calm * self._noise * (self._steering_scale, 1, 1)
        return (self._intention() + noise).clip((-1, 0, 0), 1).astype(np.float32)

    def _intention(self) -> np.ndarray:
        """The action that it means to take now. Call it once a step."""
        race, car = self._race, self._race.cars[0]
        line_m, cruise_mps = self._plan()
        if self._line_m is None or race.time_s < self._wait_s:
            self._line_m = race.setup.starts[0].offset_m
        drift_m = self._drift_mps * STEP_S
        self._line_m += max(-drift_m, min(drift_m, line_m - self._line_m))
        behind_mps = min((self._speed_behind_mps(other, line_m) for other in race.cars[1:]), default=math.inf)
        ahead_m = car.along_m + 0.3 * car.speed_mps
        bend_mps = (0.92 + 0.12 * self._pace) * race.track.safe_speed_mps(ahead_m)
        steer = partial(autopilot.steer_to_line, race.track, car, race.specs[0], self._line_m)
        if not isinstance(self._task, Lap):
            return np.array([steer(self.preview_s), *autopilot.pedals_for(car, min(cruise_mps, bend_mps, behind_mps))])

        handling = self._handling  # a lap is driven near the limits of the car
        pace = handling.feel_road(car, race.time_s, race.covered_m[0])
        pace *= TOURING_PACE if self._style == "touring" else 1
        free_mps = pace * min(cruise_mps, LAP_BEND_GAIN * bend_mps, handling.speed_limit_mps(ahead_m))
        pedals = handling.pedals(car, *autopilot.pedals_for(car, min(free_mps, behind_mps)))
        return np.array([steer(LAP_PREVIEW_S, LAP_LEAD_S, LAP_UNDERSTEER, handling.slide_share), *pedals])

    @property
    def _steering_scale(self) -> float:
        """Below 1 in a car whose steering is so coarse that small errors in it matter."""
        return self._handling.steering_scale if isinstance(self._task, Lap) else 1.0

    @cached_property
    def _handling(self) -> Handling:
        """A driver is made before the reset that settles its track and car, so this and the next wait for a step."""
        return Handling(self._race.track, self._race.specs[0])

    @cached_property
    def _racing_line(self) -> np.ndarray:
        return racing_line(self._race.track)

    def _plan(self) -> tuple[float, float]:
        """The line and the speed that it wants."""
        task, race = self._task, self._race
        if isinstance(task, Turn):
            return task.inside * self._inwards_m(), 18 + 5 * self._pace
        if isinstance(task, Pass):
            beside_m = (3.0 + 1.2 * self._width) * (1 if self._style == "left" else -1)
            line_m = race.cars[1].offset_m + (beside_m if race.lead_m(1) < self._return_lead_m else 0)
            return max(-task.max_offset_m, min(task.max_offset_m, line_m)), 21.5 + 3.5 * self._pace
        return self._free_line_m(self._lap_line_m()), 42 + 4 * self._pace

    def _lap_line_m(self) -> float:
        """Its line on an empty road."""
        race, car = self._race, self._race.cars[0]
        reach_m = (0.85 + 0.15 * self._width) * (self._task.max_offset_m - LAP_EDGE_M)
        if self._style == "racing":
            ahead_m = car.along_m + 4 + LAP_PREVIEW_S * car.speed_mps  # where it aims
            return reach_m * self._racing_line[int(ahead_m % race.track.length_m)]
        return -reach_m if self._style == "touring" else self._task.max_offset_m * (self._width - 0.5) / 2

    def _inwards_m(self) -> float:
        """Its line in a turn."""
        return (1 if self._style == "inside" else -1) * min(2.5 + 1.5 * self._width, self._task.max_offset_m)

    def _free_line_m(self, wanted_m: float) -> float:
        """The line nearest to `wanted_m` that clears the cars about to be reached, without crossing those alongside."""
        race, car = self._race, self._race.cars[0]
        lines_m = LAP_LINES * (self._task.max_offset_m - LAP_EDGE_M)
        cost = 0.2 * abs(lines_m - wanted_m) + 0.15 * abs(lines_m - car.offset_m)
        clearance_m = LAP_CLEARANCE_M + (STYLE_CLEARANCE_M if self._style in LAP_STYLES else 0)
        for other in race.cars[1:]:
            gap_m = race.track.gap_m(car.along_m, other.along_m)
            if abs(gap_m) < 2 * CAR_LENGTH_M:
                away_m = (lines_m - other.offset_m) * math.copysign(1, car.offset_m - other.offset_m)
                cost += 100 * np.maximum(0, clearance_m - away_m)
            elif 0 < gap_m < max(35, 4 * (car.speed_mps - other.speed_mps)):
                cost += 10 * np.maximum(0, clearance_m - abs(lines_m - other.offset_m)) / (1 + gap_m / 20)
        return float(lines_m[cost.argmin()])

    def _speed_behind_mps(self, other: CarState, line_m: float) -> float:
        """Follow a car that blocks the line. Close in on one that it is steering clear of, the faster the clearer."""
        race, car = self._race, self._race.cars[0]
        clearing_mps = 0 if abs(other.offset_m - line_m) < LANE_WIDTH_M else 3 * abs(other.offset_m - car.offset_m)
        if isinstance(self._task, Lap):  # at that pace, the last few metres leave no time to get clear
            clearing_mps *= np.interp(race.track.gap_m(car.along_m, other.along_m), (10, 20), (0, 1))
            return autopilot.following_speed_mps(race.track, car, [other], **LAP_FOLLOWING) + clearing_mps
        return autopilot.following_speed_mps(race.track, car, [other]) + clearing_mps


class KeysDriver(ScriptedDriver):
    """A stand-in for a person: it acts 0.2 s late, with on/off keys that are smoothed as a real keyboard's are."""

    preview_s = 1.1  # a late driver must look further ahead, or it weaves
    DELAY_STEPS = 2

    def __init__(self, env: TorcsEnv, style: str | None, rng: np.random.Generator) -> None:
        super().__init__(env, style, rng)
        self._wishes = deque([np.zeros(3)] * self.DELAY_STEPS)
        self._action = np.zeros(3, np.float32)
        self._shortfall = np.zeros(3)  # of what the keys gave against what it wished, which the next taps make up

    def __call__(self, observation: Observation) -> np.ndarray:
        self._wishes.append(super().__call__(observation))
        forgotten = 0.3 * np.array([self._steering_scale, 1, 1])  # coarser taps are rarer, so it must remember longer
        wanted = self._wishes.popleft() + (1 - forgotten) * self._shortfall
        choices = smooth_keys(KEY_CHOICES, self._action, self._race.cars[0].speed_mps)
        self._action = choices[np.square(choices - wanted).sum(1).argmin()]
        self._shortfall = wanted - self._action
        return self._action


class GradedDriver(ScriptedDriver):
    """Takes a turn on any line from the outside to the inside, so that its styles shade into one another."""

    def _inwards_m(self) -> float:
        return (2 * self._width - 1) * min(4.0, self._task.max_offset_m)


class RobotDriver:
    """One of the game's robots, asked once a step. It gets our gears and set-up, as every other driver does."""

    def __init__(self, robot: str, env: TorcsEnv, style: str | None, rng: np.random.Generator) -> None:
        env.race.install.require_robot(robot, env.car)
        self._robot, self._engine = robot, env.race.engine

    def __call__(self, observation: Observation) -> np.ndarray:
        return np.array(self._engine.ask(self._robot, STEP_S), np.float32)


DRIVERS: dict[str, Callable] = {"scripted": ScriptedDriver, "keys": KeysDriver, "graded": GradedDriver}
