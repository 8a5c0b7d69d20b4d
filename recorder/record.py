"""record-demos."""

import secrets
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from recorder.config import MAX_SEED, RecordConfig
from recorder.console import count, say, with_progress
from recorder.episode_file import read_episode, to_bytes
from recorder.folder import DEMOS, DemoFolder, TaskKind, episodes_in
from recorder.loop import drive
from recorder.seeds import Purpose, episode_seeds
from recorder.workers import Workers
from torcs_sim.drivers import DRIVERS
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import require_known
from torcs_sim.race import STEP_S
from torcs_sim.tasks import TASKS


def record_demos(config: RecordConfig) -> list[Path]:
    """Add episodes to a folder of demonstrations, and return their files."""
    require_known("mode", config.mode, TASKS)
    require_known("driver", config.driver, ("human", *DRIVERS))
    episodes = config.episodes or TASKS[config.mode].default_episodes
    seed = secrets.randbelow(MAX_SEED) if config.seed is None else config.seed
    folder = DemoFolder(config.out or DEMOS / config.mode)
    make_env = partial(TorcsEnv, config.mode, config.track, config.car, config.traffic, config.steps)
    with make_env(observe="sensors") as env:  # find mistakes in the settings before making the folder
        env.reset(seed=seed)
        track = env.race.track.name
    if config.driver == "human":
        from recorder.viewing.window import require_screen  # only a person needs pygame

        require_screen("add --driver scripted")
    folder.prepare(TaskKind(config.mode, STEP_S, track, config.car))
    say(f"Recording {count(episodes, config.mode + ' episode')} on {track} into {folder.path} (seed {seed})")

    if config.driver == "human":
        from recorder.session import Session
        from recorder.viewing.cockpit import Cockpit

        with make_env() as env, closing(Cockpit("record-demos", track)) as cockpit:
            paths = Session(env, cockpit, folder, config.mode, episodes).run(seed)
    else:
        with Workers(make_env, config.workers) as workers:
            paths = _record_script(workers, folder, config, episodes, seed)

    added = [read_episode(path, parts=()) for path in paths]
    kinds = Counter(episode.style or episode.outcome for episode in added)
    summary = f" ({', '.join(f'{number} {kind}' for kind, number in sorted(kinds.items()))})" if added else ""
    say(f"Wrote {count(len(paths), 'episode')}{summary}; {folder.path} now holds {len(episodes_in(folder.path))}")
    say(f"Next: extract-features{f' {config.out}' if config.out else ''}")
    return paths


def _record_script(
    workers: Workers[TorcsEnv], folder: DemoFolder, config: RecordConfig, episodes: int, seed: int
) -> list[Path]:
    first = folder.next_number()  # part of each episode's seed, so that adding to a folder never repeats a start
    styles = np.random.default_rng([seed, first]).permutation(episodes).tolist()
    names = TASKS[config.mode].styles

    def record(env: TorcsEnv, index: int) -> bytes:
        start, rng = episode_seeds(Purpose.RECORDING, seed, 0, first + index)
        driver = DRIVERS[config.driver](env, names[styles[index] % len(names)] if names else None, rng)
        return to_bytes(drive(env, driver, start).to_episode(config.mode, config.driver))

    return [folder.add_file(file) for file in with_progress(workers.map(record, range(episodes)), "Driving", episodes)]
