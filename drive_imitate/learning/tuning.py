"""The parts and numbers that have no option of their own: ours, and those of the InfoGAIL authors' code."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from drive_imitate.algorithms.trpo import DAMPING
from drive_imitate.driving.rewards import Caution
from drive_imitate.models.critic import CRITICS, Critic
from drive_imitate.models.learner import Pairs, Source
from drive_imitate.models.policy import Policy
from drive_imitate.models.posterior import Posterior

PAPER_BATCH = 500


@dataclass(frozen=True)
class Tuning:
    critics: Mapping[str, Callable[..., Critic]] = field(default_factory=lambda: CRITICS)
    policy: type[Policy] = Policy  # with the small networks
    posterior: type[Posterior] = Posterior
    discount: float = 0.95
    gae_lambda: float = 0.95
    remembered_batches: float = 5  # the replay buffer's size; 5 batches' worth of it is used in each iteration
    fewest_cloning_updates: int = 0
    cloning_share: float = 1.0  # of the cloning weight
    imitation_weight: float = 1.0  # of the critic's and the posterior's rewards, beside the augmentation
    trusted_pictures: int = 2000  # with fewer demonstrated ones, the critic mostly tells their scenery from the rest
    caution: Caution = field(default_factory=Caution)
    damping: float = DAMPING
    following: float = 1.0  # of the way that the policy which is kept moves to the exploring one, in each iteration
    surroundings_size: int = 0  # how many of a rollout's the baseline sees
    validation_episodes: int = 8
    learns_std: bool = True
    noisy_demonstrations: bool = True


def paper_tuning(alive: float, critic_weight: float) -> Tuning:
    critics: dict[str, Callable[..., Critic]] = {
        **CRITICS,
        "wgan": partial(ClippedCritic, alive=alive, weight=critic_weight),
    }
    return Tuning(
        critics,
        posterior=SlowPosterior,
        trusted_pictures=1,
        gae_lambda=0.97,
        remembered_batches=7.5,
        learns_std=False,
        noisy_demonstrations=False,
    )


class ClippedCritic(Critic):
    """The paper's WGAN. Its reward is `alive` + `weight` × its score."""

    batch, updates, CLIP = PAPER_BATCH, 15, 0.01

    def __init__(self, *arguments: Any, alive: float, weight: float) -> None:
        super().__init__(*arguments)
        self._alive, self._weight = alive, weight
        self._optimiser.register_step_post_hook(self._clip)

    def loss(self, demonstrated: Pairs, driven: Pairs) -> Tensor:
        return self._gap(demonstrated, driven)

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        return self._alive + self._weight * self.score(pairs)

    @torch.no_grad()
    def _clip(self, *_: object) -> None:
        for weights in self.network.parameters():
            weights.clamp_(-self.CLIP, self.CLIP)

    def _make_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.RMSprop(self.network.parameters(), 5e-5, alpha=0.9)


class SlowPosterior(Posterior):
    """The paper's Q. The reward comes from a target copy that follows it."""

    batch, updates, FOLLOWING = PAPER_BATCH, 50, 0.5  # of the way, in each iteration

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.reported = copy.deepcopy(self.network).requires_grad_(False)

    def update(self, coded: Source, updates: int | None = None) -> float:
        loss = super().update(coded, updates)
        for target, weights in zip(self.reported.parameters(), self.network.parameters(), strict=True):
            target.lerp_(weights.detach(), self.FOLLOWING)
        return loss

    def parts(self) -> dict[str, Any]:
        return {**super().parts(), "reported": self.reported}

    def _make_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.network.parameters(), 1e-4)
