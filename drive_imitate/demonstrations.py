"""From episode files to what the learner may see of them: never their styles, telemetry or starts."""

import hashlib
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from drive_imitate.data.trajectory import Trajectory
from drive_imitate.motion import motion_of
from drive_imitate.scenario import NO_FEATURES, PLACE, VECTOR_COLUMNS, VECTOR_TABLES, Scenario, small_pictures
from feature_cache.cache import FeatureCache
from recorder.console import count, say
from recorder.episode import TABLES, Episode, Table, stretches
from recorder.episode_file import naming, read_bytes, read_episode
from recorder.folder import common_task, task_of
from torcs_sim import any_env
from torcs_sim.env import MAX_STEPS, PAST_ACTION_UNITS
from torcs_sim.errors import DriveError

BEFORE_CRASH_S = 2.0
GOAL_PATIENCE = 3  # how many times as long as the demonstrator a policy may take to reach a goal
VIDEO_COLUMNS = ("velocity_x",)  # what a policy that learns from video gets beside the picture


@dataclass(frozen=True)
class Demonstrations:
    """Episodes of one task, checked and ready to load."""

    paths: Sequence[Path]
    episodes: Sequence[Episode]
    scenario: Scenario
    with_vectors: bool = True  # a video has none
    with_actions: bool = True  # if not, none are read

    def __post_init__(self) -> None:
        scenario = self.scenario
        for path, episode in zip(self.paths, self.episodes, strict=True):
            with naming(path):
                self._tables(episode)
                if (
                    self.with_vectors
                    and scenario.observe == "sensors"
                    and tuple(episode.angles_deg) != scenario.angles_deg
                ):
                    raise DriveError("its range finders point elsewhere than the others'")

    @classmethod
    def read(
        cls,
        paths: Sequence[Path],
        observe: str | None,
        env: str | None = None,
        with_actions: bool = True,
        has_teacher: bool = False,
    ) -> Demonstrations:
        """For training. They decide the scenario. A policy that `has_teacher` may observe what they do not hold."""
        example = read_episode(paths[0], TABLES)
        observe = _choose_observation(example, observe, env)
        with_vectors = with_actions or observe != "camera" or bool(example.aux) or has_teacher
        episodes = _read(paths, "sensors" if has_teacher else VECTOR_TABLES[observe], with_vectors, with_actions)
        common_task(episodes, "train on")
        # Beside a teacher's driving, a policy's own would only teach it its faults.
        taught = {path: each for path, each in episodes.items() if not _is_policy_alone(each)} or episodes
        if left_out := len(episodes) - len(taught):
            say(f"Leaving out {count(left_out, 'episode')} that a policy drove without correction")
        with_vectors &= not has_teacher
        scenario = _scenario_of(taught, observe, with_vectors, with_actions, env)
        if has_teacher:
            scenario = replace(scenario, columns=_student_columns(scenario))
        return cls(list(taught), list(taught.values()), scenario, with_vectors, with_actions)

    @classmethod
    def of_scenario(
        cls, paths: Sequence[Path], scenario: Scenario, with_vectors: bool, with_actions: bool
    ) -> Demonstrations:
        """For a run that has been trained already."""
        episodes = _read(paths, scenario.table, with_vectors, with_actions)
        task = common_task(episodes, "take")
        if scenario.has_paths and not task._replace(quality=scenario.quality).matches(scenario.kind):
            raise DriveError(f"the run learnt {scenario.kind}, but {paths[0]} is {task}: name episodes of its task")
        return cls(paths, list(episodes.values()), scenario, with_vectors, with_actions)

    def trajectories(
        self, cache: FeatureCache | None, pictures: bool = False, motion: bool = False
    ) -> Iterator[Trajectory]:
        """Every episode whole, with its features if there is a cache to take them from."""
        entries = list(cache.entries(self.paths)) if cache else [None] * len(self.paths)
        for path, episode, entry in zip(self.paths, self.episodes, entries, strict=True):
            vectors, actions = self._tables(episode)
            features = entry.load() if entry else np.stack([NO_FEATURES] * len(vectors))
            if len(features) != len(vectors):
                raise DriveError(f"{path} has {len(features)} frames for {len(vectors)} rows: leave it out")
            frames = read_episode(path, ("frames",)).frames if pictures or motion else None
            small, moving = small_pictures(frames) if pictures else None, motion_of(frames) if motion else None
            yield Trajectory(features, vectors, actions, np.zeros(0, np.float32), pictures=small, motion=moving)

    def _tables(self, episode: Episode) -> tuple[np.ndarray, np.ndarray]:
        """Its vectors and its actions. What is not read has no columns."""
        scenario, nothing = self.scenario, np.zeros((episode.steps + 1, 0), np.float32)
        return episode.select(scenario.table, scenario.columns) if self.with_vectors else nothing, self.actions_of(
            episode
        )

    def actions_of(self, episode: Episode) -> np.ndarray:
        if not self.with_actions:
            return np.zeros((episode.steps, 0), np.float32)
        return episode.select("actions", self.scenario.action_columns)

    def telemetry(self) -> list[dict[str, np.ndarray]]:
        """For evaluation and the report. Training never sees it."""
        return [dict(read_episode(path, ("telemetry",)).telemetry) for path in self.paths]

    def median_distance_m(self, telemetry: Sequence[dict[str, np.ndarray]]) -> float | None:
        """What evaluation measures success against."""
        finished = [path for path, each in zip(telemetry, self.episodes, strict=True) if each.outcome == "finished"]
        per_step_m = [np.diff(path["distance_m"]).mean() for path in finished if "distance_m" in path]
        return float(np.median(per_step_m)) * self.scenario.steps if per_step_m else None


def sha256_of(paths: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(read_bytes(path)).digest() for path in paths)).hexdigest()


def usable_stretches(episode: Episode) -> list[tuple[int, int]]:
    """The (first, end) steps worth imitating: not the run-up to a crash, nor a policy's driving around corrections."""
    usable = np.ones(episode.steps, bool)
    if episode.corrected is not None and episode.corrected.any():
        usable &= episode.corrected
    is_crash = not episode.state or episode.mode == "circles"  # elsewhere, an end may as well be the goal
    if episode.terminated and usable[-1] and is_crash:  # a policy's crash is no fault of an earlier correction
        usable[-round(BEFORE_CRASH_S / episode.dt_s) :] = False
    return stretches(usable)


def _read(paths: Sequence[Path], table: str, with_vectors: bool, with_actions: bool) -> dict[Path, Episode]:
    """Without the frames. If nothing else says how long an episode is, a table with no columns does."""
    parts = ["corrected", *[table] * with_vectors, *["actions"] * with_actions]
    episodes = {path: read_episode(path, parts) for path in paths}
    for path in () if with_vectors else paths:
        rows = read_episode(path, ("frames",)).steps + 1
        with naming(path):
            episodes[path] = replace(episodes[path], aux=Table(np.zeros((rows, 0)), {}))
    return episodes


def _scenario_of(
    episodes: Mapping[Path, Episode], observe: str, with_vectors: bool, with_actions: bool, env: str | None
) -> Scenario:
    task, first = common_task(episodes, "train on"), next(iter(episodes.values()))
    wanted = [name for name in VECTOR_COLUMNS[observe] if with_actions or name not in PAST_ACTION_UNITS]
    finished = [each.steps for each in episodes.values() if each.outcome == "finished"]
    steps = statistics.mode(finished) if finished else max(each.steps for each in episodes.values())
    own_actions, ends_at_goal = tuple[str, ...](), False
    if first.state and (env or task.mode != "circles"):
        task = task._replace(mode=any_env.register(env) if env else task.mode, simulator=any_env.SIMULATOR)
        wanted, own_actions = list(first.state.units), tuple(first.actions.units) if first.actions else ()
        ends_at_goal = 2 * sum(each.terminated for each in episodes.values()) > len(episodes)
        steps = min(MAX_STEPS, GOAL_PATIENCE * steps) if ends_at_goal else steps
    tracks = {task_of(each).track for each in episodes.values()}
    return Scenario(
        **task._asdict(),
        steps=steps,
        observe=observe,
        columns=_shared_columns(episodes, VECTOR_TABLES[observe], wanted) if with_vectors else VIDEO_COLUMNS,
        angles_deg=tuple(first.angles_deg),
        more_tracks=tuple(sorted(track for track in tracks if track and track != task.track)),
        own_actions=own_actions,
        ends_at_goal=ends_at_goal,
    )


def _student_columns(scenario: Scenario) -> tuple[str, ...]:
    """All that the game has to tell, whatever the demonstrations hold. On a single track, that includes the place:
    range finders cannot tell one straight from another, and read nothing on a kerb."""
    if scenario.observe == "camera":
        return VECTOR_COLUMNS["camera"]
    unwanted = "z", "damage", *["opponents"] * (not scenario.traffic)
    columns = tuple(name for name in VECTOR_COLUMNS["sensors"] if not name.startswith(unwanted))
    return columns if scenario.more_tracks else (*columns, PLACE)


def _choose_observation(example: Episode, wanted: str | None, env: str | None) -> str:
    if env and not example.state:
        raise DriveError(f"the demonstrations hold no states of {env}: leave --env out, or name some that do")
    if wanted == "sensors" and not example.sensors:
        raise DriveError("the first episode has no sensors: leave --observe out")
    return "state" if example.state else wanted or ("sensors" if example.sensors and not example.aux else "camera")


def _shared_columns(episodes: Mapping[Path, Episode], table: str, wanted: Sequence[str]) -> tuple[str, ...]:
    """An imported log may hold only some of them."""
    held = []
    for path, episode in episodes.items():
        with naming(path):
            episode.select(table, ())
        held.append(set(getattr(episode, table).units))
    if partial := [name for name in wanted if name in set.union(*held) - set.intersection(*held)]:
        say(f"Doing without what only some of the episodes have: {', '.join(partial)}")
    if not (columns := tuple(name for name in wanted if name in set.intersection(*held))):
        raise DriveError(f"the episodes share no column of {table} to drive by: train on one kind of log at a time")
    return columns


def _is_policy_alone(episode: Episode) -> bool:
    return episode.driver == "policy" and (episode.corrected is None or not episode.corrected.any())
