"""The Udacity simulator's driving_log.csv: three images' paths, steering, throttle, brake and speed."""

import itertools
import math
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path, PureWindowsPath

import numpy as np

from recorder.config import ImportConfig
from recorder.importing.log import Log, Maker, Notes, Place, find_images, to_makers
from recorder.importing.text import SAMPLE_LINES, SUFFIXES, number, read_lines, read_rows
from torcs_sim.errors import DriveError

NAME = "the Udacity simulator's log"
HEADINGS = "center", "steering", "throttle", "brake", "speed"
SAMPLE_S, MPS_PER_MPH = 1 / 15, 0.44704
_IMAGE = re.compile(r"\.(jpe?g|png)$", re.IGNORECASE)
_STAMP = re.compile(r"\d{4}(_\d\d){5}_\d{3}")
_WHOLE, _FRACTION = re.compile(r"-?(0|[1-9]\d*)(E-\d+)?", re.IGNORECASE), re.compile(r"\d*[1-9](E-\d+)?", re.IGNORECASE)


def recognises(path: Path) -> bool:
    if not (path.is_file() and path.suffix.lower() in SUFFIXES):
        return False
    if not re.search(r"\.(jpe?g|png)", "".join(itertools.islice(read_lines(path), 2 * SAMPLE_LINES)).lower()):
        return False
    rows = itertools.islice(read_rows(path), SAMPLE_LINES)
    return any(_IMAGE.search(cell) for row in rows for cell in row.cells[:7])


def read(path: Path, config: ImportConfig, notes: Notes) -> list[Maker]:
    named, numbers, places, headings, place = [], [], [], None, -1
    for line, cells, _ in read_rows(path):
        folded = [cell.lower().replace("centre", "center").removesuffix("angle").strip("_ ") for cell in cells]
        images = [index for index, cell in enumerate(cells) if _IMAGE.search(cell)]
        if set(HEADINGS) <= set(folded):
            headings = folded
            continue
        if not images and place < 0:
            continue  # a title
        place += 1
        if headings and len(cells) == len(headings):
            image, *rest = (cells[headings.index(name)] for name in HEADINGS)
        else:
            image, rest = cells[min(images, default=0)], cells[max(images, default=len(cells)) + 1 :]
        if len(readings := read_numbers(rest)) != 1:
            why = (
                "its decimal commas can be read in several ways"
                if readings
                else f"the row is cut off or damaged: it ends in {rest}, not four numbers"
            )
            notes.left_out(path, [line], why)
            continue
        named.append((line, PureWindowsPath(image).name))  # it splits at both kinds of slash
        numbers.append(readings[0])
        places.append(place)

    folders = [path.parent, *(each for each in path.parent.iterdir() if each.name.lower() == "img")]
    files = find_images(path, named, folders, notes)
    if named and not any(files):
        raise DriveError(f"{path}, line {named[0][0]}: {named[0][1]} is missing, as are all: put IMG/ beside the log")
    keep = np.array([file is not None for file in files], bool)
    steering, throttle, brake, speed_mph = np.array(numbers).reshape(-1, 4)[keep].T
    notes.converted("Steering changed sign, to left positive; speed went from mph to m/s")
    notes.converted("The centre images became 110×200 frames; the side ones are not used")
    notes.converted("Missing: sensors, sideways and vertical velocity, and damage")
    log = Log(
        path,
        np.array([line for line, _ in named], int)[keep],
        _times_s([file.name for file in files if file], np.array(places)[keep], config.row_s),
        np.column_stack([-steering, throttle, brake]),
        MPS_PER_MPH * speed_mph,
        images=[file for file in files if file],
    )
    return to_makers(log, Place.of(config, "udacity", notes, in_torcs=False), notes)


def read_numbers(cells: Sequence[str]) -> list[list[float]]:
    """The ways to read four numbers. Where the decimal mark is a comma, the simulator splits some over two cells."""
    if len(cells) == 4:
        return [values] if not math.isnan(sum(values := list(map(number, cells)))) else []
    ways = []
    for widths in itertools.product((1, 2), repeat=4):
        ends = list(itertools.accumulate(widths))
        pieces = [cells[end - width : end] for end, width in zip(ends, widths, strict=True)]
        if ends[-1] != len(cells):
            continue
        # It writes no leading or trailing zeros, and the throttle and the brake are two halves of one axis.
        if all(_WHOLE.fullmatch(whole) and all(map(_FRACTION.fullmatch, rest)) for whole, *rest in pieces):
            steering, throttle, brake, speed = values = [number(".".join(each)) for each in pieces]
            if abs(steering) <= 1 and 0 <= throttle <= 1 and 0 <= brake <= 1 and not throttle * brake and speed >= 0:
                ways.append(values)
    return [each for each in ways if each[3] % 1] or ways  # a speed is hardly ever whole


def _times_s(names: Sequence[str], places: np.ndarray, row_s: float | None) -> np.ndarray:
    """From the images' names, which hold the time of day."""
    stamps = [_STAMP.search(name) for name in names]
    if not row_s and all(stamps):
        try:
            times = [datetime.strptime(stamp[0], "%Y_%m_%d_%H_%M_%S_%f") for stamp in stamps if stamp]
            return np.array([(each - times[0]).total_seconds() for each in times])
        except ValueError:
            pass
    return places * (row_s or SAMPLE_S)
