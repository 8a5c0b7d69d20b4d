"""How each source was converted into a folder, so that a corrected import cannot land beside the wrong one."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from recorder.config import ImportConfig
from recorder.episode_file import read_episode
from recorder.files import write_whole
from recorder.folder import DEMOS, episodes_in
from recorder.importing.log import Log
from torcs_sim.errors import DriveError

LEDGER = ".imports"
OPTIONS = "angles", "column", "row_s", "steps", "traffic"
VIDEO_OPTIONS = ("crop",)  # another stretch of the same video is welcome
CONVERSION = "2"  # in the setup of an SCR log's episodes; those without it were cut otherwise, and hold no place


def destination(config: ImportConfig) -> Path:
    return config.out or DEMOS / config.source.resolve().stem


class Ledger:
    """A file for each source, named by the hash of its path, with the options that it was imported with."""

    def __init__(self, folder: Path, sources: Sequence[Path], config: ImportConfig) -> None:
        names = [*OPTIONS, *(name for name in VIDEO_OPTIONS if getattr(config, name))]
        self._options = json.dumps({name: getattr(config, name) for name in names}).encode()
        self._entries = {
            source: folder / LEDGER / hashlib.sha256(bytes(source.resolve())).hexdigest() for source in sources
        }
        for source, entry in self._entries.items() if episodes_in(folder) else ():
            if entry.exists() and entry.read_bytes() != self._options:
                raise DriveError(f"{folder} holds {source} as other options converted it: choose another --out")

    def enter(self) -> None:
        for entry in self._entries.values():
            write_whole(entry, self._options)


def require_unconverted(folder: Path, log: Log) -> None:
    """An earlier release's pieces of an SCR log equal none of today's episodes, so they are known by their rows."""
    if not (pieces := [piece for path in episodes_in(folder) if (piece := _earlier_rows(path, path.stat().st_mtime))]):
        return
    rows = set(map(bytes, np.column_stack(list(log.readings.values())).astype(np.float32)))
    if any(piece <= rows for piece in pieces):
        raise DriveError(f"{folder} holds {log.path} as an earlier release cut it up: choose another --out")


@cache
def _earlier_rows(path: Path, modified_s: float) -> frozenset[bytes]:
    """Empty, unless an earlier release made the episode of an SCR log."""
    with contextlib.suppress(DriveError, ValueError):
        episode = read_episode(path, ("sensors",))
        setup = json.loads(episode.setup or "{}")
        if episode.sensors and setup.get("source") == "scr" and "conversion" not in setup:
            return frozenset(map(bytes, episode.sensors.values))
    return frozenset()
