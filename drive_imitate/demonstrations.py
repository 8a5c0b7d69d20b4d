"""From episode files to what the learner may see of them: never their styles, telemetry or starts."""

import hashlib
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drive_imitate.learning.trajectory import Trajectory
from drive_imitate.scenario import NO_FEATURES, VECTOR_COLUMNS, Scenario
from feature_cache.cache import FeatureCache
from recorder.console import count, say
from recorder.episode import Episode, stretches
from recorder.episode_file import naming, read_episode
from recorder.folder import task_of
from torcs_sim.env import ACTION_UNITS
from torcs_sim.errors import DriveError
from torcs_sim.race import STEP_S

BEFORE_CRASH_S = 2.0


@dataclass(frozen=True)
class Demonstrations:
    """Episodes of one task, checked and ready to load."""

    paths: Sequence[Path]
    episodes: Sequence[Episode]
    scenario: Scenario

    @classmethod
    def read(cls, paths: Sequence[Path], observe: str) -> "Demonstrations":
        table, columns = "aux" if observe == "camera" else "sensors", VECTOR_COLUMNS[observe]
        episodes = [read_episode(path, (table, "actions", "corrected")) for path in paths]
        tasks = []
        for path, episode in zip(paths, episodes, strict=True):
            with naming(path):
                for name, needed in ((table, columns), ("actions", ACTION_UNITS)):
                    episode.select(name, needed)
                tasks.append(task_of(episode))
            if not tasks[-1].matches(tasks[0]):
                raise DriveError(f"{paths[0]} is {tasks[0]}, but {path} is {tasks[-1]}: train on one kind at a time")
        task = tasks[0]
        if task.dt_s != STEP_S or task.track is None or task.car is None:
            raise DriveError(f"{paths[0]} is {task}: training needs a TORCS track and car, and steps of {STEP_S} s")
        traffic = statistics.mode(each.traffic for each in tasks)
        finished = [each.steps for each in episodes if each.outcome == "finished"]
        steps = statistics.mode(finished) if finished else max(each.steps for each in episodes)
        # Beside a teacher's driving, a policy's own would only teach it its faults.
        taught = [index for index, each in enumerate(episodes) if not _is_policy_alone(each)]
        if 0 < len(taught) < len(episodes):
            say(f"Leaving out {count(len(episodes) - len(taught), 'episode')} that a policy drove without correction")
            paths, episodes = [paths[index] for index in taught], [episodes[index] for index in taught]
        return cls(paths, episodes, Scenario(task.mode, task.track, task.car, traffic, steps, observe, columns))

    def trajectories(self, cache: FeatureCache | None) -> list[Trajectory]:
        """The usable stretches of every episode, with their features if there is a cache to take them from."""
        entries = list(cache.entries(self.paths)) if cache else [None] * len(self.paths)
        trajectories = []
        for episode, entry in zip(self.episodes, entries, strict=True):
            vectors = episode.select("aux" if cache else "sensors", self.scenario.columns)
            actions = episode.select("actions", ACTION_UNITS)
            features = entry.load() if entry else np.stack([NO_FEATURES] * len(vectors))
            if len(features) != len(vectors):
                raise DriveError(f"an episode has {len(features)} frames for {len(vectors)} rows: leave it out")
            for first, end in usable_stretches(episode):
                seen = slice(first, end + 1)
                trajectories.append(Trajectory(features[seen], vectors[seen], actions[first:end], np.zeros(0)))
        return trajectories

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for path in self.paths:
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()

    def median_distance_m(self) -> float | None:
        """What evaluation measures success against. Training never sees it."""
        finished = [path for path, each in zip(self.paths, self.episodes, strict=True) if each.outcome == "finished"]
        odometers_m = [read_episode(path, ("telemetry",)).telemetry.get("distance_m") for path in finished]
        per_step_m = [np.diff(each).mean() for each in odometers_m if each is not None]
        return float(np.median(per_step_m)) * self.scenario.steps if per_step_m else None


def usable_stretches(episode: Episode) -> list[tuple[int, int]]:
    """The (first, end) steps worth imitating: not the run-up to a crash, nor a policy's driving around corrections."""
    usable = np.ones(episode.steps, bool)
    if episode.corrected is not None and episode.corrected.any():
        usable &= episode.corrected
    if episode.terminated and usable[-1]:  # a policy's crash is no fault of an earlier correction
        usable[-round(BEFORE_CRASH_S / episode.dt_s) :] = False
    return stretches(usable)


def _is_policy_alone(episode: Episode) -> bool:
    return episode.driver == "policy" and (episode.corrected is None or not episode.corrected.any())
