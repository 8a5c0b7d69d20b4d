"""The logs that SCR clients write: a row for each of the server's steps, with its sensors and the action."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from recorder.config import ImportConfig
from recorder.importing.drawing import drawn
from recorder.importing.log import Log, Maker, Notes, Place, drives
from recorder.importing.scr_angles import present_rays, stated_angles_deg
from recorder.importing.scr_columns import SPEED_UNITS
from recorder.importing.scr_fit import MIN_STEPS, Evidence, MisfitError, require_fit
from recorder.importing.scr_laps import PlacedEpisode, to_episodes
from recorder.importing.scr_physics import DOUBTFUL, FITS, Inquiry, Verdict
from recorder.importing.scr_rows import to_log
from recorder.importing.scr_sheets import is_log
from recorder.importing.scr_table import Table, read_parts, series_of
from recorder.importing.scr_units import DEGREE, SPEEDS
from recorder.importing.spool import Spool
from torcs_sim.errors import DriveError
from torcs_sim.install import find_torcs
from torcs_sim.locating import Estimate, estimate
from torcs_sim.race import STEP_S, Race
from torcs_sim.scr.messages import SIZES
from torcs_sim.tasks import DEFAULT_CAR, TASKS
from torcs_sim.track import Track

NAME = "an SCR client's log"
CONVERSION = "2"  # in the setup of its episodes; those without it were cut otherwise, and hold no place
CARRIED_LINES = 1000  # an episode that ends this near the end of a part may go on in the next
UNIT_NAMES = {factor: f"in {name}" for name, factor in SPEED_UNITS.items()} | {DEGREE: "in degrees", 0.01: "in percent"}


def recognises(path: Path) -> bool:
    return path.is_file() and is_log(path)


def read_all(paths: Sequence[Path], config: ImportConfig, notes: Notes) -> Iterable[tuple[Path, Maker]]:
    """Together, since a log that does not fit the track or the car is a stray only if the others do."""
    try:
        return _read_all(paths, config, notes)
    except MisfitError as error:
        if not error.settled or any(getattr(config, option) for option in error.settled):
            raise
        vars(notes).update(vars(Notes()))
        notes.converted(f"The driving fits only {' and '.join(error.settled.values())}")
        return read_all(paths, replace(config, **error.settled), notes)  # type: ignore[arg-type]


def _read_all(paths: Sequence[Path], config: ImportConfig, notes: Notes) -> Iterable[tuple[Path, Maker]]:
    cut = {"steps": str(config.steps)} if config.steps else {}  # so that pieces do not join the laps that they repeat
    place = Place.of(config, "scr", notes, in_torcs=True, conversion=CONVERSION, **cut)
    name, car = config.track or TASKS[place.mode].default_track, config.car or DEFAULT_CAR
    if config.draw_frames:
        if place.mode == "pass" or config.traffic:
            raise DriveError(
                "a log does not say where other cars were, so they cannot be drawn: leave --draw-frames out"
            )
        notes.converted(
            "The frames were drawn from each step's place and heading, with no other cars, and are marked so"
        )
    with closing(Race(name, None)) if config.draw_frames or _has_torcs() else nullcontext() as race:
        spool = Spool()
        logs = [LogReader(path, config, place, race.track if race else None, spool, notes) for path in paths]
        if race:
            require_fit([log.evidence for log in logs], race, car)
    for log in (log for log in logs if log.verdict.doubt):
        raise DriveError(f"{log.path}: {log.verdict.doubt}")
    makers = [maker for log in logs for maker in log.makers]
    sources = [log.path for log in logs for _ in log.makers]
    return zip(sources, drawn(makers, name, car) if config.draw_frames and makers else makers, strict=True)


def _has_torcs() -> bool:
    try:
        return bool(find_torcs())
    except DriveError:
        return False


class LogReader:
    """Reads one log, a part at a time. The first part settles how; the episodes wait in the spool."""

    def __init__(
        self, path: Path, config: ImportConfig, place: Place, track: Track | None, spool: Spool, notes: Notes
    ) -> None:
        self.path, self._config, self._place, self._track, self._notes = path, config, place, track, notes
        self.makers: list[Maker] = []
        self._longest = 0, math.nan, math.nan  # the steps and the misfits of the longest drive that has them
        parts = read_parts(path, config, notes)
        self.verdict = Inquiry(first := next(parts), track, config.row_s).verdict()
        _tell(first, self.verdict, notes)
        carried = None
        for index, table in enumerate(itertools.chain([first], parts)):
            table = table.following(*carried) if carried else table
            log = to_log(table, self.verdict.reading, place.mode, track, notes)
            episodes, carried = list(self._episodes(log)), None
            if not index:
                retry = partial(_misfit_on, path, config)
                self.evidence = Evidence.of(path, log.readings, *self._longest, self.verdict.knows_angles, retry)
            if episodes and not table.is_last and table.lines[-1] - episodes[-1].lines[1] < CARRIED_LINES:
                carried = table, episodes.pop().lines[0]
            self.makers += [spool.keep([episode]) for episode in episodes]

    def _episodes(self, log: Log) -> Iterator[PlacedEpisode]:
        for rows in drives(log, self._place.steps, self._notes):
            readings = {name: values[rows] for name, values in log.readings.items()}
            placed = estimate(readings, log.angles_deg, self._track, STEP_S) if self._track else Estimate()
            if placed.misfit >= 0:
                self._longest = max(self._longest, (len(rows), placed.misfit, placed.worst_ray))
            lines = range(log.lines[rows[0]], log.lines[rows[-1]] + 1)
            if self.verdict.misfit <= FITS and placed.misfit > DOUBTFUL and len(rows) >= MIN_STEPS:
                self._notes.left_out(self.path, lines, "its range finders do not fit this track, as the rest's do")
            elif self._config.draw_frames and not placed.poses:
                self._notes.left_out(self.path, lines, "nothing shows where the car was, so it cannot be drawn")
            else:
                by_lap = self._place.mode == "lap" and not self._config.steps
                yield from to_episodes(log, rows, placed.poses, self._place, self._track, by_lap, self._notes)


def _misfit_on(path: Path, config: ImportConfig) -> Callable[[Track], float]:
    table = next(read_parts(path, config, Notes()))
    return lambda track: Inquiry(table, track, config.row_s).misfit()


def _tell(table: Table, verdict: Verdict, notes: Notes) -> None:
    reading, present = verdict.reading, set(map(series_of, table.columns))
    if missing := [name for name in SIZES if name not in present]:
        notes.converted(f"Not in the log: {', '.join(missing)}")
    for name, factor in reading.all_factors.items():
        if name in present and name not in SPEEDS[1:] and factor != 1:
            unit = UNIT_NAMES.get(abs(factor), "in another unit") if abs(factor) != 1 else ""
            how = " and ".join(filter(None, [unit, "of the other sign" * (factor < 0)]))
            converted = f"Its {'speed' if name == 'speedX' else name} was {how}: it was multiplied by {factor:.4g}"
            notes.converted(converted if factor else f"Left out: {name}, whose numbers do not fit the driving")
    if not reading.row_s and ("curLapTime" not in present or reading.factors.get("curLapTime") == 0):
        notes.converted(f"Without curLapTime, the distance driven shows that a row is {reading.pace.tick_s:.3g} s")
    if (rays := present_rays(table.columns)) and reading.angles_deg != stated_angles_deg(table):
        angles = " ".join(f"{reading.angles_deg[ray]:g}" for ray in rays)
        notes.converted(f"The range finders' readings fit --angles {angles}")
