"""The forms in which SCR clients write their logs, each read as headings above rows of cells."""

import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recorder.importing import text
from recorder.importing.log import Notes
from recorder.importing.scr_columns import ACTIONS, match_heading
from recorder.importing.text import SAMPLE_LINES, Row, number
from torcs_sim.errors import DriveError
from torcs_sim.scr import messages

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"
MAX_JSON_BYTES = 256 * 1024**2  # of one list, which has to be read whole
BLOCK_LINES = 2048
MIN_NAMES = 3
MAX_SPREAD = 5  # a list no longer than this, such as an action, gets a column for each of its numbers
_BRACKETS = re.compile(r'"[^"]*"|((?:[a-z.]+\()?[(\[][^()\[\]"]*[,; ][^()\[\]"]*[)\]]\)?)')


class Block(NamedTuple):
    rows: Iterable[Row]
    lines: Sequence[str] = ()  # the same rows as text, if NumPy may be able to read that, which is far quicker
    first_line: int = 1


class Sheet(NamedTuple):
    header: Row
    sample: list[Row]  # the first rows below it
    blocks: Iterator[Block]  # all of them
    separator: str = ","


def is_log(path: Path) -> bool:
    """A folder of logs often has other JSON in it."""
    if path.suffix.lower() not in JSON_SUFFIXES:
        return path.suffix.lower() in (*text.SUFFIXES, ".dat", ".data")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        keys = re.findall(r'"([^"]+)"\s*:\s*"?[-\d\[]', opening := file.read(1 << 20))
    return _count_names(set(keys)) >= MIN_NAMES and len(re.findall(r'\d"?[,\s\]}]', opening[:10_000])) > SAMPLE_LINES


def read_sheet(path: Path, notes: Notes) -> Sheet:
    lines = text.read_lines(path)
    opening = list(itertools.islice(lines, SAMPLE_LINES))
    everything = itertools.chain(opening, lines)
    if path.suffix.lower() in JSON_SUFFIXES or sum(line.startswith('{"') for line in opening) > len(opening) / 2:
        return _of_records(_json_records(path, opening, everything, notes))
    if sum(line.count("(") > MIN_NAMES and _count_names(_groups(line)) >= MIN_NAMES for line in opening[:9]) > 1:
        return _of_records((line, _groups(each)) for line, each in enumerate(everything, 1))
    return _of_text(path, opening, everything)


def read_plain(
    block: Block, separator: str, width: int, columns: Sequence[int]
) -> tuple[np.ndarray, np.ndarray] | None:
    """The lines and their numbers in those columns; or None if any row needs a closer look."""
    counts = np.array([line.count(separator) if len(line) > 1 else -1 for line in block.lines], int)
    filled = np.flatnonzero(counts >= 0)
    if not len(filled) or counts[filled].min() != counts.max() or counts.max() not in (width - 1, width):
        return None
    try:
        numbers = np.loadtxt(block.lines, delimiter=separator, comments=None, quotechar='"', usecols=columns, ndmin=2)
    except ValueError:
        return None
    return (block.first_line + filled, numbers) if len(numbers) == len(filled) and np.isfinite(numbers).all() else None


def _count_names(headings: Iterable[str]) -> int:
    return len({match.name for match in map(match_heading, headings) if match} & {*ACTIONS, *messages.SIZES})


def _of_text(path: Path, opening: list[str], lines: Iterator[str]) -> Sheet:
    separator = _separator(path, opening)
    rows = list(text.split(path, opening, separator))
    header = _find_header(rows)
    widths = Counter(len(row.cells) for row in rows if row.line > header.line)
    # A list that was written without quotes is one cell, unless each of its numbers has a heading.
    has_lists = widths and widths.most_common(1)[0][0] > len(header.cells) > 0 and _BRACKETS.search(_plain(opening[-1]))

    def rows_of(lines: Iterable[str], first_line: int) -> Iterator[Row]:
        lines = map(_plain, lines)
        if has_lists:
            lines = (_BRACKETS.sub(lambda cell: f'"{cell[1]}"' if cell[1] else cell[0], line) for line in lines)
        # Clients that append to a log repeat its header.
        return (row for row in text.split(path, lines, separator, first_line) if row.cells != header.cells)

    def blocks() -> Iterator[Block]:
        batches = itertools.batched(itertools.islice(lines, header.line, None), BLOCK_LINES, strict=False)
        for first_line, batch in zip(itertools.count(header.line + 1, BLOCK_LINES), batches, strict=False):
            yield Block(rows_of(batch, first_line), () if has_lists else batch, first_line)

    return Sheet(header, list(rows_of(opening[header.line :], header.line + 1)), blocks(), separator)


def _plain(line: str) -> str:
    """NumPy prints its type around each number of a list."""
    return re.sub(r"np\.\w+\(([^()]*)\)", r"\1", line) if "np." in line else line


def _separator(path: Path, opening: list[str]) -> str:
    """The one between the headings, since the rows may have another within their cells."""
    worded = [line[:5000] for line in opening if len(re.findall("[a-df-z]", line[:200], re.IGNORECASE)) > 9][:9]
    names = {
        separator: max((_count_names(line.split(separator)) for line in worded), default=0)
        for separator in text.SEPARATORS
    }
    best = max(names, key=names.__getitem__)
    if names[best] >= MIN_NAMES and best != " ":
        return best
    usual = text.find_separator(opening)
    return (
        ","
        if usual in ";|" and re.search(rf"(\.\d+,[^{usual}]*){{3}}", _BRACKETS.sub("", "".join(opening[-1:])))
        else usual
    )


def _find_header(opening: Sequence[Row]) -> Row:
    """The row with the most known headings; or else the last above the numbers. A title has no headings."""
    above = list(itertools.takewhile(lambda row: not _is_numbers(row), opening))
    worded = above + [row for row in opening[len(above) :] if row.cells[-1][0].isalpha() and not _is_numbers(row)]
    header = max(worded, key=lambda row: _count_names(row.cells), default=Row(0, []))
    if not _count_names(header.cells):
        header = [Row(0, []), *above][-1]
    below = [row for row in opening if row.line > header.line]
    if below and len(header.cells) < len(below[-1].cells) / 2 and _count_names(header.cells) < MIN_NAMES:
        return Row([header, *above][-1].line, [])
    return header


def _is_numbers(row: Row) -> bool:
    return sum(not math.isnan(number(cell)) for cell in row.cells[:9]) > len(row.cells[:9]) / 2


def _groups(line: str) -> dict[str, Any]:
    """SCR's own messages, as a client received and sent them."""
    return {name: each[0] if len(each) == 1 else each for name, each in messages.parse(line.encode()).items()}


def _json_records(path: Path, opening: list[str], lines: Iterator[str], notes: Notes) -> Iterator[tuple[int, Any]]:
    """One object on each line; or a list of objects, or an object of lists, anywhere in one document."""
    if sum(bool(re.fullmatch(r"\{.*\},?", line.strip())) for line in opening) > max(1, len(opening) / 2):
        for line, each in enumerate(lines, 1):
            try:
                yield line, json.loads(each := each.strip().strip(",[]"))
            except ValueError, RecursionError:
                notes.left_out(path, [line] if ":" in each else [], "the record is cut off or damaged")
        return
    if path.stat().st_size > MAX_JSON_BYTES:
        raise DriveError(f"{path} is one JSON document of over {MAX_JSON_BYTES >> 20} MB: write an object on each line")
    try:
        yield from enumerate(_records_within(json.loads("".join(lines))), 1)
    except (ValueError, RecursionError) as error:
        raise DriveError(f"{path} is not whole JSON ({error}): mend it, or write an object on each line") from None


def _records_within(document: Any) -> Iterator[Any]:
    if isinstance(document, list):
        for each in document:
            yield from list(_records_within(each)) or [each]
    elif isinstance(document, dict):
        lists = {key: each for key, each in document.items() if isinstance(each, list) and each}
        length = max(map(len, lists.values()), default=0)
        columns = {key: each for key, each in lists.items() if len(each) == length}
        if _count_names(columns) >= MIN_NAMES:
            yield from (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
        elif nested := [each for each in lists.values() if isinstance(each[0], dict)]:
            yield from _records_within(max(nested, key=len))


def _of_records(records: Iterable[tuple[int, Any]]) -> Sheet:
    steps = _joined((line, dict(_flattened(record, ""))) for line, record in records if isinstance(record, dict))
    opening = list(itertools.islice(steps, SAMPLE_LINES))
    keys = Counter(key for _, step in opening for key in step)
    headings = [key for key, times in keys.items() if times > len(opening) / 2]
    rows = (
        Row(line, [step.get(key, "") for key in headings], len(headings))
        for line, step in itertools.chain(opening, steps)
    )
    sample = list(itertools.islice(rows, SAMPLE_LINES))
    batches = itertools.batched(itertools.chain(sample, rows), BLOCK_LINES, strict=False)
    return Sheet(Row(opening[0][0] if opening else 0, headings), sample, map(Block, batches))


def _flattened(record: dict, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and len(value) == 1:
            yield prefix + key, value[0]
        elif isinstance(value, list) and len(value) <= MAX_SPREAD:
            yield from ((f"{prefix}{key}_{place}", each) for place, each in enumerate(value))
        else:
            yield prefix + key, value


def _joined(records: Iterable[tuple[int, dict]]) -> Iterator[tuple[int, dict]]:
    """Some clients write a step's action as a record of its own, after its state."""
    step: tuple[int, dict] | None = None
    for line, record in records:
        if step and len(record.keys() & step[1].keys()) < min(len(record), len(step[1])) / 2:
            step = step[0], record | step[1]
        elif record:
            yield from [step] if step else []
            step = line, record
    yield from [step] if step else []
