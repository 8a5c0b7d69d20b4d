"""Reward augmentation: what users want besides imitation."""

from collections.abc import Callable

import numpy as np

from drive_imitate.data.trajectory import Rollout
from drive_imitate.hyperparameters import Hyperparameters
from torcs_sim.errors import DriveError
from torcs_sim.surroundings import NEAR_CAR, NEAR_EDGE, SIZE

ADDED_REWARDS: dict[str, Callable[[Rollout], np.ndarray]] = {}


def augmentation(rollout: Rollout, hyper: Hyperparameters) -> dict[str, np.ndarray]:
    """Each extra reward, for each step. In TORCS the environment's own reward is the metres gained.

    Crashes alone are too few to learn from, so near misses count too. And since imitation pays for every step, a
    goal that ends the episode must pay for all the steps that would have followed.
    """
    is_last = (np.arange(len(rollout)) == len(rollout) - 1).astype(np.float32)
    near = np.zeros((1, SIZE)) if rollout.surroundings is None else hyper.near_miss_share * rollout.surroundings[1:]
    return {
        "alive": np.full(len(rollout), hyper.reward_alive),
        "speed": hyper.reward_speed * rollout.rewards,
        "collision": -hyper.reward_collision * ((rollout.outcome == "collision") * is_last + near[:, NEAR_CAR]),
        "off_road": -hyper.reward_off_road * ((rollout.outcome == "off_road") * is_last + near[:, NEAR_EDGE]),
        "goal": hyper.reward_goal / (1 - hyper.discount) * (rollout.terminated and rollout.completed) * is_last,
        **{f"own_{name}": _added(name, rollout) for name in hyper.rewards},
    }


def _added(name: str, rollout: Rollout) -> np.ndarray:
    if (rewards := np.asarray(ADDED_REWARDS[name](rollout), np.float32)).shape != (len(rollout),):
        raise DriveError(f"the reward {name} has shape {rewards.shape} for {len(rollout)} steps: give one for each")
    return rewards
