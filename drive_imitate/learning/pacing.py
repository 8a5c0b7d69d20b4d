"""How fast the car in a video goes. One picture cannot say, but the policy passes the same places, and knows how far
apart they were."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.preprocessing import normalize

from drive_imitate.learning.summary import Summary
from drive_imitate.learning.trajectory import Trajectory

STRETCH_STEPS = 10
MATCH_STEPS = 2  # a frame's likest frame must lead back to within so many of it
MOST_PACE_RATIO = 3
NEIGHBOURS, QUANTILE = 30, 0.25  # below the median, since too high a guess ends off the road
SMOOTHING_STEPS = 3


class Passage(NamedTuple):
    """An episode that the policy drove."""

    places: np.ndarray  # a summary of each picture
    speeds_mps: np.ndarray

    @classmethod
    def of(cls, rollout: Trajectory, summary: Summary) -> Self:
        return cls(_places(rollout, summary), rollout.vectors[:, 0])


def speeds_in(episode: Trajectory, passages: Sequence[Passage], summary: Summary) -> np.ndarray | None:
    """The speed at each of a video's pictures, in m/s, from the stretches timed nearest to it; if there are enough."""
    video = _places(episode, summary)
    steps, speeds = np.hstack([_timed_stretches(video, each) for each in passages])
    if len(steps) < NEIGHBOURS:
        return None
    order = steps.argsort()
    firsts = (steps[order].searchsorted(np.arange(len(video))) - NEIGHBOURS // 2).clip(0, len(steps) - NEIGHBOURS)
    nearest = speeds[order][firsts[:, None] + np.arange(NEIGHBOURS)]
    return gaussian_filter1d(np.quantile(nearest, QUANTILE, 1), SMOOTHING_STEPS)


def mean_speed_mps(passages: Sequence[Passage]) -> float:
    return np.concatenate([each.speeds_mps for each in passages]).mean()


def _places(episode: Trajectory, summary: Summary) -> np.ndarray:
    return normalize(summary(episode).cpu().numpy())


def _timed_stretches(video: np.ndarray, passage: Passage) -> np.ndarray:
    """For each short stretch of the passage that the video shows too: its middle step there, and the speed there."""
    likeness = passage.places @ video.T
    there = likeness.argmax(1)
    matched = abs(likeness.argmax(0)[there] - np.arange(len(there))) <= MATCH_STEPS
    first, last, covered = slice(-STRETCH_STEPS), slice(STRETCH_STEPS, None), passage.speeds_mps.cumsum()
    taken = there[last] - there[first]
    good = matched[first] & matched[last] & (taken > STRETCH_STEPS / MOST_PACE_RATIO)
    good &= taken < STRETCH_STEPS * MOST_PACE_RATIO
    return np.array([(there[first] + taken / 2)[good], (covered[last] - covered[first])[good] / taken[good]])
