"""The game's track and physics. Their state is global, so a process holds one `World`.

Start that process with `game_environment`.
"""

import bisect
import ctypes
import math
import os
from collections.abc import Iterable, Sequence
from ctypes import addressof, byref, c_float, c_void_p
from pathlib import Path
from typing import Any

from torcs_sim.engine import structs
from torcs_sim.engine.library import NOWHERE, PROCESS, Physics
from torcs_sim.engine.protocol import COUNTDOWN_TICKS, GRID_KEYS, TICK_S, CarSpec, Grid, Start
from torcs_sim.engine.robots import Robots
from torcs_sim.errors import DriveError
from torcs_sim.install import Install
from torcs_sim.segment import Segment

MERGE_AND_RELEASE_BOTH = 15
RIDE_HEIGHT_M, GRID_HEIGHT_M = 0.3, 0.2
SETTLING_TICKS, COUNTDOWN_S = 500, 2.0
GRID = b"Starting Grid"
MANY_LAPS = 1000  # robots cannot refuel, so let them fill the tank


class World:
    """Call `load_track`, then `place_cars`, then `command`, `advance` and `state` in any order."""

    def __init__(self, install: Install) -> None:
        self.install = install
        os.chdir(install.data)  # the game opens its data by relative paths
        self.physics = Physics(install.lib)
        self.physics.set_data_dir(bytes(install.data) + b"/")
        self.physics.set_lib_dir(bytes(install.lib) + b"/")
        self.physics.set_local_dir(NOWHERE)
        self.physics.init()
        self.situation = structs.Situation(state=structs.RACE_RUNNING)
        self.cars: list[Any] = []
        self._robots = Robots(install, self.physics, self.situation)
        self.ticks = 0
        self._running = False
        self._params: dict[str, int] = {}

    def load_track(self, name: str) -> list[Segment]:
        self._stop()
        self._description = self.install.tracks[name]
        description = self._description.relative_to(self.install.data)
        self.track = structs.Track.from_address(self.physics.build_track(bytes(description)))  # frees the last one
        self._segments = []
        segment = structs.TrackSegment.from_address(self.track.last_segment)
        for _ in range(self.track.segment_count):
            segment = structs.TrackSegment.from_address(segment.next)
            self._segments.append(segment)
        self._require_layout(math.isclose(segment.from_start + segment.length, self.track.length, abs_tol=0.1))
        return [_describe(segment) for segment in self._segments]

    def line_up(self, cars: int, grid: Grid) -> list[tuple[float, float]]:
        """The first places of the grid, along the track and left of its middle. Unless the track says otherwise, pole
        is on the inside of the first bend."""
        physics, params = self.physics, self._read_params(self._description)
        abreast, before_line_m, row_gap_m, stagger_m = (
            asked if grid.is_fixed else physics.get_number(params, GRID, key.encode(), None, asked)
            for key, asked in zip(GRID_KEYS, grid, strict=False)
        )
        inside = b"left" if next(filter(None, map(_curvature, self._segments))) > 0 else b"right"
        side = 1 if physics.get_text(params, GRID, b"pole position side", inside) == b"left" else -1
        physics.release_params(params)
        return [
            (
                -(before_line_m + row * row_gap_m + column * stagger_m),
                side * self.track.width * (1 / 2 - (column + 1) / (abreast + 1)),
            )
            for row, column in (divmod(place, abreast) for place in range(cars))
        ]

    def place_cars(self, starts: Sequence[Start], fuel: bool = True, grid_laps: int = 0) -> list[CarSpec]:
        """Begin a race with rolling starts; or with `grid_laps`, as the game begins one so long.

        Its first `COUNTDOWN_TICKS` are then the countdown, in which only the engines turn. Without `fuel`, the cars
        burn none. They stay at their addresses while their number does: a `View` has them.
        """
        self._stop()
        if len(starts) != len(self.cars):
            self.cars = [structs.Car() for _ in starts]
            self._car_addresses = (c_void_p * len(starts))(*map(addressof, self.cars))
            self.situation.car_count, self.situation.cars = len(starts), addressof(self._car_addresses)
        self.physics.start(len(starts), byref(self.track), float(fuel), 1.0)
        self._running, self.ticks = True, 0
        self.situation.laps, self.situation.state = grid_laps or MANY_LAPS, structs.RACE_RUNNING
        for index, start in enumerate(starts):
            self._place(index, start, rolling=not grid_laps)
        for car in self._robots.drives.values():
            self._robots.begin(car)
        self._robots.set_clock(0, 0)
        self.advance(1)  # fills in what the physics derives
        if any(car.damage < 0 or car.collisions & structs.HIT_BARRIER_OR_CAR for car in self.cars):  # NaN casts to < 0
            raise DriveError("two cars, or a car and a barrier, overlap at the start: move them apart")
        if grid_laps:
            self._settle()
        return [_specify(car, self.physics) for car in self.cars]

    def command(self, commands: Iterable[tuple[float, float, float, float, int]]) -> None:
        """Set each car's controls. They hold until they are set again. A robot's car ignores them."""
        for index, command in enumerate(commands):
            if index not in self._robots.drives:
                controls = self.cars[index].controls
                controls.steer, controls.accelerate, controls.brake, controls.clutch, controls.gear = command

    def ask(self, robot: str, since_s: float) -> tuple[float, float, float]:
        """How a robot would steer, accelerate and brake in the first car, which keeps its set-up and controls."""
        car = self.cars[0]
        controls = bytes(car.controls)
        self._robots.keep_score(self.cars, self.track.length)
        if not self._robots.is_seated(car):
            if set_up := self._robots.seat(robot, car, self.track):
                self.physics.release_params(set_up)
            self._robots.begin(car)
        self._robots.ask(car, since_s)
        answer = car.controls.steer, car.controls.accelerate, car.controls.brake
        car.controls = structs.Controls.from_buffer_copy(controls)
        return answer

    def advance(self, ticks: int) -> None:
        if self.ticks < 0 <= self.ticks + ticks:
            ticks += self.ticks
            self._run(-self.ticks)
            self.situation.state = structs.RACE_RUNNING
            self._robots.set_clock(-TICK_S, 0)
        self._run(ticks)

    def _run(self, ticks: int) -> None:
        update, situation = self.physics.update, addressof(self.situation)
        self.ticks += ticks
        if self._robots.drives:
            for _ in range(ticks):
                self._robots.tick(self.cars, self.track.length)
                update(situation, TICK_S, -1)
        else:
            for _ in range(ticks):
                update(situation, TICK_S, -1)
            self.situation.time = self.ticks * TICK_S

    def state(self, car: Any) -> tuple[float, ...]:
        """The fields of a `CarState`."""
        physics, on_track = self.physics, car.on_track
        x_m, y_m, z_m = car.position[:]
        return (
            x_m,
            y_m,
            z_m - physics.road_height(addressof(on_track)),
            car.yaw,
            *car.velocity[:],
            physics.distance_from_start(addressof(car)),
            on_track.to_middle,
            math.remainder(car.yaw - physics.road_heading(addressof(on_track)), math.tau),
            car.damage,
            car.collisions & structs.HIT_BARRIER_OR_CAR,
            car.gear,
            car.engine_speed,
            car.fuel,
            *[wheel.spin for wheel in car.wheels],
        )

    def _settle(self) -> None:
        """Let the cars settle on their brakes, and begin the countdown."""
        for car in self.cars:
            car.controls = structs.Controls(brake=1)
        for _ in range(SETTLING_TICKS):
            self.physics.update(byref(self.situation), TICK_S, -1)
        self.situation.state, self.ticks = structs.RACE_COUNTDOWN, -COUNTDOWN_TICKS
        self._robots.set_clock(-COUNTDOWN_S, -COUNTDOWN_S / 2)

    def _place(self, index: int, start: Start, rolling: bool) -> None:
        car = self.cars[index]
        ctypes.memset(byref(car), 0, ctypes.sizeof(car))
        car.index, car.rank, car.skill, car.model = index, index + 1, structs.SEMI_PRO, start.car.encode()
        laps, car.from_start = divmod(start.along_m, self.track.length)
        car.laps = int(laps) + 1
        self._equip(car, start)
        self._lay_on_road(car, start, rolling)
        self.physics.configure_car(byref(car), byref(structs.RaceInfo(track=addressof(self.track))))
        private = ctypes.POINTER(structs.PhysicsCar).in_dll(PROCESS, "SimCarTable")[index]
        self._require_layout(private.controls == addressof(car.controls))
        for wheel in private.wheels:
            wheel.spin = wheel.previous_spin = start.speed_mps / car.wheel_radius
        car.controls.gear = _specify(car, self.physics).gear_for(start.speed_mps, gear=0)

    def _equip(self, car: Any, start: Start) -> None:
        """A robot's set-up goes into parameters of its own. The others share their model's, which are never freed."""
        if start.robot:
            car.params, self._robots.drives[car.index] = self._car_params(start.car), car
            if set_up := self._robots.seat(start.robot, car, self.track):
                car.params = self.physics.merge_params(car.params, set_up, MERGE_AND_RELEASE_BOTH)
        else:
            car.params = self._params[start.car] = self._params.get(start.car) or self._car_params(start.car)
        car.driver_params = car.params

    def _lay_on_road(self, car: Any, start: Start, rolling: bool) -> None:
        """Tilt a rolling car with the road and send it along it, so that it does not bounce."""
        along_m = start.along_m % self.track.length
        segment = self._segments[bisect.bisect(self._segments, along_m, key=lambda each: each.from_start) - 1]
        on_track, x, y = car.on_track, c_float(), c_float()
        on_track.segment, on_track.to_right = addressof(segment), self.track.width / 2 + start.offset_m
        on_track.to_start = (along_m - segment.from_start) * (abs(_curvature(segment)) or 1)  # radians in a bend
        self.physics.to_world(byref(on_track), byref(x), byref(y), 0)
        ground_m = self.physics.road_height(byref(on_track))
        car.position[:] = x.value, y.value, ground_m + (RIDE_HEIGHT_M if rolling else GRID_HEIGHT_M)
        car.yaw = (self.physics.road_heading(byref(on_track)) + start.angle_rad) % math.tau
        if not rolling:
            return
        cos, sin = math.cos(car.yaw), math.sin(car.yaw)
        climb = self.physics.road_height_at(on_track.segment, x.value + cos, y.value + sin) - ground_m
        car.roll = self.physics.road_height_at(on_track.segment, x.value - sin, y.value + cos) - ground_m
        car.pitch = -climb
        speed_mps = max(start.speed_mps, 0.001)  # the tyre model divides by it
        car.velocity[:] = speed_mps * cos, speed_mps * sin, speed_mps * climb  # read once, in the world's frame

    def _car_params(self, model: str) -> int:
        """The car's own parameters over its category's."""
        own = self._read_params(self.install.cars[model])
        category = self.physics.get_text(own, b"Car", b"category", b"").decode()
        defaults = self._read_params(self.install.data / f"categories/{category}.xml")
        return self.physics.merge_params(defaults, own, MERGE_AND_RELEASE_BOTH)

    def _read_params(self, path: Path) -> int:
        if not (handle := self.physics.read_params(bytes(path), 1)):
            raise DriveError(f"TORCS cannot read {path}: reinstall the torcs-data package")
        return handle

    def _require_layout(self, matches: bool) -> None:
        if not matches:
            raise DriveError(f"the TORCS in {self.install.lib} is a patched build: install the stock torcs package")

    def _stop(self) -> None:
        if self._running:
            self.physics.stop()
            self._robots.dismiss()
        self._running = False


def _curvature(segment: Any) -> float:
    sign = {structs.LEFT_BEND: 1, structs.RIGHT_BEND: -1}.get(segment.kind)
    return sign / segment.radius if sign else 0.0


def _describe(segment: Any) -> Segment:
    x_m, y_m, _ = ((left + right) / 2 for left, right in zip(segment.left_corner, segment.right_corner, strict=True))
    friction = segment.surface.contents.friction
    return Segment(segment.from_start, segment.length, _curvature(segment), x_m, y_m, segment.heading, friction)


def _specify(car: Any, physics: Physics) -> CarSpec:
    def number(section: str, key: str, default: float) -> float:
        """In SI units. The defaults are the game's."""
        return physics.get_number(car.params, section.encode(), key.encode(), None, default)

    def brake_m3(axle: str) -> float:
        """The torque on both wheels for each pascal."""
        brake = f"{axle} Right Brake"
        return number(brake, "disk diameter", 0.2) * number(brake, "piston area", 0.002) * number(brake, "mu", 0.3)

    mass_kg, front_share = number("Car", "mass", 1500), number("Brake System", "front-rear brake repartition", 0.5)
    brakes_m3 = front_share * brake_m3("Front") + (1 - front_share) * brake_m3("Rear")
    ratios = car.gear_ratios[car.gear_offset + 1 : car.gear_offset + car.gear_count]
    return CarSpec(
        car.steer_lock,
        [car.red_line / ratio * car.wheel_radius for ratio in ratios if ratio > 0],
        power_w_per_kg=car.max_torque * car.red_line / mass_kg,
        braking_mps2=number("Brake System", "max pressure", 1e6) * brakes_m3 / car.wheel_radius / mass_kg,
        lift_per_kg=(number("Aerodynamics", "front Clift", 0) + number("Aerodynamics", "rear Clift", 0)) / mass_kg,
        tyre_mu=number("Rear Right Wheel", "mu", 1),
        tyre_stiffness=number("Rear Right Wheel", "stiffness", 30),
    )
