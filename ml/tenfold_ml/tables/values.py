"""Giving one column its type. A column that is nearly all numbers or dates never becomes text."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tenfold import limits
from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Cells, as_flag, may_hold, shown
from tenfold_ml.tables.columns import TEXT, KnownType, tidy
from tenfold_ml.tables.dates import written_dates
from tenfold_ml.tables.gaps import MISSING_IN_TEXT, MISSING_IN_VALUES, blank_out, is_code_column
from tenfold_ml.tables.numbers import plain_numbers, written_numbers

_MOSTLY = 0.8
_FEW_WORDS = 5
_FEW_CATEGORIES = 12
_SAMPLE = 100
_LATE = np.datetime64("2040")
_INFINITY = r"(?i)^[-+]?(?:inf|infinity|∞)$"


@dataclass
class ParsedColumn:
    """A column's values, in each way that they can be read."""

    readings: dict[str | None, Any]
    """Keyed by the decimal mark or order of dates that gives them, or None if neither matters."""
    doubt: tuple[int, str] = (0, "")
    """The first row and text on which two readings differ."""
    notes: list[str] = field(default_factory=list)
    missing_words: set[str] = field(default_factory=set)
    keeps_na: bool = False
    """Whether NA was kept as a value, because it stands among other short codes."""
    groups_digits: bool = False
    """Whether some numbers have commas between their thousands."""


@dataclass
class ColumnReader:
    """Turns one column's cells into values of the type `known`, or of the type that they show."""

    name: str
    cells: Cells
    options: ReadOptions
    known: KnownType | None
    notes: list[str] = field(default_factory=list)

    def read(self, column: pa.ChunkedArray) -> ParsedColumn:
        typed = self._from_native(column)
        if typed is None:
            typed = self._from_text(as_text(column))
            if self.cells.typed and not self.known and pa.types.is_large_string(column.type):
                self._note_retyped(typed)
        typed.notes = self.notes
        return typed

    def _note_retyped(self, typed: ParsedColumn) -> None:
        values = next(iter(typed.readings.values()))
        if values.dtype.kind in "if" and not pd.isna(values).all():
            self.notes.append(
                f"Column {shown(self.name)} is not stored as numbers, but was read as numbers; "
                f"{as_flag('text', self.name)} makes it text."
            )

    def _from_native(self, column: pa.ChunkedArray) -> ParsedColumn | None:
        if column.type == pa.bool_() and self.known in (None, "boolean"):
            return ParsedColumn({None: _booleans(column)})
        if pa.types.is_timestamp(column.type) and self.known in (None, "date"):
            return ParsedColumn({None: column.to_numpy()})
        if column.type in (pa.float64(), pa.int64()) and self.known in (None, "number"):
            if column.type == pa.int64() and not (column.null_count or self.options.missing):
                return ParsedColumn({None: np.require(column.to_numpy(), requirements="W")})
            values = np.array(column.to_numpy(), dtype=np.float64)
            if column.type == pa.float64() or not _too_long(values):
                return ParsedColumn({None: self._finish(values)})
        return None

    def _from_text(self, column: pa.ChunkedArray) -> ParsedColumn:
        # A column of plain numbers throughout has no spaces to trim and no words to look for.
        may_be_plain = self.known in (None, "number") and not self.options.missing
        if may_be_plain and (plain := plain_numbers(column)):
            if typed := self._as_plain_numbers(column, *plain):
                return typed
            self.notes.clear()
        spaced = may_hold(column, "\0", " ") or may_hold(column, "\x80", "\xff")
        texts = pc.utf8_trim_whitespace(column) if spaced else column
        texts, asked = blank_out(texts, ["", *self.options.missing])
        typed, gaps = None, asked[:0]
        if self.known not in ("text", "verbatim"):
            values, gaps = blank_out(texts, MISSING_IN_VALUES)
            typed = self._as_values(values)
        if typed is None:
            keeps_na = self.known is None and "NA" in gaps.unique().to_pylist()
            keeps_na = keeps_na and is_code_column(texts)
            verbatim = keeps_na or self.known == "verbatim"
            if verbatim:
                gaps = gaps[:0]
            elif self.known or len(gaps):  # MISSING_IN_VALUES has all of these words.
                texts, gaps = blank_out(texts, MISSING_IN_TEXT)
            typed = ParsedColumn({None: _tidy_text(texts)}, keeps_na=keeps_na)
        typed.missing_words = {*asked.unique().to_pylist(), *gaps.unique().to_pylist()} - {""}
        return typed

    def _as_values(self, texts: pa.ChunkedArray) -> ParsedColumn | None:
        """Numbers, booleans or dates, or None if the column is text."""
        if texts.null_count == len(texts):
            kinds = {"boolean": "boolean", "date": "datetime64[us]"}
            empty = pd.Series(index=range(len(texts)), dtype=kinds.get(self.known or "", "float64"))
            return ParsedColumn({None: empty.array})
        if self.known in (None, "number") and (plain := plain_numbers(texts)) is not None:
            return self._as_plain_numbers(texts, *plain)
        column = _DistinctValues(texts)
        typed = None
        if self.known in (None, "boolean"):
            typed = self._as_booleans(column)
        if typed is None and self.known in (None, "date"):
            typed = self._as_dates(column)
        if typed is None and self.known in (None, "number"):
            typed = self._as_numbers(column)
        return typed

    def _as_plain_numbers(
        self, texts: pa.ChunkedArray, mark: str, values: NDArray[np.float64]
    ) -> ParsedColumn | None:
        whole = not any((part > np.floor(part)).any() for part in (values[:_SAMPLE], values))
        if whole and self._are_codes(texts):
            return None
        if whole and _too_long(values) and _all(texts, r"^-?\d+$"):
            with suppress(pa.ArrowInvalid):
                if not texts.null_count:
                    return ParsedColumn({None: texts.cast(pa.int64()).to_numpy()})
            if self.known is None:
                self.notes.append(
                    f"Column {shown(self.name)} is text: as numbers, its values would lose digits."
                )
                return None
        return ParsedColumn({None if whole else mark: self._finish(values)})

    def _are_codes(self, texts: pa.Array | pa.ChunkedArray) -> bool:
        """Whether these are digits alone, some of them with leading zeros."""
        if self.known:
            return False
        if not pc.any(starts := pc.starts_with(texts, "0")).as_py():
            return False
        from_zero = pc.and_(starts, pc.greater(pc.binary_length(texts), 1))
        padded = pc.any(pc.match_substring_regex(texts.filter(from_zero), r"^0\d+$")).as_py()
        if not padded or pc.any(pc.match_substring_regex(texts, "[.,]")).as_py():
            return False
        self.notes.append(f"Column {shown(self.name)} is text: its codes have leading zeros.")
        return True

    def _as_booleans(self, column: "_DistinctValues") -> ParsedColumn | None:
        words = pc.utf8_lower(column.texts)
        true, false = (["true", "1"], ["false", "0"]) if self.known else (["true"], ["false"])
        valid = pc.is_in(words, pa.array(true + false)).to_numpy(False)
        if valid.all():
            return ParsedColumn(
                {None: _booleans(pc.is_in(words, pa.array(true)).take(column.indices))}
            )
        if self.known:
            raise self._stray(column, ~valid, "true and false")
        return None

    def _as_dates(self, column: "_DistinctValues") -> ParsedColumn | None:
        never = np.full(len(column.texts), np.datetime64("NaT", "us"))
        readings = written_dates(column.texts) or {"": never}
        bad = min(map(np.isnat, readings.values()), key=column.share)
        if not bad.any():
            late = any((dates >= _LATE).any() for dates in readings.values())
            if late and not pc.any(pc.match_substring_regex(column.texts, r"\d{4}")).as_py():
                self.notes.append(
                    f"Column {shown(self.name)} has years of two digits, and 40 to 68 were read as "
                    "2040 to 2068. If they are in the past, write them with four."
                )
            return column.choices(readings)
        # Seasons such as 2011-12 and 2012-13 are not months.
        if self.known or (column.share(bad) <= 0.5 and not _all(column.texts, r"^\d{4}.\d\d$")):
            raise self._stray(column, bad, "dates")
        return None

    def _as_numbers(self, column: "_DistinctValues") -> ParsedColumn | None:
        # The age bands 50- and 55-, or the labels (1) and (2), are not an accountant's losses.
        if self.known is None and _all(column.texts, r"^(?:\d+-|\(\d+\))$"):
            return None
        numbers = written_numbers(column.texts)
        bad = min(map(np.isnan, numbers.by_mark.values()), key=column.share)
        if bad.any():
            if self.known or _has_strays(column, bad):
                if self._are_codes(column.texts):
                    return None
                raise self._stray(column, bad, "numbers")
            self._note_numbers_in_text(column, bad)
            return None
        units = numbers.units.to_numpy(False)
        signs = set(units[(units != "") | (numbers.by_mark["."] != 0)])
        if len(signs - {""}) > 1 or signs == {"%", ""}:
            odd = min((units != sign for sign in sorted(signs)), key=column.share)
            raise self._stray(column, odd, "numbers in one unit")
        if "%" in signs:
            self.notes.append(f"Column {shown(self.name)} holds percentages: 5% was read as 0.05.")
        typed = column.choices(numbers.by_mark)
        typed.groups_digits = pc.any(pc.match_substring(column.texts, ",")).as_py()
        if len(typed.readings) > 1 and _pads_some_only(column.texts):
            self.cells.points_may_group = True
        typed.readings = {key: self._finish(values) for key, values in typed.readings.items()}
        return typed

    def _note_numbers_in_text(self, column: "_DistinctValues", bad: NDArray[np.bool_]) -> None:
        measured = len(bad) > _FEW_CATEGORIES and _all(column.texts, r"^-?\d[\d.,]* ?[^\d]{0,8}$")
        if measured or column.share(bad) < _MOSTLY:
            self.notes.append(
                f"Column {shown(self.name)} is text, because cells such as that in "
                f"{self.cells.where(column.first(bad)[0])} are not plain numbers."
            )

    def _stray(self, column: "_DistinctValues", bad: NDArray[np.bool_], holds: str) -> InvalidInput:
        row, text = column.first(bad)
        count = int(column.counts[bad].sum())
        more = f" (the first of {count:,} such cells)" if count > 1 else ""
        ways = [f"give {as_flag('missing', text)} if it means a missing value"]
        if not self.cells.typed and (self.known or row in (0, len(self.cells.lines) - 1)):
            ways.append(
                f"{as_flag('skip', self.cells.lines[row])} if that {self.cells.unit} is not data"
            )
        if self.known is None:
            ways.append(f"{as_flag('text', self.name)} to read the column as categories")
        return InvalidInput(
            f"column {shown(self.name)} {'should hold' if self.known else 'holds'} {holds}, but "
            f"{self.cells.where(row)} has {shown(text)}{more}. Correct it, or {', or '.join(ways)}."
        )

    def _finish(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """Blank the numbers in `missing`, refuse infinity, and make whole numbers integers."""
        for number in _numbers_among(self.options.missing):
            values[values == number] = np.nan
        if (infinite := np.isinf(values)).any():
            row = int(infinite.argmax())
            raise InvalidInput(
                f"column {shown(self.name)} has {values[row]} in {self.cells.where(row)}, and "
                f"models need finite numbers. Correct it, or give "
                f"{as_flag('missing', values[row])} to read it as a missing value."
            )
        return narrow(values)


class _DistinctValues:
    """A column of text as its distinct values, so that each is parsed once."""

    def __init__(self, texts: pa.ChunkedArray) -> None:
        encoded = texts.dictionary_encode().combine_chunks()
        self.texts: pa.Array = encoded.dictionary.cast(pa.string())
        self.indices: pa.Array = encoded.indices
        self._places = encoded.indices.fill_null(len(self.texts)).to_numpy()
        self.counts = np.bincount(self._places, minlength=len(self.texts) + 1)[:-1]

    def share(self, chosen: NDArray[np.bool_]) -> float:
        """The share of the filled cells that hold one of the chosen values."""
        return float(self.counts[chosen].sum() / self.counts.sum())

    def first(self, chosen: NDArray[np.bool_]) -> tuple[int, str]:
        row = int(np.append(chosen, False)[self._places].argmax())
        return row, self.texts[self._places[row]].as_py()

    def choices(self, readings: Mapping[str, NDArray[Any]]) -> ParsedColumn:
        """The column under each of two readings that can parse all of its values."""
        one, other = readings.values()
        kept: dict[str | None, NDArray[Any]] = {None: one}
        if (one != other).any():
            kept = {key: values for key, values in readings.items() if not pd.isna(values).any()}
        gap = np.array(["NaN" if one.dtype.kind == "f" else "NaT"]).astype(one.dtype)
        rows = {key: np.append(values, gap)[self._places] for key, values in kept.items()}
        return ParsedColumn(rows, self.first(one != other) if len(kept) > 1 else (0, ""))


def _pads_some_only(texts: pa.Array) -> bool:
    """Whether 7.000 stands beside 300, as it would not if the zeros were decimals."""
    patterns = (r"\.\d\d0\b", r"^\D*[1-9]\d*\D*$")
    return all(pc.any(pc.match_substring_regex(texts, each)).as_py() for each in patterns)


def _has_strays(column: _DistinctValues, bad: NDArray[np.bool_]) -> bool:
    """Whether these are numbers with stray words, not categories some of which are numbers."""
    words, share = column.texts.filter(bad), column.share(bad)
    if _all(words, _INFINITY) and not bad.all():
        return True
    if len(bad) <= _FEW_CATEGORIES and column.counts.min() >= _FEW_WORDS:
        # Such as 0, 1, 2 and 3+.
        return share < 1 - _MOSTLY and not _all(words, r"^\d+ ?[+A-Za-z]")
    return share <= 1 - _MOSTLY or len(words) <= min(_FEW_WORDS, (len(bad) - 1) // 2)


def narrow(values: NDArray[np.float64]) -> NDArray[Any]:
    """The numbers as integers if all are whole, so that 1 and 1.0 give the same table."""
    whole = all((part == np.floor(part)).all() for part in (values[:_SAMPLE], values))
    return values.astype(np.int64) if whole and not _too_long(values) else values


def _too_long(values: NDArray[np.float64]) -> bool:
    return bool((np.abs(values) >= limits.INTEGER).any())


def _all(texts: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def _numbers_among(words: Iterable[str]) -> Iterable[float]:
    for word in words:
        with suppress(ValueError):
            yield float(word)


def _booleans(column: pa.Array | pa.ChunkedArray) -> Any:
    values = pd.BooleanDtype().__from_arrow__(column)  # type: ignore[attr-defined]
    return values if column.null_count else values.to_numpy(dtype=bool)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of any plain type as text."""
    if column.type == pa.bool_():
        return pc.if_else(column, "True", "False")
    if column.type == pa.float64():
        column = pc.if_else(pc.is_nan(column), None, column)
    return column if column.type == pa.string() else column.cast(pa.large_string())


def _tidy_text(texts: pa.ChunkedArray) -> Any:
    unusual = may_hold(texts, "\0", "\r") or may_hold(texts, "\x80", "\xff")
    if unusual and pc.any(pc.match_substring_regex(texts, r"[^\x01-\x0c\x0e-\x7f]")).as_py():
        column = _DistinctValues(texts)
        tidied = [tidy(text) or None for text in column.texts.to_pylist()]
        texts = pa.array(tidied, pa.large_string()).take(column.indices)
    return pd.array(texts.cast(pa.large_string()), dtype=TEXT)
