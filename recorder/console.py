"""Messages and progress bars. They go to stderr, which leaves stdout to results."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table

MOST_NAMED = 6
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    _console.print(message)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def show_table(rows: Sequence[Mapping[str, str]]) -> None:
    """A result, so it goes to stdout."""
    headings = dict.fromkeys(name for row in (max(rows, key=len), *rows) for name in row)
    table = Table(*(Column(name, overflow="fold") for name in headings), box=None)
    for row in rows:
        table.add_row(*(row.get(name, "-") for name in headings))
    width = None if sys.stdout.isatty() else 10_000  # a file or a pipe gets a line for each row
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def with_progress[Item](items: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal) as progress:
        yield from progress.track(items, total=total, description=description)


def say_of(paths: Sequence[Path], doing: str, which: str = "") -> None:
    """Of any episodes, and by name if they are few."""
    if paths:
        names = ", ".join(path.name for path in paths[:MOST_NAMED]) + ", ..." * (len(paths) > MOST_NAMED)
        say(" ".join(filter(None, [doing, count(len(paths), "episode"), which])) + f": {names}")


def say_next(command: str, *arguments: object) -> None:
    """Those that are None are left out, and the rest can be pasted into a shell."""
    say(f"Next: {command} {shlex.join(str(each) for each in arguments if each is not None)}".rstrip())
