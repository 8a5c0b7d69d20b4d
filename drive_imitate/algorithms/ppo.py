"""Proximal policy optimisation (Schulman et al., 2017)."""

from collections.abc import Callable

import torch
from torch import Tensor

from drive_imitate.algorithms.trpo import standardised
from drive_imitate.data.steps import Steps
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.learner import Learner, adamw
from drive_imitate.models.policy import Policy


class Ppo(Learner):
    def __init__(self, policy: Policy, hyper: Hyperparameters) -> None:
        super().__init__("policy", policy, adamw(policy, hyper.learning_rate, weight_decay=0))
        self._policy, self._hyper = policy, hyper
        self.optimiser.register_step_pre_hook(self._clip_gradient)

    def step(self, steps: Steps, advantages: Tensor, scale: float, bonus: Callable[[], Tensor]) -> float:
        """Raise the clipped surrogate advantage, plus `bonus()`, at `scale` of the learning rate. Return the KL."""
        hyper = self._hyper
        self.set_learning_rate(scale * hyper.learning_rate)
        advantages = standardised(advantages)
        with torch.no_grad():
            before = self._log_probability(steps)
        orders = [torch.randperm(len(advantages)) for _ in range(hyper.ppo_epochs)]
        batches = [rows for order in orders for rows in order.chunk(hyper.ppo_minibatches)]

        def loss_of_a_batch() -> Tensor:
            rows = batches.pop()
            ratio = (self._log_probability(Steps(*(column[rows] for column in steps))) - before[rows]).exp()
            gains = advantages[rows]
            return (
                -torch.minimum(ratio * gains, ratio.clamp(1 - hyper.ppo_clip, 1 + hyper.ppo_clip) * gains).mean()
                - bonus()
            )

        self.minimise(loss_of_a_batch, len(batches))
        with torch.no_grad():
            return (before - self._log_probability(steps)).square().mean().item() / 2

    def _log_probability(self, steps: Steps) -> Tensor:
        return self._policy.distribution(steps).log_prob(steps.actions).sum(1)

    def _clip_gradient(self, *_: object) -> None:
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), self._hyper.max_gradient)
