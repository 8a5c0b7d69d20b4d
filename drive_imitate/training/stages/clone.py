"""Behaviour cloning."""

from drive_imitate.algorithms.cloning import clone
from drive_imitate.training.stages.base import Stage


class Clone(Stage):
    def begin(self) -> None:
        clone(self.training.policy, self.training.world.targets, self.hyper, self.training.rng)
