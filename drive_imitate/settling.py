"""From the options that were typed to the settings of a run: through --config, --resume and the demonstrations."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from drive_imitate.config import PLAIN_IMITATION, WITHOUT_ACTIONS, TrainConfig, implied_by
from drive_imitate.driving.laps import read_lap
from drive_imitate.driving.state import SIZE
from drive_imitate.run import CONFIG, DESCRIPTION, UNFINISHED, Run, read_limited
from drive_imitate.task_settings import can_be_coached
from recorder.cli import parse
from recorder.console import say
from recorder.episode_file import naming, read_episode
from recorder.folder import find_episodes, newest_folder, task_of
from torcs_sim.errors import DriveError, require_known
from torcs_sim.race import STEP_S, Race

NOT_INHERITED = "out", "config", "resume", "workers", "device", "ray"  # these belong to one call on one machine
EXAMPLES = 5  # episodes, of which one must be a lap that can be placed
MOVABLE = (*NOT_INHERITED, "demos", "cache", "weights")
AS_WRITTEN = "cache", "weights", "env", "backbone", "critic"  # paths, and names that users may give


def settle(config: TrainConfig) -> TrainConfig:
    """With `resume` still set only if `out` holds a run, whether stopped or finished."""
    config = with_file(config)
    folder = (config.out or Run.open(None).folder) if config.resume else None
    if folder and (folder / DESCRIPTION).exists():
        return _as_begun(config, Run.open(folder))
    return _with_algorithm(with_preset(config.with_typed(resume=bool(folder and (folder / UNFINISHED).exists()))))


def with_file[Config: TrainConfig](config: Config) -> Config:
    """What is typed comes first, then what a typed algorithm or preset implies, and then --config."""
    return config.with_defaults(**read_settings(config.config) | implied_by(config.given)) if config.config else config


def read_settings(path: Path) -> dict[str, Any]:
    """Each value is read as the command line would read it."""
    try:
        stored = {str(name).lower().replace("-", "_"): value for name, value in json.loads(read_limited(path)).items()}
        demos = stored.pop("demos", ())
        lists: dict[str, Any] = {"demos": tuple(map(Path, [demos] if isinstance(demos, str) else demos))}
        lists["rewards"] = tuple(stored.pop("rewards", ()))
    except (OSError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise DriveError(f"{path} holds no settings ({error}): name a JSON file like a run's {CONFIG}") from None
    if stored.get("env"):
        stored["env"] = str(stored["env"]).rpartition(":")[2]  # a module is imported only if the user names it
    words = {}
    for name, value in stored.items():
        require_known(f"setting in {path}", name, [each.name for each in fields(TrainConfig)])
        if name not in NOT_INHERITED and value is not None:
            option, text = name.replace("_", "-"), str(value) if name in AS_WRITTEN else str(value).strip().lower()
            words[name] = (
                f"--{option}" if value is True else f"--no-{option}" if value is False else f"--{option}={text}"
            )
    try:
        parsed = parse([TrainConfig], list(words.values()))
    except DriveError as error:
        raise DriveError(f"in {path}, {error}") from None
    return {name: getattr(parsed, name) for name in words} | {name: value for name, value in lists.items() if value}


def _as_begun(config: TrainConfig, run: Run) -> TrainConfig:
    begun = read_settings(run.folder / CONFIG)
    typed = config.given | ({"env": config.env.rpartition(":")[2]} if config.env else {})
    for name, value in typed.items():
        if name not in MOVABLE and value != begun.get(name, getattr(TrainConfig, name)):
            raise DriveError(f"{run.folder} began with another --{name.replace('_', '-')}: leave that option out")
    demos = config.demos or tuple(run.sources.in_order()) or begun.get("demos", ())
    return config.with_defaults(**begun | {"cache": run.sources.cache}).with_typed(demos=demos, out=run.folder)


def with_preset(config: TrainConfig) -> TrainConfig:
    """Laps get their own, if they show where the car was."""
    if config.obstacle_to_laps or ("preset" in config.given and config.preset != "laps"):
        return config
    paths = find_episodes(config.demos or [newest_folder()])
    if not any(map(_is_placed_lap, paths[:EXAMPLES])):
        if config.preset == "laps":
            raise DriveError(f"{paths[0]} is no lap whose sensors show where the car was: leave --preset out")
        return config
    return config if _is_for_a_coach(config, paths) else config.with_defaults(preset="laps")


def _is_for_a_coach(config: TrainConfig, paths: Sequence[Path]) -> bool:
    """Several tracks by the camera get a wary pace, unless another is asked for."""
    may_be = config.pace == "auto" and config.coach_steps != 0 and config.observe != "sensors"
    if not (may_be and can_be_coached(config) and read_episode(paths[0], ("aux",)).aux):
        return False
    return len({task_of(read_episode(path, ())).track for path in paths}) > 1


def _is_placed_lap(path: Path) -> bool:
    episode = read_episode(path, ("sensors",))
    with naming(path):
        task = task_of(episode)
    if not (episode.sensors and task.track and (task.mode, task.simulator, task.dt_s) == ("lap", "torcs", STEP_S)):
        return False
    with contextlib.closing(Race(task.track, None)) as race:
        return bool(read_lap(path, episode, [], [race.track], SIZE))


def _with_algorithm(config: TrainConfig) -> TrainConfig:
    path = find_episodes(config.demos or [newest_folder()])[0]
    example = read_episode(path, ("actions", "state"))
    if config.env or (example.state and example.mode != "circles"):
        config = config.with_defaults(**PLAIN_IMITATION)
    if example.actions or not config.reads_actions:
        return config
    if "algo" in config.given:
        raise DriveError(f"{config.algo} needs actions, and {path} has none: use --algo {' or '.join(WITHOUT_ACTIONS)}")
    say("The demonstrations have no actions, so the algorithm is gaifo, which learns from watching alone")
    return config.with_defaults(algo="gaifo")
