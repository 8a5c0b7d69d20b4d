"""Behavioural cloning from observation (Torabi, Warnell and Stone, 2018): the baseline for GAIfO, and its start."""

from dataclasses import replace

import numpy as np
import torch
from gymnasium.spaces import Box

from drive_imitate.config import LearningConfig
from drive_imitate.learning.cloning import BATCH, clone, cloning_loss, fit, looking_ahead
from drive_imitate.learning.policy import Interface, Policy
from drive_imitate.learning.start import SAMPLE_STEPS, Start
from drive_imitate.learning.trajectory import Drive, Rollout, Trajectory, all_steps, how_they_went, sample_steps

ROUNDS = 6
INVERSE_EPOCHS, INVERSE_UPDATES = 8, (400, 1200)
CLONING_EPOCHS = 5
FIRST_NOISE, LAST_NOISE = 1.0, 0.4  # of the actions' scale


class Bco:
    """Each round drives with much noise, learns which action makes which transition, and clones what that says of
    the demonstrations. The better the clone, the nearer to them the next round's driving, and so the better the guess.
    """

    def __init__(self, start: Start, config: LearningConfig, interface: Interface, env_steps: int) -> None:
        self.start, self.policy, self.config = start, start.policy, config
        self.driven_steps, self.env_steps = 0, env_steps
        self._span, self._rng = interface.lookahead_steps, np.random.default_rng([config.seed, 2])
        self._device, self._has_vectors = self.policy.log_std.device, start.summary.with_vector
        self._examples: list[Trajectory] = []
        self._inverse: Policy | None = None

    def iterate(self, drive: Drive, episodes: int) -> dict[str, float]:
        rollouts = self._probe(drive, episodes)
        self._examples += map(self._example, rollouts)
        inverse_loss = self._fit_inverse()
        self.start.targets[:] = map(self._completed, self.start.demonstrations)
        clone(self.policy, self.start.targets, self.config.discovery, self._rng, CLONING_EPOCHS, again=True)
        return {**how_they_went(rollouts), "inverse_loss": inverse_loss}

    def _probe(self, drive: Drive, episodes: int) -> list[Rollout]:
        """Each draw of noise lasts as long as a transition, or it would hardly show."""
        policy, rollouts = self.policy, []
        share = np.interp(self.driven_steps, (0, self.env_steps), (FIRST_NOISE, LAST_NOISE))
        noisy = Policy.from_bytes(policy.to_bytes())
        noisy.log_std.data = (share * noisy.action_scale).log()
        until_steps = min(self.env_steps, self.driven_steps + self.env_steps / ROUNDS)
        while self.driven_steps < until_steps:
            rollouts += (batch := drive(noisy, policy.codes.draw(episodes, self._rng), self._span))
            self.driven_steps += sum(map(len, batch))
        return rollouts

    def _transitions(self, episode: Trajectory) -> Trajectory:
        """Each state beside its change over the span."""

        def paired(rows: np.ndarray) -> np.ndarray:
            later = rows[np.minimum(np.arange(len(rows)) + self._span, len(rows) - 1)]
            return np.concatenate([rows, later - rows], -1)

        vectors = paired(episode.vectors) if self._has_vectors else np.zeros((len(episode) + 1, 1), np.float32)
        return Trajectory(paired(episode.features), vectors, episode.actions, np.zeros(0, np.float32))

    def _example(self, rollout: Rollout) -> Trajectory:
        """With what the inverse model is to tell: the mean action, and from video, the vector too."""
        applied = replace(rollout, actions=rollout.actions.clip(*self.policy.action_bounds.cpu().numpy()))
        told = [looking_ahead(applied, self._span).actions, *([] if self._has_vectors else [rollout.vectors[:-1]])]
        example = replace(self._transitions(rollout), actions=np.hstack(told))
        return example.stretch(0, self._whole_spans(rollout))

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
    def _completed(self, demonstration: Trajectory) -> Trajectory:
        assert self._inverse
        steps = all_steps([self._transitions(demonstration)], self._device)
        told = self._inverse(steps.features, steps.vectors, steps.codes).cpu().numpy()
        actions, vectors = np.hsplit(told, [len(self.policy.action_mean)])
        vectors = demonstration.vectors if self._has_vectors else np.pad(vectors, ((0, 1), (0, 0)), "edge")
        actions = actions.clip(*self.policy.action_bounds.cpu().numpy())
        return replace(demonstration, actions=actions, vectors=vectors).stretch(0, self._whole_spans(demonstration))

    def _whole_spans(self, episode: Trajectory) -> int:
        return max(1, len(episode) + 1 - self._span)
