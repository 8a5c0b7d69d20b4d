"""Where each episode's randomness comes from."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    """Each purpose has starts of its own, so no choice of seeds can evaluate a policy where it was trained."""

    RECORDING = 1
    TRAINING = 2
    VALIDATION = 3
    EVALUATION = 4
    PRACTICE = 5


def episode_seeds(purpose: Purpose, seed: int, iteration: int, index: int) -> tuple[int, np.random.Generator]:
    """The seed of an episode's start, and the generator of its driver's choices."""
    start, driver = np.random.SeedSequence([purpose, seed, iteration, index]).spawn(2)
    return int(start.generate_state(1, np.uint64)[0]), np.random.default_rng(driver)
