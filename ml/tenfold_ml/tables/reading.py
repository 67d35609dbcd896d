"""Reading a user's table."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tenfold import limits
from tenfold.datasets import Column, ReadOptions, TableInfo
from tenfold.errors import InvalidInput, TooLarge
from tenfold_ml.tables.cells import Cells, option, shown
from tenfold_ml.tables.columns import KnownType, column_type, find_column, name_words
from tenfold_ml.tables.conventions import settle
from tenfold_ml.tables.delimited import read_delimited
from tenfold_ml.tables.parquet import read_parquet
from tenfold_ml.tables.stored import digest
from tenfold_ml.tables.values import ColumnReader, Typed, narrow, tidy
from tenfold_ml.tables.workbook import read_workbook

_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_FOREIGN = {".gz", ".bz2", ".xz", ".zst", ".xls", ".json", ".jsonl", ".feather", ".pkl", ".pdf"}
_SERIAL_DAYS = (20_000, 60_000)
"""The numbers that spreadsheets give to the days from 1954 to 2064."""
_MOST_NOTES = 30
_MOST_CATEGORIES = 1_000


@dataclass(frozen=True)
class Table:
    """A table's values, and how they were read.

    A column of `frame` is int64, float64, bool (`boolean` if it has gaps), `str`, or
    datetime64[us] without a zone.
    """

    frame: pd.DataFrame
    info: TableInfo


def read_table(
    path: Path, filename: str, options: ReadOptions, types: Mapping[str, KnownType] | None = None
) -> Table:
    """The table in a CSV, TSV, Parquet or xlsx file, which messages call `filename`.

    With `types`, from `column_types`, the table has just those columns, under those names and with
    those types. Raises InvalidInput, naming the place and the fix, for what cannot be read or can
    be read in two ways, and TooLarge past a limit.
    """
    try:
        cells = _read_cells(path, filename, options)
        frame = _to_frame(cells, options, types)
    except (InvalidInput, TooLarge) as error:
        raise type(error)(f"{filename}: {error}") from None
    except OSError as error:
        raise InvalidInput(f"{filename}: {error.strerror}. Check the file's path.") from None
    columns = [_describe(column) for _, column in frame.items()]
    notes = cells.notes[:_MOST_NOTES]
    if more := len(cells.notes) - len(notes):
        notes.append(f"There are {more:,} more such notes.")
    info = TableInfo(rows=len(frame), columns=columns, digest=digest(frame), notes=notes)
    return Table(frame, info)


def _describe(column: pd.Series) -> Column:
    kind = column_type(column)
    if kind in ("number", "date"):
        # Sorting is several times quicker than hashing when most values differ.
        values = column.to_numpy()
        filled = np.sort(values[~np.isnan(values)])
        gaps = len(values) - len(filled)
        distinct = int(np.count_nonzero(filled[1:] != filled[:-1])) + bool(len(filled))
    else:
        gaps, distinct = int(column.isna().sum()), column.nunique()
    return Column(name=str(column.name), type=kind, gaps=gaps, distinct=distinct)


def _read_cells(path: Path, filename: str, options: ReadOptions) -> Cells:
    if (size := path.stat().st_size) > limits.UPLOAD_BYTES:
        raise TooLarge(
            f"the file has {size:,} bytes, and the limit is {limits.UPLOAD_BYTES:,}. Save it as "
            "Parquet, or use fewer rows."
        )
    with path.open("rb") as file:
        start = file.read(4)
    suffix = Path(filename).suffix.lower()
    if not start:
        raise InvalidInput("the file is empty.")
    if start == b"PK\x03\x04" or suffix == ".xlsx":
        return read_workbook(path, options)
    if start == b"PAR1" or suffix == ".parquet":
        return read_parquet(path, options)
    if suffix in _FOREIGN:
        raise InvalidInput(
            f"{suffix} files are not read. Unpack it, or save it as CSV, TSV, Parquet or xlsx."
        )
    return read_delimited(path, options)


def _to_frame(
    cells: Cells, options: ReadOptions, types: Mapping[str, KnownType] | None
) -> pd.DataFrame:
    if not len(cells.lines) or not cells.names:
        raise InvalidInput("the table has no rows below its header.")
    names, unnamed = _names(cells)
    raw = dict(zip(names, cells.columns, strict=True))
    cells.columns.clear()
    wanted: dict[str, tuple[str, KnownType | None]]
    if types is None:
        text = {find_column(name, names, "`--text`") for name in options.text}
        wanted = {name: (name, "verbatim" if name in text else None) for name in names}
    else:
        wanted = {name: (_needed(name, raw), kind) for name, kind in types.items()}
    typed = {
        name: ColumnReader(source, cells, options, kind).read(raw[source])
        for name, (source, kind) in wanted.items()
    }
    raw.clear()
    pa.default_memory_pool().release_unused()
    _note_gaps(typed, cells.notes)
    frame = pd.DataFrame(settle(typed, cells, options), copy=False)
    if types is None:
        frame = _without_spare_rows(frame, cells)
        frame = _without_spare_columns(frame, unnamed, cells.notes)
        _note_serial_dates(frame, cells.notes)
        _note_spellings(frame, cells.notes)
    return frame


def _needed(name: str, columns: Mapping[str, object]) -> str:
    return name if name in columns else find_column(name, columns, "the model needs a column")


def _names(cells: Cells) -> tuple[list[str], list[str]]:
    """Each column's name, and those of the names that are made up."""
    names: dict[str, int] = {}
    unnamed = []
    for number, written in enumerate(cells.names, 1):
        name = " ".join(tidy(written).split())
        if _UNNAMED.fullmatch(name):
            name = f"column_{number}"
            unnamed.append(name)
        if name in names:
            raise InvalidInput(
                f"columns {names[name]} and {number} are both named {shown(name)}. Rename one, or "
                "give `--header` if the names are further down."
            )
        names[name] = number
    return list(names), unnamed


def _note_gaps(columns: Mapping[str, Typed], notes: list[str]) -> None:
    """Report the words that were read as gaps. NA is one everywhere if it is one anywhere."""
    words = set().union(*(typed.gap_words for typed in columns.values()))
    for name, typed in columns.items():
        notes += typed.notes
        if typed.keeps_na and "NA" in words:
            values = typed.readings[None]
            values[values == "NA"] = np.nan
            typed.gap_words.add("NA")
        elif typed.keeps_na:
            notes.append(
                f"'NA' in column {shown(name)} was read as a code like the others; "
                f"{option('missing', 'NA')} makes it a gap."
            )
    for word in sorted(words):
        names = [name for name, typed in columns.items() if word in typed.gap_words]
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        notes.append(f"Read {shown(word)} as a gap in {', '.join(map(shown, names[:5]))}{more}.")


def _without_spare_rows(frame: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    """Leave out rows of nothing but gaps, and a last row of totals that has no label."""
    kept = np.zeros(len(frame), dtype=bool)
    for _, column in frame.items():
        kept |= column.notna().to_numpy()
        if kept.all():
            break
    if not kept.any():
        raise InvalidInput("the table has no values below its header.")
    if not kept.all():
        cells.notes.append(
            f"Left out rows of nothing but gaps: {(~kept).sum():,}, the first in "
            f"{cells.where(int(kept.argmin()))}."
        )
    if _ends_in_totals(frame):
        kept[-1] = False
        cells.notes.append(f"Left out {cells.where(-1)}, which holds the columns' totals.")
    if kept.all():
        return frame
    frame = frame[kept].reset_index(drop=True)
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


def _without_spare_columns(
    frame: pd.DataFrame, unnamed: list[str], notes: list[str]
) -> pd.DataFrame:
    """Leave out nameless columns that are empty or number the rows, as data frames save them."""
    if len(unnamed) == len(frame.columns):
        return frame
    spare = []
    for name in unnamed:
        column = frame[name]
        if column.isna().all():
            spare.append(name)
        elif column.dtype == np.int64 and column.is_unique:
            spare.append(name)
            notes.append("Left out a column that has no name and only numbers the rows.")
        else:
            notes.append(f"A column has no name, and is called {shown(name)}.")
    return frame.drop(columns=spare)


def _note_spellings(frame: pd.DataFrame, notes: list[str]) -> None:
    """Report categories such as `yes` and `Yes`. They stay apart, as `Aa` and `aa` must."""
    for name, column in frame.items():
        if column_type(column) != "text" or len(values := column.unique()) > _MOST_CATEGORIES:
            continue
        first: dict[str, str] = {}
        for value in filter(pd.notna, values):
            key = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
            if first.setdefault(key, value) != value:
                notes.append(
                    f"Column {shown(name)} has both {shown(first[key])} and {shown(value)}, which "
                    "count as two values. If they are one, spell them alike."
                )
                break


def _note_serial_dates(frame: pd.DataFrame, notes: list[str]) -> None:
    notes.extend(
        f"Column {shown(name)} was read as numbers, but may hold a spreadsheet's serial dates. "
        "If so, format it as dates and save it again."
        for name in frame.columns
        if {"date", "day", "when", "timestamp", "datetime"} & set(name_words(name))
        and column_type(frame[name]) == "number"
        and _SERIAL_DAYS[0] < frame[name].min() <= frame[name].max() < _SERIAL_DAYS[1]
    )
