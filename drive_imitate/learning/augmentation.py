"""Reward augmentation: what users want besides imitation."""

import numpy as np

from drive_imitate.config import LearningConfig
from drive_imitate.learning.trajectory import Rollout


def augmentation(rollout: Rollout, config: LearningConfig) -> np.ndarray:
    """The extra reward of each step. In TORCS the environment's own reward is the metres gained."""
    rewards = config.reward_alive + config.reward_speed * rollout.rewards
    rewards[-1] -= {"collision": config.reward_collision, "off_road": config.reward_off_road}.get(rollout.outcome, 0)
    return rewards
