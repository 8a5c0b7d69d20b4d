"""drive-imitate import."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

from recorder.config import ImportConfig
from recorder.console import count, say, with_progress
from recorder.episode_file import fingerprint, read_episode, to_bytes
from recorder.files import require_writable, write_whole
from recorder.folder import DemoFolder, Offer, episodes_in, task_of
from recorder.importing import donkey, infogail_npz, minari_data, scr_log, udacity, video
from recorder.importing.ledger import Ledger, destination
from recorder.importing.log import Maker, Notes
from recorder.importing.scr_fit import MisfitError
from recorder.workers import default_workers
from torcs_sim.errors import DriveError
from torcs_sim.install import find_torcs
from torcs_sim.race import require_traffic

FORMATS = minari_data, donkey, infogail_npz, udacity, video, scr_log  # the first to recognise a path reads it
NOTES = "import-notes.txt"
SHOWN_OMISSIONS = 12
MAX_DEPTH = 4


def import_demos(config: ImportConfig) -> list[Path]:
    """Convert what is in the source, add it to a folder of demonstrations, and return the new files."""
    _require_place(config)
    notes = Notes()
    sources, folder = _find(config.source, notes), DemoFolder(destination(config))
    say(f"Importing {config.source} as {sources[0][1].NAME}{f', in {len(sources)} parts' if sources[1:] else ''}")
    if (config.crop or config.time) and sources[0][1] is not video:
        raise DriveError(f"{config.source} is not a video: leave --crop and --time out")
    ledger = Ledger(folder.path, [path for path, _ in sources], config)
    makers = _read([path for path, _ in sources], sources[0][1], config, notes)  # all are checked before any is kept
    require_writable(folder.path)

    def checked(offers: Iterable[Offer]) -> Iterator[Offer]:
        for index, offer in enumerate(offers):
            if not index:
                folder.prepare(task_of(read_episode(config.source, (), offer.content)))
                ledger.enter()
            yield offer

    converted = checked(_without_copies(_convert(makers, config.workers or default_workers()), notes))
    paths, passed_over = folder.add_new(with_progress(converted, "Converting", None))
    if not paths and not passed_over:
        why = f" ({notes.omissions[0]})" if notes.omissions else ""
        raise DriveError(f"nothing in {config.source} makes an episode{why}: name a longer or whole recording")
    _tell(notes, folder.path / NOTES)
    again = f", and passed over {passed_over} that it has already" if passed_over else ""
    say(f"Wrote {count(len(paths), 'episode')}{again}; {folder.path} now holds {len(episodes_in(folder.path))}")
    say(f"Next: train-driver {folder.path}")
    return paths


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
                if child.is_file() and child.suffix.lower() in (".txt", ".log"):  # mostly notes, unless named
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


def _read(paths: list[Path], reader: ModuleType, config: ImportConfig, notes: Notes) -> Mapping[Path, Iterable[Maker]]:
    try:
        if reader is scr_log:
            return scr_log.read_all(paths, config, notes)
        return {path: reader.read(path, config, notes) for path in paths}
    except MisfitError:
        raise
    except DriveError as error:
        raise DriveError(f"{error}{'; or move that one out of the folder' if paths[1:] else ''}") from None


def _convert(makers: Mapping[Path, Iterable[Maker]], workers: int) -> Iterator[tuple[Path, Offer]]:
    """In order, with only a few episodes in memory at once."""

    def offers(source: Path, make: Maker) -> list[tuple[Path, Offer]]:
        return [(source, Offer(fingerprint(episode), to_bytes(episode))) for episode in make()]

    pending = deque[Future[list[tuple[Path, Offer]]]]()
    with ThreadPoolExecutor(workers) as threads:
        for job in ((source, maker) for source in makers for maker in makers[source]):
            pending.append(threads.submit(offers, *job))
            if len(pending) > workers:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _without_copies(offers: Iterable[tuple[Path, Offer]], notes: Notes) -> Iterator[Offer]:
    originals: dict[bytes, Path] = {}
    copies = []
    for source, offer in offers:
        if original := originals.get(offer.fingerprint):
            shared = os.path.commonpath([source.parent, original.parent])
            copies.append(f"{source.relative_to(shared)} repeats {original.relative_to(shared)}")
        else:
            originals[offer.fingerprint] = source
            yield offer
    if copies:
        notes.converted(f"Left out: {count(len(copies), 'repeated episode')} ({', '.join(dict.fromkeys(copies))})")


def _tell(notes: Notes, path: Path) -> None:
    omissions = [f"Left out: {each}" for each in notes.omissions]
    for line in (*notes.conversions, *omissions[:SHOWN_OMISSIONS]):
        say(line)
    if len(omissions) > SHOWN_OMISSIONS:
        earlier = path.read_text().splitlines() if path.exists() else []
        write_whole(path, "".join(f"{line}\n" for line in dict.fromkeys(earlier + omissions)).encode())
        say(f"{len(omissions) - SHOWN_OMISSIONS} more things were left out: {path} names them all")
