"""Behavioural cloning from observation (Torabi, Warnell and Stone, 2018): the baseline for GAIfO, and its start."""

from dataclasses import replace

import numpy as np
import torch
from gymnasium.spaces import Box

from drive_imitate.config import LearningConfig
from drive_imitate.learning.cloning import BATCH, clone, cloning_loss, fit, looking_ahead
from drive_imitate.learning.pacing import Passage, mean_speed_mps, speeds_in
from drive_imitate.learning.policy import Interface, Policy
from drive_imitate.learning.start import SAMPLE_STEPS, Start
from drive_imitate.learning.trajectory import Drive, Rollout, Trajectory, all_steps, how_they_went, sample_steps

ROUNDS = 10
FEWEST_EPISODES = 2  # at a time; a whole batch would overshoot a round's steps
INVERSE_EPOCHS, INVERSE_UPDATES = 8, (400, 1200)
CLONING_EPOCHS = 8
NOISE = 0.5, 0.2  # of the actions' scale, in the first round and the last
# Timing a video takes long and tidy drives, so the policy first learns to steer slowly.
SPEED_LIMITS_MPS = (0.35, 0.6, 0.8, 1), (21, 25, 30, 45)  # after these shares of the steps
SPEED_SLIP_MPS, SLIP_MADE_UP = 2.0, 0.2  # and the share of it that one transition makes up


class Bco:
    """Each round drives with much noise, learns which action makes which transition, and clones what that says of
    the demonstrations. The better the clone, the nearer to them the next round's driving, and so the better the guess.
    """

    def __init__(self, start: Start, config: LearningConfig, interface: Interface, env_steps: int) -> None:
        self.start, self.policy, self.config = start, start.policy, config
        self.driven_steps, self.env_steps = 0, env_steps
        self._span, self._rng = interface.lookahead_steps, np.random.default_rng([config.seed, 2])
        self._bounds, self._device = self.policy.action_bounds.cpu().numpy(), self.policy.log_std.device
        self._is_video = not start.summary.with_vector
        self._examples: list[Trajectory] = []
        self._passages: list[Passage] = []
        self._inverse: Policy | None = None

    def iterate(self, drive: Drive, episodes: int) -> dict[str, float]:
        rollouts = self._probe(drive, max(FEWEST_EPISODES, episodes // 2))
        for rollout in rollouts:
            applied = replace(rollout, actions=rollout.actions.clip(*self._bounds))
            self._examples.append(self._transitions(looking_ahead(applied, self._span)))
            if self._is_video:
                self._passages.append(Passage.of(rollout, self.start.summary))
        inverse_loss = self._fit_inverse()
        self.start.targets[:] = map(self._completed, self.start.demonstrations)
        clone(self.policy, self.start.targets, self.config.discovery, self._rng, CLONING_EPOCHS, again=True)
        return {**how_they_went(rollouts), "inverse_loss": inverse_loss}

    def _probe(self, drive: Drive, episodes: int) -> list[Rollout]:
        """Each draw of noise lasts as long as a transition, or it would hardly show."""
        noisy, rollouts, done = Policy.from_bytes(self.policy.to_bytes()), [], self.driven_steps / self.env_steps
        noisy.log_std.data = (np.interp(done, (0, 1), NOISE) * noisy.action_scale).log()
        until_steps = min(self.env_steps, self.driven_steps + self.env_steps / ROUNDS)
        while self.driven_steps < until_steps:
            rollouts += (batch := drive(noisy, noisy.codes.draw(episodes, self._rng), self._span))
            self.driven_steps += sum(map(len, batch))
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
    def _completed(self, demonstration: Trajectory) -> Trajectory:
        """With the actions that the inverse model tells, and if it is a video, with speeds."""
        assert self._inverse
        if self._is_video:
            demonstration = replace(demonstration, vectors=self._speeds_mps(demonstration)[:, None].astype(np.float32))
        transitions = self._transitions(demonstration)
        if self._is_video:
            # Those speeds are too rough to show how the driver holds one, and a clone's would run away. So each step
            # is said to begin too fast or too slow, and to head back.
            slips_mps = self._rng.normal(0, SPEED_SLIP_MPS, (len(transitions) + 1, 1)).astype(np.float32)
            transitions.vectors[:] += slips_mps * [1, -SLIP_MADE_UP]
            demonstration.vectors[: len(slips_mps)] += slips_mps
        steps = all_steps([transitions], self._device)
        actions = self._inverse(steps.features, steps.vectors, steps.codes).cpu().numpy().clip(*self._bounds)
        return replace(demonstration, actions=actions).stretch(0, len(actions))

    def _speeds_mps(self, video: Trajectory) -> np.ndarray:
        recent = self._passages[len(self._passages) // 2 :]
        if (speeds_mps := speeds_in(video, recent, self.start.summary)) is None:
            speeds_mps = np.full(len(video) + 1, mean_speed_mps(recent))
        return speeds_mps.clip(max=np.interp(self.driven_steps / self.env_steps, *SPEED_LIMITS_MPS))

    def _transitions(self, episode: Trajectory) -> Trajectory:
        """Each vector beside its change over a whole span. With a camera, the map is the picture's motion in it."""
        steps, maps = np.arange(len(episode) + 1), episode.features
        if episode.motion is not None:
            maps = np.concatenate(
                [episode.motion.take(steps + shift, 0, mode="clip") for shift in range(self._span)], -1
            )
        changes = episode.vectors.take(steps + self._span, 0, mode="clip") - episode.vectors
        transitions = Trajectory(maps, np.hstack([episode.vectors, changes]), episode.actions, np.zeros(0, np.float32))
        return transitions.stretch(0, max(1, len(steps) - self._span))
