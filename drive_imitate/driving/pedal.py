"""The learner has one pedal, from brake (-1) to accelerate (1), so that its noise never presses both of the car's."""

from collections.abc import Mapping

import numpy as np
from gymnasium.spaces import Box

from torcs_sim.env import action_space

ONE_PEDAL = Box(-1, 1, (2,))
TO_CONTROLS = np.float32([[1, 0, 0], [0, 1, -1]])  # the environment clips the pedal that is below 0


def from_controls(controls: np.ndarray) -> np.ndarray:
    return controls @ TO_CONTROLS.T


def with_two_pedals(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Of a policy that gives the car's own controls, as every stored one does."""
    mixed = {name: TO_CONTROLS.T @ weights[name] for name in ("output.weight", "output.bias", "action_mean")}
    mixed |= {name: abs(TO_CONTROLS.T) @ weights[name] for name in ("action_scale", "log_std")}
    mixed["log_std"][-1] = -6  # the accelerator explores for both
    return {**weights, **mixed, "action_bounds": np.stack([action_space().low, action_space().high])}
