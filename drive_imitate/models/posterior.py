"""The posterior Q, which tells the code from a state-action pair."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributions import Normal

from drive_imitate.models.codes import CodeSpace
from drive_imitate.models.learner import Builder, Learner, Pairs, Source, small_network

MIN_LOG_PROBABILITY = math.log(0.01)  # so that one baffling step cannot outweigh an episode
MIN_STD = 0.1  # of a continuous number; more certainty would only be learnt by rote


class Belief(NamedTuple):
    """About the code of each pair: a softmax over the styles, and a factored Gaussian over the continuous numbers."""

    log_styles: Tensor
    numbers: Normal

    def log_probability(self, codes: Tensor) -> Tensor:
        styles, numbers = codes.tensor_split([self.log_styles.shape[1]], 1)
        return (self.log_styles * styles).sum(1) + self.numbers.log_prob(numbers).sum(1)


class Posterior(Learner):
    name, updates = "posterior", 30

    def __init__(self, inputs: int, space: CodeSpace, device: torch.device, build: Builder = small_network) -> None:
        self._sizes = space.discrete, space.continuous, space.continuous
        super().__init__(build(inputs, max(1, sum(self._sizes))), device)
        self.reported = self.network  # the network that rewards and labels

    def update(self, coded: Source, updates: int | None = None) -> float:
        """Train on batches whose codes are known, and return the mean loss."""

        def loss_of_a_batch() -> Tensor:
            pairs = coded(self.batch)
            return -self._read(self.network(pairs.inputs)).log_probability(pairs.codes).mean()

        return self.minimise(loss_of_a_batch, updates or self.updates) if any(self._sizes) else 0.0

    def reward(self, pairs: Pairs) -> Tensor:
        """log Q(c | s, a). Without codes it is 0."""
        return self.belief(pairs).log_probability(pairs.codes).clamp(min=MIN_LOG_PROBABILITY)

    @torch.no_grad()
    def belief(self, pairs: Pairs) -> Belief:
        return self._read(self.reported(pairs.inputs))

    def _read(self, outputs: Tensor) -> Belief:
        logits, means, spreads = outputs[:, : sum(self._sizes)].split(self._sizes, 1)
        return Belief(logits.log_softmax(1), Normal(means, MIN_STD + spreads.sigmoid(), validate_args=False))
