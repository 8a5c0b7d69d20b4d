"""Demonstrations as a Minari dataset. Frames stay exact, and what Minari has no place for goes along as metadata."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from recorder.console import say, with_progress
from recorder.episode import TABLES, Episode
from recorder.episode_file import PARTS, read_episode
from recorder.interrupts import interrupts_deferred
from recorder.minari_env import describe_env, observations_of
from torcs_sim.errors import DriveError

OURS = "drive_imitate"  # the key of an episode's metadata
ATTRIBUTES = "mode", "dt_s", "driver", "outcome", "style", "setup", "angles_deg"


def write_minari(paths: Sequence[Path], out: Path) -> None:
    """`out` is the dataset's folder, named for its id."""
    import minari  # it is slow to import
    from minari.dataset.minari_storage import MinariStorage

    episodes = {path: read_episode(path, [part for part in PARTS if part != "frames"]) for path in paths}
    for path, episode in episodes.items():
        if not episode.actions:
            raise DriveError(f"{path} has no actions, which a Minari dataset needs: export episodes that have them")
    seen, done, spec = describe_env(episodes, first := read_episode(paths[0]))
    if unknown := sum(np.isnan(_rewards(episode)).any() for episode in episodes.values()):
        say(f"{unknown} of the episodes hold neither rewards nor distances, so their rewards are NaN")
    unfinished = out.absolute().with_name(f".{out.name}.partial")  # Minari loses its way with a relative path
    shutil.rmtree(unfinished, ignore_errors=True)
    try:
        unfinished.mkdir(parents=True)
        storage = MinariStorage.new(unfinished / "data", seen, done, spec, jpeg_encoding=False)
        for index, path in enumerate(with_progress(paths, "Writing", len(paths))):
            episode = read_episode(path)
            if _columns(episode) != _columns(first):
                raise DriveError(f"{path} holds other columns than {paths[0]}: export one kind at a time")
            extra = {name: getattr(episode, name) for name in ATTRIBUTES} | {"units": _units(episode)}
            with interrupts_deferred():
                storage.update_episodes([minari.data_collector.EpisodeBuffer(index, **_steps(episode, seen, done))])
                storage.update_episode_metadata([{OURS: json.dumps(extra)}], [index])
        storage.update_metadata({"dataset_id": out.name, "minari_version": minari.__version__})
        unfinished.rename(out)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _units(episode: Episode) -> Mapping[str, Mapping[str, str]]:
    return {name: dict(table.units) for name in TABLES if (table := getattr(episode, name))}


def _columns(episode: Episode) -> tuple[bool, dict[str, list[str]]]:
    return episode.frames is not None, {name: list(units) for name, units in _units(episode).items()}


def _rewards(episode: Episode) -> np.ndarray:
    """Our own environments pay the metres gained."""
    if episode.rewards is not None:
        return episode.rewards
    return np.diff(episode.telemetry.get("distance_m", np.full(episode.steps + 1, np.nan)))


def _steps(episode: Episode, seen: spaces.Space, done: spaces.Space) -> dict[str, Any]:
    assert episode.actions
    last, observations = np.arange(episode.steps) == episode.steps - 1, observations_of(episode)
    corrected = {} if episode.corrected is None else {"corrected": np.hstack([False, episode.corrected])}
    return {
        "observations": _shaped(observations["state"], seen) if isinstance(seen, spaces.Box) else observations,
        "actions": _shaped(episode.actions.values, done),
        "rewards": _rewards(episode),
        "terminations": last & episode.terminated,
        "truncations": last & (not episode.terminated),
        "infos": {**episode.telemetry, **corrected} or None,
    }


def _shaped(rows: np.ndarray, space: spaces.Space) -> np.ndarray:
    return rows.reshape(len(rows), *space.shape or ()).astype(space.dtype)
