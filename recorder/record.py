"""record-demos."""

import secrets
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recorder.config import MAX_SEED, RecordConfig
from recorder.console import count, say, with_progress
from recorder.episode_file import read_episode, to_bytes
from recorder.folder import DEMOS, DemoFolder, TaskKind, episodes_in
from recorder.loop import Driver, drive
from recorder.seeds import Purpose, episode_seeds
from recorder.workers import Workers
from torcs_sim import any_env
from torcs_sim.circles import CircleDriver, CirclesEnv
from torcs_sim.drivers import DRIVERS, LAP_STYLES, RobotDriver
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import DriveError, require_known
from torcs_sim.install import ROBOT
from torcs_sim.race import STEP_S
from torcs_sim.scr import gym_torcs
from torcs_sim.scr.remote import SensorDriver
from torcs_sim.tasks import TASKS, Lap


class Stage(NamedTuple):
    """Where a recording is made."""

    kind: TaskKind
    make_env: Callable[[], Any]
    scripts: Mapping[str, Callable[[Any, Any, np.random.Generator], Driver]]  # each takes the env and a style
    styles: Sequence[str]
    episodes: int
    workers: int | None = None  # if it allows only so many


def record_demos(config: RecordConfig) -> list[Path]:
    """Add episodes to a folder of demonstrations, and return their files."""
    mode = config.mode or ("lap" if config.sim == "gym-torcs" else "turn")
    require_known("mode", mode, [*TASKS, "circles"])
    if mode == "circles" and config.driver == "human":
        say("Circles have no window, so a script draws them")
        config = replace(config, driver="scripted")
    if config.opponents != RecordConfig.opponents and (mode == "circles" or config.sim != "torcs"):
        raise DriveError("robots drive only in the stock game: leave --opponents out")
    stage = (_gym_torcs if config.sim == "gym-torcs" else _circles if mode == "circles" else _torcs)(mode, config)
    if config.driver == "human":
        from recorder.viewing.window import require_screen  # only a person needs pygame

        require_screen("add --driver scripted")
    else:
        robots = [f"{ROBOT}NAME"] if stage.kind.simulator == "torcs" else []
        require_known(f"{mode} driver", config.driver, ["human", *stage.scripts, *robots])
    episodes = config.episodes or stage.episodes
    seed = secrets.randbelow(MAX_SEED) if config.seed is None else config.seed
    folder = DemoFolder(config.out or DEMOS / mode)
    folder.prepare(stage.kind)
    place = f" on {stage.kind.track}" if stage.kind.track else ""
    say(f"Recording {count(episodes, mode + ' episode')}{place} into {folder.path} (seed {seed})")

    if config.driver == "human":
        from recorder.session import Session
        from recorder.viewing.cockpit import Cockpit

        with stage.make_env() as env, closing(Cockpit("record-demos", stage.kind)) as cockpit:
            paths = Session(env, cockpit, folder, mode, episodes).run(seed)
    else:
        paths = _record_script(stage, folder, config, episodes, seed)

    added = [read_episode(path, parts=()) for path in paths]
    kinds = Counter(episode.style or episode.outcome for episode in added)
    summary = f" ({', '.join(f'{number} {kind}' for kind, number in sorted(kinds.items()))})" if added else ""
    say(f"Wrote {count(len(paths), 'episode')}{summary}; {folder.path} now holds {len(episodes_in(folder.path))}")
    command = "train-driver --latent 3" if mode == "circles" else "extract-features"
    say(f"Next: {command}{f' {shlex.quote(str(config.out))}' if config.out else ''}")
    return paths


def record_policy(
    env: str, policy: Callable[[np.ndarray], Any], episodes: int, out: Path, seed: int = 0, actions: bool = True
) -> list[Path]:
    """Add episodes of any Gymnasium environment with Box spaces. `policy` gets the observation, flattened."""
    folder, paths = DemoFolder(Path(out)), []

    def act(observation: Mapping[str, np.ndarray]) -> np.ndarray:
        if (action := np.ravel(policy(observation["state"]))).shape != game.action_space.shape:
            raise DriveError(f"the policy gave {len(action)} numbers: {env} takes {len(game.action_space.low)}")
        return action

    with any_env.AnyEnv(env_id := any_env.register(env)) as game:
        folder.prepare(TaskKind(env_id, round(game.layout.dt_s, 6), None, None, simulator=any_env.SIMULATOR))
        for _ in with_progress(range(episodes), "Recording", episodes):
            start, _ = episode_seeds(Purpose.RECORDING, seed, 0, folder.next_number())
            driven = drive(game, act, start)
            episode = driven.to_episode(env_id, "scripted")
            paths.append(folder.add(episode if actions else replace(episode, actions=None)))
    return paths


def _torcs(mode: str, config: RecordConfig) -> Stage:
    make_env = partial(
        TorcsEnv,
        mode,
        config.track,
        config.car,
        config.traffic,
        config.steps,
        opponents=config.opponents,
        laps=config.laps,
        start=config.start,
    )
    with make_env(observe="sensors") as env:  # find mistakes in the settings before making the folder
        env.reset(seed=0)
        kind = TaskKind(mode, STEP_S, env.race.track.name, config.car)
    scripts: dict[str, Any] = {name: script for name, script in DRIVERS.items() if name != "graded" or mode == "turn"}
    if config.driver.startswith(ROBOT):
        env.race.install.require_robot(robot := config.driver.removeprefix(ROBOT), config.car)
        scripts[config.driver] = partial(RobotDriver, robot)
    return Stage(kind, make_env, scripts, LAP_STYLES if config.styles > 1 else env.styles, env.task.default_episodes)


def _gym_torcs(mode: str, config: RecordConfig) -> Stage:
    make_env = partial(gym_torcs.GymTorcsEnv, mode, config.track, config.car, config.traffic, config.steps)
    env = make_env()
    kind = TaskKind(mode, env.layout.dt_s, env.track, config.car, simulator=gym_torcs.SIMULATOR)
    return Stage(kind, make_env, {"scripted": SensorDriver}, env.styles, Lap.default_episodes, workers=1)


def _circles(mode: str, config: RecordConfig) -> Stage:
    if config.track or config.traffic:
        raise DriveError("circles are drawn on an empty plane: leave --track and --traffic out")
    env = CirclesEnv(config.steps)
    kind = TaskKind(mode, env.layout.dt_s, None, None, simulator="circles")
    return Stage(kind, partial(CirclesEnv, env.steps), {"scripted": CircleDriver}, env.styles, env.default_episodes)


def _record_script(stage: Stage, folder: DemoFolder, config: RecordConfig, episodes: int, seed: int) -> list[Path]:
    first = folder.next_number()  # part of each episode's seed, so that adding to a folder never repeats a start
    order = np.random.default_rng([seed, first]).permutation(episodes).tolist()

    def record(env: Any, index: int) -> bytes:
        start, rng = episode_seeds(Purpose.RECORDING, seed, 0, first + index)
        style = stage.styles[order[index] % len(stage.styles)] if stage.styles else None
        driven = drive(env, stage.scripts[config.driver](env, style, rng), start)
        episode = driven.to_episode(stage.kind.mode, config.driver)
        if config.styles > 1 and driven.infos[-1]["completed"]:  # the task reads no style off a lap
            episode = replace(episode, style=style)
        return to_bytes(episode)

    with Workers(stage.make_env, stage.workers or config.workers) as workers:
        files = with_progress(workers.map(record, range(episodes)), "Driving", episodes)
        return [folder.add_file(file) for file in files]
