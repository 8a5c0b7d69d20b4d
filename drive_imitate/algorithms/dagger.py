"""DAgger (Ross, Gordon and Bagnell, 2011): a student drives, and learns what a teacher would have done."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.cloning import cloning_loss, with_cells_dropped
from drive_imitate.data.steps import Steps
from drive_imitate.data.trajectory import Rollout
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.learner import Learner, adamw
from drive_imitate.models.policy import Policy

MAX_BYTES = 1.5 * 1024**3  # past that, the oldest steps are forgotten

# From the student's vectors, the privileged states and codes, to actions. It may vary both arrays, in place.
Teacher = Callable[[np.ndarray, np.ndarray, Tensor], Tensor]


class Dagger(Learner):
    """It keeps about `steps` of the student's driving."""

    def __init__(self, student: Policy, steps: int, hyper: Hyperparameters) -> None:
        super().__init__("student", student, adamw(student, hyper.distil_learning_rate))
        self._student, self._steps, self._hyper, self._kept = student, steps, hyper, 0
        self._columns: list[np.ndarray] = []  # features, vectors and privileged states, as a ring

    def aggregate(self, rollouts: Sequence[Rollout]) -> None:
        for rollout in rollouts:
            assert rollout.states is not None
            new = rollout.features, rollout.vectors, rollout.states
            if not self._columns:  # memory that is never written to is never taken
                room = int(min(3 * self._steps + len(rollout), MAX_BYTES // sum(each[0].nbytes for each in new)))
                self._columns = [np.empty((room, *each.shape[1:]), each.dtype) for each in new]
            for column, rows in zip(self._columns, new, strict=True):
                column[(self._kept + np.arange(len(rollout))) % len(column)] = rows[:-1]
            self._kept += len(rollout)

    def learn(self, rollouts: Sequence[Rollout], teacher: Teacher, left: float, rng: np.random.Generator) -> float:
        """Add these to all the steps so far, and fit the student to those. The less is `left`, the slower."""
        self.aggregate(rollouts)
        hyper, steps = self._hyper, sum(map(len, rollouts))
        updates = math.ceil(hyper.distil_passes * steps / hyper.distil_batch)
        scales = iter(np.linspace(left, max(0, left - steps / self._steps), updates, endpoint=False))

        def loss_of_a_batch() -> Tensor:
            self.set_learning_rate(next(scales) * hyper.distil_learning_rate)
            return cloning_loss(self._student, self._sample(teacher, rng))

        return self.minimise(loss_of_a_batch, updates)

    @torch.no_grad()
    def _sample(self, teacher: Teacher, rng: np.random.Generator) -> Steps:
        """Each step gets a code drawn afresh, or the place across the road would tell which was wanted."""
        student, batch, device = self._student, self._hyper.distil_batch, self._student.log_std.device
        rows = rng.integers(min(self._kept, len(self._columns[0])), size=batch)
        features, vectors, states = (column[rows] for column in self._columns)
        codes = torch.tensor(student.codes.evenly.draw(batch, rng), device=device)
        actions = teacher(vectors, states, codes).clamp(*student.action_bounds)
        steps = Steps(torch.from_numpy(features).to(device).float(), codes.new_tensor(vectors), codes, actions)
        return with_cells_dropped(steps, student, self._hyper.cell_dropout) if student.sees else steps
