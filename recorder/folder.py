"""Folders of demonstrations: finding episodes, and adding to them without ever overwriting one."""

import contextlib
import json
import os
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from recorder.console import count, say
from recorder.episode import Episode
from recorder.episode_file import is_whole, naming, read_episode, stored_fingerprint, to_bytes
from recorder.files import locked, require_writable, write_locked
from recorder.set_aside import DISCARDED, as_backup, as_held_out
from torcs_sim.errors import DriveError
from torcs_sim.install import ROBOT

DEMOS = Path("demos")
NEXT_NUMBER = "user.drive-imitate.next"  # a folder's extended attribute, which spares each writer a listing


def episodes_in(folder: Path) -> list[Path]:
    """The episode files directly in a folder. Hidden files, such as the ._ ones that macOS adds, are not episodes."""
    return [folder / name for name in sorted(_names_in(folder))]


def folders_in(root: Path) -> dict[Path, list[Path]]:
    """The episodes of a folder and of each of its sub-folders, for those that have any."""
    children = sorted(Path(each) for each in os.scandir(root) if each.is_dir()) if root.is_dir() else []
    folders = root, *(child for child in children if child.name != DISCARDED and not child.name.startswith("."))
    if not (found := {folder: paths for folder in folders if (paths := episodes_in(folder))}):
        raise DriveError(f"there are no demonstrations in {root}: record some with `record-demos --mode turn`")
    return found


def find_episodes(sources: Sequence[Path]) -> list[Path]:
    """The files named, and the episodes of the folders named, each once.

    A folder with no episodes of its own stands for its sub-folders, but for backups and those kept for testing.
    """
    found: dict[Path, Path] = {}
    named = {source.resolve() for source in sources}
    for source in sources:
        found.update({path.resolve(): path for path in ([source] if source.is_file() else _meant_by(source, named))})
    return list(found.values())


def newest_folder() -> Path:
    """The folder under demos/ that last got an episode, other than a backup or a policy's. It says which it is."""
    folders, passed_over = folders_in(DEMOS), dict[Path, str]()
    backups = {folder: as_backup(folder, folders) for folder in folders}
    paths = (path for paths in folders.values() for path in paths)
    for path in sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path), reverse=True):
        folder, what = path.parent, count(len(folders[path.parent]), "episode")
        why = backups[folder]
        with contextlib.suppress(DriveError):  # the command will name a damaged file
            if not why and (episode := read_episode(path, ("corrected",))).is_policy_alone:
                why = "driven by a policy"
            elif not why:
                what += f" of {task_of(episode)}; driver: {episode.driver}"
        if not why:
            others = "".join(f"; not {each}, which is {why}" for each, why in passed_over.items() if each != folder)
            say(f"The newest demonstrations are {folder} ({what}){others}")
            return folder
        passed_over[folder] = why
    reasons = "; ".join(f"{folder} is {why}" for folder, why in passed_over.items())
    raise DriveError(f"{reasons}: name the folder that you mean, or record with `record-demos`")


def _meant_by(source: Path, named: set[Path]) -> list[Path]:
    folders = folders_in(source)
    if source in folders:
        left_out = {folder: "a sub-folder" for folder in folders if folder != source}
    else:
        left_out = {folder: why for folder in folders if (why := as_backup(folder, folders) or as_held_out(folder))}
        left_out = left_out if len(left_out) < len(folders) else {}
        say(f"Taking {', '.join(str(folder) for folder in folders if folder not in left_out)}")
    for folder, why in left_out.items():
        if folder.resolve() not in named:
            say(f"Leaving out {folder} ({count(len(folders[folder]), 'episode')}), which is {why}: name it to take it")
    return [path for folder, paths in folders.items() if folder not in left_out for path in paths]


def _names_in(folder: Path) -> list[str]:
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208  (paths take ten times as long)
    return [name for name in names if name.lower().endswith(".h5") and not name.startswith(".")]


class TaskKind(NamedTuple):
    """What an episode demonstrates. Only episodes that match can share a folder or a policy."""

    mode: str
    dt_s: float
    track: str | None
    car: str | None
    traffic: int = 0
    simulator: str = "torcs"
    opponents: str = "scripted"
    quality: str = "fast"  # of the picture

    def matches(self, other: TaskKind) -> bool:
        """Laps are laps on any track, while a turn or a pass belongs to its place."""
        anywhere = self.mode == "lap" and self.track and other.track
        return self == other._replace(
            traffic=self.traffic, opponents=self.opponents, track=self.track if anywhere else other.track
        )

    def __str__(self) -> str:
        place = f" on {self.track} in {self.car}" if self.track else ""
        through = "" if self.simulator in ("torcs", self.mode) else f" through {self.simulator}"
        filmed = ", at full picture quality" if self.quality == "full" else ""
        return f"{self.mode}{place}{through} with steps of {self.dt_s} s{filmed}"


def task_of(episode: Episode) -> TaskKind:
    try:
        setup = json.loads(episode.setup or "{}")
        track, car = (str(setup[name]) if name in setup else None for name in ("track", "car"))
        traffic, simulator = (
            int(setup.get("traffic", len(setup.get("starts", [])[1:]))),
            setup.get("simulator", "torcs"),
        )
        robots = [f"{ROBOT}{start['robot']}" for start in setup.get("starts", []) if "robot" in start]
        opponents = next(iter(robots), str(setup.get("opponents", "scripted")))
        rest = str(simulator), opponents, str(setup.get("quality", "fast"))
        return TaskKind(episode.mode, round(episode.dt_s, 6), track, car, traffic, *rest)
    except ValueError, TypeError, AttributeError:
        raise DriveError("its setup is not the JSON that it should be") from None


def env_arguments(episode: Episode) -> dict[str, Any]:
    """For `gymnasium.make`: what an imported episode's environment was made with, beyond its registered defaults."""
    task_of(episode)  # refuses a setup that is not JSON
    if not isinstance(arguments := json.loads(episode.setup or "{}").get("arguments", {}), dict):
        raise DriveError("its setup's arguments are not named")
    return arguments


def common_task(episodes: Mapping[Path, Episode], doing: str) -> TaskKind:
    """The one task that they all show, with the commonest traffic."""
    tasks, arguments = {}, {}
    for path, episode in episodes.items():
        with naming(path):
            tasks[path], arguments[path] = task_of(episode), env_arguments(episode)
    first_path, first = next(iter(tasks.items()))
    for path, task in tasks.items():
        if not task.matches(first):
            raise DriveError(f"{first_path} is {first}, but {path} is {task}: {doing} one kind at a time")
        if not task.track and arguments[path] != arguments[first_path]:
            made = f"{first_path} was made with {arguments[first_path]}, but {path} with {arguments[path]}"
            raise DriveError(f"{made}: {doing} one kind at a time")
    traffic, opponents = statistics.mode((task.traffic, task.opponents) for task in tasks.values())
    return first._replace(traffic=traffic, opponents=opponents)


class Offer(NamedTuple):
    """An episode's file, for a folder that may have that episode already."""

    fingerprint: bytes
    content: bytes


class DemoFolder:
    """Numbered episodes of one task. Any number of processes may add to it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def prepare(self, task: TaskKind) -> None:
        """Before anything is driven, make sure that it can be stored here."""
        last = max(_names_in(self.path), default=None)
        if last and not task.matches(present := task_of(read_episode(self.path / last, parts=()))):
            raise DriveError(f"{self.path} holds {present}, not {task}: choose another folder")
        require_writable(self.path)

    def next_number(self) -> int:
        """Above every number ever used here, discarded ones too."""
        with contextlib.suppress(OSError, ValueError):
            number, *changes = map(int, os.getxattr(self.path, NEXT_NUMBER).split())
            if changes == self._last_changes() and not self._numbered(number).exists():  # a coarse clock hides some
                return number
        stems = [name[:-3] for folder in (self.path, self.path / DISCARDED) for name in _names_in(folder)]
        return 1 + max((int(stem) for stem in stems if stem.isdecimal()), default=-1)

    def add(self, episode: Episode) -> Path:
        return self.add_file(to_bytes(episode))

    def add_file(self, content: bytes) -> Path:
        with locked(self.path):
            write_locked(path := self._numbered(number := self.next_number()), content)
            with contextlib.suppress(OSError):  # not every file system has such attributes
                os.setxattr(self.path, NEXT_NUMBER, " ".join(map(str, [number + 1, *self._last_changes()])).encode())
        return path

    def add_new(self, offers: Iterable[Offer]) -> tuple[list[Path], int]:
        """Add those that the folder neither has nor has discarded. Return the files, and how many were passed over."""
        known, added, passed_over = dict[bytes, Path](), [], 0
        for path in (*episodes_in(self.path / DISCARDED), *episodes_in(self.path)):
            with contextlib.suppress(DriveError):  # a damaged file is no reason to refuse a whole one
                known[stored_fingerprint(path)] = path
        for offer in offers:
            if offer.fingerprint in known and is_whole(known[offer.fingerprint]):
                passed_over += 1
            else:
                added.append(self.add_file(offer.content))
                known[offer.fingerprint] = added[-1]
        return added, passed_over

    def discard(self, path: Path) -> Path:
        """Move an episode to discarded/, where commands do not look."""
        with locked(self.path), naming(path):
            target = self.path / DISCARDED / path.name
            target.parent.mkdir(exist_ok=True)
            if target.exists():
                raise DriveError(f"{target} is in the way")
            return path.rename(target)

    def _numbered(self, number: int) -> Path:
        return self.path / f"{number:06d}.h5"

    def _last_changes(self) -> list[int]:
        """They differ once anyone adds, moves or removes a file."""
        return [folder.stat().st_mtime_ns for folder in (self.path, self.path / DISCARDED) if folder.is_dir()]
