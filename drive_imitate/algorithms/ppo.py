"""Proximal policy optimisation (Schulman et al., 2017)."""

from collections.abc import Callable

import torch
from torch import Tensor

from drive_imitate.algorithms.trpo import standardised
from drive_imitate.data.trajectory import Steps
from drive_imitate.models.learner import Learner
from drive_imitate.models.policy import Policy

CLIP, MAX_GRADIENT = 0.2, 1.0
EPOCHS, MINIBATCHES = 4, 8


class Ppo(Learner):
    name = "policy"

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy, policy.log_std.device)
        self._policy = policy
        self._optimiser.register_step_pre_hook(self._clip_gradient)

    def step(self, steps: Steps, advantages: Tensor, learning_rate: float, bonus: Callable[[], Tensor]) -> float:
        """Raise the clipped surrogate advantage, plus `bonus()`. Return about how far the policy moved, as a KL."""
        self._optimiser.param_groups[0]["lr"] = learning_rate
        advantages = standardised(advantages)
        with torch.no_grad():
            before = self._log_probability(steps)
        batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(advantages)).chunk(MINIBATCHES)]

        def loss_of_a_batch() -> Tensor:
            rows = batches.pop()
            ratio = (self._log_probability(Steps(*(column[rows] for column in steps))) - before[rows]).exp()
            gains = advantages[rows]
            return -torch.minimum(ratio * gains, ratio.clamp(1 - CLIP, 1 + CLIP) * gains).mean() - bonus()

        self.minimise(loss_of_a_batch, len(batches))
        with torch.no_grad():
            return (before - self._log_probability(steps)).square().mean().item() / 2

    def _log_probability(self, steps: Steps) -> Tensor:
        return self._policy.distribution(steps).log_prob(steps.actions).sum(1)

    def _clip_gradient(self, *_: object) -> None:
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT)

    def _make_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.network.parameters(), fused=True)
