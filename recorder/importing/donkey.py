"""DonkeyCar's tubs. Version 4 and later write a manifest and catalogs; earlier ones, a file for each record."""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from recorder.config import ImportConfig
from recorder.importing.log import Log, Maker, Notes, Place, find_images, to_makers
from torcs_sim.errors import DriveError

NAME = "a DonkeyCar tub"
MANIFEST, EXCLUDED = "manifest.json", "exclude.json"
LOOP_S, FASTEST_LOOP_S = 0.05, 0.012
CLEAR_SHARE = 2 / 3  # of the records with any throttle: so many of one sign show which way is forward


def recognises(path: Path) -> bool:
    return path.is_dir() and (_has_catalogs(path) or bool(_record_files(path)))


def read(path: Path, config: ImportConfig, notes: Notes) -> list[Maker]:
    notes.converted("Steering changed sign, to left positive; throttle against the way forward became the brake")
    notes.converted("The images became 110×200 frames, less their tops")
    notes.converted("Missing: sensors, velocity and damage")
    logs = (_read_catalogs if _has_catalogs(path) else _read_record_files)(path, config.row_s, notes)
    throttles = [throttle for log in logs if log.actions is not None for throttle in log.actions[:, 1:]]
    details = {}
    if (config.forward or _forward(path, np.reshape(throttles, (-1, 2)), notes)) == "negative":
        details = {"forward": "negative"}  # its frames alone would pass for those of the tub read the other way
        logs = [replace(log, actions=log.actions[:, [0, 2, 1]]) for log in logs if log.actions is not None]
    place = Place.of(config, "donkeycar", notes, in_torcs=False, **details)
    return [maker for log in logs for maker in to_makers(log, place, notes)]


def _forward(path: Path, pedals: np.ndarray, notes: Notes) -> str:
    """It depends on how the car's motor is wired."""
    positive, negative = np.count_nonzero(pedals, axis=0)
    if positive >= CLEAR_SHARE * (positive + negative):
        return "positive"
    found = f"{path}: {negative:,} records have a negative throttle, and {positive:,} a positive one"
    if negative < CLEAR_SHARE * (positive + negative):
        raise DriveError(f"{found}: say which drives forward with --forward positive or --forward negative")
    notes.converted(f"{found}, so its throttle is reversed: negative is forward (--forward says otherwise)")
    return "negative"


def _has_catalogs(path: Path) -> bool:
    return (path / MANIFEST).is_file() and any(path.glob("*.catalog"))


def _record_files(path: Path) -> dict[int, Path]:
    matches = ((re.fullmatch(r"record_(\d{1,12})\.json", file.name, re.I), file) for file in path.iterdir())
    return dict(sorted((int(match[1]), file) for match, file in matches if match))


def _read_catalogs(path: Path, row_s: float | None, notes: Notes) -> list[Log]:
    try:
        catalogs = json.loads([line for line in _text(path / MANIFEST).splitlines() if line.strip()][4])
        files, deleted = [path / Path(name).name for name in catalogs["paths"]], set(catalogs["deleted_indexes"])
    except IndexError, KeyError, TypeError, ValueError:
        raise DriveError(f"{path / MANIFEST}, line 5: it does not list the catalogs: restore the file") from None
    lines = {file: enumerate(_text(file).splitlines(), 1) for file in files}
    return [_to_log(file, lines[file], deleted, path / "images", row_s, notes) for file in files]


def _read_record_files(path: Path, row_s: float | None, notes: Notes) -> list[Log]:
    try:
        deleted = set(json.loads(_text(path / EXCLUDED))) if (path / EXCLUDED).exists() else set()
    except TypeError, ValueError:
        raise DriveError(f"{path / EXCLUDED} is not a list of records' numbers: restore or remove it") from None
    notes.converted("It is a tub of DonkeyCar 3 or earlier, so line N stands for record_N.json")
    records = ((number, _text(file) or "{}") for number, file in _record_files(path).items())
    return [_to_log(path, records, deleted, path, row_s, notes)]


def _to_log(
    path: Path,
    records: Iterable[tuple[int, str]],
    deleted: Collection[int],
    images_folder: Path,
    row_s: float | None,
    notes: Notes,
) -> Log:
    """As if a positive throttle were forward."""
    named, rows, unwanted = [], [], {"deleted in the tub": list[int](), "driven by a pilot": list[int]()}
    for line, text in records:
        try:
            record = {"_index": line, **json.loads(text)}
            row = [float(record[key]) for key in ("_index", "user/angle", "user/throttle")]
            image = PureWindowsPath(record["cam/image_array"]).name
            if not math.isfinite(sum(row)):
                raise ValueError
        except KeyError, TypeError, ValueError:
            notes.left_out(
                path, [line] if text.strip() else [], "the record is cut off, or lacks its image or controls"
            )
            continue
        if row[0] in deleted or str(record.get("user/mode") or "user").strip().lower() != "user":
            unwanted["deleted in the tub" if row[0] in deleted else "driven by a pilot"].append(line)
        else:
            named.append((line, image))
            rows.append([*row, _time_s(record)])
    for why, lines in unwanted.items():
        notes.left_out(path, lines, why)

    images = find_images(path, named, [images_folder], notes)
    keep = np.array([image is not None for image in images], bool)
    indexes, angle, throttle, times_s = np.array(rows).reshape(-1, 4)[keep].T
    has_clock = np.isfinite(times_s).all() and (len(times_s) < 2 or np.median(np.diff(times_s)) >= FASTEST_LOOP_S)
    if not (row_s or has_clock):  # converting an older tub stamps each record with the time of its conversion
        raise DriveError(f"{path} lacks the times of its drive: give --row-s, which is {LOOP_S} at the usual 20 Hz")
    return Log(
        path,
        np.array([line for line, _ in named], int)[keep],
        indexes * row_s if row_s else times_s,
        np.column_stack([-angle, throttle.clip(0), (-throttle).clip(0)]),
        images=[image for image in images if image],
    )


def _time_s(record: Mapping[str, Any]) -> float:
    """Version 4 writes `_timestamp_ms`, 3 `milliseconds`, and some of 2 a date and time."""
    try:
        if (time_ms := record.get("_timestamp_ms", record.get("milliseconds"))) is not None:
            return float(time_ms) / 1000
        return datetime.fromisoformat(record["timestamp"]).timestamp()
    except KeyError, TypeError, ValueError:
        return math.nan


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace")
