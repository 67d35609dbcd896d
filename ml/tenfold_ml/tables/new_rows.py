"""Reading new rows for a model, from a file or a data frame, as its training table was read."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pyarrow as pa

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold.formatting import count_text
from tenfold_ml.tables.categories import match_categories
from tenfold_ml.tables.cells import Cells, TrainingFormat, as_flag, shown, shown_list
from tenfold_ml.tables.columns import TEXT, column_names, find_column, name_key
from tenfold_ml.tables.conventions import choose_readings
from tenfold_ml.tables.formats import open_cells
from tenfold_ml.tables.frames import check_text_survived, check_thousands_survived, frame_cells
from tenfold_ml.tables.values import ColumnReader, ParsedColumn, as_text

_MIN_FOR_EMPTY = 10
"""In fewer rows than this, a column may well be empty by chance."""
_FAR_RANGES, _FAR_FACTOR = 3, 100
"""A value is far off if it is this many ranges outside, or this many times below the lowest."""


@dataclass(frozen=True)
class NewRows:
    """Rows to predict for: one for each row of the source, in its order."""

    frame: pd.DataFrame
    """The model's columns, with the names, types and spellings of training."""
    kept: pd.DataFrame
    """The columns that were asked for besides, as the text that the source holds."""
    notes: list[str]
    """What was left out above the header, respelled, or never seen in training."""


def log_notes(notes: Sequence[str]) -> None:
    """Warn of each on the logger `tenfold.model`."""
    for note in notes:
        logging.getLogger("tenfold.model").warning("%s", note)


def read_new_rows(
    source: Path | pd.DataFrame,
    training: TrainingFormat,
    options: ReadOptions,
    keep: Sequence[str] = (),
) -> NewRows:
    """The rows of a file or frame. `options` override those of training; `missing` adds to them.

    Only the model's columns and those in `keep` are looked at. Raises InvalidInput, naming the
    column, for a value that cannot be given the type that it had in training.
    """
    with open_new_rows(source, training, options) as reader:
        return reader.read(training, keep)


@contextmanager
def open_new_rows(
    source: Path | pd.DataFrame, training: TrainingFormat, options: ReadOptions
) -> Iterator["NewRowsReader"]:
    """A source that is split into cells once, for several reads. See `read_new_rows`."""
    remembered = training.read.model_dump(include={"encoding", "quote"})
    missing = {"missing": [*training.read.missing, *options.missing]}
    merged = ReadOptions(**remembered | options.model_dump(exclude_unset=True) | missing)
    if isinstance(source, pd.DataFrame):
        yield NewRowsReader(frame_cells(source, training), training, merged, from_pandas=True)
        return
    with open_cells(source, str(source), merged, training) as cells:
        if cells.separator and merged.encoding != options.encoding:
            cells.notes.append(
                f"Read as {merged.encoding}, like the training table; `--encoding` names another."
            )
        yield NewRowsReader(cells, training, merged, from_pandas=False)


class NewRowsReader:
    """Reads columns of one source of new rows. `names` has all of the source's columns."""

    def __init__(
        self, cells: Cells, training: TrainingFormat, options: ReadOptions, *, from_pandas: bool
    ) -> None:
        if not len(cells.lines):
            raise InvalidInput("the table has no rows below its header.")
        self._cells, self._options, self._from_pandas = cells, options, from_pandas
        self.names = (
            column_names(cells.names) if cells.has_header else _names_by_position(cells, training)
        )
        self._positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            self._positions.setdefault(name, []).append(index)
        self._parsed: dict[str, ParsedColumn] = {}

    def read(self, training: TrainingFormat, keep: Sequence[str] = ()) -> NewRows:
        """The columns of `training.types`, and those in `keep` as they are written.

        Columns that were read earlier help to settle the decimal mark and the order of dates.
        """
        cells = self._cells
        absent = _absent_strays(training, self.names, cells)
        _require_columns([name for name in training.types if name not in absent], self.names)
        for name in training.types:
            self._parsed[name] = self._parse(name, training, is_absent=name in absent)
            cells.notes += self._parsed[name].notes
        keys = choose_readings(self._parsed, cells, self._options, training.read)
        columns = {name: self._parsed[name].readings[keys[name]] for name in training.types}
        for name in training.types:
            if (known := training.categories.get(name)) is not None:
                columns[name] = match_categories(name, columns[name], known, cells.notes)
        kept = {name: _as_written(self._column(name, "`--keep`")) for name in keep}
        rows = pd.RangeIndex(len(cells.lines))
        frame = pd.DataFrame(columns, rows, copy=False)
        _note_empty(frame, cells)
        _note_other_scales(frame, training, cells)
        return NewRows(frame, pd.DataFrame(kept, rows), list(cells.notes))

    def _parse(self, name: str, training: TrainingFormat, *, is_absent: bool) -> ParsedColumn:
        kind = training.types[name]
        if is_absent:
            values = pa.chunked_array([pa.nulls(len(self._cells.lines), pa.large_string())])
        else:
            values = self._column(name, "the model needs a column")
        if self._from_pandas and kind in ("text", "verbatim"):
            check_text_survived(name, values, training)
        elif self._from_pandas and name in training.thousands:
            check_thousands_survived(name, values)
        return ColumnReader(name, self._cells, self._options, kind).read(values)

    def _column(self, name: str, asker: str) -> pa.ChunkedArray:
        positions = self._positions
        found = positions.get(name) or positions[find_column(name, positions, asker)]
        if len(found) > 1:
            raise InvalidInput(
                f"columns {found[0] + 1} and {found[1] + 1} are both named {shown(name)}. "
                "Rename one."
            )
        return self._cells.column(found[0])


def _require_columns(needed: list[str], names: list[str]) -> None:
    """Raise InvalidInput that lists the needed columns which are not among `names`."""
    present = {name_key(name): name for name in names}
    if not (lacking := [name for name in needed if name_key(name) not in present]):
        return
    spare = present.keys() - set(map(name_key, needed))
    close = get_close_matches(name_key(lacking[0])[:200], spare, n=1)
    rename = f" If {shown(present[close[0]])} is {shown(lacking[0])}, rename it." if close else ""
    raise InvalidInput(
        f"the table lacks {count_text(len(lacking), 'column')} that the model needs: "
        f"{shown_list(lacking, 12)}.{rename or f' It has {shown_list(names)}.'}"
    )


def _absent_strays(training: TrainingFormat, names: list[str], cells: Cells) -> set[str]:
    """The nameless last columns of training, made by stray cells, that these rows do without."""
    numbered = reversed(list(enumerate(training.columns, 1)))
    strays = {name for _, name in takewhile(lambda c: c[1] == f"column_{c[0]}", numbered)}
    if training.read.header == 0 or strays >= set(training.types):
        return set()
    if absent := strays.intersection(training.types).difference(names):
        cells.notes.append(
            f"Taken as empty, since this table lacks them: the nameless columns of the training "
            f"table ({shown_list(sorted(absent))})."
        )
    return absent


def _note_empty(frame: pd.DataFrame, cells: Cells) -> None:
    """Report rows and columns with no value at all, for which a prediction says little."""
    gaps = frame.isna()
    if (empty := gaps.all(axis=1)).any():
        cells.notes.append(
            f"{empty.sum():,} of {len(frame):,} rows have no value in any of the model's columns, "
            f"first {cells.where(int(empty.argmax()))}. Each has a prediction all the same."
        )
    if len(frame) >= _MIN_FOR_EMPTY and (names := list(frame.columns[gaps.all()])):
        cells.notes.append(f"{shown_list(names)} {'has' if len(names) == 1 else 'have'} no values.")


def _note_other_scales(frame: pd.DataFrame, training: TrainingFormat, cells: Cells) -> None:
    """Report numbers that may be in another unit, as 5 is if training had 5%, or be a code."""
    for name in frame.columns.intersection(list(training.ranges)):
        (low, high), values = training.ranges[name], frame[name].to_numpy(dtype=float)
        margin = _FAR_RANGES * (high - low or abs(high) or math.inf)
        far = (values < low - margin) | (values > high + margin)
        far |= (values > 0) & (values * _FAR_FACTOR < low)
        if far.any():
            cells.notes.append(
                f"Column {shown(name)} is far outside its training range of {low:g} to {high:g} in "
                f"{far.sum():,} of {len(frame):,} rows, first {cells.where(int(far.argmax()))}. "
                "Check its unit, and give `--missing` for any number that means a missing value."
            )


def _names_by_position(cells: Cells, training: TrainingFormat) -> list[str]:
    """The columns of a table without a header, if its width leaves no doubt which they are."""
    width, used = len(cells.names), list(training.types)
    if not training.columns:
        return column_names(cells.names)
    if width == len(used):
        return used
    everything = list(training.columns)
    if width == len(everything) or (width < len(everything) and everything[: len(used)] == used):
        return everything[:width]
    raise InvalidInput(
        f"the table has no header and {width} columns, so they cannot be told apart. Give the "
        f"{len(everything)} columns of the training table, or just the model's "
        f"({shown_list(used)}), in that order. Or add a header, and give {as_flag('header', 1)}."
    )


def _as_written(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_timestamp(column.type):
        times: pd.Series = column.to_pandas()
        return times.astype(TEXT).where(times.notna())
    return pd.Series(pd.array(as_text(column).cast(pa.large_string()), dtype=TEXT))
