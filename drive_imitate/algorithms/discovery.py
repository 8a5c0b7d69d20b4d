"""Sorting demonstrations into styles, without labels and without driving.

A style shows in where the car goes, and lasts a whole episode. So look in the directions in which episodes differ
from one another more than they vary within themselves, and cluster the episodes there.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import scipy.linalg
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold

from drive_imitate.hyperparameters import MAX_CODES, Hyperparameters

TRIAL_STARTS, FOLDS, MIN_STYLE_EPISODES = 3, 5, 4  # for choosing the number of styles; the last is on average


def style_directions(
    episodes: Sequence[np.ndarray], hyper: Hyperparameters, prominence: np.ndarray | float = 1.0
) -> np.ndarray:
    """Linear discriminant analysis with episodes as classes. Within an episode, each direction varies by about 1.

    A difference that is there at the first step is the start's doing, as scenery is, so it counts against a
    direction. So does leaning on columns of little `prominence`, which whitening has blown up.
    """
    means = np.array([states.mean(0) for states in episodes])
    within = sum((states - mean).T @ (states - mean) for states, mean in zip(episodes, means, strict=True))
    starts = np.cov([states[0] for states in episodes], rowvar=False, ddof=0)
    noise = within / sum(map(len, episodes)) + starts + hyper.style_ridge * np.eye(means.shape[1]) / prominence**2
    between = np.atleast_2d(np.cov(means, rowvar=False, ddof=0))
    return scipy.linalg.eigh(between, noise)[1][:, ::-1][:, : hyper.style_directions].copy()


def count_styles(places: np.ndarray, hyper: Hyperparameters) -> int:
    """The number of styles under which held-out episodes are likeliest, less a cost for each.

    Beside one very clear difference, slight ones are not styles, so the cost grows with the largest gain.
    """
    counts = range(1, min(MAX_CODES, len(places) // MIN_STYLE_EPISODES) + 1)
    if len(counts) < 2:
        return 1
    folds = list(KFold(FOLDS, shuffle=True, random_state=hyper.seed).split(places))

    def likelihood(count: int) -> float:
        held_out = [
            _mixture(places[fit], count, TRIAL_STARTS, hyper).score_samples(places[held]) for fit, held in folds
        ]
        return np.concatenate(held_out).mean()

    likelihoods = np.array([likelihood(count) for count in counts])
    cost = hyper.style_cost * max(1, np.diff(likelihoods).max())
    return counts[int((likelihoods - cost * np.array(counts)).argmax())]


def sort_into_styles(places: np.ndarray, whole: np.ndarray, count: int, hyper: Hyperparameters) -> np.ndarray:
    """The style of each episode, from its mean place along the style directions. The commonest is style 0.

    Only `whole` episodes shape the styles; short pieces, such as corrections, then join the nearest.
    """
    if count <= 1:
        return np.zeros(len(places), int)
    styles = _mixture(places[whole], count, hyper.discovery_starts, hyper).predict(places)
    return np.argsort(np.argsort(-np.bincount(styles, minlength=count), kind="stable"))[styles]


def cluster_profiles(profiles: np.ndarray, hyper: Hyperparameters) -> tuple[np.ndarray, int]:
    """Sort episodes by k-means on rows of about unit spread, which compare them place by place. Also give the count."""
    if (wanted := hyper.latent) == "auto":
        left, lengths, _ = np.linalg.svd(profiles - profiles.mean(0), full_matrices=False)
        wanted = count_styles((left * lengths)[:, : hyper.style_directions] / profiles.shape[1] ** 0.5, hyper)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(count := max(1, wanted), n_init=hyper.discovery_starts, random_state=hyper.seed).fit_predict(
            profiles
        ), count


def grade(places: np.ndarray, whole: np.ndarray, styles: np.ndarray, count: int) -> np.ndarray:
    """Each episode's `count` continuous numbers: its rank, from -1 to 1, in the ways that most vary within a style."""
    apart = places - np.array([places[styles == style].mean(0) for style in styles])
    axes = np.linalg.eigh(apart[whole].T @ apart[whole])[1][:, ::-1][:, :count]
    return (2 * rankdata(apart @ axes, axis=0) - 1) / len(places) - 1


def _mixture(places: np.ndarray, count: int, starts: int, hyper: Hyperparameters) -> GaussianMixture:
    mixture = GaussianMixture(
        count, covariance_type="tied", n_init=starts, reg_covar=hyper.style_variance, random_state=hyper.seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(places)
