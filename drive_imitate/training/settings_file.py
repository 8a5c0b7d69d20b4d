"""Settings in a JSON file, such as a run's config.json."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from drive_imitate.config import TrainConfig
from drive_imitate.runs.migration import chosen_in_v1, is_v1_config
from drive_imitate.runs.sealing import read_limited
from recorder.cli import conformed
from torcs_sim.errors import DriveError, require_known

KINDS = {each.name: each.type for each in fields(TrainConfig)}
ONE_CALLS = "out", "config", "resume", "workers", "device", "ray"  # these belong to one call on one machine
AS_WRITTEN = "demos", "cache", "weights", "env", "algo", "backbone", "critic", "rewards", "stages"  # users' own names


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
