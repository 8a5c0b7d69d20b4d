"""Choosing the best policy of a run without labels."""

from collections.abc import Sequence

import torch
from torch import Tensor

from drive_imitate.config import LearningConfig
from drive_imitate.learning.augmentation import augmentation
from drive_imitate.learning.start import Start
from drive_imitate.learning.trajectory import Rollout

FINISHING_WEIGHT = 4.0


class Judge:
    """Scores validation episodes by a fixed rule, since the critic's scale changes from one iteration to the next.

    The score rises with the share that finish and with the users' own reward. It falls with the distance between
    an episode and the demonstrations of its code, along the style directions and in the vector.
    """

    def __init__(self, start: Start, config: LearningConfig, steps: int) -> None:
        self._start, self._config, self._steps = start, config, steps
        self._places = torch.stack([self._place(states) for states in start.states])
        self._lengths = self._places.new_tensor([len(each) for each in start.demonstrations])
        self._codes = self._places.new_tensor([each.code.tolist() for each in start.demonstrations])

    def __call__(self, rollouts: Sequence[Rollout]) -> float:
        return sum(map(self._score, rollouts)) / len(rollouts)

    def _score(self, rollout: Rollout) -> float:
        code = self._codes.new_tensor(rollout.code)
        weights = self._lengths * (self._codes @ code if len(code) else 1)
        gap = (self._place(self._start.summary(rollout)) - weights @ self._places / weights.sum()).norm().item()
        reward = float(augmentation(rollout, self._config).sum()) / self._steps
        return FINISHING_WEIGHT * (not rollout.terminated) + reward - gap

    def _place(self, states: Tensor) -> Tensor:
        mean, vector_size = states.mean(0), len(self._start.policy.vector_mean)
        return torch.cat([mean @ self._start.directions, mean[-vector_size:]])
