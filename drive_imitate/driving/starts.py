"""Where training's episodes begin: mostly at demonstrated states, so that the whole lap is practised from the first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drive_imitate.driving.state import ALONG, ANGLE, OFFSET, SPEED, TRACK
from drive_imitate.driving.view import StateView
from drive_imitate.hyperparameters import Hyperparameters
from torcs_sim.autopilot import CAR_LENGTH_M
from torcs_sim.engine.protocol import Start
from torcs_sim.race import MAX_START_MPS
from torcs_sim.surroundings import CAR_WIDTH_M

MAX_ANGLE_RAD = 0.3
RETRY_S = 2, 8  # before the place of a failure


class DemonstratedStarts:
    """`states` has those of each style."""

    def __init__(self, states: Sequence[np.ndarray], view: StateView, car: str, hyper: Hyperparameters) -> None:
        self._states, self._view, self._car, self._hyper = states, view, car, hyper

    def draw(self, style: int, failures: Sequence[np.ndarray], rng: np.random.Generator) -> dict[str, Any]:
        """Options for the environment's `reset`. `failures` are states in which that style has lately gone wrong."""
        hyper, states = self._hyper, self._states[style]
        if (drawn := rng.random()) < hyper.grid_share + hyper.rolling_share:
            return {"start": "grid" if drawn < hyper.grid_share else "rolling"}
        if failures and rng.random() < hyper.retry_share:
            states = self._before(rng.choice(failures), states)
        state = rng.choice(states).tolist()
        track, angle_rad = int(state[TRACK]), min(max(state[ANGLE], -MAX_ANGLE_RAD), MAX_ANGLE_RAD)
        # A barrier may stand at the edge, so no corner of the car may cross it.
        room_m = self._view.half_widths_m[track] - (CAR_WIDTH_M + CAR_LENGTH_M * abs(angle_rad)) / 2 - 0.2
        offset_m = float(np.clip(rng.normal(state[OFFSET], hyper.start_scatter_m), -room_m, room_m))
        speed_mps = float(np.clip(state[SPEED] * rng.normal(1, hyper.start_speed_scatter), 0, MAX_START_MPS))
        along_m = float(state[ALONG] % self._view.lengths_m[track])
        start = Start(self._car, along_m, offset_m, speed_mps, angle_rad=angle_rad)
        return {"track": self._view.names[track], "start": start}

    def _before(self, failure: np.ndarray, states: np.ndarray) -> np.ndarray:
        gaps_m = (failure[ALONG] - states[:, ALONG]) % self._view.lengths_m[int(failure[TRACK])]
        is_near = (gaps_m > RETRY_S[0] * states[:, SPEED]) & (gaps_m < RETRY_S[1] * states[:, SPEED])
        is_near &= states[:, TRACK] == failure[TRACK]
        return states[is_near] if is_near.any() else states
