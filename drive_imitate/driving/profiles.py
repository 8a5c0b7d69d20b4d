"""A lap's profile is its line and its pace at each place, and a style is a mean profile."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drive_imitate.driving.state import ALONG, OFFSET, SPEED, TRACK

SPACING_M = 10
LAUNCH_STEPS, LAUNCHED_SHARE = 80, 0.9  # a car is getting up to pace until it has that share of its best in so many
LINE, PACE = range(2)
STANDING_MPS = 1.0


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
        return np.sqrt(known_mean(np.square(self.profiles - profile), -1))

    def distances(self, profile: np.ndarray) -> np.ndarray:
        """From each style, in line and pace together. Infinite, if they have no place in common."""
        return np.nan_to_num(np.linalg.norm(self.gaps(profile) / self.scales, axis=1), nan=np.inf)

    def pace_shares(self, profile: np.ndarray) -> np.ndarray:
        """Its mean speed as a share of each style's, over the same places."""
        return 1 / known_mean(self.profiles[:, PACE] / profile[PACE].clip(min=STANDING_MPS), -1)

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

    def __post_init__(self) -> None:
        if self.profiles.shape != (len(self.lap_times_s), 2, _places(self.lengths_m)[1].sum()):
            raise ValueError("its styles do not fit their tracks")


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


def known_mean(values: np.ndarray, axis: int | tuple[int, ...] | None) -> np.ndarray:
    """Of those that are known; NaN if none is."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanmean(values, axis)
