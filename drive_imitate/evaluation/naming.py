"""What a run's settings are called, in a sweep's folders and in a comparison's rows."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from drive_imitate.config import TrainConfig

NO_BEARING = {"demos", "out", "seed", "workers", "device", "weights", "cache", "ray", "config", "resume"}
SETTINGS = [each.name for each in fields(TrainConfig) if each.name not in NO_BEARING]


def name_of(chosen: Mapping[str, Any]) -> str:
    """From the settings that are not the recipe's: `algo=gail,latent=2`, or `default`."""

    def text(value: Any) -> str:
        return (
            "+".join(map(text, value))
            if isinstance(value, tuple | list)
            else f"{value:g}"
            if isinstance(value, float)
            else str(value)
        )

    names = dict.fromkeys(name for name in ("preset", *SETTINGS) if name in chosen)
    return ",".join(f"{name}={text(chosen[name])}" for name in names).replace("_", "-").lower() or "default"
