"""Folders of demonstrations: finding episodes, and adding to them without ever overwriting one."""

import contextlib
import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from recorder.episode import Episode
from recorder.episode_file import fingerprint, naming, read_episode, to_bytes
from recorder.files import locked, require_writable, write_locked
from torcs_sim.errors import DriveError
from torcs_sim.install import ROBOT

DEMOS = Path("demos")
DISCARDED = "discarded"


def episodes_in(folder: Path) -> list[Path]:
    """The episode files directly in a folder. Hidden files, such as the ._ ones that macOS adds, are not episodes."""
    paths = folder.iterdir() if folder.is_dir() else []
    return sorted(path for path in paths if path.suffix.lower() == ".h5" and not path.name.startswith("."))


def find_episodes(sources: Sequence[Path]) -> list[Path]:
    """The files named, and those in the folders named or their subfolders, each once."""
    found: dict[Path, Path] = {}
    for source in sources:
        paths = [source] if source.is_file() else [path for folder in _folders(source) for path in episodes_in(folder)]
        if not paths:
            raise DriveError(f"there are no demonstrations in {source}: record some with `record-demos --mode turn`")
        found.update({path.resolve(): path for path in paths})
    return list(found.values())


def newest_folder() -> Path:
    """The folder under demos/ that got an episode last."""
    return max(find_episodes([DEMOS]), key=lambda path: path.stat().st_mtime).parent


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
        rest = str(simulator), next(iter(robots), "scripted"), str(setup.get("quality", "fast"))
        return TaskKind(episode.mode, round(episode.dt_s, 6), track, car, traffic, *rest)
    except ValueError, TypeError, AttributeError:
        raise DriveError("its setup is not the JSON that it should be") from None


def common_task(episodes: Mapping[Path, Episode], doing: str) -> TaskKind:
    """The one task that they all show, with the commonest traffic."""
    tasks = {}
    for path, episode in episodes.items():
        with naming(path):
            tasks[path] = task_of(episode)
    first_path, first = next(iter(tasks.items()))
    for path, task in tasks.items():
        if not task.matches(first):
            raise DriveError(f"{first_path} is {first}, but {path} is {task}: {doing} one kind at a time")
    traffic, opponents = statistics.mode((task.traffic, task.opponents) for task in tasks.values())
    return first._replace(traffic=traffic, opponents=opponents)


def _folders(root: Path) -> list[Path]:
    children = sorted(root.iterdir()) if root.is_dir() else []
    return [root, *(child for child in children if child.is_dir() and child.name != DISCARDED)]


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
        for path in episodes_in(self.path)[-1:]:
            if not task.matches(present := task_of(read_episode(path, parts=()))):
                raise DriveError(f"{self.path} holds {present}, not {task}: choose another folder")
        require_writable(self.path)

    def next_number(self) -> int:
        """Above every number ever used here, discarded ones too."""
        names = [path.stem for path in (*episodes_in(self.path), *episodes_in(self.path / DISCARDED))]
        return 1 + max((int(name) for name in names if name.isdecimal()), default=-1)

    def add(self, episode: Episode) -> Path:
        return self.add_file(to_bytes(episode))

    def add_file(self, content: bytes) -> Path:
        with locked(self.path):
            path = self.path / f"{self.next_number():06d}.h5"
            write_locked(path, content)
        return path

    def add_new(self, offers: Iterable[Offer]) -> tuple[list[Path], int]:
        """Add those that the folder neither has nor has discarded. Return the files, and how many were passed over."""
        known, added, passed_over = set(), [], 0
        for path in (*episodes_in(self.path), *episodes_in(self.path / DISCARDED)):
            with contextlib.suppress(DriveError):  # a damaged file is no reason to refuse a whole one
                known.add(fingerprint(read_episode(path)))
        for offer in offers:
            if offer.fingerprint in known:
                passed_over += 1
            else:
                known.add(offer.fingerprint)
                added.append(self.add_file(offer.content))
        return added, passed_over

    def discard(self, path: Path) -> Path:
        """Move an episode to discarded/, where commands do not look."""
        with locked(self.path), naming(path):
            target = self.path / DISCARDED / path.name
            target.parent.mkdir(exist_ok=True)
            if target.exists():
                raise DriveError(f"{target} is in the way")
            return path.rename(target)
