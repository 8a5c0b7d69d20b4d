"""Finding runs' folders, and claiming new ones."""

import contextlib
import itertools
import re
from datetime import datetime
from pathlib import Path

from drive_imitate.runs.description import DESCRIPTION, read_description
from recorder.console import say
from torcs_sim.errors import DriveError

RUNS = Path("runs")
UNFINISHED = ".unfinished"  # there from before a run's first file until after its last


def new_run_folder(wanted: Path | None, mode: str, parent: Path = RUNS) -> Path:
    """Claim `wanted`, or a new folder in `parent`. A run never writes into another's."""
    if wanted:
        require_unused(wanted)
        wanted.mkdir(parents=True, exist_ok=True)
        return wanted
    name = f"{re.sub(r'[^A-Za-z0-9-]', '_', mode)[:40]}-{datetime.now():%Y%m%d-%H%M%S}"
    for copy in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (folder := parent / (name if copy == 1 else f"{name}-{copy}")).mkdir(parents=True)
            break
    return folder


def is_finished(folder: Path) -> bool:
    return (folder / DESCRIPTION).exists() and not (folder / UNFINISHED).exists()


def require_unused(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise DriveError(f"{folder} is not empty: choose another --out, so that nothing is overwritten")


def newest_run(finished: bool = True) -> Path:
    """By the time that it holds, which copying does not change. A run comes before its copies."""

    def newness(folder: Path) -> tuple[float, bool]:
        provenance = read_description(folder).provenance
        return provenance.get("finished_s") or provenance["begun_s"], provenance.get("name") == folder.name

    folders = sorted(path.parent for path in RUNS.glob(f"*/{DESCRIPTION}"))
    kind, times = "finished" if finished else "stopped", {}
    for folder in (each for each in folders if is_finished(each) == finished):
        try:
            times[folder] = newness(folder)
        except DriveError as error:
            raise DriveError(f"{error}; or name the run that you mean") from None
    if not times:
        way_out = (
            "make one with `train-driver`, or name its folder" if finished else "leave --resume out, or give --out"
        )
        raise DriveError(f"there is no {f'{kind} ' if folders else ''}run in {RUNS}: {way_out}")
    newest = max(times, key=times.__getitem__)
    if len(folders) > 1:
        say(f"Taking {newest}, the newest {kind} run of the {len(folders)} in {RUNS}")
    return newest
