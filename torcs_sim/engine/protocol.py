"""What crosses the socket between an `Engine` and its game process.

A request is one letter and a body; a reply is OK or FAILED and a body. Rare messages are JSON. The one
sent at every step is packed numbers.
"""

import struct
from typing import NamedTuple

LOAD_TRACK, GRID, PLACE_CARS, ADVANCE, ASK = b"T", b"G", b"P", b"A", b"R"
OK, FAILED = b"+", b"-"
TICK_S = 0.002
COUNTDOWN_TICKS = 999  # in which the game's clock, which begins at -2 s, is below 0


class Camera(NamedTuple):
    """How a car's view is drawn. The top `cut_rows` of the picture are neither drawn nor returned."""

    width: int
    height: int
    cut_rows: int = 0
    fast: bool = False  # one texture layer (so no shadows on the track), and 180 m of sight instead of 1,200 m
    chase: bool = False  # from behind the car, instead of the road view

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height - self.cut_rows, self.width, 3

    def scaled(self, scale: float) -> Camera:
        width, height, cut_rows = (round(scale * size) for size in self[:3])
        return self._replace(width=width, height=height, cut_rows=cut_rows)


class Start(NamedTuple):
    """Where a car begins. Traffic keeps this offset, at up to `cruise_mps`, unless a `robot` drives it."""

    car: str
    along_m: float  # from the start line
    offset_m: float  # left of the middle
    speed_mps: float
    cruise_mps: float = 0.0
    robot: str = ""
    angle_rad: float = 0.0  # heading, left of the track's direction


class Grid(NamedTuple):
    """How a race lines its cars up; by default, as the game's quick race does."""

    abreast: int = 2
    before_line_m: float = 25.0
    row_gap_m: float = 20.0
    stagger_m: float = 10.0  # between neighbours in a row
    is_fixed: bool = False  # otherwise a track's own grid comes first, as in the game


GRID_KEYS = "rows", "distance to start", "distance between columns", "offset within a column"  # in the game's files


class CarSpec(NamedTuple):
    steer_lock_rad: float
    top_speeds_mps: list[float]  # at the red line, in each forward gear
    power_w_per_kg: float  # if the greatest torque lasted to the red line
    braking_mps2: float  # at full pedal, if the tyres held
    lift_per_kg: float  # the body's coefficient of downforce, over the mass
    tyre_mu: float
    tyre_stiffness: float

    def gear_for(self, speed_mps: float, gear: int) -> int:
        """The automatic gearbox: the lowest gear safely under the red line. Shifting down takes a wider margin."""
        for candidate, top_mps in enumerate(self.top_speeds_mps, start=1):
            if speed_mps < top_mps * (0.8 if candidate < gear else 0.95):
                return candidate
        return len(self.top_speeds_mps)


class Command(NamedTuple):
    steer: float
    accelerate: float
    brake: float
    clutch: float
    gear: int


class CarState(NamedTuple):
    x_m: float
    y_m: float
    height_m: float  # above the road
    yaw_rad: float
    speed_mps: float  # this and the next two are the velocity in the car's frame
    left_mps: float
    up_mps: float
    along_m: float  # from the start line; wraps at the track's length
    offset_m: float  # left of the middle
    angle_rad: float  # heading, left of the track's direction
    damage: int
    collided: bool  # with a car or a barrier, at any time since the start
    gear: int
    engine_radps: float
    fuel_l: float
    front_right_radps: float
    front_left_radps: float
    rear_right_radps: float
    rear_left_radps: float


ADVANCE_HEADER = struct.Struct("=HdB")  # ticks, and the picture's scale and car; then a command for each car, or none
COMMAND = struct.Struct("=4fb")
CAR_STATE = struct.Struct("=10fi?b6f")
