"""How near the driver is to a crash, from the race's exact state. It is for rewards and values; no policy sees it."""

import math

import numpy as np

from torcs_sim.autopilot import CAR_LENGTH_M
from torcs_sim.engine.protocol import CarState
from torcs_sim.race import Race

CAR_WIDTH_M = 2.0
MARGIN_M = 2.0  # sideways; along the road it is four times that
CLOSING_S, DRIFTING_S = 1.2, 0.6  # how far ahead gaps to cars, and to the edge, are foreseen
CARS, SIGHT_M, FOCUS_M = 2, 50.0, 8.0  # so many cars count: those nearest to a point a little ahead
NEAR_CAR, NEAR_EDGE, FIRST_CAR = 0, 1, 7
SIZE = FIRST_CAR + 6 * CARS


def surroundings(race: Race) -> np.ndarray:
    """SIZE numbers of about unit size. NEAR_CAR and NEAR_EDGE are 0 with a margin to spare, and 1 on course to touch.
    The rest help to foresee those two."""
    track, (car, *others) = race.track, race.cars
    drift_mps, near_car, details = _drift_mps(car), 0.0, np.zeros(SIZE, np.float32)
    widest_m = max(abs(car.offset_m), abs(car.offset_m + DRIFTING_S * drift_mps))
    near_edge = min(max(0.0, 1 - (track.width_m / 2 - widest_m) / MARGIN_M), 1.5)
    outwards, bend = math.copysign(1, car.offset_m), 100 * track.curvature_per_m(car.along_m + 15)
    haste = car.speed_mps / track.safe_speed_mps(car.along_m + 10)
    details[NEAR_EDGE:FIRST_CAR] = near_edge, car.offset_m / 4, drift_mps / 2, outwards * drift_mps / 2, bend, haste

    others.sort(key=lambda other: abs(track.gap_m(car.along_m + FOCUS_M, other.along_m)))
    for row, other in zip(details[FIRST_CAR:].reshape(CARS, -1), others, strict=False):
        ahead_m, beside_m = track.gap_m(car.along_m, other.along_m), other.offset_m - car.offset_m
        closing_mps = (car.speed_mps - other.speed_mps) * math.copysign(1, ahead_m)
        parting_mps = (_drift_mps(other) - drift_mps) * math.copysign(1, beside_m)
        lengthways_m = max(0, abs(ahead_m) - CAR_LENGTH_M - CLOSING_S * max(0, closing_mps))
        near_car = max(near_car, 1 - math.hypot(lengthways_m / 4, max(0, abs(beside_m) - CAR_WIDTH_M)) / MARGIN_M)
        row[:] = 1, ahead_m / 15, beside_m / 3, abs(beside_m) / 3, closing_mps / 6, parting_mps / 2
        row *= min(max(0, 2 - 2 * abs(ahead_m) / SIGHT_M), 1)
    details[NEAR_CAR] = near_car
    return details.clip(-3, 3)


def _drift_mps(car: CarState) -> float:
    """Across the road, to the left."""
    return car.speed_mps * math.sin(car.angle_rad) + car.left_mps
