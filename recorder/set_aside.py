"""Folders of episodes that a command should take only if it is given their names."""

import filecmp
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

DISCARDED = "discarded"
BACKUP_WORDS = {"backup", "backups", "bak", "copy", "old"}
HELD_OUT_WORDS = {"test", "tests", "testing", "val", "valid", "validation", "eval", "evaluation", "holdout", "held"}
HELD_OUT_WORDS |= {"heldout", "testset"}


def as_backup(folder: Path, folders: Mapping[Path, Sequence[Path]]) -> str | None:
    """Why it is a backup, if it is. It is a copy if another folder had its first and its last episode before it."""
    ends = folders[folder][0], folders[folder][-1]
    for other in folders:
        twins = [_twin(path, other) for path in ends] if other != folder else [None]
        if twins[0] and all(twins) and _age(twins[0], other) < _age(ends[0], folder):
            return f"a copy of {other}"
    return "named as a backup" if _words(folder) & BACKUP_WORDS else None


def as_held_out(folder: Path) -> str | None:
    return "named as held out" if _words(folder) & HELD_OUT_WORDS else None


def _twin(path: Path, folder: Path) -> Path | None:
    places = folder / path.name, folder / DISCARDED / path.name
    return next((each for each in places if each.is_file() and filecmp.cmp(path, each, shallow=False)), None)


def _age(path: Path, folder: Path) -> tuple[int, ...]:
    """Least for the original. A copy may keep the time of writing, but not the inode's, which discarding resets."""
    status, is_named_backup = path.stat(), bool(_words(folder) & BACKUP_WORDS)
    return is_named_backup, status.st_mtime_ns, status.st_ctime_ns if path.parent == folder else 0, len(folder.name)


def _words(folder: Path) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", folder.name)}
