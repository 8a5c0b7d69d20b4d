"""Writing files so that a kill or a full disk leaves either the whole file or none."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from torcs_sim.errors import DriveError

PARTIAL = ".partial"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other writers. The system lets go if the process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_locked(path: Path, content: bytes) -> None:
    """Write under a temporary name, sync and rename. The lock lets all writers share one name, so none pile up."""
    partial = path.with_name(PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with locked(path.parent):
        write_locked(path, content)


def require_new(path: Path, suffix: str) -> None:
    """Before the work that would fill it, refuse a file that exists or cannot be made."""
    if path.suffix.lower() != suffix:
        raise DriveError(f"{path} would be a {suffix} file: give it a name that ends in {suffix}")
    if path.exists():
        raise DriveError(f"{path} exists already: choose another name, or remove it")
    require_writable(path.parent)


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DriveError(f"{folder} cannot be written ({error.strerror}): choose another folder") from None
