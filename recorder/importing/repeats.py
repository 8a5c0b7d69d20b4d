"""Knowing by its content the driving that a folder holds already, though a log has grown or was read otherwise."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recorder.episode import Episode
from recorder.episode_file import fingerprint, read_episode
from recorder.folder import DISCARDED, episodes_in, task_of
from torcs_sim.errors import DriveError

SHARED = 0.9  # of the shorter of two episodes. Runs from the grid begin alike, so a little is not enough
MIN_MARKS, INDEX_EVERY = 8, 4
SLACK_STEPS = 2  # two imports of one log may take different rows for their steps


@dataclass(frozen=True)
class SampledEpisode(Episode):
    """Its steps are some of a log's rows."""

    marks: np.ndarray | None = None  # of all those rows


class Driving(NamedTuple):
    """What is needed to know an episode again."""

    fingerprint: bytes
    steps: np.ndarray  # a mark for each
    rows: np.ndarray
    setup: str | None

    @classmethod
    def of(cls, episode: Episode) -> Driving:
        seen = episode.sensors.values if episode.sensors else episode.frames
        steps = np.zeros(0, np.uint64) if seen is None else to_marks(seen if seen.ndim == 2 else seen[:, ::5, ::5])
        rows = episode.marks if isinstance(episode, SampledEpisode) else None
        return cls(fingerprint(episode), steps, steps if rows is None else rows, episode.setup)


def to_marks(rows: np.ndarray) -> np.ndarray:
    """A hash of each row, as it would be stored."""
    words = np.ascontiguousarray(rows, np.float32).reshape(len(rows), -1).view(np.uint32).astype(np.uint64)
    return words @ np.random.PCG64(0).random_raw(words.shape[1])


class Holdings:
    """The driving in a folder, and among what it has discarded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[Path, tuple[np.ndarray, str | None, Path | None]] = {}
        self._fingerprints: set[bytes] = set()
        self._index: dict[int, Path] = {}
        for path in (*episodes_in(folder / DISCARDED), *episodes_in(folder)):
            with contextlib.suppress(DriveError):  # a damaged file is no reason to refuse a whole one
                self.add(path, Driving.of(read_episode(path)))

    def add(self, path: Path, driving: Driving, source: Path | None = None) -> None:
        self._held[path] = driving.steps, driving.setup, source
        self._fingerprints.add(driving.fingerprint)
        self._index |= dict.fromkeys(driving.steps[::INDEX_EVERY].tolist(), path)

    def forget(self, path: Path) -> None:
        del self._held[path]

    def outgrown_by(self, source: Path, driving: Driving) -> Sequence[Path] | None:
        """The episodes that are only part of this driving; or None if one of them is all of it."""
        if driving.fingerprint in self._fingerprints:
            return None
        outgrown, distinct, rows = [], len(set(driving.steps.tolist())), set(driving.rows.tolist())
        paths = {self._index[mark] for mark in rows if mark in self._index} & self._held.keys()
        for path in sorted(paths) if distinct >= max(MIN_MARKS, len(driving.steps) / 4) else ():
            steps, setup, its_source = self._held[path]
            held = set(steps.tolist())
            # Within one log, a script that begins again and drives alike has driven twice.
            if its_source == source or len(held & rows) < max(MIN_MARKS, SHARED * min(len(held), distinct)):
                continue
            is_discarded = path.parent.name == DISCARDED
            if setup != driving.setup:
                if is_discarded:
                    continue
                raise DriveError(f"{path} holds driving of {source} {_otherwise(path, driving)}: choose another --out")
            covered = np.ptp(np.flatnonzero(np.isin(driving.rows, steps))) / (len(driving.rows) - 1)
            if (1 - covered) * len(driving.steps) <= SLACK_STEPS:
                return None
            outgrown += [] if is_discarded else [path]
        return outgrown


def _otherwise(path: Path, driving: Driving) -> str:
    episode = read_episode(path, ())
    if '"conversion"' in (driving.setup or "") and '"conversion"' not in (episode.setup or ""):
        return "as an earlier release cut it up"
    return f"as other options converted it ({task_of(episode)})"
