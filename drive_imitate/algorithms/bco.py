"""The inverse model of behavioural cloning from observation (Torabi, Warnell and Stone, 2018)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from gymnasium.spaces import Box

from drive_imitate.algorithms.cloning import cloning_loss, fit, looking_ahead
from drive_imitate.data.steps import all_steps, sample_steps
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.policy import Interface, Policy

SAMPLE_STEPS = 1000  # from which its inputs are scaled


class InverseModel:
    """It tells the policy's mean action over `span` steps from how the state changes in them."""

    def __init__(self, policy: Policy, span: int, hyper: Hyperparameters) -> None:
        self._bounds, self._device = policy.action_bounds.cpu().numpy(), policy.log_std.device
        self._span, self._hyper = span, hyper
        self._examples: list[Trajectory] = []

    def learn(self, transitions: Sequence[Trajectory], rng: np.random.Generator) -> float:
        """From these, as the policy drove them, and all before. Return the loss."""
        hyper, is_first = self._hyper, not self._examples
        self._examples += transitions
        sample = sample_steps(self._examples, SAMPLE_STEPS, rng, self._device)
        if is_first:
            self._network = Policy.for_steps(sample, Interface(Box(-np.inf, np.inf, sample.actions.shape[1:])))
        wanted = hyper.inverse_epochs * sum(map(len, self._examples)) // hyper.cloning_batch
        updates = int(np.clip(wanted, *hyper.inverse_updates))
        fit(self._network, self._examples, lambda steps: cloning_loss(self._network, steps), updates, hyper, rng)
        return cloning_loss(self._network, sample).item()

    @torch.no_grad()
    def label(self, episode: Trajectory, transitions: Trajectory) -> Trajectory:
        """The episode, with the actions that would make its transitions."""
        actions = self._network(*all_steps([transitions], self._device)[:3]).cpu().numpy().clip(*self._bounds)
        return replace(episode, actions=actions).stretch(0, len(actions))

    def applied[Episode: Trajectory](self, episode: Episode) -> Episode:
        """With the actions that it is to tell."""
        clipped = replace(episode, actions=episode.actions.clip(*self._bounds))
        return replace(episode, actions=looking_ahead(clipped, self._span).actions)

    def changes(self, rows: np.ndarray) -> np.ndarray:
        return rows.take(np.arange(len(rows)) + self._span, 0, mode="clip") - rows

    def transitions(self, episode: Trajectory, changes: np.ndarray) -> Trajectory:
        """Each vector beside its change. With a camera, the map is the picture's motion over a whole span."""
        features, vectors = episode.features, np.hstack([episode.vectors, changes], dtype=np.float32)
        if episode.motion is not None:
            steps = np.arange(len(episode) + 1)
            features = np.concatenate([episode.motion.take(steps + n, 0, mode="clip") for n in range(self._span)], -1)
        whole = Trajectory(features, vectors, episode.actions, np.zeros(0, np.float32))
        return whole.stretch(0, max(1, len(vectors) - self._span))
