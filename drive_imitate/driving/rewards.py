"""Reward augmentation: what users want besides imitation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import Rollout
from torcs_sim.errors import DriveError
from torcs_sim.surroundings import NEAR_CAR, NEAR_EDGE, SIZE

NEAR_MISS_SHARE = 0.2  # of a crash's penalty, for each step on course for one. Crashes alone are too few to learn from
ADDED_REWARDS: dict[str, Callable[[Rollout], np.ndarray]] = {}


class Caution(NamedTuple):
    """What a learner fears beyond what users ask for."""

    times: float = 1.0  # that the penalties for crashes and near misses count
    risk_m: Callable[[Rollout], np.ndarray] | None = None  # for each step, as so much distance lost


def augmentation(rollout: Rollout, config: LearningConfig, caution: Caution) -> dict[str, np.ndarray]:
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
        "collision": -caution.times * config.reward_collision * collisions,
        "off_road": -caution.times * config.reward_off_road * off_road,
        **({"risk": -config.reward_speed * caution.risk_m(rollout)} if caution.risk_m else {}),
        **{f"own_{name}": _added(name, rollout) for name in config.rewards},
    }


def extra_reward(rollout: Rollout, config: LearningConfig, caution: Caution) -> np.ndarray:
    return np.sum(list(augmentation(rollout, config, caution).values()), 0)


def _added(name: str, rollout: Rollout) -> np.ndarray:
    if (rewards := np.asarray(ADDED_REWARDS[name](rollout), np.float32)).shape != (len(rollout),):
        raise DriveError(f"the reward {name} has shape {rewards.shape} for {len(rollout)} steps: give one for each")
    return rewards
