"""From episode files to what the learner may see of them: never their styles, telemetry or starts."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from drive_imitate.data.pictures import motion_of, small_pictures
from drive_imitate.data.trajectory import Trajectory, no_features
from drive_imitate.env_spec import EnvSpec
from feature_cache.cache import FeatureCache
from recorder.episode import TABLES, Episode, Table, stretches
from recorder.episode_file import naming, read_bytes, read_episode
from recorder.folder import common_task
from torcs_sim.errors import DriveError

BEFORE_CRASH_S = 2.0


@dataclass(frozen=True)
class EpisodeSet:
    """Demonstrations of one task, checked and ready to load."""

    paths: Sequence[Path]
    episodes: Sequence[Episode]
    spec: EnvSpec
    with_vectors: bool = True  # a video has none
    with_actions: bool = True  # if not, none are read

    def __post_init__(self) -> None:
        reads_range_finders = self.with_vectors and self.spec.observe == "sensors"
        for path, episode in zip(self.paths, self.episodes, strict=True):
            with naming(path):
                self.vectors_of(episode), self.actions_of(episode)
                if reads_range_finders and tuple(episode.angles_deg) != self.spec.angles_deg:
                    raise DriveError("its range finders point elsewhere than the others'")

    @classmethod
    def for_run(cls, paths: Sequence[Path], spec: EnvSpec, with_vectors: bool, with_actions: bool) -> EpisodeSet:
        """For a run that has been trained already."""
        episodes = {path: read_tables(path) for path in paths}
        task = common_task(episodes, "take")
        if spec.has_paths and not task._replace(quality=spec.quality).matches(spec.kind):
            raise DriveError(f"the run learnt {spec.kind}, but {paths[0]} is {task}: name episodes of its task")
        return cls(paths, list(episodes.values()), spec, with_vectors, with_actions)

    def trajectories(self, cache: FeatureCache | None, extras: Collection[str] = ()) -> Iterator[Trajectory]:
        """Every episode whole, with its features if there is a cache. `extras` may name pictures and motion."""
        entries = list(cache.entries(self.paths)) if cache else [None] * len(self.paths)
        for path, episode, entry in zip(self.paths, self.episodes, entries, strict=True):
            vectors, actions = self.vectors_of(episode), self.actions_of(episode)
            features = entry.load() if entry else no_features(len(vectors))
            if len(features) != len(vectors):
                raise DriveError(f"{path} has {len(features)} frames for {len(vectors)} rows: leave it out")
            frames = read_episode(path, ("frames",)).frames if extras else None
            pictures = small_pictures(frames) if "pictures" in extras else None
            motion = motion_of(frames) if "motion" in extras else None
            yield Trajectory(features, vectors, actions, np.zeros(0, np.float32), pictures=pictures, motion=motion)

    def vectors_of(self, episode: Episode) -> np.ndarray:
        """What is not read has no columns."""
        if not self.with_vectors:
            return np.zeros((episode.steps + 1, 0), np.float32)
        return episode.select(self.spec.table, self.spec.columns)

    def actions_of(self, episode: Episode) -> np.ndarray:
        if not self.with_actions:
            return np.zeros((episode.steps, 0), np.float32)
        return episode.select("actions", self.spec.action_columns)

    def telemetry(self) -> list[dict[str, np.ndarray]]:
        """For evaluation and the report. Training never sees it."""
        return [dict(read_episode(path, ("telemetry",)).telemetry) for path in self.paths]

    def median_distance_m(self) -> float | None:
        """What evaluation measures success against."""
        paired = zip(self.telemetry(), self.episodes, strict=True)
        finished = [path for path, each in paired if each.outcome == "finished" and "distance_m" in path]
        per_step_m = [np.diff(path["distance_m"]).mean() for path in finished]
        return float(np.median(per_step_m)) * self.spec.steps if per_step_m else None


def read_tables(path: Path) -> Episode:
    """Without the frames. If nothing else says how long an episode is, a table with no columns does."""
    if (episode := read_episode(path, ("corrected", *TABLES))).steps:
        return episode
    rows = read_episode(path, ("frames",)).steps + 1
    with naming(path):
        return replace(episode, aux=Table(np.zeros((rows, 0)), {}))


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
