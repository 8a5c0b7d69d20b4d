"""The errors that users are meant to read."""

import difflib
from collections.abc import Collection


class DriveError(Exception):
    """A failure whose message is one line with the cause and the way out."""


class WorkerLostError(DriveError):
    """A game process or a remote worker died or hung. A new one may succeed at the same job."""

    def __str__(self) -> str:
        return f"{self.args[0]}: what was saved is safe, so start again"


def require_known(kind: str, name: str, known: Collection[str]) -> None:
    """Refuse a name that is not one of `known`, listing the near ones (or all, if none is near)."""
    if name not in known:
        near = difflib.get_close_matches(name.lower(), known, n=5)
        hint = f"did you mean {', '.join(near)}?" if near else f"choose from {', '.join(sorted(known))}"
        raise DriveError(f"there is no {kind} called {name!r}: {hint}")
