"""The value function, and generalised advantage estimation (GAE)."""

from collections.abc import Sequence

import numpy as np
import scipy.signal
import torch
from torch import Tensor

from drive_imitate.models.learner import Learner, small_network

UPDATES = 24
USUAL_REWARD = 2.0


def gae(rewards: np.ndarray, values: np.ndarray, terminated: bool, discount: float, lam: float) -> np.ndarray:
    """One episode's advantages, from T rewards and T + 1 values. A crash is worth 0; a step limit is bootstrapped."""
    next_values = np.concatenate([values[1:-1], [0 if terminated else values[-1]]])
    surprises = rewards + discount * next_values - values[:-1]
    return scipy.signal.lfilter([1], [1, -discount * lam], surprises[::-1])[::-1].astype(np.float32)


class ValueFunction(Learner):
    name, batch = "value function", 512

    def __init__(self, inputs: int, device: torch.device, discount: float, gae_lambda: float) -> None:
        super().__init__(small_network(inputs, 1), device)
        self._discount, self._gae_lambda = discount, gae_lambda
        self._usual_value = USUAL_REWARD / (1 - discount)

    def update(
        self, states: Sequence[Tensor], rewards: Sequence[Tensor], ended: Sequence[bool]
    ) -> tuple[Tensor, float]:
        """Every step's advantage, taken before the function is fitted to these episodes; and the fit's loss."""
        with torch.no_grad():
            values = self._values(torch.cat(list(states))).cpu().split(list(map(len, states)))
        episodes = zip(rewards, values, ended, strict=True)
        estimates = [
            gae(gains.cpu().numpy(), each.numpy(), end, self._discount, self._gae_lambda)
            for gains, each, end in episodes
        ]
        inputs = torch.cat([each[:-1] for each in states])
        advantages = inputs.new_tensor(np.concatenate(estimates))
        returns = advantages + torch.cat([each[:-1] for each in values]).to(advantages)

        def loss_of_a_batch() -> Tensor:
            rows = torch.randint(len(inputs), (self.batch,))
            return ((self._values(inputs[rows]) - returns[rows]) / self._usual_value).square().mean()

        return advantages, self.minimise(loss_of_a_batch, UPDATES)

    def _values(self, inputs: Tensor) -> Tensor:
        return self._usual_value * (0.5 + self.network(inputs)[:, 0] / 2)
