"""drive-imitate sweep."""

import itertools
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from drive_imitate.config import EvaluateConfig, ScoringConfig, SweepConfig, TrainConfig
from drive_imitate.demonstrations import sha256_of
from drive_imitate.run import Run, is_finished
from drive_imitate.scoring.naming import SETTINGS, name_of
from drive_imitate.scoring.stored import stored_evaluation
from drive_imitate.settling import with_file, with_preset
from drive_imitate.train import require_known_parts, train
from feature_cache.config import MachineConfig
from recorder.cli import parse
from recorder.console import count, say
from recorder.files import locked, write_locked
from recorder.folder import find_episodes, newest_folder
from torcs_sim.errors import DriveError, require_known

SWEEPS = Path("sweeps")
MAX_RUNS = 10_000
STAMP = "demonstrations.sha256"


def sweep(config: SweepConfig) -> list[Run]:
    """Train and evaluate each combination with each seed, in OUT/SETTINGS/seed-N. What is there is not done again."""
    config = with_file(config)
    demos = config.demos or (newest_folder(),)
    paths, cells = find_episodes(demos), _grid(config, demos)
    out = config.out or SWEEPS / paths[0].resolve().parent.name
    _require_same_demonstrations(out, sha256_of(paths))
    shared = {each.name: getattr(config, each.name) for kind in (MachineConfig, ScoringConfig) for each in fields(kind)}
    scoring = EvaluateConfig(episodes=config.episodes, ray=config.ray, **shared)
    say(f"Sweeping {count(len(cells), 'setting')} over {count(config.seeds, 'seed')}, into {out}")

    runs = []
    for seed, (name, cell) in itertools.product(range(config.seed, config.seed + config.seeds), cells.items()):
        folder = out / name / f"seed-{seed}"
        with locked(folder.parent):  # against another sweep of the same cell
            if is_finished(folder):
                say(f"{folder} is trained already")
            else:
                train(cell.with_typed(seed=seed, out=folder, resume=True))
                say(f"Wrote {folder}")
            runs.append(Run.open(folder))
            stored_evaluation(runs[-1], scoring)
    say(f"{out} holds all {count(len(runs), 'run')}\nNext: drive-imitate compare {out}")
    return runs


def _grid(config: SweepConfig, demos: tuple[Path, ...]) -> dict[str, TrainConfig]:
    """Each combination by its folder's name. Every one is checked before any is trained."""
    axes = list(map(_axis, config.vary))
    if len({name for name, _ in axes}) < len(axes):
        raise DriveError("an option is varied twice: give all its values in one --vary")
    combinations = list(itertools.islice(itertools.product(*(values for _, values in axes)), MAX_RUNS + 1))
    if len(combinations) * config.seeds > MAX_RUNS:
        raise DriveError(f"that is more than {MAX_RUNS:,} runs: vary less, or take fewer --seeds")
    own = {each.name for each in fields(TrainConfig)} - {"config"}
    given: dict[str, Any] = {name: value for name, value in config.given.items() if name in own} | {"demos": demos}
    cells = [TrainConfig(**given | dict(zip((name for name, _ in axes), each, strict=True))) for each in combinations]
    for cell in cells:
        require_known_parts(cell)
    return {name_of(asdict(cell)): cell for cell in map(with_preset, cells)}


def _axis(text: str) -> tuple[str, list[Any]]:
    """Each value is read as train-driver would read it."""
    option, _, listed = text.strip().partition("=")
    option = option.lower().strip("- ").replace("_", "-")
    require_known("option to vary", option, [name.replace("_", "-") for name in SETTINGS])
    name, words = option.replace("-", "_"), [word.strip() for word in listed.lower().split(",")]
    if not all(words):
        raise DriveError(f"--vary {text} lacks a value: write it like critic=wgan,gan")
    if isinstance(getattr(TrainConfig, name), bool):
        for word in words:
            require_known(f"value of {option}", word, ("true", "false"))
        return name, [word == "true" for word in words]
    return name, [getattr(parse([TrainConfig], [f"--{option}", word]), name) for word in words]


def _require_same_demonstrations(out: Path, sha256: str) -> None:
    with locked(out):
        if not (stamp := out / STAMP).exists():
            if any(out.iterdir()):
                raise DriveError(f"{out} is neither empty nor a sweep: choose another --out")
            write_locked(stamp, sha256.encode())
        if stamp.read_text() != sha256:
            raise DriveError(f"{out} holds a sweep over other demonstrations: choose another --out")
