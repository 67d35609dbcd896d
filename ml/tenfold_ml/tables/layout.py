"""Finding the table among a file's rows: its header, its body, and what lies around them."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Cells, Record, check_width, option, shown
from tenfold_ml.tables.gaps import VALUE_GAPS

HEAD_ROWS = 100
"""The header is looked for among this many rows."""

_BATCH_CELLS = 100_000
_FEWEST_BATCH_ROWS = 256
_NUMERIC = re.compile(r"\s*[-+−($€£]*\.?\d[\d.,:/ ']*(?:[eE]?[-+]?\d+)*[%)€-]*\s*")
_SUMMARY = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|average|mean)\s*:?", re.IGNORECASE)
_MOST_FOOTER_ROWS = 50


def lay_out(records: Iterable[Record], options: ReadOptions, unit: str) -> Cells:
    """The columns under the header, without titles, empty rows, totals and footnotes."""
    skipped, first = set(options.skip), options.header or 0
    rows = (
        (number, cells)
        for number, cells in records
        if number >= first and number not in skipped and any(map(str.strip, cells))
    )
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise InvalidInput(f"there is no {unit} {first}." if first else "the file is empty.")
    check_width(max(len(cells) for _, cells in head))
    notes = []
    if options.header == 0:
        header = (head[0][0], [""] * len(head[0][1]))
    else:
        if options.header and head[0][0] != options.header:
            raise InvalidInput(f"{unit} {options.header} is empty, so it cannot be the header.")
        at = 0 if options.header else _find_header(head, unit)
        header, head = head[at], head[at + 1 :]
        if at:
            notes.append(
                f"Took {unit} {header[0]} as the header and left out what is above it; "
                "`--header` names another."
            )
    names = list(header[1])
    while options.header != 0 and not names[-1].strip() and not _fills(head, len(names) - 1):
        names.pop()
    cells = _gather(names, _body(chain(head, rows), header, len(names), unit, notes), unit)
    cells.notes = notes
    _drop_footer(cells)
    return cells


def _fills(records: list[Record], column: int) -> bool:
    return any(column < len(cells) and cells[column].strip() for _, cells in records)


def _filled(cells: list[str]) -> set[int]:
    return {index for index, cell in enumerate(cells) if cell.strip()}


def _numeric(cells: list[str]) -> set[int]:
    return {index for index, cell in enumerate(cells) if _NUMERIC.fullmatch(cell[:100])}


def _find_header(head: list[Record], unit: str) -> int:
    """The first row that spans most of the table, or a fuller row of names just below it."""
    rows = [cells for _, cells in head]
    filled = [_filled(cells) for cells in rows]
    lower = filled[len(rows) // 2 :]
    used = set().union(*lower)
    numeric = set().union(*map(_numeric, rows[len(rows) // 2 :][:10])) if rows[1:] else set()
    # The first column may be an index, which has no name.
    named = used - {min(used)} or used
    spans = (i for i, cells in enumerate(filled) if len(cells) > len(used) / 2 or cells >= named)
    at = next(spans, 0)
    if numeric and not filled[at] >= named:
        for below in range(at + 1, len(rows) - 1):
            if len(filled[below]) > max(len(filled[at]), 2) and _numeric(rows[below]) & numeric:
                break
            if filled[below] >= named and _are_names(rows[below], numeric):
                at = below
                break
    numbers = sorted(_numeric(rows[at]) & numeric)
    if len(numbers) > len(numeric) / 2 and not _form_series([rows[at][i] for i in numbers]):
        line = head[at][0]
        raise InvalidInput(
            f"{unit} {line} holds values such as {shown(rows[at][numbers[0]])} where column names "
            f"were expected. If the table has no header, give {option('header', 0)}; if these are "
            f"its names, {option('header', line)}."
        )
    return at


def _are_names(cells: list[str], numeric: set[int]) -> bool:
    """Whether a row has a different word above each column of numbers."""
    words = {cells[index].strip() for index in numeric - _numeric(cells) if index < len(cells)}
    return len(words - VALUE_GAPS) == len(numeric)


def _form_series(names: list[str]) -> bool:
    """Whether numbers run like the names of columns do: 0, 1, 2, or years, or wavelengths."""
    try:
        values = np.array(names, dtype=float)
    except ValueError:
        return len(names) >= 3 and names == sorted(set(names)) and "-" in names[0][1:]
    steps = np.diff(values)
    if len(values) >= 10:
        return bool((steps > 0).all() or (steps < 0).all())
    return len(values) >= 2 and bool((steps == 1).all()) and (values[0] == 0 or len(values) > 2)


def _body(
    records: Iterable[Record], header: Record, width: int, unit: str, notes: list[str]
) -> Iterator[Record]:
    """The data rows, each with `width` cells."""

    def ragged(number: int, cells: list[str]) -> InvalidInput:
        count = max(_filled(cells)) + 1 if len(cells) > width else len(cells)
        return InvalidInput(
            f"{unit} {number} has {count} cell{'s' * (count != 1)}, and the header in {unit} "
            f"{header[0]} has {width}. Mend it (a value with a separator in it needs quotes), "
            f"leave it out with {option('skip', number)}, or set `--separator` or `--header`."
        )

    remarks: list[Record] = []
    repeats, names = 0, header[1]
    for number, cells in records:
        if len(cells) == 1 < width and len(remarks) < _MOST_FOOTER_ROWS:
            remarks.append((number, cells))
        elif remarks:
            raise ragged(*remarks[0])
        elif cells == names and width > 1:
            repeats += 1
        elif len(cells) == width:
            yield number, cells
        elif len(cells) > width and not any(map(str.strip, cells[width:])):
            yield number, cells[:width]
        else:
            raise ragged(number, cells)
    if repeats:
        notes.append(f"Left out {repeats:,} repeat{'s' * (repeats != 1)} of the header.")
    for number, cells in remarks:
        if _numeric(cells):
            raise ragged(number, cells)
        notes.append(f"Left out {unit} {number}, a remark below the table: {shown(cells[0])}.")


def _gather(names: list[str], body: Iterator[Record], unit: str) -> Cells:
    """Turn rows into columns, a batch at a time, so that few cells are ever Python objects."""
    width = len(names)
    chunks: list[list[pa.Array]] = [[] for _ in names]
    lines = array("q")
    while True:
        flat: list[str] = []
        for number, cells in islice(body, max(_BATCH_CELLS // width, _FEWEST_BATCH_ROWS)):
            lines.append(number)
            flat += cells
        if not flat:
            break
        rows = len(flat) // width
        by_column = pa.array(flat, pa.string()).take(
            np.arange(len(flat)).reshape(rows, -1).T.ravel()
        )
        for index, column in enumerate(chunks):
            column.append(by_column.slice(index * rows, rows))
    columns = [pa.chunked_array(column, pa.string()) for column in chunks]
    return Cells(names, columns, np.asarray(lines), unit)


def _drop_footer(cells: Cells) -> None:
    rows = len(cells.lines)
    while rows > max(2, len(cells.lines) - _MOST_FOOTER_ROWS) and (
        what := _footer(cells, rows - 1)
    ):
        rows -= 1
        cells.notes.append(f"Left out {cells.where(rows)}, {what}.")
    if rows < len(cells.lines):
        cells.columns = [column[:rows] for column in cells.columns]
        cells.lines = cells.lines[:rows]


def _footer(cells: Cells, row: int) -> str | None:
    """What the row is, if it is not data."""
    texts = [column[row].as_py() for column in cells.columns]
    filled = _filled(texts)
    words = filled - _numeric(texts)
    if words != {min(filled)}:
        return None
    label = texts[min(filled)]
    if pc.any(pc.equal(cells.columns[min(filled)][:row], label)).as_py():
        return None
    if filled == {0} and len(texts) > 2:
        return f"a remark below the table: {shown(label)}"
    if len(filled) > 1 and _SUMMARY.fullmatch(label.strip()):
        return f"which sums up the table: {shown(label)}"
    return None
