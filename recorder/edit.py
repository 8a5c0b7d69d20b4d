"""drive-imitate edit. No file is changed or deleted: new ones are added, and old ones move to discarded/."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

from recorder.config import EditConfig
from recorder.console import count, say
from recorder.episode import TABLES, Episode
from recorder.episode_file import checked_copy, naming, read_episode, stored_fingerprint
from recorder.folder import DemoFolder, Offer, common_task, episodes_in, find_episodes, newest_folder, task_of
from torcs_sim.errors import DriveError


def edit(config: EditConfig) -> list[Path]:
    """Check every request, then carry them out. Return the episodes that the folder then holds."""
    folder = DemoFolder(config.folder or newest_folder())
    say(f"Editing {folder.path}")
    dropping = [_numbered(folder, number) for number in dict.fromkeys(config.drop)]
    trimming = None if config.trim is None else _numbered(folder, config.trim)
    if trimming in dropping:
        raise DriveError(f"episode {config.trim} cannot be both trimmed and dropped: choose one")
    trimmed = trimming and _trim(trimming, config.start_s, config.end_s)
    merging = _mergeable(folder, find_episodes(config.merge))

    if trimming and trimmed:
        say(f"Trimmed {trimming.name} to {count(trimmed.steps, 'step')}, as {folder.add(trimmed)}")
        dropping.append(trimming)
    for path in dropping:
        say(f"Moved {path.name} to {folder.discard(path).parent}")
    if config.merge:
        offers = (Offer(stored_fingerprint(path), checked_copy(path)) for path in merging)
        copied, passed_over = folder.add_new(offers)
        say(f"Copied {count(len(copied), 'episode')} in, and passed over {passed_over} that it has or has discarded")
    say(f"{folder.path} now holds {count(len(held := episodes_in(folder.path)), 'episode')}")
    say(f"Next: drive-imitate inspect {shlex.quote(str(folder.path))}")
    return held


def _numbered(folder: DemoFolder, number: int) -> Path:
    for path in episodes_in(folder.path):
        if path.stem.isdecimal() and int(path.stem) == number:
            return path
    raise DriveError(f"{folder.path} has no episode {number}: `drive-imitate inspect {folder.path}` lists those it has")


def _trim(path: Path, start_s: float | None, end_s: float | None) -> Episode:
    episode = read_episode(path)
    first = round((start_s or 0) / episode.dt_s)
    end = episode.steps if end_s is None else round(end_s / episode.dt_s)
    if not 0 <= first < end <= episode.steps:
        raise DriveError(f"{path} lasts {episode.steps * episode.dt_s:.1f} s: keep at least one step from within that")
    seen, done = slice(first, end + 1), slice(first, end)
    tables = {name: table for name in TABLES if (table := getattr(episode, name))}
    with naming(path):
        task_of(episode)  # refuses a setup that is not JSON
    setup = json.loads(episode.setup or "{}")
    return replace(
        episode,
        outcome=episode.outcome if end == episode.steps else "stopped",
        terminated=episode.terminated and end == episode.steps,
        setup=json.dumps({**setup, "first_step": setup.get("first_step", 0) + first}),
        frames=None if episode.frames is None else episode.frames[seen],
        corrected=None if episode.corrected is None else episode.corrected[done],
        rewards=None if episode.rewards is None else episode.rewards[done],
        telemetry={name: values[seen] for name, values in episode.telemetry.items()},
        **{
            name: replace(table, values=table.values[done if name == "actions" else seen])
            for name, table in tables.items()
        },
    )


def _mergeable(folder: DemoFolder, paths: list[Path]) -> list[Path]:
    if paths:
        folder.prepare(common_task({path: replace(read_episode(path), frames=None) for path in paths}, "merge"))
    return paths
