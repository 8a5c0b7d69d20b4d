"""The posterior Q, which tells the code from a state-action pair."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.codes import CodeSpace
from drive_imitate.models.learner import Builder, Learner, Pairs, Source, adamw, follow, small_network

MIN_LOG_PROBABILITY = math.log(0.01)  # so that one baffling step cannot outweigh an episode
MIN_STD = 0.1  # of a continuous number; more certainty would only be learnt by rote


class Belief(NamedTuple):
    """About the code of each pair: a softmax over the styles, and a factored Gaussian over the continuous numbers."""

    log_styles: Tensor
    numbers: Normal

    def log_probability(self, codes: Tensor) -> Tensor:
        styles, numbers = codes.tensor_split([self.log_styles.shape[1]], 1)
        return (self.log_styles * styles).sum(1) + self.numbers.log_prob(numbers).sum(1)


class Posterior(nn.Module):
    def __init__(self, inputs: int, space: CodeSpace, width: int, build: Builder = small_network) -> None:
        super().__init__()
        self._sizes = space.discrete, space.continuous, space.continuous
        self.network = build(inputs, max(1, sum(self._sizes)), width)

    def forward(self, pairs: Pairs) -> Belief:
        logits, means, spreads = self.network(pairs.inputs)[:, : sum(self._sizes)].split(self._sizes, 1)
        return Belief(logits.log_softmax(1), Normal(means, MIN_STD + spreads.sigmoid(), validate_args=False))

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        """log Q(c | s, a). Without codes it is 0."""
        return self(pairs).log_probability(pairs.codes).clamp(min=MIN_LOG_PROBABILITY)


class PosteriorLearner(Learner):
    """It trains a copy, which the posterior itself follows as a target network."""

    def __init__(self, posterior: Posterior, hyper: Hyperparameters) -> None:
        trained = copy.deepcopy(posterior)
        super().__init__("posterior", trained, adamw(trained, hyper.posterior_learning_rate))
        self._posterior, self._hyper = posterior, hyper
        self.optimiser.register_step_post_hook(self._follow)

    def update(self, coded: Source, updates: int) -> float:
        """Train on batches whose codes are known, and return the mean loss."""

        def loss_of_a_batch() -> Tensor:
            pairs = coded(self._hyper.posterior_batch)
            return -self.network(pairs).log_probability(pairs.codes).mean()

        return self.minimise(loss_of_a_batch, updates)

    def _follow(self, *_: object) -> None:
        follow(self._posterior, self.network, self._hyper.posterior_target_rate)
