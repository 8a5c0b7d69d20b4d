"""Reward augmentation: what users want besides imitation."""

from collections.abc import Callable

import numpy as np

from drive_imitate.config import LearningConfig
from drive_imitate.learning.trajectory import Rollout
from torcs_sim.errors import DriveError
from torcs_sim.surroundings import NEAR_CAR, NEAR_EDGE, SIZE

NEAR_MISS_SHARE = 0.2  # of a crash's penalty, for each step on course for one. Crashes alone are too few to learn from
ADDED_REWARDS: dict[str, Callable[[Rollout], np.ndarray]] = {}


def augmentation(rollout: Rollout, config: LearningConfig, caution: float = 1.0) -> dict[str, np.ndarray]:
    """Each extra reward, for each step. In TORCS the environment's own reward is the metres gained."""
    is_last = (np.arange(len(rollout)) == len(rollout) - 1).astype(np.float32)
    near = (
        np.zeros((1, SIZE), np.float32) if rollout.surroundings is None else NEAR_MISS_SHARE * rollout.surroundings[1:]
    )
    collisions = (rollout.outcome == "collision") * is_last + near[:, NEAR_CAR]
    off_road = (rollout.outcome == "off_road") * is_last + near[:, NEAR_EDGE]
    return {
        "alive": np.full(len(rollout), config.reward_alive, np.float32),
        "speed": config.reward_speed * rollout.rewards,
        "collision": -caution * config.reward_collision * collisions,
        "off_road": -caution * config.reward_off_road * off_road,
        **{f"own_{name}": _added(name, rollout) for name in config.rewards},
    }


def extra_reward(rollout: Rollout, config: LearningConfig, caution: float = 1.0) -> np.ndarray:
    return np.sum(list(augmentation(rollout, config, caution).values()), 0)


def _added(name: str, rollout: Rollout) -> np.ndarray:
    if (rewards := np.asarray(ADDED_REWARDS[name](rollout), np.float32)).shape != (len(rollout),):
        raise DriveError(f"the reward {name} has shape {rewards.shape} for {len(rollout)} steps: give one for each")
    return rewards
