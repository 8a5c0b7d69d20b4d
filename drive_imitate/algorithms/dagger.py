"""DAgger (Ross, Gordon and Bagnell, 2011): a student drives, and learns what a teacher would have done."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.cloning import cloning_loss, with_cells_dropped
from drive_imitate.data.trajectory import Rollout, Steps, how_they_went
from drive_imitate.models.learner import Learner
from drive_imitate.models.policy import Policy

MAX_FEATURE_BYTES = 1.5 * 1024**3  # past that, the oldest steps are forgotten


class Hyperparameters(NamedTuple):
    rounds: int = 10
    batch: int = 256
    passes: float = 16  # how often the mean step is learnt from
    learning_rate: float = 2e-3
    cell_dropout: float = 0.1


class Classroom[Episode: Rollout](Protocol):
    """All that the algorithm needs of an environment and a teacher."""

    def practise(self, student: Policy | None, steps: int, iteration: int) -> Sequence[Episode]:
        """About so many steps as the student sees them, driven by the student, or given None, by the teacher."""

    def privileged(self, rollout: Episode) -> np.ndarray:
        """T + 1 rows, from which the teacher's advice can be worked out later."""

    def advise(self, vectors: np.ndarray, privileged: np.ndarray, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The student's vectors and the teacher's actions. It may vary what no picture shows, in both alike."""


class Dagger(Learner):
    """A stage that teaches `policy`. The teacher drives the first round."""

    name = "distil"

    def __init__(self, policy: Policy, classroom: Classroom, steps: int, seed: int, hyper: Hyperparameters) -> None:
        super().__init__(policy, policy.log_std.device)
        self.policy, self.steps, self.driven_steps = policy, steps, 0
        self._classroom, self._seed, self._hyper = classroom, seed, hyper
        self._columns: list[np.ndarray] = []  # features, vectors and privileged rows, as a ring

    def step(self, iteration: int) -> dict[str, float]:
        student = self.policy if self.driven_steps else None
        rollouts = self._classroom.practise(student, math.ceil(self.steps / self._hyper.rounds), iteration)
        return {**how_they_went(rollouts), "lesson_loss": self.learn(rollouts, iteration)}

    def learn(self, rollouts: Sequence[Rollout], iteration: int) -> float:
        """Add these to all the steps so far, and fit the policy to those. The learning rate falls over the stage."""
        hyper, began = self._hyper, self.driven_steps / self.steps
        for rollout in rollouts:
            self._remember(rollout)
        updates = math.ceil(hyper.passes * sum(map(len, rollouts)) / hyper.batch)
        progress = iter(np.linspace(began, min(1, self.driven_steps / self.steps), updates, endpoint=False))
        rng = np.random.default_rng([self._seed, iteration])

        def loss_of_a_batch() -> Tensor:
            self._optimiser.param_groups[0]["lr"] = hyper.learning_rate * (1 - next(progress))
            return cloning_loss(self.policy, self._sample(rng))

        return self.minimise(loss_of_a_batch, updates)

    def state(self) -> None:
        """Its state is all that it has driven, which is too much to save. Once stopped, it begins again."""

    def restore(self, state: None) -> None:
        """There is nothing to take up."""

    def _remember(self, rollout: Rollout) -> None:
        new = rollout.features, rollout.vectors, self._classroom.privileged(rollout)
        if not self._columns:  # memory that is never written to is never taken
            room = int(min(2 * self.steps + len(rollout), MAX_FEATURE_BYTES // sum(each[0].nbytes for each in new)))
            self._columns = [np.empty((room, *each.shape[1:]), each.dtype) for each in new]
        for column, rows in zip(self._columns, new, strict=True):
            column[(self.driven_steps + np.arange(len(rollout))) % len(column)] = rows[:-1]
        self.driven_steps += len(rollout)

    def _sample(self, rng: np.random.Generator) -> Steps:
        """Each step gets a code drawn afresh, or the place across the road would tell which was wanted."""
        policy, batch, device = self.policy, self._hyper.batch, self.policy.log_std.device
        rows = rng.integers(min(self.driven_steps, len(self._columns[0])), size=batch)
        features, vectors, privileged = (column[rows] for column in self._columns)
        codes = torch.tensor(policy.codes.evenly.draw(batch, rng), device=device)
        seen, actions = self._classroom.advise(vectors, privileged, codes)
        steps = Steps(torch.from_numpy(features).to(device).float(), seen, codes, actions)
        return with_cells_dropped(steps, policy, self._hyper.cell_dropout) if policy.sees else steps
