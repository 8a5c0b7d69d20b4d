"""Where a policy drives, and what it sees there."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from drive_imitate.data.trajectory import PICTURE_SHAPE
from feature_cache.encoder import Encoder
from recorder.console import count
from recorder.folder import TaskKind
from torcs_sim import any_env, circles, sensors
from torcs_sim.env import ACTION_UNITS, AUX_UNITS, Observation, TorcsEnv
from torcs_sim.errors import DriveError, require_known
from torcs_sim.race import STEP_S, Race
from torcs_sim.scr import gym_torcs
from torcs_sim.tasks import TASKS
from torcs_sim.track import Track

# Clocks and odometers would let a policy replay one drive by rote, and the automatic gear would pass for a style.
UNUSED_SENSORS = ("curLapTime", "lastLapTime", "distFromStart", "distRaced", "fuel", "racePos", "gear", "rpm")
PLACE = "distFromStart"
VECTOR_TABLES = {"camera": "aux", "sensors": "sensors", "state": "state"}
TABLE_COLUMNS = {"aux": tuple(AUX_UNITS), "sensors": tuple(sensors.UNITS), "state": tuple(circles.STATE_UNITS)}
VECTOR_COLUMNS = {
    observe: tuple(name for name in TABLE_COLUMNS[table] if name not in UNUSED_SENSORS)
    for observe, table in VECTOR_TABLES.items()
}
BRIEF_STEPS, BRIEF_TRAFFIC = 320, 4
NO_FEATURES = np.zeros((0, 0, 0), np.float16)
Sight = Callable[[Observation], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Scenario:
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

    @property
    def brief(self) -> Scenario:
        """The cars' physics is most of a coach's cost, and a short episode meets only the first few."""
        return replace(self, steps=min(self.steps, BRIEF_STEPS), traffic=min(self.traffic, BRIEF_TRAFFIC))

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

    def road(self) -> Track | None:
        """The track's shape, if there is just one. This also finds out whether the game can be started."""
        if not self.can_drive:
            return None
        with self.make_env("sensors") as env:
            return env.race.track if isinstance(env, TorcsEnv) and not self.more_tracks else None

    def roads(self) -> list[Track]:
        """The shapes of all its tracks, in the stock game."""
        assert self.track
        with contextlib.closing(Race(self.track, None)) as race:
            return [race.track, *map(race.engine.load_track, self.more_tracks)]

    def _make_any_env(self) -> any_env.AnyEnv:
        env = any_env.AnyEnv(self.mode, self.steps, self.ends_at_goal)
        for table, ours in ("state", self.columns), ("actions", self.own_actions):
            if ours and len(ours) != len(theirs := env.layout.units[table]):
                raise DriveError(
                    f"{self.mode} has {len(theirs)} numbers in its {table}, but the demonstrations have {len(ours)}: "
                    "name the environment that they were made in"
                )
        return env


class Eyes:
    """Turns an observation into the policy's feature map and vector."""

    def __init__(self, scenario: Scenario, encoder: Encoder | None) -> None:
        self._encoder, self._table = encoder, scenario.table
        self._columns = np.array([scenario.table_columns.index(name) for name in scenario.columns], int)

    def __call__(self, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
        features = self._encoder(observation["frame"]) if self._encoder else NO_FEATURES
        return features, observation[self._table][self._columns]


def outline_eyes(observation: Observation) -> tuple[np.ndarray, np.ndarray]:
    return NO_FEATURES, observation["outline"]


def small_pictures(frames: np.ndarray | None) -> np.ndarray:
    """What the paper's critic and posterior see of frames."""
    assert frames is not None
    return np.stack([cv2.resize(frame, PICTURE_SHAPE[:2], interpolation=cv2.INTER_AREA) for frame in frames])
