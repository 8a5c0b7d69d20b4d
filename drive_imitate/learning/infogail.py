"""InfoGAIL (Li, Song and Ermon, 2017). `InfoGail.iterate` is the paper's Algorithm 1.

Without a code it is GAIL. On transitions in place of state-action pairs it is GAIfO (Torabi, Warnell and Stone, 2018).
"""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.cloning import cloning_loss
from drive_imitate.algorithms.ppo import Ppo
from drive_imitate.algorithms.trpo import trpo_step
from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import Drive, Rollout, Trajectory, all_steps, how_they_went, sample_steps
from drive_imitate.driving.rewards import augmentation, extra_reward
from drive_imitate.learning.baseline import Baseline
from drive_imitate.learning.start import Start
from drive_imitate.learning.summary import View
from drive_imitate.learning.tuning import Tuning
from drive_imitate.models.learner import Experience, Pairs, join
from drive_imitate.models.paper_networks import MapView

REPLAYED_BATCHES = 4  # beside the new one
CLONING_BATCH = 512
SUMMARY_SHARE = 0.3  # beside the surroundings, which say more in fewer numbers


class InfoGail:
    """Its own policy explores and is updated. The start's follows that, and may so average out the updates' noise."""

    def __init__(self, start: Start, config: LearningConfig, tuning: Tuning, env_steps: int) -> None:
        self.start, self.policy, self.config, self.tuning = start, copy.deepcopy(start.policy), config, tuning
        self.driven_steps, self.env_steps = 0, env_steps
        self._device = self.policy.log_std.device
        self._rng = np.random.default_rng([config.seed, 1])
        self._demonstrated = join([start.labeller.pairs(each) for each in start.demonstrations])
        # The term measures errors against the demonstrated actions' spread, and TRPO against the exploration. Where
        # that is much the smaller in every action, the term would otherwise count for nothing.
        self._cloning_gain = (
            tuning.cloning_share * max(1, round((self.policy.action_scale / self.policy.std).min().item())) ** 2
        )
        self._trust = min(1.0, len(self._demonstrated.states) / tuning.trusted_pictures) if self.policy.sees else 1.0
        self._replay: list[Experience] = []
        self._value_view: View = MapView(self.policy) if config.networks == "paper" else start.summary
        styles = self.policy.codes.discrete if config.discovery else None
        self.critic = tuning.critics[config.critic](self._demonstrated, styles, start.labeller.view.network)
        self._ppo = Ppo(self.policy) if config.optimiser == "ppo" else None
        self.posterior = start.labeller.posterior
        network = self._value_view.network(self._value_view.size + tuning.surroundings_size + self.policy.code_size, 1)
        self.baseline = Baseline(network, self._device, tuning.discount, tuning.gae_lambda)

    def iterate(self, drive: Drive, episodes: int) -> dict[str, float]:
        rollouts = drive(self.policy, self.policy.codes.draw(episodes, self._rng), 0)
        remembered = self._remember(rollouts)
        driven = join([each.pairs for each in remembered])

        critic_loss = self.critic.update(self._sample_demonstrated, driven.sample)
        posterior_loss = self.posterior.update(lambda count: self._sample_coded(driven, count))
        rewards = self._rewards(remembered, driven)
        baseline_loss = self.baseline.update(remembered, rewards)
        advantages = self.baseline.advantages(remembered[-episodes:], rewards[-episodes:])
        steps = all_steps(rollouts, self._device)
        if self._ppo:
            left = 1 - self.driven_steps / self.env_steps
            kl = self._ppo.step(steps, advantages, left * self.config.learning_rate, self._bonus())
        else:
            kl = trpo_step(
                self.policy, steps, advantages, self.config.max_kl, self._bonus(), damping=self.tuning.damping
            )
        for kept, new in zip(self.start.policy.parameters(), self.policy.parameters(), strict=True):
            kept.data.lerp_(new.data, self.tuning.following)

        self.driven_steps += sum(map(len, rollouts))
        return {
            **how_they_went(rollouts),
            "critic_loss": critic_loss,
            "posterior_loss": posterior_loss,
            "baseline_loss": baseline_loss,
            "kl": kl,
            **self._reward_terms(rollouts, driven),
        }

    def state(self) -> dict[str, Any]:
        """All that `iterate` changes, and the cloning targets, which BCO may have made."""
        return {
            "parts": {name: part.state_dict() for name, part in self._parts().items()},
            "replay": [[*each.pairs, each.states, each.augmentation, each.terminated] for each in self._replay],
            "targets": [[torch.tensor(each.vectors), torch.tensor(each.actions)] for each in self.start.targets],
            "steps": [self.driven_steps, self.env_steps],
            "randomness": [self._rng.bit_generator.state, torch.get_rng_state()],
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state["parts"][name])
        self._replay = []
        for *tensors, terminated in state["replay"]:
            *pairs, states, extra = (each.to(self._device) for each in tensors)
            self._replay.append(Experience(Pairs(*pairs), states, extra, terminated))
        self.start.targets[:] = (
            replace(each.stretch(0, len(actions)), vectors=vectors.numpy(), actions=actions.numpy())
            for each, (vectors, actions) in zip(self.start.demonstrations, state["targets"], strict=True)
        )
        self.driven_steps, self.env_steps = state["steps"]
        self._rng.bit_generator.state = state["randomness"][0]
        torch.set_rng_state(state["randomness"][1])

    def _parts(self) -> dict[str, Any]:
        learners = filter(None, (self.critic, self.posterior, self.baseline, self._ppo))
        parts = {f"{each.name}.{name}": part for each in learners for name, part in each.parts().items()}
        return {"policy": self.policy, "following": self.start.policy, **parts}

    def _remember(self, rollouts: Sequence[Rollout]) -> list[Experience]:
        """Add to the replay buffer, and return a draw from it that ends with the new episodes. TRPO gets only those."""
        new = [self._experience(each) for each in rollouts]
        room = round((self.tuning.remembered_batches - 1) * len(new)) if self.config.replay else 0
        old = self._replay[max(0, len(self._replay) - room) :]
        self._replay = old + new
        return [old[index] for index in self._rng.permutation(len(old))[: REPLAYED_BATCHES * len(new)]] + new

    def _experience(self, rollout: Rollout) -> Experience:
        pairs, states = self.start.labeller.pairs(rollout), self._value_view(rollout)
        if self.tuning.surroundings_size:
            states = torch.cat([SUMMARY_SHARE * states, states.new_tensor(rollout.surroundings)], 1)
        coded_states = torch.cat([states, states.new_tensor(rollout.code).expand(len(states), -1)], 1)
        extra = pairs.moves.new_tensor(extra_reward(rollout, self.config, self.tuning.caution))
        return Experience(pairs, coded_states, extra, rollout.terminated)

    @torch.no_grad()
    def _sample_demonstrated(self, count: int) -> Pairs:
        """With the policy's exploration noise added, or the critic would tell the two apart by that alone."""
        pairs, policy = self._demonstrated.sample(count), self.policy
        if not (self.tuning.noisy_demonstrations and self.config.reads_actions):
            return pairs
        actions = policy.action_mean + policy.action_scale * pairs.moves
        return pairs._replace(moves=policy.standard_actions(actions + policy.std * torch.randn_like(actions)))

    def _sample_coded(self, driven: Pairs, count: int) -> Pairs:
        """The demonstrations' discovered codes keep the posterior on the demonstrator's styles."""
        return join(
            [each.sample(count) for each in ([driven, self.start.taught] if self.config.discovery else [driven])]
        )

    def _rewards(self, episodes: Sequence[Experience], pairs: Pairs) -> Sequence[Tensor]:
        learnt = self._learnt_rewards(pairs)
        rewards = learnt["critic"] + learnt["info"] + torch.cat([each.augmentation for each in episodes])
        return rewards.split([len(each.augmentation) for each in episodes])

    def _learnt_rewards(self, pairs: Pairs) -> dict[str, Tensor]:
        weight, info = self.tuning.imitation_weight, self.config.info_weight * self.posterior.reward(pairs)
        critic = self.critic.reward(pairs)
        return {"critic": weight * critic.mean().lerp(critic, self._trust), "info": weight * info}

    def _reward_terms(self, rollouts: Sequence[Rollout], driven: Pairs) -> dict[str, float]:
        """Each term's mean over the new steps."""
        steps, learnt = sum(map(len, rollouts)), self._learnt_rewards(driven)
        totals = Counter({name: rewards[-steps:].sum().item() for name, rewards in learnt.items()})
        for rollout in rollouts:
            extra = augmentation(rollout, self.config, self.tuning.caution)
            totals.update({name: rewards.sum() for name, rewards in extra.items()})
        return {f"reward_{name}": float(total) / steps for name, total in totals.items()}

    def _bonus(self) -> Callable[[], Tensor]:
        """The parts of the objective that are not rewards: entropy, and a cloning term that fades over the run."""
        policy, config = self.policy, self.config
        weight = config.cloning_weight * self._cloning_gain * (1 - self.driven_steps / self.env_steps)
        steps = sample_steps(self._cloning_targets(), CLONING_BATCH, self._rng, self._device)
        return lambda: config.entropy_weight * policy.log_std.sum() - (weight and weight * cloning_loss(policy, steps))

    def _cloning_targets(self) -> list[Trajectory]:
        """Where discovery gave the demonstrations no codes, and the posterior has a part to play, it gives them."""
        start, config = self.start, self.config
        if config.discovery or not (config.info_weight and config.cloning_weight and self.policy.code_size):
            return start.targets
        labels = zip(start.targets, map(start.labeller, start.demonstrations), strict=True)
        return [replace(target, code=self.policy.codes.of(each.style, each.numbers)) for target, each in labels]
