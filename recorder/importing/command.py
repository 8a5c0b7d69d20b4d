"""drive-imitate import."""

import math
import os
import shlex
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from recorder.config import ImportConfig
from recorder.console import count, say, with_progress
from recorder.episode_file import read_episode, to_bytes
from recorder.files import require_writable, write_whole
from recorder.folder import DEMOS, DemoFolder, episodes_in, task_of
from recorder.importing import donkey, infogail_npz, minari_data, scr_log, udacity, video
from recorder.importing.ledger import Ledger
from recorder.importing.log import Maker, Notes
from recorder.importing.repeats import Driving, Holdings
from recorder.importing.scr_fit import MisfitError
from recorder.workers import default_workers
from torcs_sim.errors import DriveError
from torcs_sim.install import find_torcs
from torcs_sim.race import require_traffic

FORMATS = minari_data, donkey, infogail_npz, udacity, video, scr_log  # the first to recognise a path reads it
OWN_OPTIONS = {  # which would have no effect on other formats
    **dict.fromkeys(("angles", "column", "unit", "draw_frames"), (scr_log,)),
    **dict.fromkeys(("crop", "time"), (video,)),
    "forward": (donkey,),
    "row_s": (scr_log, donkey, udacity),
}
NOTES = "import-notes.txt"
SHOWN_OMISSIONS = 12
MAX_DEPTH = 4
ONLY_BY_NAME = ".txt", ".log", ".dat", ".data"  # within a folder, these are mostly notes


class Converted(NamedTuple):
    source: Path
    driving: Driving
    content: bytes


def import_demos(config: ImportConfig) -> list[Path]:
    """Convert what is in the source, add it to a folder of demonstrations, and return the new files."""
    _require_place(config)
    notes = Notes()
    found = _find(config.source, notes)
    sources, reader = [path for path, _ in found], found[0][1]
    folder = DemoFolder(config.out or DEMOS / config.source.resolve().stem)
    say(f"Importing {config.source} as {reader.NAME}{f', in {len(sources)} parts' if sources[1:] else ''}")
    for option, readers in OWN_OPTIONS.items():
        if getattr(config, option) and reader not in readers:
            raise DriveError(f"{config.source} is {reader.NAME}: leave --{option.replace('_', '-')} out")
    ledger = Ledger(folder.path, sources, config)
    for source in sources if reader is video else ():
        ledger.take(source, list(map(video.range_s, config.time)) or [(0, math.inf)])
    makers = _read(sources, reader, config, notes)  # all are checked before any is kept
    require_writable(folder.path)

    converted = _without_copies(_convert(makers, config.workers or default_workers()), notes)
    paths, passed_over = _store(with_progress(converted, "Converting", None), folder, ledger, notes)
    if not paths and not passed_over:
        why = f" ({notes.greatest[1] or notes.omissions[0]})" if notes.omissions else ""
        raise DriveError(f"nothing in {config.source} makes an episode{why}: name a longer or whole recording")
    _tell(notes, folder.path / NOTES)
    again = f", and passed over {passed_over} that it has already" if passed_over else ""
    say(f"Wrote {count(len(paths), 'episode')}{again}; {folder.path} now holds {len(episodes_in(folder.path))}")
    say(f"Next: train-driver {shlex.quote(str(folder.path))}")
    return paths


def _store(episodes: Iterable[Converted], folder: DemoFolder, ledger: Ledger, notes: Notes) -> tuple[list[Path], int]:
    """Add the driving that the folder lacks. Return the new files, and how many episodes it had already."""
    holdings, paths, passed_over = Holdings(folder.path), list[Path](), 0
    for index, (source, driving, content) in enumerate(episodes):
        outgrown = holdings.outgrown_by(source, driving)
        if not index:
            folder.prepare(task_of(read_episode(source, (), content)))
            ledger.enter()
        if outgrown is None:
            passed_over += 1
            continue
        for shorter in outgrown:  # first, so that a kill between the two loses nothing that another import won't add
            holdings.forget(shorter)
            notes.converted(f"{source} holds more of the drive in {folder.discard(shorter)}, and takes its place")
        paths = [path for path in paths if path not in outgrown] + [folder.add_file(content)]
        holdings.add(paths[-1], driving, source)
    return paths, passed_over


def _require_place(config: ImportConfig) -> None:
    require_traffic(config.traffic or 0)
    if config.track or config.car:
        find_torcs().require_place(config.track, config.car)


def _find(source: Path, notes: Notes) -> list[tuple[Path, ModuleType]]:
    """The source itself, or all that lies within it, which must be of one format."""

    def search(path: Path, depth: int) -> Iterator[tuple[Path, ModuleType]]:
        if reader := next((each for each in FORMATS if each.recognises(path)), None):
            yield path, reader
        elif path.is_dir() and depth < MAX_DEPTH:
            for child in sorted(path.iterdir()):
                if child.is_file() and child.suffix.lower() in ONLY_BY_NAME:
                    notes.omissions.append(f"{child} is not a .csv file: if it is a log, import it by its own name")
                elif not child.name.startswith("."):
                    yield from search(child, depth + 1)

    if not source.exists():
        raise DriveError(f"there is no {source}: name a file or a folder")
    if not (found := list(search(source, 0))):
        raise DriveError(f"{source} is none of these, and holds none: {'; '.join(each.NAME for each in FORMATS)}")
    found = [each for each in found if each[1] is not video] or found  # a film beside a log is only its picture
    for path, reader in found:
        if reader is not found[0][1]:
            raise DriveError(f"{found[0][0]} is {found[0][1].NAME}, but {path} is {reader.NAME}: name one of them")
    return found


def _read(paths: list[Path], reader: ModuleType, config: ImportConfig, notes: Notes) -> Iterable[tuple[Path, Maker]]:
    try:
        if reader is scr_log:
            return scr_log.read_all(paths, config, notes)
        makers = {path: reader.read(path, config, notes) for path in paths}
    except MisfitError:
        raise
    except DriveError as error:
        raise DriveError(f"{error}{'; or move that one out of the folder' if paths[1:] else ''}") from None
    return ((path, maker) for path in paths for maker in makers[path])


def _convert(makers: Iterable[tuple[Path, Maker]], workers: int) -> Iterator[Converted]:
    """In order, with only a few episodes in memory at once."""

    def convert(source: Path, make: Maker) -> list[Converted]:
        return [Converted(source, Driving.of(each), to_bytes(each)) for each in make()]

    pending = deque[Future[list[Converted]]]()
    with ThreadPoolExecutor(workers) as threads:
        for job in makers:
            pending.append(threads.submit(convert, *job))
            if len(pending) > workers:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _without_copies(episodes: Iterable[Converted], notes: Notes) -> Iterator[Converted]:
    originals: dict[bytes, Path] = {}
    copies = []
    for each in episodes:
        if original := originals.get(each.driving.fingerprint):
            shared = os.path.commonpath([each.source.parent, original.parent])
            copies.append(f"{each.source.relative_to(shared)} repeats {original.relative_to(shared)}")
        else:
            originals[each.driving.fingerprint] = each.source
            yield each
    if copies:
        notes.converted(f"Left out: {count(len(copies), 'repeated episode')} ({', '.join(dict.fromkeys(copies))})")


def _tell(notes: Notes, path: Path) -> None:
    omissions = [f"Left out: {each}" for each in dict.fromkeys(notes.omissions)]
    for line in (*notes.conversions, *omissions[:SHOWN_OMISSIONS]):
        say(line)
    if len(omissions) > SHOWN_OMISSIONS:
        earlier = path.read_text().splitlines() if path.exists() else []
        write_whole(path, "".join(f"{line}\n" for line in dict.fromkeys(earlier + omissions)).encode())
        say(f"{len(omissions) - SHOWN_OMISSIONS} more things were left out: {path} names them all")
