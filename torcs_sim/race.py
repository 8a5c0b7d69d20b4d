"""One TORCS world with the driver's car, its automatic gearbox and the traffic."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torcs_sim import autopilot
from torcs_sim.engine.client import Engine
from torcs_sim.engine.protocol import COUNTDOWN_TICKS, TICK_S, Camera, CarState, Command, Start
from torcs_sim.errors import DriveError, require_known
from torcs_sim.install import VERSION, find_torcs
from torcs_sim.track import Track

STEP_S = 0.1
TICKS_PER_STEP = round(STEP_S / TICK_S)
MAX_CARS = 21
MAX_START_MPS = 100.0


def require_traffic(traffic: int, most: int = MAX_CARS - 1) -> int:
    if not 0 <= traffic <= most:
        raise DriveError(f"traffic must be 0 to {most} other cars, not {traffic}")
    return traffic


class Setup(NamedTuple):
    """All that a race begins with. With the driver's actions, it fixes the race bit for bit."""

    track: str
    starts: Sequence[Start]  # the driver's first

    def to_json(self, **details: str) -> str:
        starts = [
            {name: value for name, value in start._asdict().items() if value or name not in ("robot", "angle_rad")}
            for start in self.starts
        ]
        fields = {"simulator": "torcs", "version": VERSION, "track": self.track, "car": self.starts[0].car}
        return json.dumps({**fields, "starts": starts, **details})

    @classmethod
    def from_json(cls, text: str) -> Setup:
        try:
            fields = json.loads(text)
            starts = [_start_of(start) for start in fields["starts"]]
            setup = cls(str(fields["track"]), starts)
        except (ValueError, KeyError, TypeError) as error:
            raise DriveError(f"the setup lacks a track or the cars' starts ({error!r})") from None
        if not 1 <= len(starts) <= MAX_CARS:
            raise DriveError(f"a setup holds 1 to {MAX_CARS} cars, not {len(starts)}")
        return setup


def _start_of(stored: dict) -> Start:
    along_m, offset_m, speed_mps, cruise_mps = (float(stored[name]) for name in Start._fields[1:5])
    robot, angle_rad = str(stored.get("robot", "")), float(stored.get("angle_rad", 0))
    return Start(str(stored["car"]), along_m, offset_m, speed_mps, cruise_mps, robot, angle_rad)


class Race:
    """Call `start`, then `advance`. `cars[0]` is the driver's. Each draws a picture, `scale` of the camera's size."""

    track: Track

    def __init__(self, track: str, camera: Camera | None) -> None:
        self.install = find_torcs()
        require_known("track", track, self.install.tracks)
        self.engine = Engine(self.install, camera)
        self.track = self.engine.load_track(track)

    def load(self, track: str) -> None:
        if self.engine.is_inherited:
            self.engine = Engine(self.install, self.engine.camera)
            self.track = self.engine.load_track(self.track.name)
        if track != self.track.name:
            require_known("track", track, self.install.tracks)
            self.track = self.engine.load_track(track)

    def start(
        self, setup: Setup, scale: float = 1.0, fuel: bool = True, grid_laps: int = 0, early_ticks: int = 0
    ) -> None:
        """Without `fuel`, the cars burn none. With `grid_laps`, it begins as a race so long does in the game, and
        the last `early_ticks` of the countdown are still to come."""
        self.load(setup.track)
        for start in setup.starts:
            require_known("car", start.car, self.install.cars)
            if start.robot:
                self.install.require_robot(start.robot, start.car)
            on_road = math.isfinite(start.along_m + start.angle_rad) and abs(start.offset_m) <= self.track.width_m / 2
            if not (on_road and 0 <= start.speed_mps <= MAX_START_MPS and 0 <= start.cruise_mps <= MAX_START_MPS):
                raise DriveError(f"cars start on the road, at 0 to {MAX_START_MPS:.0f} m/s, unlike {start}")
        if len(robots := [(each.robot, each.car) for each in setup.starts if each.robot]) > len(set(robots)):
            raise DriveError("a robot drives only one car of each model: give the traffic different cars")
        self.setup = setup
        self.specs = self.engine.place_cars(setup.starts, fuel, grid_laps)
        self.cars: list[CarState] = self.engine.advance(COUNTDOWN_TICKS - early_ticks if grid_laps else 0, scale=scale)
        self.ticks = -early_ticks
        self.has_frozen = False  # rarely, a car that stands still turns all the physics to NaN
        self.covered_m = [0.0] * len(self.cars)  # along the track, by each car, since the start
        self._head_starts_m = [(car.along_m - self.cars[0].along_m) % self.track.length_m for car in self.cars]

    def advance(self, action: Sequence[float] | None, ticks: int = TICKS_PER_STEP, scale: float = 1.0) -> None:
        """Begin a step with `action` (steer, accelerate, brake), or with None go on with the one begun.

        However a step's ticks are split between calls, the physics comes out the same.
        """
        self.run([] if action is None else self.commands(action), ticks, scale)

    def run(self, commands: Sequence[Command], ticks: int, scale: float) -> None:
        """As `advance`, with a command for every car."""
        before, self.cars = self.cars, self.engine.advance(ticks, commands, scale)
        if not math.isfinite(sum(car.along_m for car in self.cars)):
            self.cars, self.has_frozen = before, True
        for index, car in enumerate(self.cars):
            self.covered_m[index] += self.track.gap_m(before[index].along_m, car.along_m)
        self.ticks += ticks

    def picture(self, viewer: int = 0) -> np.ndarray:
        """Draw what that car's camera sees now."""
        self.engine.advance(0, viewer=viewer)
        return self.engine.frame()

    @property
    def time_s(self) -> float:
        return self.ticks * TICK_S

    def lead_m(self, index: int) -> float:
        """How far the driver is ahead of another car. All of them start ahead of the driver."""
        return self.covered_m[0] - self.covered_m[index] - self._head_starts_m[index]

    @property
    def overtaken(self) -> int:
        """How many cars the driver has passed, counting each again for every lap that it gains."""
        return sum(max(0, math.ceil(self.lead_m(index) / self.track.length_m)) for index in range(1, len(self.cars)))

    def close(self) -> None:
        self.engine.close()

    def commands(self, action: Sequence[float]) -> list[Command]:
        """What every car is told when the driver takes `action`."""
        actions = [action, *map(self._keep_lane, range(1, len(self.cars)))]
        return [
            Command(steer, accelerate, brake, 0.0, spec.gear_for(car.speed_mps, car.gear))
            for (steer, accelerate, brake), car, spec in zip(actions, self.cars, self.specs, strict=True)
        ]

    def _keep_lane(self, index: int) -> tuple[float, float, float]:
        """Traffic holds its starting line, and slows for bends and for cars ahead. It never gives way."""
        car, start, track = self.cars[index], self.setup.starts[index], self.track
        following_mps = autopilot.following_speed_mps(track, car, self.cars)
        speed_mps = min(start.cruise_mps, 0.8 * track.safe_speed_mps(car.along_m), following_mps)
        steer = autopilot.steer_to_line(track, car, self.specs[index], start.offset_m)
        return steer, *autopilot.pedals_for(car, speed_mps)


class Viewpoint(Race):
    """A race as the driver of any one car reads it, with that car first. `look` brings it up to date."""

    def __init__(self, race: Race, index: int, starts_m: Sequence[float]) -> None:
        """`starts_m` is how far past the line each car began."""
        self._race, self._index, self.track = race, index, race.track
        self._head_starts_m = self._turned([start_m - starts_m[index] for start_m in starts_m])
        self.look()

    def look(self) -> None:
        race = self._race
        self.cars, self.covered_m, self.ticks = self._turned(race.cars), self._turned(race.covered_m), race.ticks

    def _turned[Item](self, by_car: list[Item]) -> list[Item]:
        return by_car[self._index :] + by_car[: self._index]
