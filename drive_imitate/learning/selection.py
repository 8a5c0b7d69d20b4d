"""Choosing the best policy of a run without labels."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.distance import cdist

from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import Rollout, Trajectory
from drive_imitate.driving.rewards import Caution, extra_reward
from drive_imitate.learning.start import Start

FINISHING_WEIGHT = 4.0
SHORT_STEPS = 100


class Judge:
    """Scores validation episodes by a fixed rule, since the critic's scale changes from one iteration to the next.

    The score rises with the share that finish and with the users' own reward. It falls with the distance between
    the episodes and the demonstrations, along the style directions and in the vector; unless speed is rewarded
    and there is no style to keep, for then a faster drive would count as a worse one.
    """

    def __init__(
        self, start: Start, config: LearningConfig, steps: int, ends_at_goal: bool, can_race: bool, caution: Caution
    ) -> None:
        self._caution = caution
        self._racing = can_race and config.reward_speed and not start.policy.code_size
        self._start, self._config, self._steps, self._ends_at_goal = start, config, steps, ends_at_goal
        self._places = self._places_of(start.demonstrations)
        weights = np.sqrt([[len(each)] for each in start.demonstrations])
        self._place_of_code = np.linalg.lstsq(weights * _codes_of(start.demonstrations), weights * self._places)[0]

    def __call__(self, rollouts: Sequence[Rollout]) -> float:
        finished = np.mean([self._credit(each) for each in rollouts])
        reward = np.mean([extra_reward(each, self._config, self._caution).sum() for each in rollouts]) / self._steps
        gap = 0 if self._racing else self._gap(rollouts)
        return float(FINISHING_WEIGHT * finished + reward - gap)

    def _credit(self, rollout: Rollout) -> float:
        """Few long episodes may finish, so one that fails late counts in part."""
        if self._ends_at_goal:
            return rollout.terminated
        return max(0, len(rollout) - SHORT_STEPS) / self._steps if rollout.terminated else 1.0

    def _gap(self, rollouts: Sequence[Rollout]) -> float:
        """From each episode to its code's demonstrations. If those have no codes, from each side to the other's
        nearest, so that a policy loses by leaving a style out."""
        places = self._places_of(rollouts)
        if self._config.discovery:
            return np.linalg.norm(places - _codes_of(rollouts) @ self._place_of_code, axis=1).mean()
        gaps = cdist(places, self._places)
        return (gaps.min(0).mean() + gaps.min(1).mean()) / 2

    def _places_of(self, episodes: Sequence[Trajectory]) -> np.ndarray:
        means = torch.stack([self._start.summary(each).mean(0) for each in episodes])
        vectors = means[:, self._start.summary.axes.shape[1] :]
        return torch.cat([means @ self._start.directions, vectors], 1).cpu().double().numpy()


def pace_gap(speed_mps: float, video_mps: float) -> float:
    """To be taken from a score, since a video has no vector to show that a drive was too slow."""
    return FINISHING_WEIGHT * abs(1 - speed_mps / video_mps) if video_mps else 0.0


def _codes_of(episodes: Sequence[Trajectory]) -> np.ndarray:
    return np.array([[1, *each.code] for each in episodes])
