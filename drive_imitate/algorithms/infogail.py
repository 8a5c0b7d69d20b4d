"""InfoGAIL (Li, Song and Ermon, 2017). `InfoGail.iterate` is the paper's Algorithm 1.

Without a code it is GAIL. On transitions in place of state-action pairs it is GAIfO (Torabi, Warnell and Stone, 2018).
"""

import copy
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.cloning import cloning_loss
from drive_imitate.algorithms.ppo import Ppo
from drive_imitate.algorithms.trpo import trpo_step
from drive_imitate.data.steps import all_steps, sample_steps
from drive_imitate.data.trajectory import Rollout, Trajectory
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.critic import critic_kind
from drive_imitate.models.learner import Builder, Pairs, Source, follow, join
from drive_imitate.models.policy import Policy
from drive_imitate.models.posterior import Posterior, PosteriorLearner
from drive_imitate.models.value import ValueFunction


class Problem(Protocol):
    """All that the algorithm needs of an environment and its demonstrations."""

    demonstrated: Pairs
    taught: Pairs  # those of them that the posterior may learn from
    posterior: Posterior
    state_size: int
    pair_network: Builder
    state_network: Builder

    def explore(self, policy: Policy, steps: int, iteration: int) -> Sequence[Rollout]:
        """About so many steps, with noise, under codes that it draws."""

    def pairs(self, rollout: Rollout) -> Pairs:
        """For the critic and the posterior, which may see more than the policy does."""

    def states(self, rollout: Rollout) -> Tensor:
        """T + 1 rows for the value function."""

    def extra_rewards(self, rollout: Rollout) -> dict[str, np.ndarray]: ...

    def cloning_targets(self) -> Sequence[Trajectory]: ...


class InfoGail:
    """It improves `policy` by driving.

    A policy and its critic chase each other round the demonstrations, now too fast and now too slow. So a copy explores
    and is updated, and `policy` is a running average of that, which lies in the middle.
    """

    def __init__(self, policy: Policy, problem: Problem, hyper: Hyperparameters) -> None:
        self._average, self._policy, self._problem, self._hyper = policy, copy.deepcopy(policy), problem, hyper
        self._device, self._iterations, self._first_log_std = policy.log_std.device, 0, policy.log_std.detach().clone()
        self._replay = deque[Pairs](maxlen=hyper.replay_batches if hyper.replay else 1)
        self._demonstrated = self._source(problem.demonstrated)
        styles = policy.codes.discrete if hyper.discovery else None
        self._critic = critic_kind(hyper)(problem.demonstrated, styles, hyper, problem.pair_network)
        self._posterior, self._ppo = PosteriorLearner(problem.posterior, hyper), Ppo(self._policy, hyper)
        value_network = problem.state_network(problem.state_size + policy.code_size, 1, hyper.hidden_width)
        self._value = ValueFunction(value_network, self._device, hyper)
        # The term measures errors against the demonstrated actions' spread, and TRPO against the exploration. Where
        # that is much the smaller in every action, the term would otherwise count for nothing.
        self._cloning_gain = max(1, round((policy.action_scale / policy.std).min().item())) ** 2

    def iterate(self, steps: int, iteration: int, left: float) -> tuple[Sequence[Rollout], dict[str, float]]:
        """`left` is the share of the run that is still to come. Return what it drove, and what is worth recording."""
        rollouts = self._problem.explore(self._policy, steps, iteration)
        pairs = join([self._problem.pairs(each) for each in rollouts])
        driven = self._add_to_replay_buffer(rollouts, pairs)

        critic_loss = self._critic.update(self._sample_demonstrated, driven)
        posterior_loss = self._update_posterior(driven)
        terms = self._reward_terms(rollouts, pairs)
        advantages, value_loss = self._update_value(rollouts, rewards=torch.stack(list(terms.values())).sum(0))
        kl = self._update_policy(rollouts, advantages, left, self._regulariser(left, iteration))
        self._update_average()

        losses = {"critic_loss": critic_loss, "posterior_loss": posterior_loss, "value_loss": value_loss, "kl": kl}
        means = {f"reward_{name}": each.mean().item() for name, each in terms.items()}
        spreads = {f"spread_{name}": each.std(correction=0).item() for name, each in terms.items()}
        return rollouts, losses | means | spreads

    def state_dict(self) -> dict[str, Any]:
        parts = [part.state_dict() for part in self._parts()]
        return {"parts": parts, "replay": list(self._replay), "iterations": self._iterations}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)
        self._replay.extend(Pairs(*(column.to(self._device) for column in pairs)) for pairs in state["replay"])
        self._iterations = state["iterations"]

    def _add_to_replay_buffer(self, rollouts: Sequence[Rollout], pairs: Pairs) -> Source:
        """Only the critic and the posterior learn from it, since the policy would need importance weights."""
        weights = torch.cat([torch.full((len(each),), each.weight) for each in rollouts])
        rows = weights.bernoulli().bool() if weights.min() < 1 else slice(None)
        self._replay.append(Pairs(*(column[rows] for column in pairs)))
        return self._source(join(self._replay))

    @torch.no_grad()
    def _sample_demonstrated(self, count: int) -> Pairs:
        """With the policy's noise added, or the critic would tell the two apart by that alone."""
        pairs, policy = self._demonstrated(count), self._policy
        if not self._hyper.noisy_demonstrations:
            return pairs
        actions = policy.action_mean + policy.action_scale * pairs.moves
        return pairs._replace(moves=policy.standard_actions(actions + policy.std * torch.randn_like(actions)))

    def _update_posterior(self, driven: Source) -> float:
        """The demonstrations' discovered codes keep it on the demonstrator's styles."""
        sources = [driven, self._problem.taught.sample] if self._hyper.discovery else [driven]
        updates = self._hyper.posterior_updates if self._policy.code_size else 0
        return self._posterior.update(lambda count: join([each(count) for each in sources]), updates)

    def _reward_terms(self, rollouts: Sequence[Rollout], pairs: Pairs) -> dict[str, Tensor]:
        hyper, critic, extras = (
            self._hyper,
            self._critic.reward(pairs),
            list(map(self._problem.extra_rewards, rollouts)),
        )
        trust = min(1.0, len(self._problem.demonstrated.states) / hyper.trusted_pictures) if self._policy.sees else 1.0
        return {
            "critic": hyper.critic_weight * critic.mean().lerp(critic, trust),
            "info": hyper.info_weight * self._problem.posterior.reward(pairs),
            **{name: critic.new_tensor(np.concatenate([each[name] for each in extras])) for name in extras[0]},
        }

    def _update_value(self, rollouts: Sequence[Rollout], rewards: Tensor) -> tuple[Tensor, float]:
        def coded(states: Tensor, code: np.ndarray) -> Tensor:
            return torch.cat([states, states.new_tensor(code).expand(len(states), -1)], 1)

        states = [coded(self._problem.states(each), each.code) for each in rollouts]
        return self._value.update(states, rewards, [each.terminated for each in rollouts])

    def _update_policy(
        self, rollouts: Sequence[Rollout], advantages: Tensor, left: float, regulariser: Callable[[], Tensor]
    ) -> float:
        hyper, scale = self._hyper, left if self._hyper.anneal else 1.0
        if self._iterations < hyper.waiting_batches and left > 0.9:  # a short run cannot afford to wait
            return 0.0
        steps = all_steps(rollouts, self._device)
        if hyper.optimiser == "ppo":
            kl = self._ppo.step(steps, advantages, scale, regulariser)
        else:
            kl = trpo_step(self._policy, steps, advantages, hyper, scale, regulariser)
        if hyper.anneal:  # the mean action is what will drive
            self._policy.log_std.data.clamp_(max=self._first_log_std + (1 - left) * math.log(hyper.last_noise))
        return kl

    def _update_average(self) -> None:
        self._iterations += 1
        follow(self._average, self._policy, 1 / max(1, self._hyper.averaged_share * self._iterations))

    def _regulariser(self, left: float, iteration: int) -> Callable[[], Tensor]:
        """The parts of the objective that are not rewards: entropy, and a cloning term that fades over the run."""
        policy, hyper = self._policy, self._hyper
        if not (hyper.cloning_weight and (targets := self._problem.cloning_targets())):
            return lambda: hyper.entropy_weight * policy.log_std.sum()
        rng, weight = np.random.default_rng([hyper.seed, iteration]), left * hyper.cloning_weight * self._cloning_gain
        steps = sample_steps(targets, hyper.cloning_term_batch, rng, self._device)
        return lambda: hyper.entropy_weight * policy.log_std.sum() - weight * cloning_loss(policy, steps)

    def _source(self, pairs: Pairs) -> Source:
        """With `even_codes`, the critic cannot score a code by how common its demonstrations are."""
        if not (self._hyper.even_codes and self._policy.codes.discrete):
            return pairs.sample
        groups = [each.nonzero()[:, 0] for each in pairs.codes.T[: self._policy.codes.discrete] if each.any()]

        def sample(count: int) -> Pairs:
            rows = torch.stack([each[torch.randint(len(each), (count,))] for each in groups], 1).flatten()[:count]
            return Pairs(*(column[rows] for column in pairs))

        return sample

    def _parts(self) -> list[Any]:
        return [self._average, self._ppo, self._critic, self._posterior, self._problem.posterior, self._value]
