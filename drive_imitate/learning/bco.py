"""Behavioural cloning from observation (Torabi, Warnell and Stone, 2018): the baseline for GAIfO, and its start."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from gymnasium.spaces import Box

from drive_imitate.algorithms.cloning import BATCH, clone, cloning_loss, fit, looking_ahead
from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import (
    Drive,
    Rollout,
    Trajectory,
    all_steps,
    drive_for,
    how_they_went,
    sample_steps,
)
from drive_imitate.learning.start import SAMPLE_STEPS, Start
from drive_imitate.models.policy import Interface, Policy

ROUNDS = 10
FEWEST_EPISODES = 2  # at a time; a whole batch would overshoot a round's steps
INVERSE_EPOCHS, INVERSE_UPDATES = 8, (400, 1200)
CLONING_EPOCHS = 8
NOISE = 0.5, 0.2  # of the actions' scale, in the first round and the last


class Bco:
    """Each round drives with much noise, learns which action makes which transition, and clones what that says of
    the demonstrations. The better the clone, the nearer to them the next round's driving, and so the better the guess.
    """

    def __init__(self, start: Start, config: LearningConfig, interface: Interface, env_steps: int) -> None:
        self.start, self.policy, self.config = start, start.policy, config
        self.driven_steps, self.env_steps = 0, env_steps
        self._span, self._rng = interface.lookahead_steps, np.random.default_rng([config.seed, 2])
        self._bounds, self._device = self.policy.action_bounds.cpu().numpy(), self.policy.log_std.device
        self._examples: list[Trajectory] = []
        self._inverse: Policy | None = None

    def iterate(self, drive: Drive, episodes: int) -> dict[str, float]:
        rollouts = self._probe(drive, max(FEWEST_EPISODES, episodes // 2))
        for rollout in rollouts:
            applied = replace(rollout, actions=rollout.actions.clip(*self._bounds))
            self._examples.append(self._transitions(looking_ahead(applied, self._span)))
        return {**how_they_went(rollouts), "inverse_loss": self._fit_inverse(), **self._imitate(rollouts)}

    def _imitate(self, rollouts: Sequence[Rollout]) -> dict[str, float]:
        """Return anything more that is worth recording."""
        self.start.targets[:] = (self._labelled(each, self._transitions(each)) for each in self.start.demonstrations)
        clone(self.policy, self.start.targets, self.config.discovery, self._rng, CLONING_EPOCHS, again=True)
        return {}

    def _probe(self, drive: Drive, episodes: int) -> list[Rollout]:
        """Each draw of noise lasts as long as a transition, or it would hardly show."""
        noise = np.interp(self.driven_steps / self.env_steps, (0, 1), NOISE) * self.policy.action_scale
        steps = min(self.env_steps - self.driven_steps, self.env_steps / ROUNDS)
        rollouts = drive_for(drive, self.policy.with_std(noise), steps, lambda _: episodes, self._rng, self._span)
        self.driven_steps += sum(map(len, rollouts))
        return rollouts

    def _fit_inverse(self) -> float:
        sample = sample_steps(self._examples, SAMPLE_STEPS // 2, self._rng, self._device)
        if not self._inverse:
            size = sample.actions.shape[1]
            self._inverse = Policy.for_steps(sample, Interface(Box(-np.inf, np.inf, (size,)), [1] * size, []))
        inverse = self._inverse
        updates = int(np.clip(INVERSE_EPOCHS * sum(map(len, self._examples)) // BATCH, *INVERSE_UPDATES))
        fit(inverse, self._examples, lambda steps: cloning_loss(inverse, steps), updates, self._rng)
        return cloning_loss(inverse, sample).item()

    @torch.no_grad()
    def _labelled(self, demonstration: Trajectory, transitions: Trajectory) -> Trajectory:
        """With the actions that the inverse model tells."""
        assert self._inverse
        steps = all_steps([transitions], self._device)
        actions = self._inverse(steps.features, steps.vectors, steps.codes).cpu().numpy().clip(*self._bounds)
        return replace(demonstration, actions=actions).stretch(0, len(actions))

    def _transitions(self, episode: Trajectory) -> Trajectory:
        """With a camera, the map is the picture's motion over a whole span."""
        if episode.motion is not None:
            steps = np.arange(len(episode) + 1)
            maps = [episode.motion.take(steps + shift, 0, mode="clip") for shift in range(self._span)]
            episode = replace(episode, features=np.concatenate(maps, -1))
        return self._with_changes(episode, self._changes(episode.vectors))

    def _changes(self, rows: np.ndarray) -> np.ndarray:
        """Over a whole span."""
        return rows.take(np.arange(len(rows)) + self._span, 0, mode="clip") - rows

    def _with_changes(self, episode: Trajectory, changes: np.ndarray) -> Trajectory:
        vectors = np.hstack([episode.vectors, changes], dtype=np.float32)
        transitions = Trajectory(episode.features, vectors, episode.actions, np.zeros(0, np.float32))
        return transitions.stretch(0, max(1, len(vectors) - self._span))
