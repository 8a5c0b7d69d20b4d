"""The styles of whole laps. A lap's profile is its line and its pace at each place, and a style is a mean profile."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, Self

import numpy as np
import safetensors.numpy

from drive_imitate.algorithms.discovery import cluster_profiles
from drive_imitate.driving.laps import STANDING_MPS, DemonstratedLap, mostly_from_grid
from drive_imitate.driving.state import ALONG, OFFSET, SPEED, TRACK

SPACING_M = 10
LAUNCH_STEPS, LAUNCHED_SHARE = 80, 0.9  # a car is getting up to pace until it has that share of its best in so many
LINE, PACE = range(2)
MIN_SCALES = 0.1, 0.1  # m and m/s
MAX_STRAYING = 3.0  # times as far from a style as the furthest of the laps that shaped it


@dataclass(frozen=True)
class LapStyles:
    """The fastest is the first. A run without codes has one."""

    lengths_m: np.ndarray  # of the tracks, whose places follow one another
    profiles: np.ndarray  # (styles, 2, places); NaN where nobody drove
    scales: np.ndarray  # (2,) how far the laps' lines and paces lie from their mean
    lap_times_s: np.ndarray  # (styles, 3) the least, median and greatest; NaN without whole laps of a single track

    def profile(self, pieces: Sequence[np.ndarray], is_launched: bool = True) -> np.ndarray:
        return profile_of(pieces, self.lengths_m, is_launched)

    def gaps(self, profile: np.ndarray) -> np.ndarray:
        """(styles, 2): how far its line and its pace are from each style's, as root mean squares."""
        return np.sqrt(_mean(np.square(self.profiles - profile), -1))

    def distances(self, profile: np.ndarray) -> np.ndarray:
        """From each style, in line and pace together. Infinite, if they have no place in common."""
        return np.nan_to_num(np.linalg.norm(self.gaps(profile) / self.scales, axis=1), nan=np.inf)

    def pace_shares(self, profile: np.ndarray) -> np.ndarray:
        """Its mean speed as a share of each style's, over the same places."""
        return 1 / _mean(self.profiles[:, PACE] / profile[PACE].clip(min=STANDING_MPS), -1)

    def at(self, track: int, along_m: np.ndarray) -> np.ndarray:
        """(styles, 2, n): the lines and paces at those places, bridging any stretch that nobody drove."""
        first, count = (each[track] for each in _places(self.lengths_m))
        numbers, rows = along_m * count / self.lengths_m[track], self.profiles[:, :, first : first + count]

        def bridged(row: np.ndarray) -> np.ndarray:
            known = np.flatnonzero(np.isfinite(row))
            return np.interp(numbers, known, row[known], period=count) if len(known) else np.zeros(len(numbers))

        return np.apply_along_axis(bridged, 2, rows)

    def nearest_by_step(self, states: np.ndarray) -> np.ndarray:
        """Of one track's states."""
        gaps = self.at(int(states[0, TRACK]), states[:, ALONG]) - states[:, [OFFSET, SPEED]].T
        return np.square(gaps / self.scales[:, None]).sum(1).argmin(0)

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in asdict(self).items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        styles = cls(**safetensors.numpy.load(content))
        if styles.profiles.shape != (len(styles.lap_times_s), 2, _places(styles.lengths_m)[1].sum()):
            raise ValueError("its styles do not fit their tracks")
        return styles


def find_styles(
    laps: Sequence[DemonstratedLap], lengths_m: np.ndarray, wanted: int | Literal["auto"], seed: int
) -> tuple[LapStyles, list[int | None]]:
    """The styles, and each lap's. Only long, clean laps shape them, if there are enough of those.

    Any other joins the nearest style; or none, if it is unlike them all.
    """
    profiles = np.array([profile_of(lap.pieces, lengths_m, lap.is_launched) for lap in laps])
    fewest, covered = 1 if wanted == "auto" else max(1, wanted), np.isfinite(profiles[:, LINE]).sum(1)
    is_clean = np.array([not lap.has_incident for lap in laps])
    covered *= is_clean if is_clean.sum() >= max(fewest, len(laps) / 2) else 1
    tracks, longest = [int(lap.states[0, TRACK]) for lap in laps], np.ones(len(lengths_m))
    np.maximum.at(longest, tracks, covered)
    shares = covered / longest[tracks]
    shaping = np.flatnonzero(shares >= min(0.5, np.sort(shares)[-fewest]))

    mean = _mean(profiles[shaping], 0)
    residuals = profiles[shaping] - mean
    scales = np.fmax(np.sqrt(_mean(np.square(residuals), (0, 2))), MIN_SCALES)
    # Where a lap did not go, it is taken to differ from the rest as it does on average.
    filled = np.where(np.isnan(residuals), np.nan_to_num(_mean(residuals, 2))[..., None], residuals)
    clusters, count = cluster_profiles((filled / scales[:, None]).reshape(len(shaping), -1), wanted, seed)
    paces = [_mean(filled[clusters == cluster, PACE], None) for cluster in range(count)]
    members = [shaping[clusters == cluster] for cluster in np.argsort(np.negative(paces))]

    own = np.array([_mean(profiles[each], 0) for each in members])
    from_grid = mostly_from_grid(laps)  # a standing lap and a flying one cannot be compared
    is_timed = [len(lengths_m) == 1 and lap.is_from_grid == from_grid for lap in laps]
    times_s = [[laps[index].time_s or np.nan for index in each if is_timed[index]] for each in members]
    own = np.where(np.isnan(own), mean + np.nan_to_num(_mean(own - mean, 2))[..., None], own)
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


def profile_of(pieces: Sequence[np.ndarray], lengths_m: np.ndarray, is_launched: bool) -> np.ndarray:
    """(2, places), from unbroken runs of states. NaN where they did not go, and for the pace of a launch."""
    first_places, counts = _places(lengths_m)
    sums, visits = np.zeros((2, 2, counts.sum()))
    for number, piece in enumerate(pieces):
        early_mps = piece[: min(LAUNCH_STEPS, len(piece) // 2) * (is_launched and not number) + 1, SPEED]
        launched = piece[(early_mps >= LAUNCHED_SHARE * early_mps.max()).argmax() :]
        for part, column, states in (LINE, OFFSET, piece), (PACE, SPEED, launched):
            track = int(states[0, TRACK])
            numbers = states[:, ALONG] * counts[track] / lengths_m[track]
            numbers = np.maximum.accumulate(np.unwrap(numbers, period=counts[track]))
            passed = np.arange(np.ceil(numbers[0]), numbers[-1]).astype(int)
            places = first_places[track] + passed % counts[track]
            np.add.at(sums[part], places, np.interp(passed, numbers, states[:, column]))
            np.add.at(visits[part], places, 1)
    return sums / np.where(visits, visits, np.nan)


def _places(lengths_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each track's first place, and how many it has."""
    counts = (lengths_m / SPACING_M).round().astype(int)
    return counts.cumsum() - counts, counts


def _mean(values: np.ndarray, axis: int | tuple[int, ...] | None) -> np.ndarray:
    """Of those that are known; NaN if none is."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanmean(values, axis)


def _range(times_s: Sequence[float]) -> np.ndarray:
    known = [time_s for time_s in times_s if np.isfinite(time_s)]
    return np.quantile(known or [np.nan], [0, 0.5, 1])
