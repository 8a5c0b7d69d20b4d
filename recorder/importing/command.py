"""drive-imitate import."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

from recorder.config import ImportConfig
from recorder.console import count, say, with_progress
from recorder.episode_file import fingerprint, read_episode, to_bytes
from recorder.files import require_writable, write_whole
from recorder.folder import DEMOS, DemoFolder, Offer, episodes_in, task_of
from recorder.importing import donkey, infogail_npz, minari_data, scr_log, udacity, video
from recorder.importing.ledger import Ledger
from recorder.importing.log import Maker, Notes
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
    sources, folder = _find(config.source, notes), DemoFolder(config.out or DEMOS / config.source.resolve().stem)
    say(f"Importing {config.source} as {sources[0][1].NAME}{f', in {len(sources)} parts' if sources[1:] else ''}")
    if (config.crop or config.time) and sources[0][1] is not video:
        raise DriveError(f"{config.source} is not a video: leave --crop and --time out")
    try:
        makers = [reader.read(path, config, notes) for path, reader in sources]  # all are checked before any is kept
    except DriveError as error:
        raise DriveError(f"{error}{'; or move that one out of the folder' if sources[1:] else ''}") from None
    require_writable(folder.path)
    ledger = Ledger(folder.path, [path for path, _ in sources], config)

    def checked(offers: Iterable[Offer]) -> Iterator[Offer]:
        for index, offer in enumerate(offers):
            if not index:
                folder.prepare(task_of(read_episode(config.source, (), offer.content)))
                ledger.enter()
            yield offer

    converted = checked(_convert(itertools.chain(*makers), config.workers or default_workers()))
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


def _convert(makers: Iterable[Maker], workers: int) -> Iterator[Offer]:
    """In order, with only a few episodes in memory at once."""

    def offers(make: Maker) -> list[Offer]:
        return [Offer(fingerprint(episode), to_bytes(episode)) for episode in make()]

    pending = deque[Future[list[Offer]]]()
    with ThreadPoolExecutor(workers) as threads:
        for maker in makers:
            pending.append(threads.submit(offers, maker))
            if len(pending) > workers:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _tell(notes: Notes, path: Path) -> None:
    omissions = [f"Left out: {each}" for each in notes.omissions]
    for line in (*notes.conversions, *omissions[:SHOWN_OMISSIONS]):
        say(line)
    if len(omissions) > SHOWN_OMISSIONS:
        earlier = path.read_text().splitlines() if path.exists() else []
        write_whole(path, "".join(f"{line}\n" for line in dict.fromkeys(earlier + omissions)).encode())
        say(f"{len(omissions) - SHOWN_OMISSIONS} more things were left out: {path} names them all")
