"""Finding the row that holds a table's column names."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Record, as_flag, shown
from tenfold_ml.tables.columns import column_names, name_key
from tenfold_ml.tables.gaps import MISSING_IN_VALUES

HEAD_ROWS = 100
"""The header is looked for among this many rows."""

_SHORT_SERIES = 3
"""A row of data may well start with 0, 1, 2 by chance."""
_NUMERIC = re.compile(r"\s*[-+−($€£]*\.?\d[\d.,:/ ']*(?:[eE]?[-+]?\d+)*[%)€-]*\s*")


def filled_cells(cells: list[str]) -> set[int]:
    """The positions of the cells that are not blank."""
    return {index for index, cell in enumerate(cells) if cell.strip()}


def numeric_cells(cells: list[str]) -> set[int]:
    """The positions of the cells that look like a number or a date."""
    return {index for index, cell in enumerate(cells) if _NUMERIC.fullmatch(cell[:100])}


def best_named(rows: Iterable[list[str]], names: Iterable[str]) -> tuple[int, int]:
    """The position of the first row that holds most of `names`, and how many it holds."""
    keys = [name_key(name) for name in names]
    best = (0, 0)
    for at, cells in enumerate(rows):
        held = set(map(name_key, column_names(cells)))
        # Every row has `column_3` if its third cell is blank.
        count = sum(key in held for key in keys)
        if count > best[1] and any(map(str.strip, cells)):
            best = (at, count)
        if best[1] == len(keys):
            break
    return best


def find_header(head: list[Record], unit: str) -> int:
    """The position in `head` of the header, or InvalidInput if that row may well be data.

    The header is the first row that spans the table, or a fuller row of names just below it.
    """
    rows = [cells for _, cells in head]
    filled = [filled_cells(cells) for cells in rows]
    lower = filled[len(rows) // 2 :]
    counts = Counter(index for cells in lower for index in cells)
    common = {index for index, count in counts.items() if count > len(lower) / 2}
    numeric = _numeric_columns(rows[1:])
    # The first column may be an index, which has no name.
    named = set(counts) - {min(counts)} or set(counts)

    def spans(cells: set[int]) -> bool:
        return (
            len(cells) > len(counts) / 2 or cells >= named or (len(cells) > 1 and cells >= common)
        )

    at = next((index for index, cells in enumerate(filled) if spans(cells)), 0)
    if numeric and not filled[at] >= named:
        for below in range(at + 1, len(rows) - 1):
            is_full = filled[below] >= common or len(filled[below]) > max(len(filled[at]), 2)
            if is_full and numeric_cells(rows[below]) & numeric:
                break
            if filled[below] >= named and _are_names(rows[below], numeric):
                at = below
                break
    line, names, body = head[at][0], rows[at], rows[at + 1 :]
    rivals = [number for number, cells in head[:at] if len(filled_cells(cells)) > 1]
    is_attached = at > 0 and head[at - 1][0] == line - 1
    # `id,,` looks like a title. It may be the header, if the row below it may be data.
    if is_attached and not (
        rivals or cannot_be_data(names, body) or _heads_categories(names, body)
    ):
        rivals = [number for number, cells in head[:at] if len(cells) == len(names)]
    rival = min(rivals, default=None)
    value = _value_among(names, body, numeric, rival is not None)
    if value is None and rival and not numeric and not _heads_categories(names, body):
        raise InvalidInput(
            f"the column names may be in {unit} {rival}, where some are blank, or in {unit} {line}."
            f" Give {as_flag('header', rival)} or {as_flag('header', line)}."
        )
    if value is not None:
        other = f"; if they are in {unit} {rival}, {as_flag('header', rival)}" if rival else ""
        raise InvalidInput(
            f"{unit} {line} holds values such as {shown(value)} where column names were expected. "
            f"If the table has no header, give {as_flag('header', 0)}; if these are its names, "
            f"{as_flag('header', line)}{other}."
        )
    return at


def cannot_be_data(header: list[str], below: list[list[str]]) -> bool:
    """Whether a row has a word above a column of nothing but numbers."""
    rows = [row for row in below if row != header]
    for index in filled_cells(header) - numeric_cells(header):
        values = {row[index].strip() for row in rows if len(row) > index} - MISSING_IN_VALUES - {""}
        is_word = header[index].strip() not in MISSING_IN_VALUES
        if is_word and values and all(_NUMERIC.fullmatch(value[:100]) for value in values):
            return True
    return False


def may_be_data(header: list[str], below: list[list[str]]) -> bool:
    """Whether nothing tells a row of words from the rows below it."""
    is_told = cannot_be_data(header, below) or _heads_categories(header, below)
    return not (is_told or numeric_cells(header))


def _heads_categories(header: list[str], below: list[list[str]]) -> bool:
    """Whether a row has a word of its own above a column in which every value recurs."""
    for index in filled_cells(header):
        counts = Counter(row[index] for row in below if len(row) > index and row[index].strip())
        if counts and min(counts.values()) > 1 and header[index] not in counts:
            return True
    return False


def _numeric_columns(rows: list[list[str]]) -> set[int]:
    return set().union(*map(numeric_cells, rows[(len(rows) - 1) // 2 :][:10]))


def _value_among(
    names: list[str], below: list[list[str]], numeric: set[int], has_rival: bool
) -> str | None:
    """One of the supposed names that is a value like those below it, if the row may be data."""
    numbers = sorted(numeric_cells(names) & numeric)
    is_series, next_is_series = (
        _form_series([row[index] for index in numbers if index < len(row)])
        for row in (names, below[0] if below else [])
    )
    if is_series and not next_is_series:
        if len(numbers) > _SHORT_SERIES:
            return None
    elif len(numbers) > len(numeric) / 2:
        return names[numbers[0]]
    if cannot_be_data(names, below):
        return None
    others = [row for row in below if row != names or len(names) == 1]
    filled = filled_cells(names)
    recurring = [i for i in sorted(filled) if any(row[i : i + 1] == [names[i]] for row in others)]
    return (
        names[recurring[0]]
        if recurring and (has_rival or 3 * len(recurring) >= len(filled))
        else None
    )


def _are_names(cells: list[str], numeric: set[int]) -> bool:
    """Whether a row has a different word above each column of numbers."""
    words = {cells[index].strip() for index in numeric - numeric_cells(cells) if index < len(cells)}
    return len(words - MISSING_IN_VALUES) == len(numeric)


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
