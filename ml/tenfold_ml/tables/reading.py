"""Reading a user's table to train on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tenfold.datasets import Column, ReadOptions, TableInfo
from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Cells, as_flag, shown, shown_list
from tenfold_ml.tables.columns import (
    column_names,
    column_type,
    find_column,
    is_unnamed,
    name_words,
    spelling_key,
)
from tenfold_ml.tables.conventions import choose_readings, options_to_remember
from tenfold_ml.tables.formats import open_cells
from tenfold_ml.tables.stored import compact, digest, is_large
from tenfold_ml.tables.values import ColumnReader, ParsedColumn, narrow

_SERIAL_DAYS = (20_000, 60_000)
"""The numbers that spreadsheets give to the days from 1954 to 2064."""
_MAX_NOTES = 30
_MAX_CATEGORIES = 1_000


@dataclass(frozen=True)
class Table:
    """A table's values, and how they were read.

    A column of `frame` is int64, float64, bool (`boolean` if any is missing), `str`, or
    datetime64[us] without a zone. In a table of over ten million cells, whole numbers take the
    smallest type that holds them, and `save_table` makes them int64 again.
    """

    frame: pd.DataFrame
    info: TableInfo


def read_table(path: Path, filename: str, options: ReadOptions) -> Table:
    """The table in a CSV, TSV, Parquet or xlsx file, which messages call `filename`.

    Raises InvalidInput, naming the place and the fix, for what cannot be read or can be read in
    two ways, and TooLarge past a limit.
    """
    with open_cells(path, filename, options) as cells:
        frame, read = _to_frame(cells, options)
    columns = [_describe(column, cells) for _, column in frame.items()]
    notes = cells.notes[:_MAX_NOTES]
    if more := len(cells.notes) - len(notes):
        notes.append(f"There are {more:,} more such notes.")
    info = TableInfo(rows=len(frame), columns=columns, digest=digest(frame), notes=notes, read=read)
    return Table(frame, info)


def _describe(column: pd.Series, cells: Cells) -> Column:
    """A column's type and counts. Any two spellings of a category get a note in `cells`."""
    kind, gaps = column_type(column), int(np.count_nonzero(column.isna()))
    if kind in ("number", "date"):
        # Sorting is several times quicker than hashing when most values differ. Gaps come last.
        filled = np.sort(column.to_numpy())[: len(column) - gaps]
        distinct = int(np.count_nonzero(filled[1:] != filled[:-1])) + bool(len(filled))
    else:
        values = column.unique()
        distinct = len(values) - bool(gaps)
        if kind == "text" and len(values) <= _MAX_CATEGORIES:
            _note_spellings(column, values[pd.notna(values)], cells)
    return Column(name=str(column.name), type=kind, gaps=gaps, distinct=distinct)


def _to_frame(cells: Cells, options: ReadOptions) -> tuple[pd.DataFrame, ReadOptions]:
    if not len(cells.lines) or not cells.names:
        raise InvalidInput("the table has no rows below its header.")
    names = _distinct_names(cells)
    text = {find_column(name, names, "`--text`") for name in options.text}
    typed = {}
    for index, name in enumerate(names):
        reader = ColumnReader(name, cells, options, "verbatim" if name in text else None)
        typed[name] = reader.read(cells.column(index))
        if is_large(len(cells.lines), len(names)):
            typed[name].readings = {key: compact(v) for key, v in typed[name].readings.items()}
    del cells.column
    pa.default_memory_pool().release_unused()
    _note_missing_words(typed, cells.notes)
    keys = choose_readings(typed, cells, options, None)
    frame = pd.DataFrame({name: typed[name].readings[keys[name]] for name in names}, copy=False)
    frame = _without_spare_rows(frame, cells)
    frame = _without_spare_columns(frame, cells)
    _note_serial_dates(frame, cells.notes)
    return frame, options_to_remember(typed, keys, cells, options)


def _distinct_names(cells: Cells) -> list[str]:
    names: dict[str, int] = {}
    for number, name in enumerate(column_names(cells.names), 1):
        if name in names:
            raise InvalidInput(
                f"columns {names[name]} and {number} are both named {shown(name)}. Rename one, or "
                "give `--header` if the names are further down, or `--header 0` if there are none."
            )
        names[name] = number
    return list(names)


def _note_missing_words(columns: Mapping[str, ParsedColumn], notes: list[str]) -> None:
    """Report the words that were read as missing. If NA is one in any column, it is in all."""
    words = set().union(*(typed.missing_words for typed in columns.values()))
    for name, typed in columns.items():
        notes += typed.notes
        if typed.keeps_na and "NA" in words:
            values = typed.readings[None]
            values[values == "NA"] = np.nan
            typed.missing_words.add("NA")
        elif typed.keeps_na:
            notes.append(
                f"'NA' in column {shown(name)} was read as a code like the others; "
                f"{as_flag('missing', 'NA')} makes it a missing value."
            )
    for word in sorted(words):
        names = [name for name, typed in columns.items() if word in typed.missing_words]
        notes.append(f"Read {shown(word)} as a missing value in {shown_list(names)}.")


def _without_spare_rows(frame: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    """Leave out rows with no value at all, and a last row of totals that has no label."""
    kept = np.zeros(len(frame), dtype=bool)
    for _, column in frame.items():
        kept |= column.notna().to_numpy()
        if kept.all():
            break
    if not kept.any():
        raise InvalidInput("the table has no values below its header.")
    if not kept.all():
        cells.notes.append(
            f"Left out rows with no value at all: {(~kept).sum():,}, the first in "
            f"{cells.where(int(kept.argmin()))}."
        )
    if not cells.typed and _ends_in_totals(frame):
        kept[-1] = False
        cells.notes.append(f"Left out {cells.where(-1)}, which holds the columns' totals.")
    if kept.all():
        return frame
    frame, cells.lines = frame[kept].reset_index(drop=True), cells.lines[kept]
    for name, column in frame.items():
        if column.dtype == np.float64:
            frame[name] = narrow(column.to_numpy())
        elif column.dtype == "boolean" and not column.hasnans:
            frame[name] = column.astype(bool)
    return frame


@np.errstate(over="ignore", invalid="ignore")
def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether each value of the last row is the sum of several above it, for two or more."""
    sums = 0
    for _, column in frame.items():
        if pd.isna(last := column.iloc[-1]):
            continue
        if column_type(column) != "number":
            return False
        above = column.to_numpy(dtype=np.float64)[:-1]
        if not np.isclose(np.nansum(above), last, rtol=1e-6, atol=0):
            return False
        sums += bool(last and np.count_nonzero(np.nan_to_num(above)) >= 4)
    return sums >= 2


def _without_spare_columns(frame: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    """Leave out nameless columns that are empty, or are the row numbers that data frames save."""
    unnamed = [index for index, written in enumerate(cells.names) if is_unnamed(written)]
    if len(unnamed) == len(frame.columns):
        return frame
    spare = []
    for index in unnamed:
        column = frame.iloc[:, index]
        is_index = index == 0 or bool(cells.names[index].strip())
        if column.isna().all():
            spare.append(column.name)
        elif is_index and column.dtype.kind == "i" and column.is_unique:
            spare.append(column.name)
            cells.notes.append("Left out a column that has no name and only numbers the rows.")
        else:
            first = cells.where(int(column.notna().argmax()))
            cells.notes.append(
                f"A column has no name, and is called {shown(column.name)}. Its first value is in "
                f"{first}."
            )
    return frame.drop(columns=spare) if spare else frame


def _note_spellings(column: pd.Series, values: Iterable[str], cells: Cells) -> None:
    """Report categories such as `yes` and `Yes`. They stay apart, as `Aa` and `aa` must."""
    first: dict[str, str] = {}
    for value in values:
        if (other := first.setdefault(spelling_key(value), value)) != value:
            places = (cells.where(int((column == each).argmax())) for each in (other, value))
            cells.notes.append(
                f"Column {shown(column.name)} has two spellings of a word, in "
                f"{' and '.join(places)}, which count as two values. If they are one, spell them "
                "alike."
            )
            return


def _note_serial_dates(frame: pd.DataFrame, notes: list[str]) -> None:
    notes.extend(
        f"Column {shown(name)} was read as numbers, but may hold a spreadsheet's serial dates. "
        "If so, format it as dates and save it again."
        for name in frame.columns
        if {"date", "day", "when", "timestamp", "datetime"} & set(name_words(name))
        and column_type(frame[name]) == "number"
        and _SERIAL_DAYS[0] < frame[name].min() <= frame[name].max() < _SERIAL_DAYS[1]
    )
