"""The environment that demonstrations were driven in, as a Minari dataset states it."""

import json
import statistics
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from recorder.console import say
from recorder.episode import TABLES, Episode
from recorder.folder import TaskKind, common_task, env_arguments, task_of
from torcs_sim import any_env
from torcs_sim.circles import CirclesEnv
from torcs_sim.env import ACTION_UNITS, ROAD_CAMERA, action_space
from torcs_sim.errors import DriveError


def observations_of(episode: Episode) -> dict[str, np.ndarray]:
    seen = {name: table.values for name in TABLES if name != "actions" and (table := getattr(episode, name))}
    return seen if episode.frames is None else {**seen, "frame": episode.frames}


def describe_env(episodes: Mapping[Path, Episode], whole: Episode) -> tuple[spaces.Space, spaces.Space, EnvSpec | None]:
    """Its observation space, action space and spec. `whole` is one of the episodes, with its frames."""
    seen, done = _widest_spaces(whole)
    task = common_task(episodes, "export")
    try:
        with closing(_make_env(task, episodes, whole)) as env:
            if _sizes(env.observation_space) != _sizes(seen) or _sizes(env.action_space) != _sizes(done):
                raise DriveError("the episodes do not hold just what their environment shows and takes")
            return env.observation_space, env.action_space, env.spec
    except (DriveError, gymnasium.error.Error, ImportError, TypeError) as error:
        say(f"The dataset gets no env_spec, and no bounds that only the environment knows: {error}")
        return seen, done, None


def _make_env(task: TaskKind, episodes: Mapping[Path, Episode], whole: Episode) -> gymnasium.Env:
    if task.simulator == any_env.SIMULATOR:  # by its spec, since an id may name a module to import
        return gymnasium.make(gymnasium.spec(task.mode), **env_arguments(whole))
    if task.simulator == "circles":
        return CirclesEnv()
    if task.simulator != "torcs" or not task.track:
        raise DriveError("the episodes were not driven in the stock game")
    tracks = sorted({str(task_of(episode).track) for episode in episodes.values()})
    lengths = [episode.steps for episode in episodes.values() if episode.outcome == "finished"]
    setup = json.loads(whole.setup or "{}")
    arguments: dict[str, Any] = {name: getattr(task, name) for name in ("car", "traffic", "opponents", "quality")}
    arguments |= {"track": tracks if tracks[1:] else task.track, "angles_deg": list(whole.angles_deg)}
    arguments["observe"] = ("aux", "sensors", "camera", "both")[bool(whole.sensors) + 2 * (whole.frames is not None)]
    arguments["steps"] = max(statistics.multimode(lengths), default=None)
    if any(start.get("speed_mps") == 0 for start in setup.get("starts", [])[:1]):
        arguments["start"] = "grid"
    arguments |= {name: setup[name] for name in ("steps", "laps", "start") if name in setup}  # of an import
    return gymnasium.make(f"Torcs/{task.mode.title()}-v0", **arguments)


def _widest_spaces(episode: Episode) -> tuple[spaces.Dict, spaces.Box]:
    """What the episode itself can tell."""
    assert episode.actions
    seen: dict[str, spaces.Space] = {
        name: spaces.Box(0, 255, ROAD_CAMERA.shape, np.uint8) if name == "frame" else _unbounded(rows)
        for name, rows in observations_of(episode).items()
    }
    drives = list(episode.actions.units) == list(ACTION_UNITS)
    return spaces.Dict(seen), action_space() if drives else _unbounded(episode.actions.values)


def _unbounded(rows: np.ndarray) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, rows.shape[1:])


def _sizes(space: spaces.Space) -> dict[str, int]:
    parts = space.spaces if isinstance(space, spaces.Dict) else {"state": space}
    return {name: spaces.flatdim(part) for name, part in parts.items()}
