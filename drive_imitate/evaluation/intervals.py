"""Estimates with 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class Estimate(NamedTuple):
    value: float
    low: float | None  # None if there is too little to tell
    high: float | None

    def text(self, form: str) -> str:
        interval = "" if self.low is None else f" ({self.low:{form}} to {self.high:{form}})"
        return f"{self.value:{form}}{interval}"


def share_interval(hits: Sequence[bool]) -> Estimate:
    """Wilson's, which stays honest at 0 and 100%."""
    low, high = stats.binomtest(int(sum(hits)), len(hits)).proportion_ci(method="wilson")
    return Estimate(float(np.mean(hits)), float(low), float(high))


def mean_interval(values: Sequence[float], lowest: float = -math.inf, highest: float = math.inf) -> Estimate:
    """Student's, within what the measure can be."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return Estimate(mean, None, None)
    half = float(stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / len(values) ** 0.5)
    return Estimate(mean, max(lowest, mean - half), min(highest, mean + half))


def step_share_interval(hits: Sequence[np.ndarray]) -> Estimate:
    """The share of all steps. The bootstrap draws whole episodes, since their steps are far from independent."""
    right, steps = np.array([[each.sum(), len(each)] for each in hits]).T
    drawn = np.random.default_rng(0).integers(len(hits), size=(2000, len(hits)))
    low, high = np.quantile(right[drawn].sum(1) / steps[drawn].sum(1), [0.025, 0.975]).tolist()
    return Estimate(float(right.sum() / steps.sum()), *((low, high) if len(hits) > 1 else (None, None)))
