"""Racing faster than the demonstrator takes more practice than there is time to draw. So a coach practises in the
policy's place, on the road's outline, and then teaches it (DAgger: Ross, Gordon and Bagnell, 2011)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from drive_imitate.config import LearningConfig
from drive_imitate.learning.cloning import BATCH, cloning_loss, fit
from drive_imitate.learning.infogail import InfoGail
from drive_imitate.learning.policy import Interface, Policy
from drive_imitate.learning.start import discover_and_clone
from drive_imitate.learning.trajectory import Drive, Rollout, Trajectory, all_steps, drive_for, how_they_went
from drive_imitate.learning.tuning import Tuning

LESSONS, MOST_LESSON_STEPS = 8, 8_000
NOISE = 0.4  # of the policy's exploration; enough to meet the coach's corrections
EPOCHS, UPDATES = 6, (20, 2_500)
MAX_FEATURE_BYTES = 2 * 1024**3  # past that, the oldest drives are forgotten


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

    def __init__(self, policy: Policy, config: LearningConfig, env_steps: int) -> None:
        self.policy, self.config, self.driven_steps, self.env_steps = policy, config, 0, env_steps
        self._rng = np.random.default_rng([config.seed, 3])
        self._pupil, self._is_first = Pupil(policy, self._rng), True

    def hire(self, drive: Drive, interface: Interface, tuning: Tuning, coach_steps: int) -> InfoGail:
        """The coach's trainer. Demonstrations have no outline, so the clone's own drives stand in for them."""
        shown = [in_outline(each, each.outlines) for each in self._drive(drive, 2)]
        self.env_steps = max(self.env_steps, self.driven_steps + 1)  # so that there is a lesson
        plain = Interface(interface.actions, interface.exploration, [])
        start = discover_and_clone(shown, (), plain, self.config, tuning, str(self.policy.log_std.device))
        self._coach = start.policy
        return InfoGail(start, self.config, tuning, coach_steps)

    def iterate(self, drive: Drive, episodes: int) -> dict[str, float]:
        if self._is_first:
            self._pupil.learn(self._coach)
        rollouts, self._is_first = self._drive(drive, max(2, episodes // 2)), False
        return {**how_they_went(rollouts), "lesson_loss": self._pupil.learn(self._coach)}

    def _drive(self, drive: Drive, episodes: int) -> Sequence[Rollout]:
        steps = min(MOST_LESSON_STEPS, self.env_steps / LESSONS)
        rollouts = drive_for(drive, self.policy.with_std(NOISE * self.policy.std), steps, episodes, self._rng)
        self.driven_steps += sum(map(len, rollouts))
        self._pupil.remember(rollouts)
        return rollouts


def in_outline(episode: Trajectory, outlines: np.ndarray | None) -> Trajectory:
    """As a coach sees it."""
    assert outlines is not None
    return Trajectory(np.zeros((len(outlines), 0, 0, 0), np.float16), outlines, episode.actions, episode.code)


@torch.no_grad()
def _corrected(rollout: Rollout, coach: Policy) -> Trajectory:
    steps = all_steps([in_outline(rollout, rollout.outlines)], coach.log_std.device)
    actions = coach(steps.features, steps.vectors, steps.codes).clamp(*coach.action_bounds)
    return replace(rollout, actions=actions.cpu().numpy())
