"""The CSV logs that SCR clients write: a row for each of the server's steps, with its sensors and the action."""

import re
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from recorder.config import ImportConfig
from recorder.importing.ledger import CONVERSION, destination, require_unconverted
from recorder.importing.log import MIN_GAP_S, Log, Maker, Notes, Place, drives
from recorder.importing.scr_columns import ACTIONS
from recorder.importing.scr_fit import Angles, Evidence, require_fit
from recorder.importing.scr_laps import STANDING_MPS, to_episodes
from recorder.importing.scr_table import SERVER_STEP_S, Columns, read_columns
from recorder.importing.text import SUFFIXES
from torcs_sim import sensors
from torcs_sim.errors import DriveError
from torcs_sim.install import find_torcs
from torcs_sim.race import MAX_START_MPS, Race
from torcs_sim.scr.messages import DEFAULT_ANGLES_DEG, SIZES, SNAKEOIL_ANGLES_DEG
from torcs_sim.tasks import DEFAULT_CAR, TASKS
from torcs_sim.track import Track

NAME = "an SCR client's log"
MAX_SPEED_JUMP_KMH = 25  # in one row; more is a restart or a crash
MAX_JUMP_M = 15.0  # along the track, beyond what a car can drive between two rows
USUAL_ANGLES_DEG = sensors.ANGLES_DEG, DEFAULT_ANGLES_DEG, SNAKEOIL_ANGLES_DEG
ANGLES_TOLERANCE = 0.03


def recognises(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in SUFFIXES


def read_all(paths: Sequence[Path], config: ImportConfig, notes: Notes) -> dict[Path, list[Maker]]:
    """Together, since a log that does not fit the track or the car is a stray only if the others do."""
    place = Place.of(config, "scr", notes, in_torcs=True, conversion=CONVERSION)
    name = config.track or TASKS[place.mode].default_track
    with closing(Race(name, None)) if _has_torcs() else nullcontext() as race:
        track = race.track if race else None
        logs = [_read(path, config, place.mode, track, notes) for path in paths]
        all_drives = [drives(log, place, notes) for log in logs]
        evidence = [_evidence(log, rows, config.angles) for log, rows in zip(logs, all_drives, strict=True)]
        fitting = require_fit(evidence, race, config.car or DEFAULT_CAR) if race else [None] * len(logs)

    makers: dict[Path, list[Maker]] = {}
    by_lap = place.mode == "lap" and not config.steps
    for log, its_drives, its_evidence, angles_deg in zip(logs, all_drives, evidence, fitting, strict=True):
        if its_drives:
            require_unconverted(destination(config), log)
            aimed = replace(log, angles_deg=_angles_deg(its_evidence, angles_deg, config.angles, notes))
            makers[log.path] = [partial(to_episodes, aimed, rows, place, track, by_lap, notes) for rows in its_drives]
    return makers


def _has_torcs() -> bool:
    try:
        return bool(find_torcs())
    except DriveError:
        return False


def _read(path: Path, config: ImportConfig, mode: str, track: Track | None, notes: Notes) -> Log:
    lines, places, columns = read_columns(path, config, notes)
    _require_scr_units(path, columns)
    actions = _actions(columns, notes)
    readings = {name: columns[name] for name in sensors.UNITS if name in columns}
    if missing := [name for name in SIZES if not any(re.fullmatch(rf"{name}\d*", each) for each in readings)]:
        notes.converted(f"Not in the log: {', '.join(missing)}")
    if config.row_s or "curLapTime" not in columns:
        times_s = places * (config.row_s or SERVER_STEP_S)
        if not config.row_s:
            notes.converted(f"Without curLapTime, a row is taken for {SERVER_STEP_S} s (--row-s says otherwise)")
    else:
        times_s = _race_times_s(columns)

    keep = _driving(path, lines, columns, mode, notes)
    kept = {name: values[keep] for name, values in readings.items()}
    return Log(
        path,
        lines[keep],
        times_s[keep],
        None if actions is None else actions[keep],
        kept["speedX"] / 3.6 if "speedX" in kept else None,
        kept,
        breaks=_jumps(kept, times_s[keep], track, crashes=mode != "lap"),
    )


def _race_times_s(columns: Columns) -> np.ndarray:
    """The lap's clock begins again at the line, which a car crosses moving, and at a restart, where it stands."""
    times_s = columns["curLapTime"]
    gaps_s = np.diff(times_s, prepend=times_s[:1])
    row_s = np.median(gaps_s[gaps_s > 0]) if (gaps_s > 0).any() else 0
    moving = columns.get("speedX", np.inf) > 3.6 * STANDING_MPS
    at_line = (gaps_s < 0) & (times_s >= 0) & (times_s <= max(MIN_GAP_S, 2.5 * row_s)) & moving
    return times_s + np.cumsum(np.where(at_line, row_s - gaps_s, 0))


def _driving(path: Path, lines: np.ndarray, columns: Columns, mode: str, notes: Notes) -> np.ndarray:
    """Which rows to keep. A lap keeps its kerbs and its mishaps, which training tells apart."""
    zeros = np.zeros(len(lines))
    keep = columns.get("curLapTime", zeros) >= 0
    if not keep.all():
        notes.converted("Left out: the countdown, in every log that has one")
    if mode != "lap":
        for why, unwanted in {
            "off the road": abs(columns.get("trackPos", zeros)) > 1,
            "in reverse": (columns.get("gear", zeros) < 0) | (columns.get("speedX", zeros) < -3),
        }.items():
            notes.left_out(path, lines[unwanted & keep], why)
            keep &= ~unwanted
    return keep


def _jumps(readings: Columns, times_s: np.ndarray, track: Track | None, crashes: bool) -> np.ndarray:
    """True for each row in which the car was put somewhere else; and if asked, for each in which it crashed."""

    def change(values: np.ndarray) -> np.ndarray:
        return abs(np.diff(values, prepend=values[:1]))

    zeros = np.zeros(len(times_s))
    from_start_m, speeds_kmh = readings.get("distFromStart", zeros), readings.get("speedX", zeros)
    length_m = track.length_m if track else from_start_m.max(initial=0)
    moved_m = np.minimum(change(from_start_m), length_m - change(from_start_m))
    if "distFromStart" not in readings:
        moved_m = change(readings.get("distRaced", zeros))
    jolted = change(speeds_kmh) > MAX_SPEED_JUMP_KMH
    if not crashes:  # a standstill is then the only sign of a restart, in a log with neither clock nor place
        jolted &= (abs(speeds_kmh) < 1) & readings.keys().isdisjoint({"curLapTime", "distFromStart", "distRaced"})
    return jolted | (moved_m > MAX_JUMP_M + MAX_START_MPS * change(times_s))


def _require_scr_units(path: Path, columns: Columns) -> None:
    def largest(*names: str) -> float:
        return max((abs(columns[name]).max(initial=0) for name in names if name in columns), default=0)

    ranges = [name for name in columns if re.fullmatch(r"track\d+", name)]
    for wrong, what in (
        (ranges and 0 < largest(*ranges) <= 1, "range finders never pass 1, so they are not in metres"),
        *(
            (np.mean(abs(columns[name]) > 1.5) > 0.05, f"{name} is often far past 1, which is its limit")
            for name in ACTIONS
            if len(columns.get(name, ()))
        ),
        (largest("angle") > 3.15, "angle passes π, so it is not in radians"),
        (0 < largest("speedX") < 1.5 and len(columns["speedX"]) > 500, "speed never passes 1.5, so it is not in km/h"),
    ):
        if wrong:
            raise DriveError(f"{path}: its {what}: convert it back to SCR's own units")


def _actions(columns: Columns, notes: Notes) -> np.ndarray | None:
    if "steer" not in columns:
        notes.converted(
            "No column is an action, so training will learn from the sensors alone, by GAIfO "
            "(if there are actions, name them: --column steer=NAME --column accel=NAME --column brake=NAME)"
        )
        return None
    steer, accel = columns["steer"], columns["accel"]
    if "brake" not in columns:
        notes.converted("Missing: brake, for which accel below 0 stands")
    actions = np.column_stack([steer, accel, columns.get("brake", -accel)])
    if (abs(actions) > 1).any():
        notes.converted("Actions beyond their ranges were clipped, as the server clips them")
    return actions.clip([-1, 0, 0], 1)


def _evidence(log: Log, its_drives: Sequence[np.ndarray], told: Sequence[float]) -> Evidence:
    longest = max(its_drives, key=len, default=np.zeros(0, int))
    drive = {name: values[longest] for name, values in log.readings.items()}
    known = _known_angles_deg(log.path, log.readings, told)
    return Evidence(log.path, log.readings, drive, [known] if known else USUAL_ANGLES_DEG)


def _angles_deg(log: Evidence, fitting: Angles | None, told: Sequence[float], notes: Notes) -> Angles:
    """The only ones possible, or else those that fit the track."""
    if not (angles_deg := fitting if log.possible_angles_deg[1:] else log.possible_angles_deg[0]):
        raise DriveError(
            f"{log.path} does not show where its range finders pointed: give the client's with --angles -90 -75 ..."
        )
    if not told and any(name.removeprefix("track").isdecimal() for name in log.readings):
        notes.converted(f"The range finders' readings fit --angles {' '.join(f'{each:g}' for each in angles_deg)}")
    return angles_deg


def _known_angles_deg(path: Path, readings: Columns, told: Sequence[float]) -> Angles | None:
    """As told; or the usual set whose outer rays fit the log, if they often meet a straight edge."""
    present = [index for index in range(SIZES["track"]) if len(readings.get(f"track{index}", ()))]
    if len(told) == SIZES["track"] or not present:
        return tuple(told or sensors.ANGLES_DEG)
    if len(told) == len(present):
        return tuple((dict(enumerate(sensors.ANGLES_DEG)) | dict(zip(present, told, strict=True))).values())
    if told:
        raise DriveError(f"{path} has {len(present)} range finders, but --angles gives {len(told)}: give one for each")
    sides = [[index for index in outer if index in present] for outer in (range(4), range(15, 19))]
    if sides := [side for side in sides if len(side) > 1]:
        logs = {index: np.log(readings[f"track{index}"].clip(0.01)) for side in sides for index in side}

        def misfit(angles_deg: Sequence[float]) -> float:
            """Across the road, every ray of a side reaches equally far."""
            across = [
                [logs[index] + np.log(abs(np.sin(np.radians(angles_deg[index])))) for index in side] for side in sides
            ]
            return np.quantile(np.mean([np.std(each, 0) for each in across], 0), 0.2)

        if misfit(best := min(USUAL_ANGLES_DEG, key=misfit)) < ANGLES_TOLERANCE:
            return tuple(best)
    return None
