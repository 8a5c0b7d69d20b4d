"""InfoGAIL (Li, Song and Ermon, 2017) on transitions, and so also GAIfO (Torabi, Warnell and Stone, 2018).

The critic, the posterior and the value function see whatever the `World` shows them, which may be more than the policy
observes.
"""

import copy
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.cloning import cloning_loss
from drive_imitate.algorithms.ppo import Ppo
from drive_imitate.algorithms.trpo import trpo_step
from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import Rollout, Trajectory, all_steps, how_they_went, sample_steps
from drive_imitate.models.critic import CRITICS
from drive_imitate.models.learner import Pairs, Source, join
from drive_imitate.models.policy import Policy
from drive_imitate.models.posterior import Posterior
from drive_imitate.models.value import ValueFunction

CLONING_BATCH = 512


class Hyperparameters(NamedTuple):
    critic_weight: float = 1.0  # of its reward
    discount: float = 0.97
    gae_lambda: float = 0.9
    replayed_batches: int = 4  # on which the critic and the posterior learn, the newest among them
    last_noise: float = 0.5  # the most that is left of the first exploration, since the mean action is what will drive
    recency: float = 4  # the nth policy moves the average by this over n, so the last fifth of the run makes most of it
    waiting_batches: int = 3  # before the policy is first updated, while the critic and the value learn


class World[Episode: Rollout](Protocol):
    """All that the algorithm needs of an environment."""

    state_size: int

    def explore(self, policy: Policy, steps: int, iteration: int) -> Sequence[Episode]:
        """About so many steps, with noise, under codes that it draws."""

    def states(self, rollout: Episode) -> np.ndarray:
        """T + 1 rows for the value function."""

    def transitions(self, rollout: Episode) -> Pairs: ...

    def demonstrated(self) -> Pairs:
        """The demonstrations' transitions, with their codes."""

    def extra_rewards(self, rollout: Episode) -> dict[str, np.ndarray]: ...


class InfoGail:
    """A stage that improves `policy` by driving. `targets` are for the cloning term.

    A policy and its critic chase each other round the demonstrations, now too fast and now too slow. So a copy explores
    and is updated, and `policy` is a running average of that, which lies in the middle.
    """

    name = "imitate"

    def __init__(
        self,
        policy: Policy,
        world: World,
        targets: Sequence[Trajectory],
        steps: int,
        config: LearningConfig,
        hyper: Hyperparameters,
    ) -> None:
        self.policy, self._explorer, self.steps, self.driven_steps = policy, copy.deepcopy(policy), steps, 0
        self._world, self._targets, self._config, self._hyper = world, targets, config, hyper
        self._device, self._batches = policy.log_std.device, 0
        self._demonstrated = _evenly_by_code(demonstrated := world.demonstrated())
        self._replay = deque[Pairs](maxlen=hyper.replayed_batches if config.replay else 1)
        self.critic = CRITICS[config.critic](demonstrated, policy.codes.discrete)
        self.posterior = Posterior(demonstrated.inputs.shape[1], policy.codes, self._device)
        self.value = ValueFunction(world.state_size + policy.code_size, self._device, hyper.discount, hyper.gae_lambda)
        self._ppo, self._first_log_std = Ppo(self._explorer), policy.log_std.detach().clone()

    def step(self, iteration: int) -> dict[str, float]:
        """One iteration of the paper's Algorithm 1."""
        rollouts = self._world.explore(
            self._explorer, min(self.steps, self._config.batch_steps or self.steps), iteration
        )
        pairs = join(list(map(self._world.transitions, rollouts)))
        self._replay.append(pairs)
        driven = _evenly_by_code(join(self._replay))

        critic_loss = self.critic.update(self._demonstrated, driven)
        posterior_loss = self._update_posterior(driven)
        terms = self._reward_terms(rollouts, pairs)
        advantages, value_loss = self._update_value(rollouts, torch.stack(list(terms.values())).sum(0))
        kl = self._update_policy(rollouts, advantages, iteration)

        self._batches += 1
        self.driven_steps += sum(map(len, rollouts))
        self._update_average()
        losses = {"critic_loss": critic_loss, "posterior_loss": posterior_loss, "baseline_loss": value_loss, "kl": kl}
        return {**how_they_went(rollouts), **losses, **{f"reward_{name}": terms[name].mean().item() for name in terms}}

    def state(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return {"parts": parts, "replay": list(self._replay), "counts": [self._batches, self.driven_steps]}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state["parts"][name])
        self._replay.extend(Pairs(*(column.to(self._device) for column in pairs)) for pairs in state["replay"])
        self._batches, self.driven_steps = state["counts"]

    def _update_posterior(self, driven: Source) -> float:
        """The demonstrations' codes keep it on the demonstrator's styles."""
        if not self._config.info_weight:
            return 0.0
        return self.posterior.update(lambda count: join([self._demonstrated(count), driven(count)]))

    def _reward_terms(self, rollouts: Sequence[Rollout], pairs: Pairs) -> dict[str, Tensor]:
        extras = list(map(self._world.extra_rewards, rollouts))
        terms = {name: pairs.moves.new_tensor(np.concatenate([each[name] for each in extras])) for name in extras[0]}
        info = {"info": self._config.info_weight * self.posterior.reward(pairs)} if self._config.info_weight else {}
        return {"critic": self._hyper.critic_weight * self.critic.reward(pairs), **info, **terms}

    def _update_value(self, rollouts: Sequence[Rollout], rewards: Tensor) -> tuple[Tensor, float]:
        coded = [np.hstack([self._world.states(each), np.tile(each.code, (len(each) + 1, 1))]) for each in rollouts]
        ended = [each.terminated for each in rollouts]
        return self.value.update(list(map(rewards.new_tensor, coded)), rewards.split(list(map(len, rollouts))), ended)

    def _update_policy(self, rollouts: Sequence[Rollout], advantages: Tensor, iteration: int) -> float:
        """Its steps shrink to nothing over the run, and so does the cloning term."""
        config, left = self._config, 1 - self.driven_steps / self.steps
        if self._batches < self._hyper.waiting_batches and left > 0.9:
            return 0.0
        steps, bonus = all_steps(rollouts, self._device), self._bonus(left, iteration)
        if config.optimiser == "ppo":
            kl = self._ppo.step(steps, advantages, left * config.learning_rate, bonus)
        else:
            kl = trpo_step(self._explorer, steps, advantages, left * config.max_kl, bonus)
        self._explorer.log_std.data.clamp_(max=self._first_log_std + (1 - left) * math.log(self._hyper.last_noise))
        return kl

    @torch.no_grad()
    def _update_average(self) -> None:
        for mean, weights in zip(self.policy.parameters(), self._explorer.parameters(), strict=True):
            mean.lerp_(weights, min(1, self._hyper.recency / self._batches))

    def _bonus(self, left: float, iteration: int) -> Callable[[], Tensor]:
        """The parts of the objective that are not rewards."""
        policy, config = self._explorer, self._config
        if not (config.cloning_weight and self._targets):
            return lambda: config.entropy_weight * policy.log_std.sum()
        rng = np.random.default_rng([config.seed, iteration])
        steps, weight = sample_steps(self._targets, CLONING_BATCH, rng, self._device), left * config.cloning_weight
        return lambda: config.entropy_weight * policy.log_std.sum() - weight * cloning_loss(policy, steps)

    def _parts(self) -> dict[str, Any]:
        learners = self._ppo, self.critic, self.posterior, self.value
        parts = {f"{each.name}.{name}": part for each in learners for name, part in each.parts().items()}
        return {"average": self.policy, **parts}


def _evenly_by_code(pairs: Pairs) -> Source:
    """Or the critic would score a code by how common its demonstrations are."""
    owners = pairs.codes.T.bool() if pairs.codes.shape[1] else torch.ones(1, len(pairs.codes), dtype=torch.bool)
    groups = [each.nonzero()[:, 0] for each in owners if each.any()]

    def sample(count: int) -> Pairs:
        rows = torch.cat([each[torch.randint(len(each), (count,))] for each in groups])
        rows = rows.view(len(groups), count).T.flatten()[:count]
        return Pairs(*(column[rows] for column in pairs))

    return sample
