"""Behavioural cloning from observation: the baseline for GAIfO, and its start."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from drive_imitate.algorithms.bco import InverseModel
from drive_imitate.algorithms.cloning import clone
from drive_imitate.data.trajectory import Rollout, Trajectory
from drive_imitate.training.observed_world import ObservedWorld
from drive_imitate.training.stages.base import Report, Stage


class Bco(Stage):
    """Each round drives with much noise, learns which action makes which transition, and clones what that says of
    the demonstrations. The better the clone, the nearer to them the next round's driving, and so the better the guess.
    """

    def begin(self) -> None:
        world = self.training.world
        assert isinstance(world, ObservedWorld)
        self.world, self.steps = world, max(1, round(self.hyper.bco_share * self.hyper.env_steps))
        self.validate_every = math.ceil(2 * self.steps / self.hyper.bco_rounds)
        self.inverse = InverseModel(self.training.policy, self.plan.lookahead_steps, self.hyper)
        self.extras = ["motion"] * self.training.policy.sees

    def step(self, iteration: int, left: float) -> Report:
        """Each draw of noise lasts as long as a transition, or it would hardly show."""
        hyper, policy, rng = self.hyper, self.training.policy, np.random.default_rng([self.hyper.seed, iteration])
        actor = policy.actor().with_noise(
            np.interp(1 - left, (0, 1), hyper.bco_noise) * policy.action_scale.cpu().numpy()
        )
        steps = math.ceil(self.steps / hyper.bco_rounds)
        rollouts = self.world.drive(actor, steps, iteration, noise_steps=self.plan.lookahead_steps, extras=self.extras)
        loss = self.inverse.learn([self.transitions(self.inverse.applied(each)) for each in rollouts], rng)
        return rollouts, {"inverse_loss": loss, **self.imitate(rollouts, left, rng)}

    def transitions(self, episode: Trajectory) -> Trajectory:
        return self.inverse.transitions(episode, self.inverse.changes(episode.vectors))

    def imitate(self, rollouts: Sequence[Rollout], left: float, rng: np.random.Generator) -> dict[str, float]:
        """Label the demonstrations and clone them. Return anything more that is worth recording."""
        self.world.targets = [self.inverse.label(each, self.transitions(each)) for each in self.world.demonstrations]
        self.training.policy.code_weights.data.div_(self.hyper.code_gain)  # which cloning puts back
        clone(self.training.policy, self.world.targets, self.hyper, rng)
        return {}

    def outcome(self) -> Any:
        """With the labels, for the cloning term of a stage that follows."""
        labels = [[torch.tensor(each.vectors), torch.tensor(each.actions)] for each in self.world.targets]
        return [super().outcome(), labels, self.world.validator.video_mps]

    def adopt(self, outcome: Any) -> None:
        weights, labels, self.world.validator.video_mps = outcome
        super().adopt(weights)
        self.world.targets = [
            replace(each.stretch(0, len(actions)), vectors=vectors.numpy(), actions=actions.numpy())
            for each, (vectors, actions) in zip(self.world.demonstrations, labels, strict=True)
        ]
