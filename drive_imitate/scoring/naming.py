"""What a run's settings are called, in a sweep's folders and in a comparison's rows."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from drive_imitate.config import TrainConfig

NO_BEARING = {"demos", "out", "seed", "workers", "device", "weights", "cache", "ray", "config", "resume"}
SETTINGS = [each.name for each in fields(TrainConfig) if each.name not in NO_BEARING]


def name_of(stored: Mapping[str, Any]) -> str:
    """The preset and the algorithm, and whatever is not as they imply: `algo=gail,latent=2`, or `default`."""
    settings = {**stored, "rewards": "+".join(stored.get("rewards", ())) or ()}

    def departures(names: list[str], usual: TrainConfig) -> dict[str, Any]:
        return {name: settings[name] for name in names if name in settings and settings[name] != getattr(usual, name)}

    chosen = departures(["preset", "algo"], TrainConfig())
    changed = chosen | departures(SETTINGS, TrainConfig(**chosen))
    words = [f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}" for name, value in changed.items()]
    return ",".join(words).replace("_", "-").lower() or "default"
