"""DonkeyCar's tubs, as version 4 and later write them: a manifest, catalogs of records, and images."""

import json
import math
from pathlib import Path, PureWindowsPath

import numpy as np

from recorder.config import ImportConfig
from recorder.importing.log import Log, Maker, Notes, Place, find_images, to_makers
from torcs_sim.errors import DriveError

NAME = "a DonkeyCar tub"
MANIFEST = "manifest.json"
LOOP_S, FASTEST_LOOP_S = 0.05, 0.012


def recognises(path: Path) -> bool:
    if (path / "meta.json").is_file() and any(path.glob("record_*.json")):
        raise DriveError(f"{path} is a tub of DonkeyCar 3 or earlier: convert it with DonkeyCar's convert_to_tub_v2.py")
    return (path / MANIFEST).is_file() and any(path.glob("*.catalog"))


def read(path: Path, config: ImportConfig, notes: Notes) -> list[Maker]:
    try:
        catalogs = json.loads([line for line in _lines(path / MANIFEST) if line.strip()][4])
        files, deleted = [path / Path(name).name for name in catalogs["paths"]], set(catalogs["deleted_indexes"])
    except IndexError, KeyError, TypeError, ValueError:
        raise DriveError(f"{path / MANIFEST}, line 5: it does not list the catalogs: restore the file") from None
    notes.converted("Steering changed sign, to left positive; throttle below 0 became the brake")
    notes.converted("The images became 110×200 frames, less their tops")
    notes.converted("Missing: sensors, velocity and damage")
    place = Place.of(config, "donkeycar", notes, in_torcs=False)
    logs = [_read_catalog(file, deleted, config.row_s, notes) for file in files]
    return [maker for log in logs for maker in to_makers(log, place, notes)]


def _read_catalog(path: Path, deleted: set[int], row_s: float | None, notes: Notes) -> Log:
    named, rows, unwanted = [], [], {"deleted in the tub": list[int](), "driven by a pilot": list[int]()}
    for line, text in enumerate(_lines(path), 1):
        try:
            record = json.loads(text)
            row = [float(record[key]) for key in ("_index", "_timestamp_ms", "user/angle", "user/throttle")]
            image = PureWindowsPath(record["cam/image_array"]).name
            if not math.isfinite(sum(row)):
                raise ValueError
        except KeyError, TypeError, ValueError:
            notes.left_out(
                path, [line] if text.strip() else [], "the record is cut off, or lacks its image or controls"
            )
            continue
        if row[0] in deleted or record.get("user/mode", "user") != "user":
            unwanted["deleted in the tub" if row[0] in deleted else "driven by a pilot"].append(line)
        else:
            named.append((line, image))
            rows.append(row)
    for why, lines in unwanted.items():
        notes.left_out(path, lines, why)

    images = find_images(path, named, [path.parent / "images"], notes)
    keep = np.array([image is not None for image in images], bool)
    indexes, times_ms, angle, throttle = np.array(rows).reshape(-1, 4)[keep].T
    if not row_s and len(times_ms) > 1 and np.median(np.diff(times_ms)) < 1000 * FASTEST_LOOP_S:
        notes.converted(f"Its times are not a drive's, so a record is taken for {LOOP_S} s (--row-s says otherwise)")
        row_s = LOOP_S
    return Log(
        path,
        np.array([line for line, _ in named], int)[keep],
        indexes * row_s if row_s else times_ms / 1000,
        np.column_stack([-angle, throttle.clip(0), (-throttle).clip(0)]),
        images=[image for image in images if image],
    )


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").splitlines()
