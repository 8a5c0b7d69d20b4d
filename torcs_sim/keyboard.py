"""From on/off keys to smooth controls."""

from typing import NamedTuple

import numpy as np

RISE, RETURN = 0.3, np.array([0.5, 0.6, 0.6])  # of the way to each control's target, in each step
KEY_PUSHES = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, 0, 1]])  # by each key, on each control
CRAWL_MPS, CRAWL_THROTTLE = 2.0, 0.6  # an idling engine needs so much to pull a heavy car away uphill


class Keys(NamedTuple):
    left: bool = False
    right: bool = False
    accelerate: bool = False
    brake: bool = False


def steer_limit(speed_mps: float) -> float:
    """What a held key steers towards: full lock at a crawl, and about what the tyres can hold at speed."""
    return min(1.0, 0.06 + 95 / (speed_mps**2 + 50))


def smooth_keys(keys: Keys | np.ndarray, previous: np.ndarray, speed_mps: float) -> np.ndarray:
    """The action that follows `previous` by one step, while `keys` are down. Rows of keys give rows of actions."""
    pushes = np.asarray(keys) @ KEY_PUSHES
    throttle_limit = CRAWL_THROTTLE if speed_mps < CRAWL_MPS else min(1.0, 0.35 + speed_mps / 60)  # or the wheels spin
    target = pushes * (steer_limit(speed_mps), throttle_limit, 0.6)
    action = previous + np.where(pushes, RISE, RETURN) * (target - previous)
    return np.where(np.abs(action) < 1e-3, 0, action).astype(np.float32)
