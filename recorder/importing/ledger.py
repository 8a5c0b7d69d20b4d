"""How each source was converted into a folder, so that a corrected import cannot land beside the wrong one."""

import hashlib
import itertools
import json
import math
from collections.abc import Sequence
from pathlib import Path

from recorder.checksums import read_cached, sealed
from recorder.config import ImportConfig
from recorder.files import write_whole
from recorder.folder import episodes_in
from torcs_sim.errors import DriveError

LEDGER = ".imports"
OPTIONS = "angles", "column", "row_s", "steps", "traffic"
NEWER_OPTIONS = "crop", "unit", "forward"  # entered only if given, as earlier releases' entries lack them
OPENING_BYTES = 1 << 20

Stretch = tuple[float, float]


class Ledger:
    """A file for each source, named by the hash of its path, with the options that it was imported with.

    A video has another, named by its content, with the stretches taken. Their frames cannot tell: two imports of one
    stretch may take different ones.
    """

    def __init__(self, folder: Path, sources: Sequence[Path], config: ImportConfig) -> None:
        names = [*OPTIONS, *(name for name in NEWER_OPTIONS if getattr(config, name))]
        options = json.dumps({name: getattr(config, name) for name in names}).encode()
        self._folder, self._holds_any, self._entries = folder, bool(episodes_in(folder)), {}
        for source in sources:
            entry = folder / LEDGER / hashlib.sha256(bytes(source.resolve())).hexdigest()
            if self._holds_any and entry.exists() and entry.read_bytes() != options:
                raise DriveError(f"{folder} holds {source} as other options converted it: choose another --out")
            self._entries[entry] = options

    def take(self, video: Path, stretches_s: Sequence[Stretch]) -> None:
        """The very same stretch is welcome again, which finishes an import that was stopped."""
        with video.open("rb") as file:
            entry = self._folder / LEDGER / f"{hashlib.sha256(file.read(OPENING_BYTES)).hexdigest()}.times"
        if not (stored := read_cached(entry) if self._holds_any and entry.exists() else b"[]"):
            raise DriveError(f"{entry}, which lists what was taken of {video}, is damaged: choose another --out")
        taken = {(start, end) for start, end in json.loads(stored)}
        stretches_s = sorted({*taken, *stretches_s})
        for first, second in itertools.pairwise(stretches_s):
            if second[0] < first[1]:
                both = f"{second[0]:g}-{'' if (end := min(first[1], second[1])) == math.inf else f'{end:g}'}"
                where = f"{self._folder} holds" if taken & {first, second} else "--time names twice"
                raise DriveError(f"{where} the stretch {both} s of {video}: leave that out with --time")
        self._entries[entry] = sealed(json.dumps(stretches_s).encode())

    def enter(self) -> None:
        for entry, content in self._entries.items():
            write_whole(entry, content)
