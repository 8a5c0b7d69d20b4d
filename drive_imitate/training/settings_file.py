"""Settings in a JSON file, such as a run's config.json."""

import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from drive_imitate.config import TrainConfig
from drive_imitate.data.demonstrations import sha256_of
from drive_imitate.data.task import read_without_strays
from drive_imitate.runs.description import DESCRIPTION, Description, read_description
from drive_imitate.runs.migration import chosen_in_v1, is_v1_config
from drive_imitate.runs.sealing import read_limited
from recorder.cli import conformed
from recorder.console import say
from recorder.folder import find_episodes
from torcs_sim.errors import DriveError, require_known

KINDS = {each.name: each.type for each in fields(TrainConfig)}
ONE_CALLS = "out", "config", "resume", "workers", "device", "ray"  # these belong to one call on one machine
AS_WRITTEN = "demos", "cache", "weights", "env", "algo", "backbone", "critic", "rewards", "stages"  # users' own names


def settings_for(config: TrainConfig) -> dict[str, Any]:
    """Those of its --config. A run's own suit only its inputs, so for others they shrink to what was chosen."""
    if not config.config:
        return {}
    stored, folder = read_settings(config.config), config.config.parent
    if "stages" not in stored or not (folder / DESCRIPTION).exists():
        return stored
    run = read_description(folder)
    begun, is_same = as_options(run.settings), learnt_from(run, config.demos or stored.get("demos", ()))
    edited = [name for name, value in stored.items() if begun.get(name) not in (value, "auto")]
    if edited:
        say(f"{config.config} differs from what that run began with, in {', '.join(edited)}")
    if is_same and config.observe in (None, run.spec.observe):
        return stored
    if not (is_same or config.demos):
        say(f"The demonstrations have changed since {folder} learnt from them")
    kept = {*run.provenance["chosen"], *edited, "demos", "seed", "env", "cache", "weights"}
    return {name: value for name, value in stored.items() if name in kept}


def learnt_from(run: Description, demos: Sequence[Path]) -> bool:
    """By their content, and but for those that training leaves out."""
    paths, sha256 = find_episodes(demos), run.provenance["demonstrations"]["sha256"]
    return bool(paths) and (sha256_of(paths) == sha256 or sha256_of(list(read_without_strays(paths))) == sha256)


def read_settings(path: Path) -> dict[str, Any]:
    try:
        stored = {
            name.strip().lower().replace("-", "_"): value for name, value in json.loads(read_limited(path)).items()
        }
        stored = chosen_in_v1(stored) if is_v1_config(stored) else stored
    except (OSError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise DriveError(f"{path} holds no settings ({error}): name a JSON file like a run's config.json") from None
    try:
        return as_options(stored)
    except DriveError as error:
        raise DriveError(f"in {path}, {error}") from None


def as_options(stored: dict[str, Any]) -> dict[str, Any]:
    """Each in its field's type."""
    options = {}
    for name, value in stored.items():
        require_known("setting", name, KINDS)
        if name not in ONE_CALLS and value is not None:
            plain = value.strip().lower() if isinstance(value, str) and name not in AS_WRITTEN else value
            options[name] = conformed(name, KINDS[name], plain)
    if options.get("env"):
        options["env"] = options["env"].rpartition(":")[2]  # a module is imported only if the user types it
    return options
