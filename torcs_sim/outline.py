"""What the road view shows, as a few exact numbers."""

import numpy as np

from torcs_sim.race import Race

BENDS_M = np.array([0, 10, 22, 38, 58, 85, 120])  # the curvature is averaged between these distances ahead
LANES_M = np.arange(-4, 5) * (LANE_M := 1.5)  # left of the driver
# How much a car counts as near, and as far, by its distance ahead. Like the camera, it loses one that is alongside.
GAPS_M, NEARNESS, FARNESS = (1, 3, 6, 30, 45), (0, 1, 1, 0, 0), (0, 0, 0, 1, 0)
FASTEST_MPS = 60.0
OFFSET, LEFT_ROOM, RIGHT_ROOM, ANGLE, SPEED, DRIFT, SAFE_SPEED, HASTE = range(8)  # the angle is in tenths of a radian
SIZE = 8 + 2 * (len(BENDS_M) - 1 + len(LANES_M))
BENDS, NEAR_LANES, FAR_LANES = np.arange(8, 7 + len(BENDS_M)), *np.arange(SIZE - 2 * len(LANES_M), SIZE).reshape(2, -1)


def outline(race: Race) -> np.ndarray:
    """SIZE numbers: the car's speed and place on the road, the bends ahead, and how full each lane ahead is."""
    track, (car, *others) = race.track, race.cars
    bends = 100 * track.mean_curvatures_per_m(car.along_m, BENDS_M)
    lanes = np.zeros((2, len(LANES_M)))
    for other in others:
        if GAPS_M[0] < (gap_m := track.gap_m(car.along_m, other.along_m)) < GAPS_M[-1]:
            shares = np.exp(-(((other.offset_m - car.offset_m - LANES_M) / LANE_M) ** 2) / 2)
            lanes += np.outer([np.interp(gap_m, GAPS_M, each) for each in (NEARNESS, FARNESS)], shares)
    safe_mps, half_m = min(FASTEST_MPS, track.safe_speed_mps(car.along_m + 10)), track.width_m / 2
    place = car.offset_m, half_m - car.offset_m, half_m + car.offset_m, 10 * car.angle_rad
    pace = car.speed_mps, car.speed_mps * car.angle_rad, safe_mps, car.speed_mps / safe_mps
    return np.concatenate([place, pace, bends, abs(bends), lanes.ravel()], dtype=np.float32)


def moved(outlines: np.ndarray, offsets_m: np.ndarray, angles: np.ndarray, speeds_mps: np.ndarray) -> np.ndarray:
    """Those rows, with the car elsewhere across the road and going otherwise. The lanes move with it."""
    rows, leftwards_m = outlines.copy(), offsets_m - outlines[:, OFFSET]
    rows[:, LEFT_ROOM] -= leftwards_m
    rows[:, RIGHT_ROOM] += leftwards_m
    rows[:, OFFSET], rows[:, ANGLE], rows[:, SPEED] = offsets_m, angles, speeds_mps
    rows[:, DRIFT], rows[:, HASTE] = speeds_mps * angles / 10, speeds_mps / rows[:, SAFE_SPEED].clip(min=1)
    return rows
