"""A track's shape: where its middle and edges lie, how it bends, and how fast it can be driven."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from torcs_sim.segment import Segment

GRAVITY_MPS2 = 9.81
CORNERING_SHARE, BRAKING_SHARE = 0.62, 0.45  # of the road's grip, in a safe drive
MAX_SAFE_MPS = 90.0


class Track:
    """Places are metres along the middle from the start line, and wrap around. Points are complex: x + iy."""

    def __init__(self, name: str, segments: Sequence[Segment], width_m: float, pole_m: tuple[float, float]) -> None:
        self.name, self.segments, self.width_m = name, segments, width_m
        self.pole_m = pole_m  # the first place on the grid: along the track, and left of the middle
        self.length_m = segments[-1].start_m + segments[-1].length_m
        self._start_m, _, self._curvature, x_m, y_m, self._heading_rad, self._friction = np.array(segments).T
        self._origin = x_m + 1j * y_m

    def points(self, along_m: ArrayLike, offset_m: ArrayLike = 0.0) -> np.ndarray:
        index, into_m = self._locate(along_m)
        turned_rad = self._curvature[index] * into_m
        chord = into_m * np.sinc(turned_rad / math.tau) * np.exp(0.5j * turned_rad)
        leftwards = 1j * np.asarray(offset_m) * np.exp(1j * turned_rad)
        return self._origin[index] + (chord + leftwards) * np.exp(1j * self._heading_rad[index])

    def turn_rad(self, length_m: int) -> np.ndarray:
        """For each whole metre of the lap, how far the road turns left within the next `length_m`."""
        turned = np.cumsum(np.resize(self._curvature[self._by_metre], len(self._by_metre) + length_m))
        return turned[length_m:] - turned[:-length_m]

    def curvature_per_m(self, along_m: float) -> float:
        """The mean over the next few metres, positive to the left."""
        return self._smooth_curvature[int(along_m % self.length_m)]

    def mean_curvatures_per_m(self, along_m: float, ahead_m: np.ndarray) -> np.ndarray:
        """Between each of those whole numbers of metres ahead and the next, within a lap."""
        return np.diff(self._turned_rad[int(along_m % self.length_m) + ahead_m]) / np.diff(ahead_m)

    def safe_speed_mps(self, along_m: float) -> float:
        """A speed from which any stock car can take this bend, and brake for the coming ones."""
        return self._safe_speeds_mps[int(along_m % self.length_m)]

    def gap_m(self, from_m: float, to_m: float) -> float:
        """The shorter way from one place to another: positive if `to_m` is ahead."""
        return math.remainder(to_m - from_m, self.length_m)

    def _locate(self, along_m: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        wrapped_m = np.asarray(along_m) % self.length_m
        index = self._start_m.searchsorted(wrapped_m, "right") - 1
        return index, wrapped_m - self._start_m[index]

    @cached_property
    def _by_metre(self) -> np.ndarray:
        return self._locate(np.arange(math.ceil(self.length_m)))[0]

    @cached_property
    def _turned_rad(self) -> np.ndarray:
        """By each metre of two laps."""
        return np.tile(self._curvature[self._by_metre], 2).cumsum()

    @cached_property
    def _smooth_curvature(self) -> list[float]:
        return (self.turn_rad(8) / 8).tolist()

    @cached_property
    def _safe_speeds_mps(self) -> list[float]:
        grip_mps2 = self._friction[self._by_metre] * GRAVITY_MPS2
        squares = CORNERING_SHARE * grip_mps2 / np.maximum(np.abs(self._smooth_curvature), 1e-9)
        limits, braking = np.minimum(squares, MAX_SAFE_MPS**2).tolist(), (2 * BRAKING_SHARE * grip_mps2).tolist()
        for metre in range(len(limits) - 2, -len(limits) - 1, -1):  # twice round, to brake across the start line
            limits[metre] = min(limits[metre], limits[metre + 1] + braking[metre])
        return np.sqrt(limits).tolist()
