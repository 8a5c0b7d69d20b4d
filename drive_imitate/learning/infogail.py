"""InfoGAIL (Li, Song and Ermon, 2017). `InfoGail.iterate` is the paper's Algorithm 1."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from drive_imitate.config import LearningConfig
from drive_imitate.learning.augmentation import augmentation
from drive_imitate.learning.baseline import Baseline
from drive_imitate.learning.cloning import cloning_loss
from drive_imitate.learning.critic import CRITICS
from drive_imitate.learning.experience import Experience, Pairs, join
from drive_imitate.learning.posterior import Posterior
from drive_imitate.learning.start import Start
from drive_imitate.learning.trajectory import Rollout, all_steps, sample_steps
from drive_imitate.learning.trpo import trpo_step

REPLAY_ITERATIONS = 5
CLONING_BATCH = 512
POSTERIOR_START_UPDATES = 200

Drive = Callable[[np.ndarray], list[Rollout]]  # drives the current policy, with exploration, once with each code


def spread_codes(prior: np.ndarray, count: int, phase: float) -> np.ndarray:
    """`count` one-hot codes as nearly in the prior's proportions as can be; a random `phase` makes it a fair draw."""
    if not len(prior):
        return np.zeros((count, 0), np.float32)
    drawn = np.searchsorted(prior.cumsum() / prior.sum(), (np.arange(count) + phase) / count, "right")
    return np.eye(len(prior), dtype=np.float32)[drawn]


class InfoGail:
    def __init__(self, start: Start, config: LearningConfig) -> None:
        self.start, self.policy, self.config = start, start.policy, config
        self.driven_steps = 0
        self._device = self.policy.log_std.device
        self._rng = np.random.default_rng([config.seed, 1])
        demonstrations = [
            Experience(states, self._tensor(each.actions), self._tensor(each.code), states.new_zeros(len(each)), False)
            for each, states in zip(start.demonstrations, start.states, strict=True)
        ]
        self._demonstrated = join([each.pairs for each in demonstrations])
        self._replay: deque[list[Experience]] = deque(maxlen=REPLAY_ITERATIONS if config.replay else 1)
        self.critic = CRITICS[config.critic](self._demonstrated, sees_code=config.discovery)
        self.posterior = Posterior(self._demonstrated)
        self.baseline = Baseline(demonstrations[0])
        if config.discovery:
            self.posterior.update(self._sample_demonstrated, POSTERIOR_START_UPDATES)

    def iterate(self, drive: Drive, episodes: int) -> dict[str, float]:
        codes = spread_codes(self.policy.prior.cpu().numpy(), episodes, self._rng.random())
        rollouts = drive(codes)
        remembered = self._remember(rollouts)
        driven = join([each.pairs for each in remembered])

        critic_loss = self.critic.update(self._sample_demonstrated, driven.sample)
        posterior_loss = self.posterior.update(lambda: self._sample_coded(driven))
        rewards = self._rewards(remembered, driven)
        baseline_loss = self.baseline.update(remembered, rewards)
        advantages = self.baseline.advantages(remembered[-episodes:], rewards[-episodes:])
        kl = trpo_step(self.policy, all_steps(rollouts, self._device), advantages, self.config.max_kl, self._bonus())

        self.driven_steps += sum(map(len, rollouts))
        return {
            "distance_m": float(np.mean([each.rewards.sum() for each in rollouts])),
            "finished": float(np.mean([not each.terminated for each in rollouts])),
            "critic_loss": critic_loss,
            "posterior_loss": posterior_loss,
            "baseline_loss": baseline_loss,
            "kl": kl,
        }

    def _remember(self, rollouts: Sequence[Rollout]) -> list[Experience]:
        """Add to the replay buffer, and return all of it, newest last. TRPO itself gets only the new episodes."""
        self._replay.append(
            [
                Experience(
                    self.start.summary(each),
                    self.policy.standard_actions(self._tensor(each.actions)),
                    self._tensor(each.code),
                    self._tensor(augmentation(each, self.config)),
                    each.terminated,
                )
                for each in rollouts
            ]
        )
        return [episode for iteration in self._replay for episode in iteration]

    @torch.no_grad()
    def _sample_demonstrated(self) -> Pairs:
        """With the policy's exploration noise added, or the critic would tell the two apart by that alone."""
        states, actions, codes = self._demonstrated.sample()
        return Pairs(states, self.policy.standard_actions(actions + self.policy.std * torch.randn_like(actions)), codes)

    def _sample_coded(self, driven: Pairs) -> Pairs:
        """The demonstrations' discovered codes keep the posterior on the demonstrator's styles."""
        return join([driven.sample(), self._sample_demonstrated()]) if self.config.discovery else driven.sample()

    def _rewards(self, episodes: Sequence[Experience], pairs: Pairs) -> Sequence[Tensor]:
        rewards = self.critic.reward(pairs) + self.config.info_weight * self.posterior.reward(pairs)
        rewards += torch.cat([each.augmentation for each in episodes])
        return rewards.split([len(each.actions) for each in episodes])

    def _bonus(self) -> Callable[[], Tensor]:
        """The parts of the objective that are not rewards: entropy, and a cloning term that fades over the run."""
        policy, config = self.policy, self.config
        weight = config.cloning_weight * (1 - self.driven_steps / config.env_steps)
        steps = sample_steps(self.start.demonstrations, CLONING_BATCH, self._rng, self._device)
        return lambda: config.entropy_weight * policy.log_std.sum() - (weight and weight * cloning_loss(policy, steps))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)
