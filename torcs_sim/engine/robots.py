"""The game's own robots, and the part of its race engine that serves them."""

import ctypes
from ctypes import byref, c_void_p
from typing import Any

from torcs_sim.engine import structs
from torcs_sim.engine.library import Physics
from torcs_sim.engine.protocol import TICK_S
from torcs_sim.install import Install

PERIOD_S = 0.02  # how often the game asks its robots
OUT_OF_THE_RACE = 0xFF  # the states in which the physics has given a car up


class Robots:
    """Those of one race. A robot either `drives` its car as in the game, or only advises whoever does."""

    def __init__(self, install: Install, physics: Physics, situation: Any) -> None:
        self._install, self._physics, self._situation = install, physics, situation
        self._modules: dict[str, Any] = {}
        self._seated: dict[int, Any] = {}  # by the car's index
        self.drives: dict[int, Any] = {}  # the cars that they drive, by index
        self._asked_s = 0.0

    def seat(self, name: str, car: Any, track: Any) -> int | None:
        """Show a robot its car and the track. It returns its set-up for them, if it has one."""
        if name not in self._modules:  # not loaded globally, since the robots share class names
            self._modules[name] = (structs.ModuleInfo * structs.SLOTS)()
            ctypes.CDLL(str(self._install.lib / f"drivers/{name}/{name}.so"))[name](self._modules[name])
        car.module, car.slot = name.encode(), self._slot(name, car.model)
        robot, set_up = structs.Robot(), c_void_p()
        next(each for each in self._modules[name] if each.slot == car.slot).init(car.slot, byref(robot))
        robot.new_track(car.slot, byref(track), car.params, byref(set_up), byref(self._situation))
        self._seated[car.index] = robot
        return set_up.value

    def _slot(self, name: str, model: bytes) -> int:
        """As in `Install.robots`, but through the game's XML parser, the only one that works in this process."""
        params = self._physics.read_params(bytes(self._install.data / f"drivers/{name}/{name}.xml"), 1)
        slots = [
            each.slot
            for each in self._modules[name]
            if self._physics.get_text(params, b"Robots/index/%d" % each.slot, b"car name", b"") == model
        ]
        self._physics.release_params(params)
        return slots[0]

    def is_seated(self, car: Any) -> bool:
        return car.index in self._seated

    def begin(self, car: Any) -> None:
        """Once all the cars are placed."""
        self._seated[car.index].new_race(car.slot, byref(car), byref(self._situation))

    def ask(self, car: Any, since_s: float) -> None:
        """The robot writes its answer into the car's controls."""
        self._situation.dt = since_s
        self._seated[car.index].drive(car.slot, byref(car), byref(self._situation))

    def set_clock(self, time_s: float, asked_s: float) -> None:
        self._situation.time, self._asked_s = time_s, asked_s

    def tick(self, cars: list[Any], length_m: float) -> None:
        """Before each tick of the physics. Time is summed as the game sums it, whose rounding picks the tick."""
        self._situation.time += TICK_S
        if (since_s := self._situation.time - self._asked_s) >= PERIOD_S:
            self._asked_s = self._situation.time
            self.keep_score(cars, length_m)
            for car in self.drives.values():
                if not car.state & OUT_OF_THE_RACE:
                    self.ask(car, since_s)

    def keep_score(self, cars: list[Any], length_m: float) -> None:
        """The robots read each car's distance and laps, which the physics does not keep."""
        for car in cars:
            before_m, car.from_start = car.from_start, self._physics.distance_from_start(byref(car))
            car.laps += round((before_m - car.from_start) / length_m)
            car.laps_left = self._situation.laps - car.laps
            car.raced = (car.laps - 1) * length_m + car.from_start

    def dismiss(self) -> None:
        for robot in self._seated.values():
            robot.shutdown(robot.slot)
        for car in self.drives.values():
            self._physics.release_params(car.params)
        self._seated, self.drives = {}, {}
