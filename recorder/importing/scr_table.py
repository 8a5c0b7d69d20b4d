"""From the cells of an SCR client's log to numbers under SCR's names."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from recorder.config import ImportConfig
from recorder.importing.log import Notes
from recorder.importing.scr_columns import (
    ACTIONS,
    CLOCKS,
    Assignment,
    assign_columns,
    match_heading,
    spread_headings,
    told_scales,
)
from recorder.importing.scr_guess import guess_columns
from recorder.importing.scr_sheets import Block, Sheet, read_plain, read_sheet
from recorder.importing.text import number
from torcs_sim.errors import DriveError
from torcs_sim.scr.messages import SIZES

PART_ROWS = 50_000  # of a long log, in memory at once
PLACE = "place"  # a column of our own: each row's place among the rows, counting those that were left out

Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Table:
    """The whole rows of a log, or of a part of one, in the log's own units."""

    path: Path
    lines: np.ndarray
    columns: Columns
    scales: Mapping[str, float]  # to SCR's units, where a heading or --unit states them
    angles_deg: tuple[float, ...]  # where the headings or --angles state them
    angles_told: bool  # by --angles
    is_last: bool = True

    def following(self, earlier: Table, first_line: int) -> Table:
        """With the rows of an earlier part before it, from that line on."""
        kept = earlier.lines >= first_line
        columns = {name: np.r_[earlier.columns[name][kept], values] for name, values in self.columns.items()}
        return replace(self, lines=np.r_[earlier.lines[kept], self.lines], columns=columns)


def series_of(name: str) -> str:
    return name.rstrip("0123456789")


def read_parts(path: Path, config: ImportConfig, notes: Notes) -> Iterator[Table]:
    sheet = read_sheet(path, notes)
    if not sheet.sample:
        raise DriveError(f"{path} has no rows of numbers: name a log that has")
    width = max(len(sheet.header.cells), Counter(len(row.cells) for row in sheet.sample).most_common(1)[0][0])
    headings = spread_headings(sheet.header.cells, width)
    sheet = sheet._replace(header=sheet.header._replace(cells=headings))
    told = config.column or ([] if headings else _guess(path, notes))
    found, _, angles_deg = _understand(path, sheet, width, replace(config, column=tuple(told)), notes)
    matches = {name: match_heading(headings[index]) for name, index in found.items() if index < len(headings)}
    scales = {name: match.scale for name, match in matches.items() if match and match.scale} | told_scales(config.unit)
    names = [each for name in found for each in _spread(name)]

    def table(blocks: list[np.ndarray], is_last: bool) -> Table:
        by_column = np.empty((2 + len(names), sum(map(len, blocks))))
        lines, *values = np.concatenate([block.T for block in blocks], 1, by_column) if blocks else by_column
        columns = dict(zip([PLACE, *names], values, strict=True))
        return Table(
            path, lines.astype(int), columns, scales, config.angles or angles_deg, bool(config.angles), is_last
        )

    blocks, places = list[np.ndarray](), 0
    for block in sheet.blocks:
        if sum(map(len, blocks)) >= PART_ROWS:
            yield table(blocks, is_last=False)
            blocks = []
        plain = read_plain(block, sheet.separator, width, list(found.values())) if len(names) == len(found) else None
        lines, numbers = plain or _read_closely(path, block, found, width, notes)
        blocks.append(np.column_stack([lines, places + np.arange(len(lines)), numbers])[np.isfinite(numbers).all(1)])
        places += len(lines)
    yield table(blocks, is_last=True)


def _spread(name: str) -> list[str]:
    """The plain name of a sensor with many numbers stands for a cell that holds them all."""
    return [f"{name}{place}" for place in range(SIZES[name])] if SIZES.get(name, 1) > 1 else [name]


def _read_closely(
    path: Path, block: Block, found: Mapping[str, int], width: int, notes: Notes
) -> tuple[np.ndarray, np.ndarray]:
    """Row by row. One that is not whole is named, and holds NaN."""
    sizes = [(index, SIZES.get(name, 1)) for name, index in found.items()]
    names, needed = [each for name in found for each in _spread(name)], 1 + max(found.values())
    lines, numbers, faults = [], [], defaultdict(list)
    for line, cells, written in block.rows:
        lines.append(line)
        if written < needed or len(cells) > width:
            faults[f"the row has {len(cells)} cells, not {width}"].append(line)
            numbers.append([math.nan] * len(names))
            continue
        cells += [""] * (needed - len(cells))
        parts = [part for index, size in sizes for part in _parts(cells[index], size)]
        try:
            values = list(map(float, parts))
        except ValueError, TypeError, OverflowError:
            values = list(map(_number, parts))
        numbers.append(values)
        if not math.isfinite(sum(values)):
            worst = int(np.isfinite(values).argmin())
            faults[f"its {names[worst]} is {_no_number(parts[worst])}"].append(line)
    for why, its_lines in faults.items():
        notes.left_out(path, its_lines, why)
    return np.array(lines), np.array(numbers).reshape(-1, len(names))


def _pieces(cell: Any) -> list[Any]:
    if isinstance(cell, str):
        return re.sub(r"[,;|()\[\]]|array", " ", cell).split()
    return cell if isinstance(cell, list) else [cell]


def _parts(cell: Any, size: int) -> Sequence[Any]:
    if size == 1:
        return (cell,)
    parts = _pieces(cell)
    return parts if len(parts) == size else [f"a list of {len(parts)}" if parts else ""] * size


def _number(cell: Any) -> float:
    """It may be a list or a tuple of one."""
    return number(re.sub(r"^\((.*),\)$", r"\1", str(cell).strip("[]")))


def _no_number(cell: Any) -> str:
    return "blank" if cell in ("", None) else f"{str(cell)[:20]!r}, which is no number"


def _understand(path: Path, sheet: Sheet, width: int, config: ImportConfig, notes: Notes) -> Assignment:
    """The column of each sensor and action, once nothing about the header is in doubt."""
    headings, where = sheet.header.cells, f"{path}, line {max(1, sheet.header.line)}"
    texts = _texts(sheet, width)
    try:
        found, unknown, angles_deg = assign_columns(headings, width, config.column, texts)
    except DriveError as error:
        raise DriveError(f"{where}: {error}") from None
    # Of the other clocks, one is enough, and none is needed beside the game's.
    spare = [name for name in CLOCKS if name in found][0 if "curLapTime" in found or config.row_s else 1 :]
    found = {name: index for name, index in found.items() if name not in spare}
    if found.keys() & ACTIONS and (lacking := [name for name in ACTIONS[:2] if name not in found]):
        way_out = f"--column {lacking[0]}={'NAME' if headings else 'NUMBER'}"
        raise DriveError(f"{where}: no column is called {lacking[0]}: name it with {way_out}")
    if not found.keys() - {*ACTIONS, *CLOCKS}:
        raise DriveError(f"{where}: no column is one of SCR's sensors: name them with --column")
    if width > len(headings) + 1 > 1 and max(found.values()) < width - 1:
        raise DriveError(
            f"{path}, line {sheet.sample[0].line}: {width} cells stand under {len(headings)} headings: "
            "if its numbers have decimal commas, save it with semicolons between them"
        )
    for name in (name for name, index in found.items() if index in texts):
        line, cell = texts[found[name]]
        raise DriveError(f"{path}, line {line}: its {name} is {_no_number(cell)}, as in most rows: fill in the column")
    for index in sorted({*unknown, *texts} - set(found.values())):
        heading = repr(headings[index]) if index < len(headings) else f"number {index + 1}"
        why = "holds no numbers" if index in texts else "is unknown (--column can name it)"
        notes.omissions.append(f"{where}: the column {heading} {why}")
    notes.converted(f"Columns: {_describe(found, headings)}")
    return Assignment(found, unknown, angles_deg)


def _guess(path: Path, notes: Notes) -> list[str]:
    """--column's words for a log without headings, as its driving shows them."""
    rows = [row.cells for block in itertools.islice(read_sheet(path, Notes()).blocks, 3) for row in block.rows]
    sizes = [len(_pieces(cell)) if _is_list(cell) else 1 for cell in rows[0]]
    origins = [index + 1 for index, size in enumerate(sizes) for _ in range(size)]
    whole = (zip(cells, sizes, strict=True) for cells in rows if len(cells) == len(sizes))
    numbers = [[_number(part) for cell, size in cells for part in _parts(cell, size)] for cells in whole]
    words = []
    for name, first in (found := guess_columns(np.array(numbers))).items():
        span = dict.fromkeys(map(str, (origins[first], origins[first + SIZES.get(name, 1) - 1])))
        words.append(f"{name}={'-'.join(span)}")
    options = " ".join(f"--column {word}" for word in words or ("steer=3", "track=7-25"))
    if not found:
        raise DriveError(f"{path} has no headings: name its columns by position, as in {options}")
    if lacking := [name for name in ACTIONS if name not in found]:
        raise DriveError(
            f"{path} has no headings, and its driving shows only {options}: "
            f"give those, and the columns of {', '.join(lacking)} if it has them"
        )
    notes.converted(f"Without headings, the driving shows {options}")
    return words


def _texts(sheet: Sheet, width: int) -> dict[int, tuple[int, Any]]:
    """The columns in which most cells are blank or words, each with the line and the content of one such cell."""
    rows, texts = sheet.sample[-5:], {}  # past the countdown, in which some clients leave their actions blank
    for index in range(width):
        cells = [(row.line, row.cells[index] if index < len(row.cells) else "") for row in rows]
        words = [(line, cell) for line, cell in cells if math.isnan(_number(cell)) and not _is_list(cell)]
        if len(words) > len(rows) / 2:
            texts[index] = words[0]
    return texts


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list) or len(re.findall(r"\d[,;|\s]+-?\d", str(cell))) > 1


def _describe(found: Mapping[str, int], headings: Sequence[str]) -> str:
    """The first of each series."""
    firsts = {series_of(name): index for name, index in sorted(found.items(), key=lambda each: -each[1])}
    theirs = {
        name: headings[index] if index < len(headings) else f"column {index + 1}" for name, index in firsts.items()
    }
    return ", ".join(
        name if heading == name else f"{name} from {heading}" for name, heading in reversed(theirs.items())
    )
