"""The privileged state: where a car is on the track, how it moves, and what traffic lies ahead.

The game knows it exactly, and a lap's sensors give all of it but the sideslip and the traffic. It costs no picture and
no range finder, so learning on it is cheap.
"""

import numpy as np

from torcs_sim import outline, surroundings
from torcs_sim.race import Race

# A state's columns, in metres, radians and m/s. TRACK counts the run's tracks.
TRACK, ALONG, OFFSET, ANGLE, SPEED, SIDESLIP, NEAR_CAR = range(7)
LANES = np.concatenate([outline.NEAR_LANES, outline.FAR_LANES])  # of the outline; they follow those
SIZE = NEAR_CAR + 1


def read_state(race: Race, track: int) -> list[float]:
    car = race.cars[0]
    alone = [track, car.along_m, car.offset_m, car.angle_rad, car.speed_mps, car.left_mps]
    if len(race.cars) == 1:
        return [*alone, 0.0]
    return [*alone, surroundings.surroundings(race)[surroundings.NEAR_CAR], *outline.outline(race)[LANES]]


def state_size(traffic: int) -> int:
    return SIZE + len(LANES) * bool(traffic)
