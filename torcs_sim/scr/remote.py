"""What the environments over an SCR game share: our observation, made from its sensors."""

import math
import os
from abc import ABC, abstractmethod
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from torcs_sim import sensors
from torcs_sim.env import PAST_ACTION_UNITS, TABLE_UNITS, Layout, Observation, action_space, clip_action
from torcs_sim.errors import DriveError

INDEX = {name: index for index, name in enumerate(sensors.UNITS)}
SPEEDS = slice(INDEX["speedX"], INDEX["speedZ"] + 1)


class RemoteEnv(gymnasium.Env[Observation, np.ndarray], EzPickle, ABC):
    """As `TorcsEnv`, with every episode from the game's own grid. `info` has no `x_m` or `y_m`."""

    action_space: gymnasium.spaces.Box

    def __init__(self, steps: int | None, dt_s: float, angles_deg: tuple[float, ...], setup: str) -> None:
        self.steps, self.layout, self._setup = steps, Layout(dt_s, TABLE_UNITS, angles_deg), setup
        self.action_space = action_space()
        self._past_actions, self._taken, self._half_width_m = (0.0,) * len(PAST_ACTION_UNITS), 0, 0.0
        self._seen: Observation = {}
        self._owner: int | None = None  # the process that first raced

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._claim()
        self._past_actions, self._taken = (0.0,) * len(PAST_ACTION_UNITS), 0
        self._see(self._begin())
        ends_m = self._seen["sensors"][[INDEX["track0"], INDEX["track18"]]]  # on the grid, the road is nearly straight
        self._half_width_m = float(ends_m @ np.abs(np.sin(np.radians(self.layout.angles_deg))[[0, -1]])) / 2
        return self._seen, {**self._telemetry(), "setup": self._setup}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._claim()
        controls, before_m = clip_action(action), self._reading("distRaced")
        self._past_actions, self._taken = (*controls, *self._past_actions[:3]), self._taken + 1
        seen, outcome = self._drive(controls)
        self._see(seen)
        info = self._telemetry()
        if outcome := outcome or ("finished" if self._taken >= (self.steps or math.inf) else None):
            info.update(outcome=outcome, completed=outcome == "finished")
        return self._seen, info["distance_m"] - before_m, outcome not in (None, "finished"), outcome == "finished", info

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def _begin(self) -> Observation:
        """Start a race, and return its `sensors` and any `frame`."""

    @abstractmethod
    def _drive(self, controls: tuple[float, float, float]) -> tuple[Observation, str | None]:
        """The same after one step, and the outcome if that was the last."""

    @property
    def _is_inherited(self) -> bool:
        return self._owner not in (None, os.getpid())

    def _claim(self) -> None:
        if self._is_inherited:
            raise DriveError("this environment's race belongs to the process that was forked: make a new environment")
        self._owner = os.getpid()

    def _see(self, seen: Observation) -> None:
        readings = seen["sensors"]
        aux = np.array([*readings[SPEEDS] / 3.6, *self._past_actions, readings[INDEX["damage"]]], np.float32)
        self._seen = {**seen, "aux": aux}

    def _reading(self, name: str) -> float:
        return float(self._seen["sensors"][INDEX[name]])

    def _telemetry(self) -> dict[str, Any]:
        return {
            "speed_mps": self._reading("speedX") / 3.6,
            "distance_m": self._reading("distRaced"),
            "offset_m": self._reading("trackPos") * self._half_width_m,
        }


class SensorDriver:
    """A script that needs only SCR's sensors: it keeps to its line, as fast as the road ahead allows."""

    def __init__(self, env: RemoteEnv, style: None, rng: np.random.Generator) -> None:
        self._line, self._top_mps, self._rng = rng.uniform(-0.25, 0.25), rng.uniform(22, 28), rng

    def __call__(self, observation: Observation) -> np.ndarray:
        angle_rad, position, clear_m = observation["sensors"][[INDEX[name] for name in ("angle", "trackPos", "track9")]]
        speed_mps = max(float(observation["aux"][0]), 0)
        steer = (angle_rad - 0.25 * (position - self._line)) * min(2.0, 22 / (speed_mps + 1))
        push = 0.2 + 0.1 * (min(self._top_mps, 10 + 0.25 * clear_m) - speed_mps)
        action = np.array([steer + self._rng.normal(0, 0.01), min(push, 0.5 + speed_mps / 60), -0.5 * push])
        return action.clip([-1, 0, 0], [1, 1, 0.5]).astype(np.float32)
