"""What a classifier of styles is given, and what it answers."""

from typing import NamedTuple

import numpy as np

from drive_imitate.data.trajectory import Trajectory


class Example(NamedTuple):
    trajectory: Trajectory
    inputs: np.ndarray  # the posterior's, for each step
    style: int


class Guess(NamedTuple):
    """For each test episode, a class for every step (if the method has that) and one for the whole."""

    steps: list[np.ndarray]
    episodes: list[int]
    supervised: bool = False  # so its classes are the styles themselves

    @classmethod
    def by_vote(cls, steps: list[np.ndarray], supervised: bool = False) -> Guess:
        return cls(steps, [int(np.bincount(each).argmax()) for each in steps], supervised)
