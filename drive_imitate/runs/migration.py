"""From runs of format version 1 to today's. Nothing is rewritten on disk."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drive_imitate.runs.sealing import read_limited

# fmt: off
V1_DEFAULTS: dict[str, Any] = {
    "latent": 2, "continuous": 0, "algo": "infogail", "preset": "default", "networks": "small", "early_stopping": True,
    "critic": "wgan", "replay": True, "discovery": True, "cloning_weight": 1.0, "info_weight": 1.0,
    "entropy_weight": 0.0, "reward_alive": 0.5, "reward_speed": 1.0, "reward_collision": 10.0, "reward_off_road": 10.0,
    "rewards": [], "max_kl": 0.03, "past_actions": False, "backbone": "resnet18", "resolution": "auto",
    "precision": "auto",
}
_PLAIN = {"reward_alive": 0.0, "reward_speed": 0.0, "reward_collision": 0.0, "reward_off_road": 0.0}
V1_IMPLIED: dict[str, dict[str, Any]] = {  # by an algorithm or a preset
    "gail": {**_PLAIN, "latent": 0, "critic": "gan", "replay": False, "discovery": False, "info_weight": 0.0},
    "gaifo": {**_PLAIN, "latent": 0},
    "bco": {**_PLAIN, "latent": 0},
    "paper": {
        **_PLAIN, "backbone": "resnet50", "resolution": "full", "networks": "paper", "past_actions": True,
        "discovery": False, "cloning_weight": 0.0, "max_kl": 0.01, "batch_steps": 1000, "early_stopping": False,
    },
}
# fmt: on
V1_GONE = "pace", "coach_steps"


def description_from_v1(description: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Its settings were in a file of their own, and it had no checksums."""
    config, provenance = folder / "config.json", description["provenance"]
    settings = json.loads(read_limited(config)) if config.exists() else {}
    finished = {"finished_s": (folder / "run.json").stat().st_mtime, "chosen": chosen_in_v1(settings)}
    return {"sources": {}, **description, "settings": settings, "provenance": provenance | finished}


def is_v1_config(settings: Mapping[str, Any]) -> bool:
    return settings.keys() >= {"out", "ray", "max_kl", "workers"} and "stages" not in settings


def chosen_in_v1(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 stored every option whether it was typed or not, and its defaults no longer suit every task."""
    usual = V1_DEFAULTS | V1_IMPLIED.get(settings.get("preset", ""), {}) | V1_IMPLIED.get(settings.get("algo", ""), {})
    return {
        name: value for name, value in settings.items() if name not in V1_GONE and value not in (None, usual.get(name))
    }
