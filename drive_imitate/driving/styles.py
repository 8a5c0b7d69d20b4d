"""Finding the styles of whole laps."""

from collections.abc import Sequence

import numpy as np

from drive_imitate.algorithms.discovery import cluster_profiles
from drive_imitate.driving.laps import DemonstratedLap, mostly_from_grid
from drive_imitate.driving.profiles import LINE, PACE, LapStyles, known_mean, profile_of
from drive_imitate.driving.state import TRACK
from drive_imitate.hyperparameters import Hyperparameters

MIN_SCALES = 0.1, 0.1  # m and m/s
MAX_STRAYING = 3.0  # times as far from a style as the furthest of the laps that shaped it


def find_styles(
    laps: Sequence[DemonstratedLap], lengths_m: np.ndarray, hyper: Hyperparameters
) -> tuple[LapStyles, list[int | None]]:
    """The styles, and each lap's. Only long, clean laps shape them, if there are enough of those.

    Any other joins the nearest style; or none, if it is unlike them all.
    """
    profiles = np.array([profile_of(lap.pieces, lengths_m, lap.is_launched) for lap in laps])
    fewest, covered = hyper.fewest_episodes, np.isfinite(profiles[:, LINE]).sum(1)
    is_clean = np.array([not lap.has_incident for lap in laps])
    covered *= is_clean if is_clean.sum() >= max(fewest, len(laps) / 2) else 1
    tracks, longest = [int(lap.states[0, TRACK]) for lap in laps], np.ones(len(lengths_m))
    np.maximum.at(longest, tracks, covered)
    shares = covered / longest[tracks]
    shaping = np.flatnonzero(shares >= min(0.5, np.sort(shares)[-fewest]))

    mean = known_mean(profiles[shaping], 0)
    residuals = profiles[shaping] - mean
    scales = np.fmax(np.sqrt(known_mean(np.square(residuals), (0, 2))), MIN_SCALES)
    # Where a lap did not go, it is taken to differ from the rest as it does on average.
    filled = np.where(np.isnan(residuals), np.nan_to_num(known_mean(residuals, 2))[..., None], residuals)
    clusters, count = cluster_profiles((filled / scales[:, None]).reshape(len(shaping), -1), hyper)
    paces = [known_mean(filled[clusters == cluster, PACE], None) for cluster in range(count)]
    members = [shaping[clusters == cluster] for cluster in np.argsort(np.negative(paces))]

    own = np.array([known_mean(profiles[each], 0) for each in members])
    from_grid = mostly_from_grid(laps)  # a standing lap and a flying one cannot be compared
    is_timed = [len(lengths_m) == 1 and lap.is_from_grid == from_grid for lap in laps]
    times_s = [[laps[index].time_s or np.nan for index in each if is_timed[index]] for each in members]
    own = np.where(np.isnan(own), mean + np.nan_to_num(known_mean(own - mean, 2))[..., None], own)
    styles = LapStyles(lengths_m, own, scales, np.array(list(map(_range, times_s))))
    distances = np.array(list(map(styles.distances, profiles)))
    reach = MAX_STRAYING * np.array([distances[each, style].max(initial=1) for style, each in enumerate(members)])
    codes: list[int | None] = [
        None if reach[(nearest := int(each.argmin()))] < each.min() < np.inf else nearest for each in distances
    ]
    for style, each in enumerate(members):
        for index in each:
            codes[index] = style
    return styles, codes


def _range(times_s: Sequence[float]) -> np.ndarray:
    known = [time_s for time_s in times_s if np.isfinite(time_s)]
    return np.quantile(known or [np.nan], [0, 0.5, 1])
