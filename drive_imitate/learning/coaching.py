"""A wary pace, for tracks that the policy has not seen. A coach practises it in the policy's place, on the road's
outline, and then teaches it (DAgger: Ross, Gordon and Bagnell, 2011)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from drive_imitate.algorithms.cloning import BATCH, cloning_loss, fit
from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import Drive, Rollout, Trajectory, all_steps, drive_for, how_they_went, no_features
from drive_imitate.learning.infogail import InfoGail
from drive_imitate.learning.start import discover_and_clone
from drive_imitate.learning.tuning import Tuning
from drive_imitate.models.policy import Interface, Policy
from torcs_sim.outline import DRIFT, OFFSET, SAFE_SPEED, SPEED

LESSONS, MOST_LESSON_STEPS = 8, 8_000
NOISE = 0.4  # of the policy's exploration; enough to meet the coach's corrections
EPOCHS, UPDATES = 6, (20, 2_500)
MAX_FEATURE_BYTES = 2 * 1024**3  # past that, the oldest drives are forgotten
WARY_MPS, WARY_BEND_SHARE = 21.0, 0.75  # the most that is no risk; the share is of a bend's safe speed
RISK_M = 10.0  # that a whole risk is worth
HASTE_RISK, STRAYING_RISK, STRAYING_S = 0.5, 0.015, 0.5  # for twice that speed; for each m² off the middle, so soon


class Practice(NamedTuple):
    """What a coach practises, and how."""

    steps: int
    exploration: Sequence[float]
    tuning: Tuning


class Pupil:
    """A policy that clones what a coach would have done in its own drives."""

    def __init__(self, policy: Policy, rng: np.random.Generator) -> None:
        self._policy, self._rng = policy, rng
        self._drives: list[Rollout] = []

    def remember(self, rollouts: Sequence[Rollout]) -> None:
        self._drives += rollouts
        while len(self._drives) > 1 and sum(each.features.nbytes for each in self._drives) > MAX_FEATURE_BYTES:
            del self._drives[0]

    def learn(self, coach: Policy) -> float:
        """Each drive also counts under a code drawn afresh, or the picture alone would tell which was wanted."""
        policy, drives = self._policy, self._drives
        if policy.code_size:
            others = zip(drives, policy.codes.draw(len(drives), self._rng), strict=True)
            drives = drives + [replace(each, code=code) for each, code in others]
        targets = [_corrected(each, coach) for each in drives]
        updates = int(np.clip(1 + EPOCHS * sum(map(len, targets)) // BATCH, *UPDATES))
        return fit(policy, targets, lambda steps: cloning_loss(policy, steps), updates, self._rng)


class Lessons:
    """In each, the policy drives, and then learns from the coach."""

    def __init__(self, policy: Policy, config: LearningConfig, env_steps: int, episode_steps: int) -> None:
        self.policy, self.config, self.driven_steps, self.env_steps = policy, config, 0, env_steps
        self._episode_steps = episode_steps
        self._rng = np.random.default_rng([config.seed, 3])
        self._pupil, self._is_first = Pupil(policy, self._rng), True

    def hire(self, drive: Drive, interface: Interface, practice: Practice, coach_steps: int) -> InfoGail:
        """The coach's trainer. Demonstrations have no outline, so the clone's own drives stand in for them."""
        drives = self._drive(drive)
        # The past actions steady a policy that reads the road only roughly.
        self.policy.reveal(np.concatenate([each.vectors for each in drives]))
        shown = [in_outline(each, each.outlines) for each in drives]
        self.env_steps = max(self.env_steps, self.driven_steps + 1)  # so that there is a lesson
        plain, tuning = Interface(interface.actions, practice.exploration, []), practice.tuning
        start = discover_and_clone(shown, (), plain, self.config, tuning, str(self.policy.log_std.device))
        self._coach = start.policy
        return InfoGail(start, self.config, tuning, coach_steps)

    def iterate(self, drive: Drive, episodes: int) -> dict[str, float]:
        if self._is_first:
            self._pupil.learn(self._coach)
        rollouts, self._is_first = self._drive(drive), False
        return {**how_they_went(rollouts), "lesson_loss": self._pupil.learn(self._coach)}

    def _drive(self, drive: Drive) -> Sequence[Rollout]:
        """As many episodes at once as are sure to be needed, to keep all the workers busy."""
        steps, pupil = min(MOST_LESSON_STEPS, self.env_steps / LESSONS), self.policy.with_std(NOISE * self.policy.std)
        rollouts = drive_for(drive, pupil, steps, lambda missing: math.ceil(missing / self._episode_steps), self._rng)
        self.driven_steps += sum(map(len, rollouts))
        self._pupil.remember(rollouts)
        return rollouts


def strange_road_risk_m(drive: Rollout) -> np.ndarray:
    """The policy reads a road that it has never seen only roughly, and its bends late. So it needs room and time."""
    assert drive.outlines is not None
    outlines = drive.outlines[1:]
    haste = outlines[:, SPEED] / np.minimum(WARY_MPS, WARY_BEND_SHARE * outlines[:, SAFE_SPEED])
    straying_m = outlines[:, OFFSET] + STRAYING_S * outlines[:, DRIFT]
    return RISK_M * (HASTE_RISK * np.maximum(0, haste - 1) + STRAYING_RISK * straying_m**2)


def in_outline(episode: Trajectory, outlines: np.ndarray | None) -> Trajectory:
    """As a coach sees it."""
    assert outlines is not None
    return Trajectory(no_features(len(outlines)), outlines, episode.actions, episode.code)


@torch.no_grad()
def _corrected(rollout: Rollout, coach: Policy) -> Trajectory:
    steps = all_steps([in_outline(rollout, rollout.outlines)], coach.log_std.device)
    actions = coach(steps.features, steps.vectors, steps.codes).clamp(*coach.action_bounds)
    return replace(rollout, actions=actions.cpu().numpy())
