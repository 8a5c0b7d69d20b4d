"""The driving tasks: where episodes start, which styles there are, and how a path's style is read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from torcs_sim.autopilot import CAR_LENGTH_M
from torcs_sim.engine.protocol import Start
from torcs_sim.errors import DriveError
from torcs_sim.track import Track

DEFAULT_CAR = "car1-trb1"
TRAFFIC_CAR = "car7-trb1"  # yellow, which stands out in a small picture
EDGE_MARGIN_M = 2.0
MIN_TRAFFIC_GAP_M = 20.0
GRID_SCATTER_M = 0.5


class Moment(NamedTuple):
    """Where the driver was at one step."""

    offset_m: float
    lead_m: float  # ahead of the first other car, if there is one
    beside_m: float  # left of it


class Task(ABC):
    default_track: ClassVar[str]
    default_traffic: ClassVar[int]
    default_episodes: ClassVar[int]
    default_steps: ClassVar[int]
    styles: ClassVar[tuple[str, ...]] = ()
    traffic_mps: ClassVar[tuple[float, float]] = 14, 20
    verge_m: ClassVar[float] = 0.0  # beyond each edge, which counts as road

    def __init__(self, track: Track) -> None:
        self.track = track
        self.max_offset_m = track.width_m / 2 - EDGE_MARGIN_M

    @abstractmethod
    def starts(self, rng: np.random.Generator, car: str, traffic: int) -> list[Start]:
        """The driver's start and then the traffic's. They never depend on the style that will be driven."""

    def completed(self, path: Sequence[Moment]) -> bool:
        """Whether a drive that lasted to the step limit did what the task asks."""
        return True

    def style(self, path: Sequence[Moment]) -> str | None:
        """The style of a completed drive, whoever drove."""
        return None

    def with_traffic(self, rng: np.random.Generator, starts: list[Start], traffic: int) -> list[Start]:
        """Add slower cars ahead of the last one, until there are `traffic` besides the driver's."""
        room_m = self.track.length_m - 100
        if traffic * MIN_TRAFFIC_GAP_M * 2 > room_m:
            fit = int(room_m / MIN_TRAFFIC_GAP_M / 2)
            raise DriveError(f"{traffic} other cars do not fit on {self.track.name}: ask for at most {fit}")
        while len(starts) <= traffic:
            along_m = starts[-1].along_m + min(100, room_m / traffic) * rng.uniform(0.5, 1)
            cruise_mps = rng.uniform(*self.traffic_mps)
            offset_m = self.max_offset_m * rng.uniform(-1, 1)
            starts.append(self._rolling(TRAFFIC_CAR, along_m, offset_m, cruise_mps, cruise_mps))
        return starts

    def _rolling(self, car: str, along_m: float, offset_m: float, speed_mps: float, cruise_mps: float = 0.0) -> Start:
        offset_m = max(-self.max_offset_m, min(self.max_offset_m, offset_m))
        speed_mps = min(speed_mps, 0.9 * self.track.safe_speed_mps(along_m))
        return Start(car, along_m % self.track.length_m, offset_m, speed_mps, cruise_mps)


class Turn(Task):
    """One corner, on its inside or its outside."""

    default_track, default_traffic, default_episodes, default_steps = "brondehach", 0, 80, 100
    styles = ("inside", "outside")
    CORNERS_M: ClassVar = {"brondehach": 1110}  # on other tracks, the stretch that turns most
    LENGTH_M = 200

    def __init__(self, track: Track) -> None:
        super().__init__(track)
        turn_rad = track.turn_rad(self.LENGTH_M)
        self.corner_m = self.CORNERS_M.get(track.name, int(np.abs(turn_rad).argmax()))
        self.inside = float(np.sign(turn_rad[self.corner_m]))  # 1 if it is on the left

    def starts(self, rng: np.random.Generator, car: str, traffic: int) -> list[Start]:
        start = self._rolling(car, self.corner_m + rng.uniform(-10, 10), rng.uniform(-1.5, 1.5), rng.uniform(17, 22))
        return self.with_traffic(rng, [start], traffic)

    def style(self, path: Sequence[Moment]) -> str | None:
        inwards_m = self.inside * np.mean([moment.offset_m for moment in path[len(path) // 2 :]])
        return None if abs(inwards_m) < 1 else "inside" if inwards_m > 0 else "outside"


class Pass(Task):
    """Overtaking one slower car, on its left or its right."""

    default_track, default_traffic, default_episodes, default_steps = "street-1", 1, 80, 100
    styles = ("left", "right")
    STRAIGHTS_M: ClassVar = {"street-1": (2020, 2500)}  # on other tracks, the beginning of the straightest stretch
    LENGTH_M = 300

    def __init__(self, track: Track) -> None:
        super().__init__(track)
        bends = np.resize(np.abs(track.turn_rad(1)), len(track.turn_rad(1)) + self.LENGTH_M)
        straightest_m = int(np.convolve(bends, np.ones(self.LENGTH_M), "valid").argmin())
        self.start_range_m = self.STRAIGHTS_M.get(track.name, (straightest_m, straightest_m + 40))

    def starts(self, rng: np.random.Generator, car: str, traffic: int) -> list[Start]:
        if traffic < 1:
            raise DriveError("pass needs a car to overtake: ask for a traffic of at least 1")
        along_m, slow_mps = rng.uniform(*self.start_range_m), rng.uniform(14, 16)
        driver = self._rolling(car, along_m, rng.uniform(-1.2, 1.2), rng.uniform(19, 22))
        slow = self._rolling(TRAFFIC_CAR, along_m + rng.uniform(22, 30), rng.uniform(-0.7, 0.7), slow_mps, slow_mps)
        return self.with_traffic(rng, [driver, slow], traffic)

    def completed(self, path: Sequence[Moment]) -> bool:
        return path[-1].lead_m > CAR_LENGTH_M

    def style(self, path: Sequence[Moment]) -> str | None:
        level = min(path, key=lambda moment: abs(moment.lead_m))
        return "left" if level.beside_m > 0 else "right"


class Lap(Task):
    """The whole track, from anywhere, among slower cars."""

    default_track, default_traffic, default_episodes, default_steps = "g-track-1", 6, 20, 500
    traffic_mps = 24, 30  # a car shows in the picture from about 30 m, so a far slower one could not be avoided
    verge_m = 2.0  # people use the kerbs, and a little more

    def starts(self, rng: np.random.Generator, car: str, traffic: int) -> list[Start]:
        along_m, offset_m = rng.uniform(0, self.track.length_m), self.max_offset_m * rng.uniform(-0.7, 0.7)
        return self.with_traffic(rng, [self._rolling(car, along_m, offset_m, rng.uniform(15, 22))], traffic)

    def grid(self, rng: np.random.Generator, car: str, traffic: int, before_line_m: float) -> list[Start]:
        """A standing start in the middle of the road."""
        return self.with_traffic(rng, [self._rolling(car, -before_line_m, 0, 0)], traffic)

    def pole(self, rng: np.random.Generator, car: str) -> Start:
        """A standing start, near the first place on the game's grid."""
        along_m, offset_m = (self.track.pole_m + rng.uniform(-GRID_SCATTER_M, GRID_SCATTER_M, 2)).tolist()
        return self._rolling(car, along_m, offset_m, 0)


TASKS: dict[str, type[Task]] = {"turn": Turn, "pass": Pass, "lap": Lap}
