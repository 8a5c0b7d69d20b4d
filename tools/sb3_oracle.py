"""sb3-contrib's TRPO, set up to update one of our policies on one of our batches."""

import copy

import gymnasium
import numpy as np
import torch
from sb3_contrib import TRPO
from stable_baselines3.common.distributions import DiagGaussianDistribution
from stable_baselines3.common.logger import Logger

from drive_imitate.algorithms import trpo
from drive_imitate.data.steps import Steps
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.policy import Policy


class _Spaces(gymnasium.Env):
    def __init__(self, observation_size: int, action_size: int) -> None:
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (observation_size,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (action_size,))


class _Actor(torch.nn.Module):
    """Our policy, with the methods that TRPO.train calls."""

    def __init__(self, policy: Policy, steps: Steps) -> None:
        super().__init__()
        self.policy = policy
        self.optimizer = torch.optim.SGD(policy.parameters())
        self._shapes = [column.shape[1:] for column in steps[:3]]

    def set_training_mode(self, mode: bool) -> None:
        self.train(mode)

    def get_distribution(self, observations: torch.Tensor) -> DiagGaussianDistribution:
        columns = observations.split([shape.numel() for shape in self._shapes], 1)
        mean = self.policy(*(each.view(len(each), *shape) for each, shape in zip(columns, self._shapes, strict=True)))
        return DiagGaussianDistribution(mean.shape[1]).proba_distribution(mean, self.policy.log_std)


def sb3_trpo(policy: Policy, steps: Steps, advantages: torch.Tensor, hyper: Hyperparameters) -> TRPO:
    """Its `train()` takes one policy step, and no baseline step, on its copy of the policy: `.policy.policy`."""
    observations = torch.cat([column.flatten(1) for column in steps[:3]], 1)
    count, action_size = steps.actions.shape
    model = TRPO(
        "MlpPolicy",
        _Spaces(observations.shape[1], action_size),
        n_steps=count,
        batch_size=count,
        n_critic_updates=0,
        # It averages the KL over the action's dimensions, where we add them up.
        target_kl=hyper.max_kl / action_size,
        cg_damping=hyper.damping / action_size,
        cg_max_steps=hyper.conjugate_steps,
        line_search_shrinking_factor=trpo.SHRINK,
        line_search_max_iter=trpo.SHRINKS,
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    model.policy = _Actor(copy.deepcopy(policy), steps)
    buffer = model.rollout_buffer
    buffer.observations[:, 0], buffer.actions[:, 0], buffer.advantages[:, 0] = observations, steps.actions, advantages
    buffer.log_probs[:, 0] = policy.distribution(steps).log_prob(steps.actions).sum(1).detach()
    buffer.full = True
    return model
