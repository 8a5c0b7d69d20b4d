"""drive-imitate sweep."""

import hashlib
import itertools
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from drive_imitate.commands.train import train
from drive_imitate.config import EvaluateConfig, ScoringConfig, SweepConfig, TrainConfig
from drive_imitate.data.demonstrations import sha256_of
from drive_imitate.evaluation.naming import SETTINGS, name_of
from drive_imitate.evaluation.stored import stored_evaluation
from drive_imitate.runs.run import Run
from drive_imitate.training.resolve import choose
from drive_imitate.training.settings_file import as_options
from feature_cache.config import MachineConfig
from recorder.console import count, say, say_next
from recorder.files import locked, write_locked
from recorder.folder import find_episodes
from torcs_sim.errors import DriveError, require_known

SWEEPS = Path("sweeps")
MAX_RUNS, LONGEST_NAME = 10_000, 200
STAMP = "demonstrations.sha256"


def sweep(config: SweepConfig) -> list[Run]:
    """Train and evaluate each combination with each seed, in OUT/SETTINGS/seed-N. What is there is not done again."""
    cells = _grid(config)
    first = next(iter(cells.values()))
    paths = find_episodes(first.demos)
    out = config.out or SWEEPS / paths[0].resolve().parent.name
    _require_same_demonstrations(out, sha256_of(paths))
    shared = {each.name: getattr(config, each.name) for each in fields(ScoringConfig)}
    say(f"Sweeping {count(len(cells), 'setting')} over {count(config.seeds, 'seed')}, into {out}")

    runs = []
    for seed, (name, cell) in itertools.product(range(first.seed, first.seed + config.seeds), cells.items()):
        with locked(out / name / f".seed-{seed}"):  # against another sweep of the same run
            runs.append(train(replace(cell, seed=seed, out=out / name / f"seed-{seed}", resume=True)))
            machine = {each.name: getattr(cell, each.name) for each in fields(MachineConfig)}
            stored_evaluation(runs[-1], EvaluateConfig(episodes=config.episodes, ray=config.ray, **shared | machine))
    say(f"{out} holds all {count(len(runs), 'run')}")
    say_next("drive-imitate compare", out)
    return runs


def _grid(config: SweepConfig) -> dict[str, TrainConfig]:
    """Each combination by its folder's name, with every setting. All are checked before any is trained."""
    axes = dict(map(_axis, config.vary))
    if len(axes) < len(config.vary):
        raise DriveError("an option is varied twice: give all its values in one --vary")
    combinations = list(itertools.islice(itertools.product(*axes.values()), MAX_RUNS + 1))
    if len(combinations) * config.seeds > MAX_RUNS:
        raise DriveError(f"that is more than {MAX_RUNS:,} runs: vary less, or take fewer --seeds")
    cells = {}
    for typed in [TrainConfig(**config.given | dict(zip(axes, each, strict=True))) for each in combinations]:
        cell, chosen, *_ = choose(typed)
        weights = f",weights={hashlib.sha256(cell.weights.read_bytes()).hexdigest()[:8]}" if cell.weights else ""
        name = name_of(chosen) + weights
        digest = hashlib.sha256(name.encode()).hexdigest()[:8]
        cells[name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}-{digest}"] = cell
    return cells


def _axis(text: str) -> tuple[str, list[Any]]:
    """Values are parted by commas, and the numbers within one by plus signs."""
    name, _, listed = text.strip().partition("=")
    name, words = name.lower().strip("- ").replace("-", "_"), [word.strip() for word in listed.split(",")]
    require_known("option to vary", name, SETTINGS)
    if not all(words):
        raise DriveError(f"--vary {text} lacks a value: write it like critic=wgan,gan")
    return name, [as_options({name: word.split("+") if "+" in word else word.lower()})[name] for word in words]


def _require_same_demonstrations(out: Path, sha256: str) -> None:
    with locked(out):
        if not (stamp := out / STAMP).exists():
            if any(out.iterdir()):
                raise DriveError(f"{out} is neither empty nor a sweep: choose another --out")
            write_locked(stamp, sha256.encode())
        if stamp.read_bytes() != sha256.encode():
            raise DriveError(f"{out} holds a sweep over other demonstrations, by {stamp}: choose another --out")
