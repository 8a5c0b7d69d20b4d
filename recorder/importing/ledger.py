"""How each source was converted into a folder, so that a corrected import cannot land beside the wrong one."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from recorder.config import ImportConfig
from recorder.files import write_whole
from recorder.folder import episodes_in
from torcs_sim.errors import DriveError

LEDGER = ".imports"
OPTIONS = "angles", "column", "row_s", "steps", "traffic"
VIDEO_OPTIONS = ("crop",)  # another stretch of the same video is welcome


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
