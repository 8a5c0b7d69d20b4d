"""The Gymnasium environment."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle

from torcs_sim import sensors
from torcs_sim.engine.protocol import Camera, CarState, Start
from torcs_sim.errors import DriveError, require_known
from torcs_sim.install import ROBOT, Install, find_torcs
from torcs_sim.outline import SIZE as OUTLINE_SIZE
from torcs_sim.outline import outline
from torcs_sim.race import STEP_S, Race, Setup, require_traffic
from torcs_sim.surroundings import surroundings
from torcs_sim.tasks import DEFAULT_CAR, TASKS, Lap, Moment

Observation = dict[str, np.ndarray]

ROAD_CAMERA = Camera(width=200, height=150, cut_rows=40, fast=True)
ACTION_UNITS = {"steer": "full lock, left positive", "accelerate": "full", "brake": "full"}
PAST_ACTION_UNITS = {f"{name}_t-{age}": unit for age in (1, 2) for name, unit in ACTION_UNITS.items()}
AUX_UNITS = {"velocity_x": "m/s", "velocity_y": "m/s", "velocity_z": "m/s", **PAST_ACTION_UNITS, "damage": "points"}
TELEMETRY = ("x_m", "y_m", "speed_mps", "distance_m", "offset_m")
STUCK_STEPS, STUCK_M = 30, 1.0
STARTS = "grid", "rolling"
MAX_RUN_UP_M = 200.0  # a standing start further from the line is not on the grid
MAX_STEPS = 20_000
READING_BOUND = 1e7
TABLE_UNITS = {"aux": AUX_UNITS, "sensors": sensors.UNITS, "actions": ACTION_UNITS}


class Layout(NamedTuple):
    """What a recording must know about an environment."""

    dt_s: float
    units: Mapping[str, Mapping[str, str]]  # for the actions and each table of an observation, by column
    angles_deg: Sequence[float] = sensors.ANGLES_DEG


class TorcsEnv(gymnasium.Env[Observation, np.ndarray], EzPickle):
    """A driving task in stock TORCS. A step is 0.1 s.

    Action: steer (-1 to 1, left positive), accelerate and brake (0 to 1), clipped to those ranges. Gears are automatic.

    Observation: `frame`, the 110×200 RGB road view; `aux`, the velocity in the car's frame (m/s), the last
    two actions and the damage; `sensors`, SCR's readings in the order of `torcs_sim.sensors.UNITS`.
    `observe="camera"` leaves out `sensors`, and `observe="sensors"` leaves out `frame`.
    `observe="outline"` has neither, but `outline`: what the frame shows, as the numbers of `torcs_sim.outline`.
    `observe="aux"` has `aux` alone, for drivers that read the race itself.
    `angles_deg` points the 19 range finders, negative to the left. `quality="full"` draws shadows and far scenery.

    Given several tracks, each episode takes one at random. The traffic keeps its lanes, or with
    `opponents="robot:bt"` it is that robot's cars, which race as in the game.

    Laps begin anywhere at speed, or with `start="grid"`, standing on the game's grid.

    Reward: metres gained along the track.

    Ending: touching a car or a barrier, taking the car's middle off the road (in laps, 2 m off it), or gaining
    less than 1 m in 3 s terminates an episode. Reaching `steps` truncates it, as does finishing `laps`, if given.

    Info: `x_m`, `y_m`, `speed_mps`, `distance_m` and `offset_m` always; in laps, `surroundings`, unless
    only `aux` is observed; `setup` after a reset; and at the end `outcome` (finished, collision, off_road or
    stuck), `completed`, `damage`, `overtaken` (cars), `lap_times_s`, and `style` if the drive had one. From the grid,
    laps end at the line and the first includes the run up to it, as in the game; otherwise, where the episode began.

    `reset(options={"setup": setup})` begins that episode again. The options `track` and `start` ("grid", "rolling" or
    the driver's `Start`) choose those for one episode.

    A copy, a pickle and a forked process each get a game of their own, and begin with `reset`.
    """

    action_space: spaces.Box
    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_S)}  # noqa: RUF012

    def __init__(
        self,
        mode: str = "lap",
        track: str | Sequence[str] | None = None,
        car: str = DEFAULT_CAR,
        traffic: int | None = None,
        steps: int | None = None,
        observe: str = "both",
        render_mode: str | None = None,
        angles_deg: Sequence[float] = sensors.ANGLES_DEG,
        opponents: str = "scripted",
        laps: int | None = None,
        quality: str = "fast",
        start: str = "rolling",
    ) -> None:
        EzPickle.__init__(
            self, mode, track, car, traffic, steps, observe, render_mode, angles_deg, opponents, laps, quality, start
        )
        require_known("mode", mode, TASKS)
        require_known("kind of observation", observe, ("both", "camera", "sensors", "outline", "aux"))
        require_known("start", start, STARTS)
        require_known("quality", quality, ("fast", "full"))
        task, install = TASKS[mode], find_torcs()
        if start == "grid" and not issubclass(task, Lap):
            raise DriveError(f"only laps begin on the grid, and {mode} has starts of its own: leave --start out")
        self._tracks = [track] if isinstance(track, str) else list(track or [task.default_track])
        for name in self._tracks:
            install.require_place(name, car)
        self.car, self.render_mode, self.styles = car, render_mode, task.styles
        self.traffic = require_traffic(task.default_traffic if traffic is None else traffic)
        self.steps = require_steps((MAX_STEPS if laps else task.default_steps) if steps is None else steps)
        self._laps, self._quality, self._start = laps or 0, quality, start
        self._robot_cars = _robot_cars(install, opponents, car, self.traffic)
        self.layout = Layout(STEP_S, TABLE_UNITS, angles_deg)

        self._sees, self._outlines = observe in ("both", "camera"), observe == "outline"
        camera = ROAD_CAMERA._replace(fast=quality == "fast")
        self.race = Race(self._tracks[0], camera if self._sees or render_mode else None)
        self.task = task(self.race.track)
        self._recent_m = deque[float]()
        self._tells_surroundings = issubclass(task, Lap) and observe != "aux"
        self._sensors = sensors.Sensors(self.race, angles_deg) if observe in ("both", "sensors") else None

        self.action_space = action_space()
        parts: dict[str, spaces.Space] = {"aux": spaces.Box(-READING_BOUND, READING_BOUND, (len(AUX_UNITS),))}
        if self._sees:
            parts["frame"] = spaces.Box(0, 255, ROAD_CAMERA.shape, np.uint8)
        if self._sensors:
            parts["sensors"] = spaces.Box(-READING_BOUND, READING_BOUND, (len(sensors.UNITS),))
        if self._outlines:
            parts["outline"] = spaces.Box(-READING_BOUND, READING_BOUND, (OUTLINE_SIZE,))
        self.observation_space = spaces.Dict(parts)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        setup = Setup.from_json(options["setup"]) if "setup" in options else self._draw_setup(options)
        self._go_to(setup.track)
        self.race.start(setup, scale=self._sees)
        to_line_m = -setup.starts[0].along_m % self.race.track.length_m
        self._run_up_m = to_line_m if setup.starts[0].speed_mps == 0 and to_line_m < MAX_RUN_UP_M else 0.0
        if self._sensors:
            self._sensors.restart(from_grid=bool(self._run_up_m))
        self._past_actions = (0.0,) * len(PAST_ACTION_UNITS)
        self._path: list[Moment] = []
        self._lap_ends_s = [0.0]
        self._recent_m = deque([0.0], maxlen=STUCK_STEPS + 1)
        described = setup.to_json(quality=self._quality, renderer=self.race.engine.renderer)
        return self._observe(), {**self._telemetry(), "setup": described}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._recent_m:
            raise ResetNeeded("no episode has begun: call reset() first")
        race, controls = self.race, clip_action(action)
        race.advance(controls, scale=self._sees)
        self._past_actions = (*controls, *self._past_actions[:3])
        gained_m = race.covered_m[0] - self._recent_m[-1]
        self._recent_m.append(race.covered_m[0])
        car, other = race.cars[0], min(1, len(race.cars) - 1)
        self._path.append(Moment(car.offset_m, race.lead_m(other), car.offset_m - race.cars[other].offset_m))
        if (past_m := race.covered_m[0] - self._run_up_m - len(self._lap_ends_s) * race.track.length_m) >= 0:
            self._lap_ends_s.append(race.time_s - STEP_S * past_m / gained_m)

        info, failure = self._telemetry(), self._failure()
        lapped = 0 < self._laps < len(self._lap_ends_s)
        truncated = not failure and (len(self._path) >= self.steps or lapped)
        if failure or truncated:
            completed = truncated and (lapped or not self._laps) and self.task.completed(self._path)
            info.update(outcome=failure or "finished", completed=completed)
            info.update(damage=car.damage, overtaken=race.overtaken, lap_times_s=np.diff(self._lap_ends_s).tolist())
            if info["completed"] and (style := self.task.style(self._path)):
                info["style"] = style
        return self._observe(), gained_m, bool(failure), truncated, info

    def render(self) -> Any:
        if not self.render_mode:
            return None
        return self.race.engine.frame() if self._sees else self.race.picture()

    def __enter__(self) -> Self:
        return self

    def close(self) -> None:
        self.race.close()

    def _draw_setup(self, options: Mapping[str, Any]) -> Setup:
        self._go_to(options.get("track") or self._tracks[self.np_random.integers(len(self._tracks))])
        task, rng, start = self.task, self.np_random, options.get("start", self._start)
        if start == "grid" and isinstance(task, Lap):
            start = task.pole(rng, self.car)
        if isinstance(start, Start):
            driver, *others = task.with_traffic(rng, [start], self.traffic)
        else:
            require_known("start of this task", start, ["rolling"])
            driver, *others = task.starts(rng, self.car, self.traffic)
        if self._robot_cars:
            others = [start._replace(**seat) for start, seat in zip(others, self._robot_cars, strict=True)]
        return Setup(self.task.track.name, [driver, *others])

    def _go_to(self, track: str) -> None:
        self.race.load(track)
        if self.task.track is not self.race.track:
            self.task = type(self.task)(self.race.track)

    def _failure(self) -> str | None:
        car = self.race.cars[0]
        if car.collided:
            return "collision"
        if not abs(car.offset_m) <= self.race.track.width_m / 2 + self.task.verge_m:
            return "off_road"
        is_stuck = len(self._recent_m) > STUCK_STEPS and self._recent_m[-1] - self._recent_m[0] < STUCK_M
        return "stuck" if is_stuck or self.race.has_frozen else None

    def _observe(self) -> Observation:
        observation = {"aux": aux_of(self.race.cars[0], self._past_actions)}
        if self._sees:
            observation["frame"] = self.race.engine.frame()
        if self._sensors:
            observation["sensors"] = self._sensors.read()
        if self._outlines:
            observation["outline"] = outline(self.race)
        return observation

    def _telemetry(self) -> dict[str, Any]:
        around = {"surroundings": surroundings(self.race)} if self._tells_surroundings else {}
        return {**telemetry_of(self.race.cars[0], self.race.covered_m[0]), **around}


def aux_of(car: CarState, past_actions: Sequence[float]) -> np.ndarray:
    return np.array((car.speed_mps, car.left_mps, car.up_mps, *past_actions, car.damage), np.float32)


def telemetry_of(car: CarState, distance_m: float) -> dict[str, float]:
    return dict(zip(TELEMETRY, (car.x_m, car.y_m, car.speed_mps, distance_m, car.offset_m), strict=True))


def _robot_cars(install: Install, opponents: str, own_car: str, traffic: int) -> list[dict[str, Any]]:
    """The robot and the model of each other car. The driver's model is left free for a robot that demonstrates."""
    if not opponents.startswith(ROBOT):
        require_known("kind of opponents", opponents, ("scripted", f"{ROBOT}NAME"))
        return []
    install.require_robot(robot := opponents.removeprefix(ROBOT))
    cars = [car for car in install.robots[robot] if car != own_car]
    if traffic > len(cars):
        raise DriveError(f"{robot} has {len(cars)} other cars, not {traffic}: lower --traffic, or take another robot")
    return [{"robot": robot, "car": car} for car in cars[:traffic]]


def action_space() -> spaces.Box:
    return spaces.Box(np.array([-1, 0, 0], np.float32), np.ones(3, np.float32))


def require_steps(steps: int) -> int:
    if not 1 <= steps <= MAX_STEPS:
        raise DriveError(f"an episode must have 1 to {MAX_STEPS:,} steps, not {steps:,}")
    return steps


def clip_action(action: np.ndarray) -> tuple[float, float, float]:
    """The controls that the car gets: in range, and rounded as the game and the demonstration files round them."""
    values = np.asarray(action, np.float32)
    if values.shape != (3,) or not math.isfinite(sum(controls := values.tolist())):
        raise DriveError(f"an action is three finite numbers (steer, accelerate, brake), not {action!r}")
    steer, accelerate, brake = controls
    return max(-1.0, min(1.0, steer)), max(0.0, min(1.0, accelerate)), max(0.0, min(1.0, brake))
