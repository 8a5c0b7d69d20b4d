"""The baseline."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from drive_imitate.models.learner import Experience, Learner
from drive_imitate.models.value import gae

ROUNDS, UPDATES = 2, 25


class Baseline(Learner):
    """The value of a state under a code."""

    name = "baseline"

    def __init__(self, network: nn.Module, device: torch.device, discount: float, gae_lambda: float) -> None:
        super().__init__(network, device)
        self._discount, self._gae_lambda, self._mean, self._scale = discount, gae_lambda, 0.0, 1.0

    def update(self, episodes: Sequence[Experience], rewards: Sequence[Tensor]) -> float:
        """Fit the returns under today's rewards, which move as the critic learns. Return the last mean loss."""
        every_reward = torch.cat(list(rewards))
        self._mean = every_reward.mean().item() / (1 - self._discount)
        self._scale = (every_reward.std(correction=0).item() + 0.1) / (1 - self._discount)
        inputs = torch.cat([episode.states[:-1] for episode in episodes])
        for _ in range(ROUNDS):
            values, advantages = self._assess(episodes, rewards)
            loss = self._fit(inputs, values + advantages)
        return loss

    def advantages(self, episodes: Sequence[Experience], rewards: Sequence[Tensor]) -> Tensor:
        return self._assess(episodes, rewards)[1]

    @torch.no_grad()
    def _assess(self, episodes: Sequence[Experience], rewards: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The value and the advantage of every step."""
        values = [self._values(episode.states) for episode in episodes]
        advantages = [
            gae(reward.cpu().numpy(), value.cpu().numpy(), episode.terminated, self._discount, self._gae_lambda)
            for episode, reward, value in zip(episodes, rewards, values, strict=True)
        ]
        return torch.cat([each[:-1] for each in values]), values[0].new_tensor(np.concatenate(advantages))

    def _fit(self, inputs: Tensor, returns: Tensor) -> float:
        def loss_of_a_batch() -> Tensor:
            rows = torch.randint(len(inputs), (self.batch,))
            return ((self._values(inputs[rows]) - returns[rows]) / self._scale).square().mean()

        return self.minimise(loss_of_a_batch, UPDATES)

    def _values(self, inputs: Tensor) -> Tensor:
        return self._mean + self._scale * self.network(inputs)[:, 0]
