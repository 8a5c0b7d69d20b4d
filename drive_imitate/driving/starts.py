"""Where training's episodes begin: mostly at demonstrated states, so that the whole lap is practised from the first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drive_imitate.driving.state import ALONG, ANGLE, OFFSET, SPEED, TRACK
from drive_imitate.driving.view import StateView
from torcs_sim.autopilot import CAR_LENGTH_M
from torcs_sim.engine.protocol import Start
from torcs_sim.race import MAX_START_MPS
from torcs_sim.surroundings import CAR_WIDTH_M

TASKS_OWN = {"grid": 0.06, "rolling": 0.04}  # shares of the episodes
SCATTER_M, SCATTER_SHARE = 0.5, 0.03  # across the road, and of the speed
MAX_ANGLE_RAD = 0.3


class DemonstratedStarts:
    """`states` has those of each style."""

    def __init__(self, states: Sequence[np.ndarray], view: StateView, car: str) -> None:
        self._states, self._view, self._car = states, view, car

    def draw(self, style: int, rng: np.random.Generator) -> dict[str, Any]:
        """Options for the environment's `reset`."""
        if kind := rng.choice([*TASKS_OWN, ""], p=[*TASKS_OWN.values(), 1 - sum(TASKS_OWN.values())]):
            return {"start": str(kind)}
        state = rng.choice(self._states[style]).tolist()
        track, angle_rad = int(state[TRACK]), min(max(state[ANGLE], -MAX_ANGLE_RAD), MAX_ANGLE_RAD)
        # A barrier may stand at the edge, so no corner of the car may cross it.
        room_m = self._view.half_widths_m[track] - (CAR_WIDTH_M + CAR_LENGTH_M * abs(angle_rad)) / 2 - 0.2
        offset_m = float(np.clip(rng.normal(state[OFFSET], SCATTER_M), -room_m, room_m))
        speed_mps = float(np.clip(state[SPEED] * rng.normal(1, SCATTER_SHARE), 0, MAX_START_MPS))
        along_m = float(state[ALONG] % self._view.lengths_m[track])
        start = Start(self._car, along_m, offset_m, speed_mps, angle_rad=angle_rad)
        return {"track": self._view.names[track], "start": start}
