"""The privileged state: where a car is on the track, how it moves, and what traffic lies ahead.

The game knows it exactly, and a lap's sensors give all of it but the sideslip and the traffic. It costs no picture and
no range finder, so learning on it is cheap.
"""

from collections.abc import Sequence

import numpy as np

from torcs_sim import outline, surroundings
from torcs_sim.race import Race
from torcs_sim.track import Track

# A state's columns, in metres, radians and m/s. TRACK counts the run's tracks.
TRACK, ALONG, OFFSET, ANGLE, SPEED, SIDESLIP, NEAR_CAR = range(7)
LANES = np.concatenate([outline.NEAR_LANES, outline.FAR_LANES])  # of the outline; they follow those
SIZE = NEAR_CAR + 1

BENDS_M = np.array([0, 10, 22, 38, 58, 85, 120, 160, 210, 270])  # four seconds ahead at top speed
SAFE_SPEEDS_M, FASTEST_MPS = (0, 30, 80), 80
# The motion is scaled so that a difference of 1 is one that matters.
MOTION, MOTION_MEAN, MOTION_UNIT = [OFFSET, ANGLE, SPEED], np.float32([0, 0, 40]), np.float32([2, 0.125, 10])
SIDESLIP_UNIT_MPS = 2
CHANGE_STEPS, CHANGE_GAIN = 3, 4.0


def read_state(race: Race, track: int) -> list[float]:
    car = race.cars[0]
    alone = [track, car.along_m, car.offset_m, car.angle_rad, car.speed_mps, car.left_mps]
    if len(race.cars) == 1:
        return [*alone, 0.0]
    return [*alone, surroundings.surroundings(race)[surroundings.NEAR_CAR], *outline.outline(race)[LANES]]


def state_size(traffic: int) -> int:
    return SIZE + len(LANES) * bool(traffic)


class Roads:
    """The tracks of a run, with the road ahead of each of their metres."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.names = [track.name for track in tracks]
        self.lengths_m = np.array([track.length_m for track in tracks])
        self.half_widths_m = np.array([track.width_m / 2 for track in tracks])
        tables = list(map(_road_ahead, tracks))
        self._ahead, self._first_rows = np.concatenate(tables), np.cumsum([0, *map(len, tables[:-1])])

    @property
    def demonstrable(self) -> int:
        """How many of a view's first columns a demonstration can show."""
        return len(MOTION) + self._ahead.shape[1]

    def view(self, states: np.ndarray) -> np.ndarray:
        """What a network sees of each state: the motion, the road ahead, the sideslip, and any traffic."""
        tracks = states[:, TRACK].astype(int)
        ahead = self._ahead[self._first_rows[tracks] + (states[:, ALONG] % self.lengths_m[tracks]).astype(int)]
        motion = (states[:, MOTION] - MOTION_MEAN) / MOTION_UNIT
        rest = states[:, SIDESLIP:NEAR_CAR] / SIDESLIP_UNIT_MPS, states[:, SIZE:]
        return np.concatenate([motion, ahead, *rest], 1, dtype=np.float32)

    def transitions(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the critic sees of each step: where it begins, and how the motion changes in the next 0.3 s.

        It sees no action, so neither the policy's noise nor a keyboard gives a side away, and none need be recorded.
        """
        seen = self.view(states)[:, : self.demonstrable]
        motion = seen[:, : len(MOTION)]
        later = motion.take(np.arange(len(states)) + CHANGE_STEPS, 0, mode="clip")
        return seen[:-1], CHANGE_GAIN * (later - motion)[:-1]

    def beyond_edge_m(self, states: np.ndarray) -> np.ndarray:
        return (abs(states[:, OFFSET]) - self.half_widths_m[states[:, TRACK].astype(int)]).clip(min=0)


def _road_ahead(track: Track) -> np.ndarray:
    metres = range(int(track.length_m) + 1)
    bends = np.arcsinh(100 * np.array([track.mean_curvatures_per_m(metre, BENDS_M) for metre in metres]))
    safe_mps = np.array([[track.safe_speed_mps(metre + ahead_m) for ahead_m in SAFE_SPEEDS_M] for metre in metres])
    width = np.full((len(metres), 1), track.width_m / 4 - 3)
    return np.hstack([bends, abs(bends), safe_mps.clip(max=FASTEST_MPS) / 30 - 1.5, width], dtype=np.float32)
