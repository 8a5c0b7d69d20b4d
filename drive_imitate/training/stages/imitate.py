"""Adversarial imitation, by driving."""

from typing import Any

from drive_imitate.algorithms.infogail import InfoGail
from drive_imitate.training.stages.base import Report, Stage


class Imitate(Stage):
    validates_first = True

    def begin(self) -> None:
        self.steps, self._world = max(1, round((1 - self.hyper.bco_share) * self.hyper.env_steps)), self.training.world
        self._infogail = InfoGail(self.training.policy, self._world, self.hyper)

    def step(self, iteration: int, left: float) -> Report:
        return self._infogail.iterate(min(self.hyper.batch_steps, self.steps), iteration, left)

    def state(self) -> Any:
        return [self._infogail.state_dict(), self._world.state_dict()]

    def restore(self, state: Any) -> None:
        self._infogail.load_state_dict(state[0])
        self._world.load_state_dict(state[1])

    def outcome(self) -> Any:
        return [super().outcome(), self._world.posterior.state_dict(), self._world.state_dict()]

    def adopt(self, outcome: Any) -> None:
        super().adopt(outcome[0])
        self._world.posterior.load_state_dict(outcome[1])
        self._world.load_state_dict(outcome[2])
