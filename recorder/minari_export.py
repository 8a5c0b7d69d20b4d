"""Demonstrations as a Minari dataset. Frames stay exact, and what Minari has no place for goes along as metadata."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from gymnasium import spaces

from recorder.console import with_progress
from recorder.episode import TABLES, Episode
from recorder.episode_file import read_episode
from recorder.folder import common_task
from torcs_sim.env import ROAD_CAMERA
from torcs_sim.errors import DriveError

OURS = "drive_imitate"  # the key of an episode's metadata
ATTRIBUTES = "mode", "dt_s", "driver", "outcome", "style", "setup", "angles_deg"


def write_minari(paths: Sequence[Path], out: Path) -> None:
    """`out` is the dataset's folder, named for its id."""
    import minari  # it is slow to import
    from minari.dataset.minari_storage import MinariStorage

    common_task({path: read_episode(path, ()) for path in paths}, "export")
    unfinished = out.absolute().with_name(f".{out.name}.partial")  # Minari loses its way with a relative path
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    try:
        storage = MinariStorage.new(
            unfinished / "data", *_spaces(paths[0], read_episode(paths[0])), jpeg_encoding=False
        )
        for index, path in enumerate(with_progress(paths, "Writing", len(paths))):
            episode = read_episode(path)
            if _spaces(path, episode) != (storage.observation_space, storage.action_space):
                raise DriveError(f"{path} holds other columns than {paths[0]}: export one kind at a time")
            storage.update_episodes([minari.data_collector.EpisodeBuffer(index, **_steps(episode))])
            units = {name: dict(table.units) for name in TABLES if (table := getattr(episode, name))}
            extra = {name: getattr(episode, name) for name in ATTRIBUTES} | {"units": units}
            storage.update_episode_metadata([{OURS: json.dumps(extra)}], [index])
        storage.update_metadata({"dataset_id": out.name, "minari_version": minari.__version__})
        unfinished.rename(out)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _observations(episode: Episode) -> dict[str, np.ndarray]:
    seen = {name: table.values for name in TABLES if name != "actions" and (table := getattr(episode, name))}
    return seen if episode.frames is None else {**seen, "frame": episode.frames}


def _spaces(path: Path, episode: Episode) -> tuple[spaces.Dict, spaces.Box]:
    if not episode.actions:
        raise DriveError(f"{path} has no actions, which a Minari dataset needs: export episodes that have them")
    seen: dict[str, spaces.Space] = {
        name: spaces.Box(0, 255, ROAD_CAMERA.shape, np.uint8)
        if name == "frame"
        else spaces.Box(-np.inf, np.inf, rows.shape[1:])
        for name, rows in _observations(episode).items()
    }
    lows = [0 if name in ("accelerate", "brake") else -1 for name in episode.actions.units]
    return spaces.Dict(seen), spaces.Box(np.array(lows, np.float32), 1)


def _steps(episode: Episode) -> dict:
    """The reward is the metres gained, or 0 if those are unknown."""
    assert episode.actions
    last = np.arange(episode.steps) == episode.steps - 1
    corrected = {} if episode.corrected is None else {"corrected": np.hstack([False, episode.corrected])}
    return {
        "observations": _observations(episode),
        "actions": episode.actions.values,
        "rewards": np.diff(episode.telemetry.get("distance_m", np.zeros(episode.steps + 1))),
        "terminations": last & episode.terminated,
        "truncations": last & (not episode.terminated),
        "infos": {**episode.telemetry, **corrected} or None,
    }
