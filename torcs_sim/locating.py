"""Where on a track a car was, from SCR's sensors.

Without `distFromStart`, this is Markov localisation: the car's speed carries a belief over places along the track, and
each place is weighed by whether the range finders' rays would end on the road's edges there.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from torcs_sim.track import Track

CELL_M = 2.0  # between the places that a belief weighs
BEHIND_M, AHEAD_M = 10, 150  # where a ray's end counts; further on, a slight error of heading outweighs the road
MISS_M = 1.0  # a ray that ends further from an edge has missed it, however far
SLIP_RAD = 0.05  # between where a car points and where it goes
LOOK_S = 0.5  # between the rows whose rays are weighed
SHARPNESS = 10.0  # the log likelihood that a row loses if all its rays miss
DRIFT = 0.08  # of the distance between two looks, as a standard deviation
SURE_M, MIN_BELIEF = 30.0, 0.45  # under half, since the two halves of an oval look alike
LINE_ODDS = 3.0  # drives tend to begin near the start line, which settles a tie
MAX_MISSES = 0.6
STRETCH_M, STRETCH_LOOKS = 15.0, 80
MIN_LOOKS = 20  # a ray that meets an edge less often cannot show that it is wholly wrong

Readings = Mapping[str, np.ndarray]


class Poses(NamedTuple):
    """A value for each row."""

    along_m: np.ndarray  # from the start line, continuous over it; the first is within the track's length
    offset_m: np.ndarray  # left of the middle
    angle_rad: np.ndarray  # heading, left of the track's direction
    speed_mps: np.ndarray

    def yaws_rad(self, track: Track) -> np.ndarray:
        """Headings in the world, continuous."""
        return np.unwrap(np.angle(track.points(self.along_m + 0.1) - track.points(self.along_m - 0.1)) + self.angle_rad)


class Estimate(NamedTuple):
    likeliest: Poses | None = None
    is_sure: bool = False
    misfit: float = math.nan  # how far rays miss the edges there: 0 to 1, or NaN if the readings cannot show
    worst_ray: float = math.nan  # the same, for the one that misses most

    @property
    def poses(self) -> Poses | None:
        return self.likeliest if self.is_sure else None


def locate(readings: Readings, angles_deg: Sequence[float], track: Track, dt_s: float) -> Poses | None:
    """The car's pose in each row of an unbroken drive, or None if the readings cannot place it."""
    return estimate(readings, angles_deg, track, dt_s).poses


def estimate(readings: Readings, angles_deg: Sequence[float], track: Track, dt_s: float) -> Estimate:
    """Where an unbroken drive fits this track best, and how well."""
    readings = {name: np.asarray(values, float) for name, values in readings.items()}
    if min(map(len, readings.values()), default=0) < 2:
        return Estimate()
    known = "distFromStart" in readings
    if known:
        odometer_m = np.unwrap(readings["distFromStart"] % track.length_m, period=track.length_m)
    elif "distRaced" in readings:
        odometer_m = readings["distRaced"]
    elif "speedX" in readings:
        odometer_m = None
    else:
        return Estimate()
    speed_mps = readings["speedX"] / 3.6 if "speedX" in readings else np.gradient(odometer_m, dt_s)
    rays = _rays(readings, angles_deg)
    if (across := _across(readings, rays, speed_mps, track.width_m, dt_s)) is None:
        return Estimate()
    offset_m, angle_rad = across

    looks = np.unique(np.r_[: len(rays) : max(1, round(LOOK_S / dt_s)), len(rays) - 1])
    ends = (rays * np.exp(1j * angle_rad)[:, None] + 1j * offset_m[:, None])[looks]
    tolerances_m = MISS_M + 3 * _noise(rays) * abs(ends.imag - offset_m[looks, None])
    tolerances_m += ("angle" not in readings) * SLIP_RAD * abs(ends.real)
    counts = (ends.real > -BEHIND_M) & (ends.real < AHEAD_M)
    if not counts.any():
        return Estimate(Poses(odometer_m, offset_m, angle_rad, speed_mps), True) if known else Estimate()

    if known:
        along_m, belief = odometer_m, 1.0
    else:
        likelihoods = np.exp(-SHARPNESS * _misses(ends, counts, tolerances_m, track))
        if odometer_m is not None:
            along_m, belief = _follow(odometer_m, looks, likelihoods, track.length_m, DRIFT / 4)
        else:
            velocity_mps = speed_mps + 1j * readings.get("speedY", 0.0) / 3.6
            steps_m = (velocity_mps * np.exp(1j * angle_rad)).real * dt_s
            along_m, belief = _follow_steps(steps_m, offset_m, looks, likelihoods, track)
    misfit, worst_ray = _misfits(ends, counts, tolerances_m, along_m[looks], track)
    is_sure = known or (belief >= MIN_BELIEF and misfit <= MAX_MISSES)
    return Estimate(Poses(along_m, offset_m, angle_rad, speed_mps), is_sure, misfit, worst_ray)


def stretched(poses: Poses, readings: Readings, angles_deg: Sequence[float], track: Track) -> Poses:
    """With each end of the drive moved to where the rays fit best, for measuring its length.

    A belief leans on the car's speed, so over a short drive it keeps most of a clock's error.
    """
    from scipy.ndimage import map_coordinates  # slow to import, and seldom needed

    looks = np.unique(np.linspace(0, len(poses.along_m) - 1, STRETCH_LOOKS).astype(int))
    ends = (_rays(readings, angles_deg) * np.exp(1j * poses.angle_rad)[:, None] + 1j * poses.offset_m[:, None])[looks]
    look, ray = np.nonzero((ends.real > -BEHIND_M) & (ends.real < AHEAD_M))
    points, edges_m = ends[look, ray, None], np.nan_to_num(_edges_m(track), posinf=1e4)
    shifts_m = np.arange(-STRETCH_M, STRETCH_M + 0.25, 0.5)
    cells = (poses.along_m[looks[look], None] + shifts_m) / track.length_m * edges_m.shape[-1]
    at = np.broadcast_arrays(points.real + BEHIND_M, cells)
    gaps_m = [abs(map_coordinates(edge_m, at, order=1, mode="grid-wrap") - points.imag) for edge_m in edges_m]
    misses = np.zeros((len(looks), len(shifts_m)))
    np.add.at(misses, look, np.min(gaps_m, 0).clip(max=MISS_M))

    gone = (poses.along_m - poses.along_m[0]) / max(np.ptp(poses.along_m), 1)
    first_m, last_m = (each.ravel() for each in np.meshgrid(shifts_m, shifts_m))
    totals = 0.004 * (abs(first_m) + abs(last_m))  # where the rays cannot tell, it stays
    for share, its_misses in zip(gone[looks], misses, strict=True):
        totals += np.interp(first_m + share * (last_m - first_m), shifts_m, its_misses)
    best = totals.argmin()
    return poses._replace(along_m=poses.along_m + first_m[best] + gone * (last_m[best] - first_m[best]))


def _follow_steps(
    steps_m: np.ndarray, offset_m: np.ndarray, looks: np.ndarray, likelihoods: np.ndarray, track: Track
) -> tuple[np.ndarray, float]:
    along_m, _ = _follow(_summed(steps_m), looks, likelihoods, track.length_m, DRIFT)
    # Once the bends are known, so is what their inside saves; what then remains is the clock's error.
    curvatures_per_m = np.array([track.curvature_per_m(each - 4) for each in along_m.tolist()])
    odometer_m = _summed(steps_m / np.maximum(1 - curvatures_per_m * offset_m, 0.3))
    if np.ptp(odometer_m) > 2 * AHEAD_M:
        odometer_m *= np.polyfit(odometer_m, along_m, 1)[0]
    return _follow(odometer_m, looks, likelihoods, track.length_m, DRIFT / 2)


def _rays(readings: Readings, angles_deg: Sequence[float]) -> np.ndarray:
    """Where each ray met an edge, as ahead + i left of the car, with the leftmost first. NaN if it met none."""
    rows = len(next(iter(readings.values())))
    order = [index for index in np.argsort(angles_deg) if f"track{index}" in readings]
    ranges_m = np.array([readings[f"track{index}"] for index in order]).reshape(-1, rows).T
    met = (ranges_m > 0) & (ranges_m < min(AHEAD_M, ranges_m.max(initial=0)))  # older servers reach only 100 m
    return np.where(met, ranges_m, np.nan) * np.exp(-1j * np.radians(np.asarray(angles_deg, float)[order]))


def _noise(rays: np.ndarray) -> float:
    """The standard deviation of a range, as a share of it, from how it jitters between rows."""
    jitter = abs(np.diff(np.log(abs(rays)), 2, axis=0))
    jitter = jitter[~np.isnan(jitter)]
    return float(np.median(jitter)) / (0.675 * math.sqrt(6)) if jitter.size else 0.0


def _across(
    readings: Readings, rays: np.ndarray, speed_mps: np.ndarray, width_m: float, dt_s: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The offset and the angle. The outer rays show the first, and its change shows the second."""
    angle_rad = -readings.get("angle", np.zeros(len(rays)))
    if "trackPos" in readings:
        offset_m = readings["trackPos"] * width_m / 2
    else:
        if rays.shape[1] < 2:
            return None
        left_m, right_m = (rays[:, [0, -1]] * np.exp(1j * angle_rad)[:, None]).imag.T
        if not (between := np.flatnonzero((left_m > 0) & (right_m < 0))).size:
            return None
        left_m, right_m = left_m[between], right_m[between]
        offset_m = np.interp(np.arange(len(rays)), between, (left_m + right_m) / (right_m - left_m) * width_m / 2)
    if "angle" not in readings:
        angle_rad = np.arcsin(np.clip(np.gradient(offset_m, dt_s) / np.maximum(speed_mps, 5), -1, 1))
    return offset_m, angle_rad


def _misses(ends: np.ndarray, counts: np.ndarray, tolerances_m: np.ndarray, track: Track) -> np.ndarray:
    """For each row of rays' ends and each cell, the mean miss of those that count, from 0 to 1."""
    edges_m = _edges_m(track)
    misses = np.zeros((len(ends), edges_m.shape[-1]), np.float32)
    for row in np.flatnonzero(counts.any(1)):
        points = ends[row, counts[row]].astype(np.complex64)
        gaps_m = abs(edges_m[:, np.rint(points.real).astype(int) + BEHIND_M] - points.imag[:, None])
        misses[row] = np.minimum(gaps_m.min(0) / tolerances_m[row, counts[row], None].astype(np.float32), 1).mean(0)
    return misses


def _misfits(
    ends: np.ndarray, counts: np.ndarray, tolerances_m: np.ndarray, along_m: np.ndarray, track: Track
) -> tuple[float, float]:
    """The mean miss with the car at those places: of all the rays, and of the worst."""
    edges_m, points = _edges_m(track), np.where(counts, ends, 0)
    cells = np.rint(along_m / track.length_m * edges_m.shape[-1]).astype(int) % edges_m.shape[-1]
    gaps_m = abs(edges_m[:, np.rint(points.real).astype(int) + BEHIND_M, cells[:, None]] - points.imag).min(0)
    misses, seen = np.where(counts, np.minimum(gaps_m / tolerances_m, 1), 0), counts.any(1)
    return (misses.sum(1)[seen] / counts.sum(1)[seen]).mean(), (misses.sum(0) / counts.sum(0).clip(MIN_LOOKS)).max()


@lru_cache(4)
def _edges_m(track: Track) -> np.ndarray:
    """By edge, metre ahead and cell: how far to the left that edge lies, seen down the road from the cell's middle."""
    count = 2 * round(track.length_m / CELL_M / 2)  # even, so that neither half of an oval fits better by chance
    reach = np.arange(-BEHIND_M // CELL_M - 2, 1.3 * AHEAD_M / CELL_M, dtype=int)  # in cells
    half_m = track.width_m / 2
    edges = track.points(np.arange(count) * track.length_m / count, [[half_m], [-half_m]])
    forward = (edges[0] - edges[1]) / (1j * track.width_m)
    seen = (edges[:, (np.arange(count)[:, None] + reach) % count] - edges.mean(0)[:, None]) / forward[:, None]
    ahead_m, table = np.arange(-BEHIND_M, AHEAD_M + 1), np.empty((2, BEHIND_M + AHEAD_M + 1, count), np.float32)
    for side, cell in np.ndindex(2, count):
        edge = seen[side, cell]
        turns_back = (edge.real[1:] <= edge.real[:-1]) & (reach[1:] > 0)
        edge = edge[: turns_back.argmax() + 1] if turns_back.any() else edge
        table[side, :, cell] = np.interp(ahead_m, edge.real, edge.imag, np.inf, np.inf)
    return table


def _summed(steps_m: np.ndarray) -> np.ndarray:
    return np.cumsum(steps_m) - (steps_m + steps_m[0]) / 2


def _follow(
    odometer_m: np.ndarray, looks: np.ndarray, likelihoods: np.ndarray, length_m: float, drift: float
) -> tuple[np.ndarray, float]:
    """The forward-backward algorithm. Return each row's place, and the belief in the last."""
    cell_m = length_m / likelihoods.shape[1]
    places_m, moves = cell_m * np.arange(likelihoods.shape[1]), np.diff(odometer_m[looks]) / cell_m

    from_line_m = np.tile((places_m + length_m / 2) % length_m - length_m / 2, 2)

    def gaps_m(from_cell: int | np.intp) -> np.ndarray:
        return from_line_m[len(places_m) - from_cell :][: len(places_m)]

    beliefs = [likelihoods[0] * np.where(abs(gaps_m(0)) < SURE_M, LINE_ODDS, 1)]
    for move, likelihood in zip(moves, likelihoods[1:], strict=True):
        beliefs.append(_moved(beliefs[-1] / beliefs[-1].sum(), move, drift) * likelihood)

    # Going back from one peak keeps the whole path on the same one of two stretches that look alike.
    near = abs(gaps_m(beliefs[-1].argmax())) < SURE_M
    future, found_m = near.astype(float), np.empty(len(looks))
    for look in reversed(range(len(looks))):
        posterior = beliefs[look] * future
        peak = posterior.argmax()
        found_m[look] = places_m[peak] + gaps_m(peak) @ posterior / posterior.sum()
        future = future * likelihoods[look]
        future = _moved(future / future.sum(), -moves[look - 1], drift)

    shifts_m = np.unwrap(found_m - odometer_m[looks], period=length_m)
    along_m = odometer_m + np.interp(np.arange(len(odometer_m)), looks, shifts_m)
    return along_m - along_m[0] // length_m * length_m, float(beliefs[-1][near].sum() / beliefs[-1].sum())


def _moved(belief: np.ndarray, cells: float, drift: float) -> np.ndarray:
    """Carried round the lap and blurred."""
    spread, whole = max(0.5, drift * abs(cells)), round(cells)
    reach = min(math.ceil(5 * spread), len(belief))
    kernel = np.exp(-0.5 * ((np.arange(-reach, reach + 1) - (cells - whole)) / spread) ** 2)
    first = -(reach + whole) % len(belief)
    around = np.concatenate([belief[first:], belief, belief, belief])[: len(belief) + 2 * reach]
    return np.convolve(around, kernel / kernel.sum(), "valid") + 1e-100  # so that no place is ever ruled out
