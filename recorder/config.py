"""The settings of record-demos and drive-imitate edit, and the former's command line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, UseAppendAction, arg

from recorder.cli import conform, refuse, require_range, run

MAX_SEED = 2**32 - 1
MAX_WORKERS = 256
MAX_LAPS = 20
MIN_CROP_PIXELS = 16


@dataclass(frozen=True)
class RecordConfig:
    """Record demonstrations in TORCS, one HDF5 file for each episode. Running it again adds episodes."""

    mode: Annotated[str | None, arg(metavar="{turn,pass,lap,circles}")] = None
    """One corner, overtaking one car, laps in traffic, or the InfoGAIL paper's three circles, which a script draws.
    turn if not given, or lap for gym-torcs."""
    driver: Annotated[str, arg(metavar="{human,scripted,keys,graded,robot:NAME}")] = "human"
    """You, in a window. Or, without one, a script: smooth, tapping keys late as a person does, or (graded) taking
    a turn on any line from the outside to the inside. Or one of the game's robots, such as robot:bt."""
    episodes: int | None = None
    """How many to add. The mode's own number: 80; 20 for lap; 60 for circles."""
    steps: int | None = None
    """Steps of 0.1 s in each. The mode's own number: 100, or 500 for lap."""
    track: str | None = None
    """Any TORCS track. The mode's own: brondehach, street-1 or g-track-1."""
    car: str = "car1-trb1"
    """Any TORCS car."""
    traffic: int | None = None
    """How many other cars. The mode's own number: 0, 1 or 6."""
    seed: int | None = None
    """Fixes the starts and the script's choices. Without it, each recording is new."""
    out: Path | None = None
    """The folder to add to; demos/MODE if not given."""
    workers: int | None = None
    """Games that a script drives at once; one for each core if not given."""
    sim: Literal["torcs", "gym-torcs"] = "torcs"
    """The stock game; or the gym-torcs package and the `torcs` on the PATH."""
    opponents: Annotated[str, arg(metavar="{scripted,robot:NAME}")] = "scripted"
    """Who drives the other cars: a script that keeps its lane, or a robot that races as in the game."""
    styles: int = 1
    """With 2, scripted or keys drives half of its laps racing (wide, then tight into bends) and half touring (on the
    right of the road, and a fifth slower)."""
    start: Literal["grid", "rolling"] = "rolling"
    """Laps begin standing on the game's grid, or anywhere at speed."""
    laps: int | None = None
    """End an episode after so many whole laps, instead of after a number of steps."""

    def __post_init__(self) -> None:
        conform(self)
        require_range(
            self, episodes=(1, 100_000), seed=(0, MAX_SEED), workers=(1, MAX_WORKERS), styles=(1, 2), laps=(1, MAX_LAPS)
        )
        if (self.laps or self.start == "grid") and not (self.mode == "lap" and self.sim == "torcs"):
            refuse("--laps and --start are for laps of the stock game: give --mode lap, or leave them out")
        if self.styles > 1 and not (self.mode == "lap" and self.driver in ("scripted", "keys") and self.sim == "torcs"):
            refuse(
                "--styles 2 is for scripted laps of the stock game: "
                "give --mode lap and --driver scripted or keys, or leave --styles out"
            )


@dataclass(frozen=True)
class EditConfig:
    """Drop, trim and merge episodes. The originals are kept, in discarded/."""

    folder: Positional[Path | None] = None
    """The folder of episodes; the newest in demos/ if not given."""
    drop: tuple[int, ...] = ()
    """Numbers of episodes to drop."""
    trim: int | None = None
    """The number of an episode to cut down to between --start-s and --end-s."""
    start_s: float | None = None
    """Where the part to keep begins, in seconds."""
    end_s: float | None = None
    """Where it ends."""
    merge: tuple[Path, ...] = ()
    """Other folders or episode files to copy in."""

    def __post_init__(self) -> None:
        conform(self)
        require_range(self, start_s=(0, 10**6), end_s=(0, 10**6))
        if (self.trim is None) != (self.start_s is None and self.end_s is None):
            refuse("--trim NUMBER goes with --start-s, --end-s or both")
        if not (self.drop or self.merge or self.trim is not None):
            refuse("there is nothing to do: give --drop, --trim or --merge")


@dataclass(frozen=True)
class ImportConfig:
    """Turn other programs' recordings into demonstrations. It recognises the format itself."""

    source: Positional[Path]
    """SCR clients' logs (CSV or JSON), Udacity's driving_log.csv, DonkeyCar tubs, InfoGAIL's demo.npz, a Minari
    dataset or a screen recording; or a folder that holds any one kind."""
    out: Path | None = None
    """The folder to add to; demos/ and the source's name if not given."""
    mode: Literal["turn", "pass", "lap"] | None = None
    """The task that they show; lap if not given. For demo.npz, pass if its episodes have 100 frames, or else turn."""
    track: str | None = None
    """The TORCS track to drive them on. If not given, the one that an SCR log fits, or the mode's own."""
    car: str | None = None
    """The car to drive them in. If not given, car1-trb1, unless an SCR log fits only another."""
    traffic: int | None = None
    """How many other cars to drive among; none if not given, or 1 for pass."""
    angles: tuple[float, ...] = ()
    """Where an SCR log's range finders pointed, in degrees, negative to the left; found from the log if not given."""
    column: UseAppendAction[tuple[str, ...]] = ()
    """What a column of an SCR log is, by its heading or its position: steer=wheel, steer=3 or track=7-25. Repeat it."""
    unit: UseAppendAction[tuple[str, ...]] = ()
    """The unit of an SCR log's column, where the log cannot show it: speed=m/s, accel=%, or a factor that gives SCR's
    unit, such as rpm=10000. Repeat it."""
    row_s: float | None = None
    """Seconds between a log's rows, if its own times are wrong, or if it has none and nothing else shows them."""
    draw_frames: bool = False
    """Give an SCR log the pictures that the game draws at each step's place and heading."""
    steps: int | None = None
    """Steps in each episode that a long log is cut into; if not given, the mode's own number, but an SCR log's
    laps stay whole. For demo.npz, how many frames each of its episodes has, if its past actions do not show it."""
    crop: Annotated[tuple[int, ...], arg(metavar="LEFT TOP WIDTH HEIGHT")] = ()
    """The part of a video that shows the road view, in pixels as a player shows them."""
    time: UseAppendAction[tuple[str, ...]] = ()
    """A stretch of a video to take, such as 90-130 or 1:30-2:10. Repeat it; the whole video if not given."""
    workers: int | None = None
    """Episodes to convert at once; one for each core if not given."""
    forward: Literal["positive", "negative"] | None = None
    """The sign of a DonkeyCar's throttle when it drives forward; the one that most of its records have if not given."""

    def __post_init__(self) -> None:
        conform(self)
        require_range(self, row_s=(0.001, 0.5), steps=(2, 20_000), workers=(1, MAX_WORKERS))
        if not all(abs(angle) <= 180 for angle in self.angles):
            refuse("--angles must be from -180 to 180 degrees")
        if self.crop and (len(self.crop) != 4 or min(self.crop) < 0 or min(self.crop[2:]) < MIN_CROP_PIXELS):
            refuse(f"--crop takes LEFT TOP WIDTH HEIGHT in pixels, with each side at least {MIN_CROP_PIXELS}")


@dataclass(frozen=True)
class ServeScrConfig:
    """Serve the SCR protocol on loopback, over the stock game.

    Given a command after `--`, run that instead, with a stand-in on its PATH for the `torcs` that it launches.
    """

    command: Positional[tuple[str, ...]] = ()
    """Such as: -- python agent.py"""
    track: str | None = None
    """Any TORCS track; g-track-1, or a command's race file's, if not given."""
    car: str | None = None
    """Any TORCS car; car1-trb1 if not given."""
    traffic: int | None = None
    """How many slower cars; none, or as many as a command's race file has, if not given."""
    laps: int | None = None
    """The race's length; no end, or a command's race file's, if not given."""
    clients: int | None = None
    """How many race each other, each on the next port; 1, or as many as a command's race file has, if not given."""
    port: int | None = None
    """The first client's UDP port; 0 for any that is free. 3001 if not given; a command gets both that and 3101."""
    game: Literal["championship", "gym-torcs"] | None = None
    """Steps of 0.02 s after a countdown; or of 0.2 s with none, on port 3101. If not given, the championship's, or the
    one that a command's port and flags belong to."""
    video: Path | None = None
    """An MP4 file to film the race into. Later races get numbered files beside it."""
    record: Path | None = None
    """A folder to add the clients' laps to, as demonstrations."""
    real_time: bool = False
    """Keep to the clock, and hold the last action if the client is late, instead of waiting for it."""
    noisy: bool = False
    """Add the competition's noise to the range finders."""
    fuel: bool = True
    """Burn fuel."""
    seed: int = 0
    """Fixes the traffic and the noise."""

    def __post_init__(self) -> None:
        conform(self)
        require_range(self, port=(0, 65_535), clients=(1, 10), laps=(1, 10_000), seed=(0, MAX_SEED))
        if self.command and self.port == 0:
            refuse("a command's client could not know which port was free: give --port the one that it uses")


def main() -> None:
    run({RecordConfig: "recorder.record:record_demos"})
