"""From the text of an SCR client's log to numbers under SCR's names."""

import itertools
import math
import re
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from recorder.config import ImportConfig
from recorder.importing.log import Notes
from recorder.importing.scr_columns import ACTIONS, CLOCKS, assign_columns, match_heading
from recorder.importing.text import SAMPLE_LINES, Row, number, read_rows
from torcs_sim.errors import DriveError
from torcs_sim.scr.messages import SIZES

SERVER_STEP_S = 0.02

Columns = Mapping[str, np.ndarray]


def read_columns(path: Path, config: ImportConfig, notes: Notes) -> tuple[np.ndarray, np.ndarray, Columns]:
    """Each whole row's line and its place among the rows, and the numbers by our names."""
    rows = read_rows(path)
    opening = list(itertools.islice(rows, SAMPLE_LINES))
    header = _find_header(opening)
    body = [row for row in opening if row.line > header.line]
    if not body:
        raise DriveError(f"{path} has no rows of numbers: name a log that has")
    width = max(len(header.cells), Counter(len(row.cells) for row in body).most_common(1)[0][0])
    found = _understand(path, header, body[0].line, width, config, notes)

    sizes = {name: SIZES.get(name, 1) for name in found}  # more than 1 if one cell holds them all
    names = [f"{name}{place}" if size > 1 else name for name, size in sizes.items() for place in range(size)]
    numbers, kept = array("d"), []
    data = (row for row in itertools.chain(body, rows) if row.cells != header.cells)  # clients that append repeat it
    for place, row in enumerate(data):
        if not max(found.values()) < len(row.cells) <= width:
            notes.left_out(path, [row.line], f"the row has {len(row.cells)} cells, not {width}")
            continue
        cells = [part for name, index in found.items() for part in _parts(row.cells[index], sizes[name])]
        if math.isnan(sum(values := list(map(number, cells)))):
            name, cell = next((name, cell) for name, cell in zip(names, cells, strict=True) if math.isnan(number(cell)))
            notes.left_out(path, [row.line], f"its {name} is {cell[:20]!r}, which is no number")
            continue
        numbers.extend(values)
        kept.append((row.line, place))
    lines, places = np.array(kept, int).reshape(-1, 2).T
    columns = dict(zip(names, np.array(numbers).reshape(-1, len(names)).T, strict=True))
    for name, index in found.items():
        if index < len(header.cells) and (match := match_heading(header.cells[index])) and match.scale != 1:
            columns[name] *= match.scale
            notes.converted(f"{header.cells[index]} was multiplied by {match.scale:.4g}, to SCR's unit")
    return lines, places, columns


def _find_header(opening: Sequence[Row]) -> Row:
    """The row with the most known headings; or else the last above the numbers, if there is one."""
    header = max(opening, key=lambda row: sum(map(bool, map(match_heading, row.cells))), default=Row(0, []))
    if not _is_numbers(header) and any(map(match_heading, header.cells)):
        return header
    return [Row(0, []), *itertools.takewhile(lambda row: not _is_numbers(row), opening)][-1]


def _understand(
    path: Path, header: Row, first_line: int, width: int, config: ImportConfig, notes: Notes
) -> dict[str, int]:
    """The column of each sensor and action, once nothing about the header is in doubt."""
    try:
        found, unknown = assign_columns(header.cells, width, config.column)
    except DriveError as error:
        raise DriveError(f"{path}, line {header.line}: {error}") from None
    only_sensors = found and found.keys().isdisjoint(ACTIONS)
    if not only_sensors and (lacking := [name for name in ACTIONS[:2] if name not in found]):
        way_out = f"--column {lacking[0]}={'NAME' if header.cells else 'NUMBER, for each column'}"
        raise DriveError(
            f"{path}, line {max(1, header.line)}: no column is called {lacking[0]}: name it with {way_out}"
        )
    if not set(found) - set(ACTIONS):
        raise DriveError(f"{path}, line {header.line}: no column is one of SCR's sensors: name them with --column")
    if width > len(header.cells) + 1 and header.cells:
        raise DriveError(
            f"{path}, line {first_line}: {width} cells stand under {len(header.cells)} headings: "
            "if its numbers have decimal commas, save it with semicolons between them"
        )
    matches = dict(enumerate(map(match_heading, header.cells)))
    spare = {
        match.name: header.cells[index]
        for index, match in matches.items()
        if match and index not in (*unknown, *found.values())
    }
    if (clock := next(filter(None, map(spare.get, CLOCKS)), None)) and "curLapTime" not in found and not config.row_s:
        raise DriveError(
            f"{path}, line {header.line}: {clock!r} may not be the game's time in seconds: "
            f"if it is, add --column 'curLapTime={clock}'; otherwise give --row-s ({SERVER_STEP_S} for a row a step)"
        )
    if spare:
        notes.converted(f"Not used: {', '.join(spare.values())}")
    for index in unknown:
        heading = repr(header.cells[index]) if index < len(header.cells) else f"number {index + 1}"
        notes.left_out(path, [header.line], f"the column {heading} is unknown (--column can name it)")
    notes.converted(f"Columns: {_describe(found, header.cells)}")
    return found


def _is_numbers(row: Row) -> bool:
    return sum(not math.isnan(number(cell)) for cell in row.cells) > len(row.cells) / 2


def _parts(cell: str, size: int) -> list[str]:
    if size == 1:
        return [cell]
    parts = re.split(r"[,;|\s]+", cell.strip("[]() "))
    return parts if len(parts) == size else [cell] * size


def _describe(found: Mapping[str, int], headings: Sequence[str]) -> str:
    """The first of each series."""
    firsts = {name.rstrip("0123456789"): index for name, index in sorted(found.items(), key=lambda each: -each[1])}
    theirs = {
        name: headings[index] if index < len(headings) else f"column {index + 1}" for name, index in firsts.items()
    }
    return ", ".join(
        name if heading == name else f"{name} from {heading}" for name, heading in reversed(theirs.items())
    )
