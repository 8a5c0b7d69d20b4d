"""What the teacher, the value function and the critic see of a state."""

from collections.abc import Sequence

import numpy as np

from drive_imitate.driving.profiles import LINE, PACE, LapStyles
from drive_imitate.driving.state import ALONG, ANGLE, OFFSET, SIDESLIP, SIZE, SPEED, TRACK
from torcs_sim.track import Track

# Each part is scaled so that a difference of 1 is one that matters.
MOTION, MOTION_MEAN, MOTION_UNIT = [OFFSET, ANGLE, SPEED], np.float32([0, 0, 40]), np.float32([2, 0.125, 10])
SIDESLIP_UNIT_MPS = 2
BENDS_M = np.array([0, 10, 22, 38, 58, 85, 120, 160, 210, 270])  # four seconds ahead at top speed
SAFE_SPEEDS_M, FASTEST_MPS = (0, 30, 80), 80
LINE_AHEAD_M, PACE_AHEAD_M = (0, 15, 35), (0, 20, 50, 100)
GUIDED = [OFFSET] * len(LINE_AHEAD_M) + [SPEED] * len(PACE_AHEAD_M)
GUIDED_UNIT = np.float32([2] * len(LINE_AHEAD_M) + [3] * len(PACE_AHEAD_M))
GUIDES = slice(len(MOTION), len(MOTION) + len(GUIDED))  # their columns in the view
CHANGE_STEPS, CHANGE_GAIN = 3, 2.0


class StateView:
    """The motion; how it differs from a style's line and pace, here and ahead; the road; the sideslip; any traffic.

    Those differences mean the same at every place, so what is learnt of them in one bend holds in all. Beside speeds of
    20 to 80 m/s, they also let the critic notice one that is 2% off.
    """

    def __init__(self, tracks: Sequence[Track], styles: LapStyles, state_size: int) -> None:
        self.names, self.lengths_m = [track.name for track in tracks], styles.lengths_m
        self.half_widths_m = np.array([track.width_m / 2 for track in tracks])
        roads = list(map(_road_ahead, tracks))
        self._first_rows = np.cumsum([0, *map(len, roads[:-1])])
        guides = np.concatenate([_style_ahead(styles, *each) for each in enumerate(map(len, roads))], 1)
        self._guides = (guides / GUIDED_UNIT).astype(np.float32)
        self.demonstrable = GUIDES.stop + roads[0].shape[1]  # the first columns
        # A policy calls this at every step, so nearly all of it is one product and one row of a table.
        column, road = np.eye(state_size), np.zeros((state_size, roads[0].shape[1]))
        own = column[:, MOTION] / MOTION_UNIT, column[:, GUIDED] / GUIDED_UNIT
        rest = column[:, [SIDESLIP]] / SIDESLIP_UNIT_MPS, column[:, SIZE:]
        self._gains = np.hstack([*own, road, *rest], dtype=np.float32)
        self._table = np.pad(np.concatenate(roads), ((0, 0), (GUIDES.stop, self._gains.shape[1] - self.demonstrable)))
        self._table[:, : len(MOTION)] = -MOTION_MEAN / MOTION_UNIT

    def __call__(self, states: np.ndarray, style: int | np.ndarray) -> np.ndarray:
        """Of one state or many. `style` is that of all the states, or of each."""
        tracks = states.T[TRACK].astype(int)
        rows = self._first_rows[tracks] + (states.T[ALONG] % self.lengths_m[tracks]).astype(int)
        seen = states @ self._gains + self._table[rows]
        seen[..., GUIDES] = np.arcsinh(seen[..., GUIDES] - self._guides[style, rows])
        return seen

    def transitions(self, states: np.ndarray, style: int) -> tuple[np.ndarray, np.ndarray]:
        """For the critic: what a demonstration can show of each step's state, and the next 0.3 s's change of motion.

        It sees no action, so neither the policy's noise nor a keyboard gives a side away, and none need be recorded.
        """
        seen = self(states, style)[:, : self.demonstrable]
        motion = seen[:, : len(MOTION)]
        later = motion.take(np.arange(len(states)) + CHANGE_STEPS, 0, mode="clip")
        return seen[:-1], CHANGE_GAIN * (later - motion)[:-1]

    def beyond_edge_m(self, states: np.ndarray) -> np.ndarray:
        return (abs(states[:, OFFSET]) - self.half_widths_m[states[:, TRACK].astype(int)]).clip(min=0)


def _road_ahead(track: Track) -> np.ndarray:
    """A row for each metre."""
    metres = range(int(track.length_m) + 1)
    bends = np.arcsinh(100 * np.array([track.mean_curvatures_per_m(metre, BENDS_M) for metre in metres]))
    safe_mps = np.array([[track.safe_speed_mps(metre + ahead_m) for ahead_m in SAFE_SPEEDS_M] for metre in metres])
    width = np.full((len(metres), 1), track.width_m / 4 - 3)
    return np.hstack([bends, abs(bends), safe_mps.clip(max=FASTEST_MPS) / 30 - 1.5, width], dtype=np.float32)


def _style_ahead(styles: LapStyles, track: int, metres: int) -> np.ndarray:
    """(styles, metres, n)"""
    wanted = (LINE, LINE_AHEAD_M), (PACE, PACE_AHEAD_M)
    return np.stack(
        [styles.at(track, np.arange(metres) + far_m)[:, part] for part, all_m in wanted for far_m in all_m], -1
    )
