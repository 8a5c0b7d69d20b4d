"""Sorting demonstrations into styles, without labels and without driving.

A style shows in where the car goes, and lasts a whole episode. So look in the directions in which episodes differ
from one another more than they vary within themselves, and cluster the episodes there.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import scipy.linalg
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

DIRECTIONS = 4
STARTS = 20
RIDGE = 0.05
MIN_STYLE_VARIANCE = 0.2  # so that a clear-cut but slight difference does not beat a large one


def style_directions(episodes: Sequence[np.ndarray]) -> np.ndarray:
    """Linear discriminant analysis with episodes as classes. Within an episode, each direction varies by about 1."""
    means = np.array([states.mean(0) for states in episodes])
    within = sum((states - mean).T @ (states - mean) for states, mean in zip(episodes, means, strict=True))
    within = within / sum(map(len, episodes)) + RIDGE * np.eye(means.shape[1])
    between = np.cov(means, rowvar=False, ddof=0)
    return scipy.linalg.eigh(between, within)[1][:, ::-1][:, :DIRECTIONS].copy()


def sort_into_styles(places: np.ndarray, whole: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The style of each episode, from its mean place along the style directions. The commonest is style 0.

    Only `whole` episodes shape the styles; short pieces, such as corrections, then join the nearest.
    """
    if count == 1:
        return np.zeros(len(places), int)
    mixture = GaussianMixture(
        count, covariance_type="tied", n_init=STARTS, reg_covar=MIN_STYLE_VARIANCE, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        styles = mixture.fit(places[whole]).predict(places)
    return np.argsort(np.argsort(-np.bincount(styles, minlength=count), kind="stable"))[styles]
