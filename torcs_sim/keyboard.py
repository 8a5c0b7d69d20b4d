"""From on/off keys to smooth controls."""

from typing import NamedTuple

import numpy as np

STEER_RISE, STEER_RETURN, PEDAL_RISE, PEDAL_RETURN = 0.3, 0.5, 0.3, 0.6  # of the way to the target, in each step


class Keys(NamedTuple):
    left: bool = False
    right: bool = False
    accelerate: bool = False
    brake: bool = False


def steer_limit(speed_mps: float) -> float:
    """What a held key steers towards: full lock at a crawl, and about what the tyres can hold at speed."""
    return min(1.0, 0.06 + 95 / (speed_mps**2 + 50))


def smooth_keys(keys: Keys, previous: np.ndarray, speed_mps: float) -> np.ndarray:
    """The action that follows `previous` by one step, while `keys` are down."""
    steering = keys.left - keys.right
    throttle_limit = min(1.0, 0.35 + max(speed_mps, 0) / 60)  # more would spin the wheels
    target = np.array([steering * steer_limit(speed_mps), keys.accelerate * throttle_limit, keys.brake * 0.6])
    pedal_rates = [PEDAL_RISE if down else PEDAL_RETURN for down in (keys.accelerate, keys.brake)]
    rates = np.array([STEER_RISE if steering else STEER_RETURN, *pedal_rates])
    action = previous + rates * (target - previous)
    return np.where(np.abs(action) < 1e-3, 0, action).astype(np.float32)
