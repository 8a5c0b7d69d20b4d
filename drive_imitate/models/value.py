"""The value function, and generalised advantage estimation (GAE)."""

from collections.abc import Sequence

import numpy as np
import scipy.signal
import torch
from torch import Tensor, nn

from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.learner import Learner, adamw


def gae(rewards: np.ndarray, values: np.ndarray, terminated: bool, discount: float, lam: float) -> np.ndarray:
    """One episode's advantages, from T rewards and T + 1 values. A crash is worth 0; a step limit is bootstrapped."""
    next_values = np.concatenate([values[1:-1], [0 if terminated else values[-1]]])
    surprises = rewards + discount * next_values - values[:-1]
    return scipy.signal.lfilter([1], [1, -discount * lam], surprises[::-1])[::-1].astype(np.float32)


class ValueFunction(Learner):
    """Its network gives a mean reward, scaled by those of the first batch."""

    def __init__(self, network: nn.Module, device: torch.device, hyper: Hyperparameters) -> None:
        network.register_buffer("reward_scale", torch.zeros(2))
        super().__init__("value function", network.to(device), adamw(network, hyper.value_learning_rate))
        self._hyper, self._scale = hyper, network.get_buffer("reward_scale")

    def update(self, states: Sequence[Tensor], rewards: Tensor, ended: Sequence[bool]) -> tuple[Tensor, float]:
        """Every step's advantage, taken before the function is fitted to these episodes; and the fit's loss."""
        hyper = self._hyper
        if not self._scale.any():
            self._scale[0], self._scale[1] = rewards.mean(), rewards.std(correction=0).clamp(min=1)
        with torch.no_grad():
            values = self._values(torch.cat(list(states))).cpu().split(list(map(len, states)))
        episodes = zip(rewards.cpu().split([len(each) - 1 for each in states]), values, ended, strict=True)
        estimates = [
            gae(gains.numpy(), each.numpy(), end, hyper.discount, hyper.gae_lambda) for gains, each, end in episodes
        ]
        inputs, advantages = torch.cat([each[:-1] for each in states]), rewards.new_tensor(np.concatenate(estimates))
        returns = advantages + torch.cat([each[:-1] for each in values]).to(advantages)

        def loss_of_a_batch() -> Tensor:
            rows = torch.randint(len(inputs), (hyper.value_batch,))
            return (
                ((self._values(inputs[rows]) - returns[rows]) * (1 - hyper.discount) / self._scale[1]).square().mean()
            )

        return advantages, self.minimise(loss_of_a_batch, hyper.value_updates)

    def _values(self, inputs: Tensor) -> Tensor:
        return (self._scale[0] + self._scale[1] * self.network(inputs)[:, 0]) / (1 - self._hyper.discount)
