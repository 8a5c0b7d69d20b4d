"""Tables of text, as programs and spreadsheets in any country save them."""

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torcs_sim.errors import DriveError

SUFFIXES = ".csv", ".tsv", ".txt", ".log"
SEPARATORS = ";\t|, "  # by preference: beside any of the first three, a comma is a decimal one
SAMPLE_LINES = 60
MAX_BYTES = 2 * 1024**3
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:[ '\u00a0\u202f]\d{3})+(?:[.,]\d*)?")

_ACCOUNTS_NEGATIVE = re.compile(r"\((\d[^()]*)\)|(\d.*\d|\d)-")  # (0.5) or 0.5-


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped, and without the empty ones at the end
    width: int = 0  # with those


def read_lines(path: Path) -> Iterator[str]:
    if path.stat().st_size > MAX_BYTES:
        raise DriveError(f"{path} is over {MAX_BYTES >> 30} GB: split it into several files")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if "\0" in (first := file.readline())[:80]:
            raise DriveError(f"{path} is not UTF-8 text: save it as CSV in UTF-8")
        yield first
        yield from file


def read_rows(path: Path) -> Iterator[Row]:
    """The rows that are not empty."""
    lines = read_lines(path)
    sample = list(itertools.islice(lines, SAMPLE_LINES))
    return split(path, itertools.chain(sample, lines), find_separator(sample))


def split(path: Path, lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            width, cells = len(cells), list(map(str.strip, cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(first_line - 1 + reader.line_num, cells, width)
    except csv.Error as error:
        raise DriveError(f"{path}, line {first_line - 1 + reader.line_num}: {error}: mend or remove it") from None


def number(cell: str) -> float:
    """NaN for anything but a finite number, with a decimal point or comma."""
    try:
        value = float(cell)
    except ValueError:
        if cell.lower() in ("true", "false"):  # a key that stands for a pedal
            return float(cell.lower() == "true")
        if negative := _ACCOUNTS_NEGATIVE.fullmatch(cell):
            return -number(negative[1] or negative[2])
        plain = re.sub(r"[^-+\d.,]", "", cell) if _GROUPED.fullmatch(cell) else cell.replace("−", "-")
        if "." in plain and "," in plain:  # the earlier one groups thousands
            plain = plain.replace(min(".,", key=plain.index), "")
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            return math.nan
    return value if math.isfinite(value) else math.nan


def find_separator(lines: list[str]) -> str:
    """The first that most lines have several of."""
    filled = [line[: csv.field_size_limit() // SAMPLE_LINES] for line in lines if line.strip()]
    for separator in SEPARATORS:
        widths = Counter(len(cells) > 2 for cells in csv.reader(filled, delimiter=separator, skipinitialspace=True))
        if widths[True] >= max(1, widths[False]):
            return separator
    return ","
