"""Scoring validation episodes, without labels and without the critic."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.distance import cdist

from drive_imitate.data.trajectory import Rollout, Trajectory
from drive_imitate.driving.profiles import LapStyles
from drive_imitate.driving.rewards import augmentation
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.codes import style_of
from drive_imitate.models.summary import Summary
from drive_imitate.rollouts.stints import Stint
from drive_imitate.training.plan import Plan

SHORT_STEPS = 100  # an episode that fails so soon gets no credit
PACE_WEIGHT = 20.0  # so 5% of a lap's time counts as much as lying a usual lap's distance from the style
UNFINISHED_SHARE = 0.5  # of the credit for the part of a lap that was driven


class Validator:
    """The score rises with the share that finish and with the users' own reward.

    It falls with the distance between the episodes and the demonstrations, along the style `directions` and in the
    vector; unless it is racing, for then a faster drive would count as a worse one.
    """

    def __init__(
        self, plan: Plan, demonstrations: Sequence[Trajectory], summary: Summary, directions: np.ndarray
    ) -> None:
        self._hyper, self._spec, self._summary, self._directions = plan.hyper, plan.spec, summary, directions
        self._places = self._places_of(demonstrations)
        weights = np.sqrt([[len(each)] for each in demonstrations])
        self._place_of_code = np.linalg.lstsq(weights * _codes_of(demonstrations), weights * self._places)[0]
        self.video_mps = 0.0  # the pace of demonstrations that have no vector to show it, once that has been read

    def __call__(self, rollouts: Sequence[Rollout]) -> float:
        finished = np.mean([self._credit(each) for each in rollouts])
        reward = sum(term.sum() for each in rollouts for term in augmentation(each, self._hyper).values())
        gap = 0 if self._hyper.is_racing and self._spec.mode != "circles" else self._gap(rollouts)
        if self.video_mps:
            finished -= abs(1 - np.concatenate([each.vectors[:, 0] for each in rollouts]).mean() / self.video_mps)
        return float(self._hyper.finishing_weight * finished + reward / len(rollouts) / self._spec.steps - gap)

    def _credit(self, rollout: Rollout) -> float:
        """Few long episodes may finish, so one that fails late counts in part."""
        if not rollout.has_failed:
            return 1.0
        return rollout.terminated * max(0, len(rollout) - SHORT_STEPS) / self._spec.steps

    def _gap(self, rollouts: Sequence[Rollout]) -> float:
        """From each episode to its code's demonstrations. If those have no codes, from each side to the other's
        nearest, so that a policy loses by leaving a style out."""
        places = self._places_of(rollouts)
        if self._hyper.discovery:
            return np.linalg.norm(places - _codes_of(rollouts) @ self._place_of_code, axis=1).mean()
        gaps = cdist(places, self._places)
        return (gaps.min(0).mean() + gaps.min(1).mean()) / 2

    def _places_of(self, episodes: Sequence[Trajectory]) -> np.ndarray:
        means = torch.stack([self._summary(each).mean(0) for each in episodes]).cpu().double().numpy()
        return np.hstack([means @ self._directions, means[:, self._summary.axes.shape[1] :]])


def lap_score(stint: Stint, styles: LapStyles, hyper: Hyperparameters) -> float:
    """A lap counts for finishing; and for keeping to its style or, in racing, for speed."""
    if not stint.lap_time_s:
        return hyper.finishing_weight * (UNFINISHED_SHARE * stint.rewards.sum() / styles.lengths_m.max() - 1)
    style, profile = style_of(stint.code), styles.profile([stint.states])
    haste, distance = np.nan_to_num(
        [styles.pace_shares(profile)[style] - 1, styles.distances(profile)[style]], posinf=0
    )
    likeness = PACE_WEIGHT * haste if hyper.is_racing else -PACE_WEIGHT * abs(haste) - distance
    return max(likeness, -hyper.finishing_weight * UNFINISHED_SHARE)


def _codes_of(episodes: Sequence[Trajectory]) -> np.ndarray:
    return np.array([[1, *each.code] for each in episodes])
