"""What every command shares: turning a config dataclass into a command line, and failures into one line."""

import importlib
import math
import signal
import sys
from collections.abc import Mapping
from typing import Any

import tyro


def require_range(config: object, **bounds: tuple[float, float]) -> None:
    """Refuse a config whose named fields are neither None nor finite numbers within their (low, high)."""
    for name, (low, high) in bounds.items():
        value = getattr(config, name)
        if value is not None and not (math.isfinite(value) and low <= value <= high):
            raise ValueError(f"--{name.replace('_', '-')} must be from {low:,} to {high:,}, not {value}")


def run(commands: Mapping[type, str], description: str | None = None) -> None:
    """Parse the command line into a config, and call the "module:function" that `commands` gives for its type.

    Several configs make subcommands: `EditConfig` is `edit`. The function is imported only after parsing, so
    `--help` and mistakes are answered at once.
    """
    named = {kind.__name__.removesuffix("Config").lower(): kind for kind in commands}
    try:
        if len(named) == 1:
            config: Any = tyro.cli(*named.values())
        else:
            config = tyro.extras.subcommand_cli_from_dict(dict(named), description=description)
    except ValueError as error:
        sys.exit(f"error: {error}")

    from torcs_sim.errors import DriveError

    module, function = commands[type(config)].split(":")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers are stopped and files closed
    try:
        getattr(importlib.import_module(module), function)(config)
    except DriveError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error}: check the path, its permissions and the free space")
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        sys.exit(130)
