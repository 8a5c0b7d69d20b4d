"""The learner has one pedal, from brake (-1) to accelerate (1), so that its noise never presses both of the car's."""

import numpy as np
import torch
from gymnasium.spaces import Box

from drive_imitate.models.policy import Policy
from torcs_sim.env import action_space

ONE_PEDAL = Box(-1, 1, (2,))
TO_CONTROLS = np.float32([[1, 0, 0], [0, 1, -1]])  # the environment clips the pedal that is below 0


def from_controls(controls: np.ndarray) -> np.ndarray:
    return controls @ TO_CONTROLS.T


def with_two_pedals(policy: Policy) -> Policy:
    """A copy on the CPU that gives the car's own controls, as every stored policy does."""
    state, mixing = (
        {name: each.cpu().clone() for name, each in policy.state_dict().items()},
        torch.tensor(TO_CONTROLS.T),
    )
    state |= {name: mixing @ state[name] for name in ("output.weight", "output.bias", "action_mean")}
    state |= {name: mixing.abs() @ state[name] for name in ("action_scale", "log_std")}
    state["log_std"][-1] = -6  # the accelerator explores for both
    state["action_bounds"] = torch.tensor(np.stack([action_space().low, action_space().high]))
    return Policy.from_state(state)
