"""What every command shares: turning a config dataclass into a command line, and failures into one line."""

import contextlib
import importlib
import io
import re
import signal
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

import tyro


def refuse(message: str) -> NoReturn:
    raise _drive_error()(message)


def require_range(config: object, **bounds: tuple[float, float]) -> None:
    """Refuse a config whose named fields are neither None nor numbers within their (low, high)."""
    for name, (low, high) in bounds.items():
        value = getattr(config, name)
        if value is not None and not low <= value <= high:
            refuse(f"--{name.replace('_', '-')} must be from {low:,} to {high:,}, not {value}")


def run(commands: Mapping[type, str], description: str | None = None) -> None:
    """Parse the command line into a config, and call the "module:function" that `commands` gives for its type.

    Several configs make subcommands: `EditConfig` is `edit`. The function is imported only after parsing, so
    `--help` and mistakes are answered at once.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers are stopped and files closed
    try:
        config = _parse(list(commands), description)
        module, function = commands[type(config)].split(":")
        getattr(importlib.import_module(module), function)(config)
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        sys.exit(130)
    except OSError as error:
        sys.exit(f"error: {error}: check the path, its permissions and the free space")
    except Exception as error:
        if isinstance(error, _drive_error()):
            sys.exit(f"error: {error}")
        raise


def _parse(kinds: list[type], description: str | None) -> Any:
    named: dict[str, Any] = {kind.__name__.removesuffix("Config").lower(): kind for kind in kinds}
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaint:
            if len(kinds) == 1:
                return tyro.cli(kinds[0])
            return tyro.extras.subcommand_cli_from_dict(named, description=description)
    except SystemExit as stop:
        if not stop.code:
            raise
        # tyro draws its complaints in a box of many lines.
        lines = re.sub(r"\x1b\[[\d;]*m|[╭╮╰╯│─]", "", complaint.getvalue()).splitlines()
        _title, *details = (line.strip() for line in lines if line.strip())
        refuse(" ".join(details))


def _drive_error() -> type[Exception]:
    """Importing it brings in Gymnasium and NumPy, which would double the time that `--help` takes."""
    from torcs_sim.errors import DriveError

    return DriveError
