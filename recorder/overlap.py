"""Telling by their content that episodes are no fair test of one another."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from recorder.episode import Episode
from recorder.episode_file import naming, read_episode
from recorder.folder import task_of

SEEN = "sensors", "state", "aux"


class Overlap(NamedTuple):
    other: Path
    what: Literal["driving", "start"]


def overlaps(paths: Sequence[Path], others: Sequence[Path]) -> dict[Path, Overlap]:
    """Each of `paths` that has the same driving or the same start as one of `others`.

    Two have the same driving if half of the shorter one's moments are in the other, so a copy is known even if it was
    trimmed, relabelled, stripped or imported again. Recording with the same seed gives the same start.
    """
    episodes = {path: read_episode(path, SEEN) for path in (*paths, *others)}
    by_frames = not all(map(_telling_tables, episodes.values()))
    owners, sizes = defaultdict[int, list[tuple[Path, str]]](list), {}
    for other in others:
        for part, moments in _moments(other, episodes[other], by_frames):
            sizes[other, part] = len(moments)
            for moment in moments:
                owners[moment].append((other, part))
    starts, found = _seeded_starts({other: episodes[other] for other in others}), dict[Path, Overlap]()
    for path in paths:
        for _, moments in _moments(path, episodes[path], by_frames):
            shared = Counter(owner for moment in moments for owner in owners.get(moment, ()))
            for owner, number in shared.most_common():
                if number > 1 and 2 * number >= min(len(moments), sizes[owner]):
                    found.setdefault(path, Overlap(owner[0], "driving"))
        if (start := _start(path, episodes[path])) in starts:
            found.setdefault(path, Overlap(starts[start], "start"))
    return found


def _telling_tables(episode: Episode) -> list[str]:
    """An imported `aux` may hold little but the last actions, which drives on a keyboard share by chance."""
    held = {name: table for name in SEEN if (table := getattr(episode, name))}
    return [name for name, table in held.items() if name != "aux" or "velocity_y" in table.units]


def _moments(path: Path, episode: Episode, by_frames: bool) -> Iterator[tuple[str, set[int]]]:
    parts = {name: getattr(episode, name).values for name in _telling_tables(episode)}
    if by_frames and (frames := read_episode(path, ("frames",)).frames) is not None:
        parts["frames"] = frames
    for part, rows in parts.items():
        yield part, {hash((part, row.tobytes())) for row in rows}


def _seeded_starts(episodes: Mapping[Path, Episode]) -> dict[object, Path]:
    """A start that most of them share is a fixed one, such as a race's grid, and says nothing of the seed."""
    starts = {path: start for path, episode in episodes.items() if (start := _start(path, episode))}
    sharing = Counter(starts.values())
    return {start: path for path, start in starts.items() if sharing[start] <= max(1, len(starts) / 2)}


def _start(path: Path, episode: Episode) -> object:
    """None if it is unknown. The traffic is left out: the same seed with more of it gives the driver the same start."""
    with naming(path):
        track = task_of(episode).track
    driver = next(iter(json.loads(episode.setup or "{}").get("starts", [])), None)
    if isinstance(driver, dict) and "along_m" in driver:
        return repr((track, driver["along_m"], driver.get("offset_m")))
    return episode.state.values[0].tobytes() if episode.state else None
