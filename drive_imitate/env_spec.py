"""Where a policy drives, and what it sees there."""

import contextlib
import functools
import json
from dataclasses import dataclass, replace
from typing import Any

from gymnasium.spaces import Box

from recorder.console import count
from recorder.folder import TaskKind
from torcs_sim import any_env, circles, sensors
from torcs_sim.env import ACTION_UNITS, AUX_UNITS, PAST_ACTION_UNITS, TorcsEnv, action_space
from torcs_sim.errors import DriveError, require_known
from torcs_sim.race import STEP_S, Race
from torcs_sim.scr import gym_torcs
from torcs_sim.tasks import DEFAULT_CAR, TASKS
from torcs_sim.track import Track

# Clocks and odometers would let a policy replay one drive by rote, and the automatic gear would pass for a style.
UNUSED_SENSORS = ("curLapTime", "lastLapTime", "distFromStart", "distRaced", "fuel", "racePos", "gear", "rpm")
PLACE = "distFromStart"
ECHOES = (*PAST_ACTION_UNITS, "velocity_y", "velocity_z")  # of the last actions; the sideslip follows the steering
VECTOR_TABLES = {"camera": "aux", "sensors": "sensors", "state": "state"}
TABLE_COLUMNS = {"aux": tuple(AUX_UNITS), "sensors": tuple(sensors.UNITS), "state": tuple(circles.STATE_UNITS)}
VECTOR_COLUMNS = {
    observe: tuple(name for name in TABLE_COLUMNS[table] if name not in UNUSED_SENSORS)
    for observe, table in VECTOR_TABLES.items()
}


@dataclass(frozen=True)
class EnvSpec:
    mode: str  # or a Gymnasium environment's id
    track: str | None  # None for circles, and for data from a simulator that is not here
    car: str | None
    traffic: int
    steps: int
    observe: str  # camera, sensors or state
    columns: tuple[str, ...]  # of its table, which make up the policy's vector
    simulator: str = "torcs"
    dt_s: float = STEP_S
    angles_deg: tuple[float, ...] = sensors.ANGLES_DEG
    opponents: str = "scripted"
    quality: str = "fast"
    more_tracks: tuple[str, ...] = ()  # each episode takes one of these or `track`
    laps: int | None = None  # if given, these end an episode before its steps do
    start: str = "rolling"  # or grid
    own_actions: tuple[str, ...] = ()  # the columns of a Gymnasium environment's
    ends_at_goal: bool = False  # in such an environment, whether terminating is the aim
    arguments: str = "{}"  # and for making it, as JSON

    def __str__(self) -> str:
        more = f", and on {', '.join(self.more_tracks)}" if self.more_tracks else ""
        length = count(self.laps, "lap") if self.laps else f"{self.steps} steps"
        return f"{self.kind}{more}, for {length}{' from the grid' * (self.start == 'grid')}, by the {self.observe}"

    @property
    def kind(self) -> TaskKind:
        return TaskKind(
            self.mode, self.dt_s, self.track, self.car, self.traffic, self.simulator, self.opponents, self.quality
        )

    @property
    def tracks(self) -> tuple[str, ...]:
        return (self.track, *self.more_tracks) if self.track else ()

    @property
    def table(self) -> str:
        return VECTOR_TABLES[self.observe]

    @property
    def action_columns(self) -> tuple[str, ...]:
        return self.own_actions or tuple(circles.ACTION_UNITS if self.simulator == "circles" else ACTION_UNITS)

    @property
    def table_columns(self) -> tuple[str, ...]:
        """All that the environment puts in the table."""
        return TABLE_COLUMNS[self.table] if self.has_paths else self.columns

    @property
    def has_paths(self) -> bool:
        """Whether it has paths to draw and to measure in metres, as only our own environments have."""
        return self.simulator != any_env.SIMULATOR

    @property
    def styles(self) -> tuple[str, ...]:
        """Those that the task reads off a path."""
        return getattr({**TASKS, "circles": circles.CirclesEnv}.get(self.mode), "styles", ())

    @property
    def has_laps(self) -> bool:
        """Whether it is laps of the stock game."""
        return self.mode == "lap" and self.simulator == "torcs" and self.can_drive

    @property
    def is_exclusive(self) -> bool:
        """Whether only one of its games can run on a machine at a time."""
        return self.simulator == gym_torcs.SIMULATOR

    @property
    def can_drive(self) -> bool:
        return self.observe == "state" or bool(self.track and self.car)

    def make_env(self, observe: str | None = None) -> Any:
        """`observe="both"` gives frames, wherever there is driving."""
        require_known("simulator", self.simulator, ("torcs", "circles", gym_torcs.SIMULATOR, any_env.SIMULATOR))
        if not self.has_paths:
            return self._make_any_env()
        if self.simulator == "circles":
            return circles.CirclesEnv(self.steps, draws=observe == "both")
        if not (self.track and self.car):
            raise DriveError(
                "the demonstrations came from another simulator: name a TORCS track to drive on with --track"
            )
        if self.dt_s != (dt_s := STEP_S if self.simulator == "torcs" else gym_torcs.STEP_S):
            raise DriveError(f"the task is {self.kind}, but a step there is {dt_s} s: record or import it again")
        settings = self.car, self.traffic, self.steps, observe or self.observe
        if self.simulator == "torcs":
            extras = {name: getattr(self, name) for name in ("angles_deg", "opponents", "laps", "quality", "start")}
            return TorcsEnv(self.mode, self.tracks, *settings, **extras)
        return gym_torcs.GymTorcsEnv(self.mode, self.track, *settings)

    def on_track(self, track: str | None) -> EnvSpec:
        return replace(self, track=track, car=self.car or DEFAULT_CAR, more_tracks=()) if track else self

    def action_space(self) -> Box:
        if self.observe != "state":
            return action_space()
        with self.make_env() as env:
            return env.action_space

    def road(self) -> Track | None:
        """The track's shape, if there is just one. This also finds out whether the game can be started."""
        if not self.can_drive:
            return None
        with self.make_env("sensors") as env:
            return env.race.track if isinstance(env, TorcsEnv) and not self.more_tracks else None

    def roads(self) -> list[Track]:
        """The shapes of all its tracks, in the stock game."""
        return list(map(_shape_of, self.tracks))

    def _make_any_env(self) -> any_env.AnyEnv:
        env = any_env.AnyEnv(self.mode, self.steps, self.ends_at_goal, json.loads(self.arguments))
        for table, ours in ("state", self.columns), ("actions", self.own_actions):
            if ours and len(ours) != len(theirs := env.layout.units[table]):
                raise DriveError(
                    f"{self.mode} has {len(theirs)} numbers in its {table}, but the demonstrations have {len(ours)}: "
                    "name the environment that they were made in"
                )
        return env


@functools.cache
def _shape_of(track: str) -> Track:
    with contextlib.closing(Race(track, None)) as race:
        return race.track
