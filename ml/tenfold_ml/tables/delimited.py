"""CSV, TSV and their relatives."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Cells, Record, option, shown
from tenfold_ml.tables.layout import HEAD_ROWS, lay_out

# In order of preference: commas are the likeliest to be part of a value.
_SEPARATORS = "\t;|,"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_UNIT_SEPARATOR = "\x1f"
_LONGEST_LINE = 2**24


def read_delimited(path: Path, options: ReadOptions) -> Cells:
    """The cells of a text file."""
    try:
        utf8 = codecs.lookup(options.encoding).name == "utf-8"
        file = path.open(encoding="utf-8-sig" if utf8 else options.encoding, newline="")
    except (LookupError, ValueError):
        raise InvalidInput(
            f"there is no encoding {shown(options.encoding)}. Common ones are utf-8, cp1252 "
            "and utf-16."
        ) from None
    try:
        with file:
            lines = iter(partial(file.readline, _LONGEST_LINE), "")
            head = list(islice(lines, HEAD_ROWS + (options.header or 0)))
            if head and "\0" in head[0]:
                raise UnicodeError
            separator = _separator(head, options)
            cells = lay_out(_records(chain(head, lines), separator), options, "line")
    except UnicodeError:
        raise InvalidInput(
            f"this is not text in the encoding {options.encoding}. Save it as UTF-8, or give its "
            f"encoding, such as {option('encoding', 'cp1252')} (Excel's CSV in western Europe and "
            f"the Americas) or {option('encoding', 'utf-16')} (Excel's Unicode text)."
        ) from None
    cells.separator = separator
    # Semicolons are the separator of those who write decimal commas.
    cells.doubts_points = separator == ";"
    return cells


def _separator(head: list[str], options: ReadOptions) -> str:
    declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
    if declared:
        head[0] = "\n"
    if given := options.separator or (declared and declared[1]):
        separator = _NAMED.get(given, given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InvalidInput(
                f"the separator must be one character, `tab` or `space`, not {shown(given)}."
            )
        return separator
    lines = [line for line in head[max((options.header or 0) - 1, 0) :] if line.strip()]
    fits = {separator: _even_rows(lines, separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if fits[best]:
        return best
    return next((each for each in _SEPARATORS if each in "".join(lines[:1])), _UNIT_SEPARATOR)


def _even_rows(lines: list[str], separator: str) -> int:
    """How many rows this separator splits into the commonest number of cells, if that is not 1."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return widths[width] if width > 1 else 0


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            if len(line) == _LONGEST_LINE:
                raise csv.Error("the line is too long")
            taken.append(line)
            yield line

    number = 1
    try:
        for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:
                # A stray quote is harmless within a line, but across lines it swallows rows.
                next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
            yield number, cells
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InvalidInput(
            f"line {number} has a quote that is never closed, or a cell of more than "
            f"{csv.field_size_limit():,} characters ({error}). Close or remove the quote, or "
            "shorten the cell."
        ) from None
