"""The words that people write where a value is missing."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
_VALUE_WORDS = ("na", "n/a", "n.a.", "nan", "null", "none", "missing", "NaT", ".", "-", "--", "–")

MISSING_IN_TEXT = frozenset(
    ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?", *_SPREADSHEET_ERRORS]
)
"""Words that mean a missing value in any column."""

MISSING_IN_VALUES = (
    MISSING_IN_TEXT
    | {spell(word) for word in _VALUE_WORDS for spell in (str, str.upper, str.title)}
    | {"\N{EM DASH}"}
)
"""The same among numbers, dates and booleans. In text, `None` or `-` may be a category."""

MISSING_IN_PANDAS = frozenset(
    [
        *("NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "None", "NULL", "null"),
        *(f"{sign}{word}" for sign in ("", "-") for word in ("NaN", "nan", "1.#IND", "1.#QNAN")),
    ]
)
"""The words that `pandas.read_csv` turns into missing values by default."""


def blank_out(texts: pa.ChunkedArray, words: Iterable[str]) -> tuple[pa.ChunkedArray, pa.Array]:
    """The texts with null for each of `words`, and the cells that were replaced."""
    listed = pa.array(list(words), texts.type)
    found = pc.equal(texts, listed[0]) if len(listed) == 1 else pc.is_in(texts, listed)
    if not pc.any(found).as_py():
        return texts, pa.array([], texts.type)
    # Given a slice of an array of strings, Arrow 20's `if_else` returns other bytes.
    copies = (pa.concat_arrays([chunk]) for chunk in texts.chunks)
    blanked = [pc.if_else(pc.is_in(copy, listed), None, copy) for copy in copies]
    return pa.chunked_array(blanked, texts.type), texts.filter(found).combine_chunks()


def is_code_column(texts: pa.ChunkedArray) -> bool:
    """Whether NA stands among other short codes in capitals: Namibia, or North America."""
    distinct = pc.unique(texts).drop_null()
    codes = pc.match_substring_regex(distinct, "^[A-Z]{2,5}$")
    if len(distinct) < 2 or not pc.all(codes).as_py():
        return False
    return MISSING_IN_TEXT & set(distinct.to_pylist()) == {"NA"}
