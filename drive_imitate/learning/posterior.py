"""The posterior Q, which tells the code from a state-action pair."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from drive_imitate.learning.experience import Learner, Pairs

UPDATES = 30
MIN_PROBABILITY = 0.01  # so that one baffling step cannot outweigh an episode


class Posterior(Learner):
    def __init__(self, example: Pairs) -> None:
        super().__init__(example.inputs.shape[1], max(1, example.codes.shape[1]), example.states.device)

    def update(self, coded: Callable[[], Pairs], updates: int = UPDATES) -> float:
        """Train on batches whose codes are known, and return the mean loss."""
        return self.minimise(lambda: -self._log_probability(coded()).mean(), updates)

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        """log Q(c | s, a). Without codes it is 0."""
        return self._log_probability(pairs).clamp(min=math.log(MIN_PROBABILITY))

    def _log_probability(self, pairs: Pairs) -> Tensor:
        return (self.network(pairs.inputs).log_softmax(1) * pairs.codes).sum(1)
