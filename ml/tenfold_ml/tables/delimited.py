"""CSV, TSV and their relatives."""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Literal, NamedTuple

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Cells, Record, TrainingFormat, as_flag, shown
from tenfold_ml.tables.header import HEAD_ROWS, best_named, numeric_cells
from tenfold_ml.tables.layout import lay_out
from tenfold_ml.tables.lines import Lines

# In order of preference: commas are the likeliest to be part of a value.
_SEPARATORS = "\t;|,"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_NO_SEPARATOR = "\x1f"
"""A control character that text does not hold, for a table of one column."""
_ALIGNED_NUMBERS = re.compile(r"\d  +[-\d]")


class _Span(NamedTuple):
    """A row that takes several lines, because a quote in it closes on a later line."""

    first: int
    last: int
    like_rows: bool
    """Whether its lines would also make rows, one each, if the quotes were stray."""


def read_delimited(file: IO[bytes], options: ReadOptions, training: TrainingFormat | None) -> Cells:
    """The cells of a text file."""
    try:
        utf8 = codecs.lookup(options.encoding).name == "utf-8"
        text = io.TextIOWrapper(file, "utf-8-sig" if utf8 else options.encoding, newline="")
    except (LookupError, ValueError):
        raise InvalidInput(
            f"there is no encoding {shown(options.encoding)}. Common ones are utf-8, cp1252 "
            "and utf-16."
        ) from None
    try:
        with text:
            lines = Lines(text)
            head = lines.head(HEAD_ROWS + (options.header or 0))
            if head and "\0" in head[0]:
                raise UnicodeError
            separator = _separator(head, options, training)
            spans: list[_Span] = []
            records = _records(lines, separator, options, spans)
            blocks = partial(lines.plain_blocks, separator, options)
            cells = lay_out(records, options, "line", training, blocks)
    except UnicodeError:
        advice = "Save it as UTF-8, or give" if utf8 else f"Give {as_flag('encoding', 'utf-8')} or"
        raise InvalidInput(
            f"this is not text in the encoding {options.encoding}. {advice} its encoding, such as "
            f"{as_flag('encoding', 'cp1252')} (Excel's CSV in western Europe and the Americas) or "
            f"{as_flag('encoding', 'utf-16')} (Excel's Unicode text)."
        ) from None
    if spans and options.quote is None:
        cells.notes.append(_check_spans(spans, separator))
    cells.separator = separator
    # Semicolons are the separator of those who write decimal commas.
    cells.points_may_group = separator == ";"
    return cells


def _separator(head: deque[str], options: ReadOptions, training: TrainingFormat | None) -> str:
    declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
    if declared:
        head[0] = "\n"
    if given := options.separator or (declared and declared[1]):
        return _character(given)
    lines = [line for line in list(head)[max((options.header or 0) - 1, 0) :] if line.strip()]
    likeliest = _likeliest_separator(lines)
    if training is None:
        return likeliest
    trained = [_character(training.read.separator)] if training.read.separator else []
    if options.header == 0 or training.read.header == 0:
        return next((each for each in trained if each in "".join(lines)), likeliest)
    # The right separator is the one that shows the model's columns.
    for separator in (likeliest, *trained, *_SEPARATORS, _NO_SEPARATOR):
        rows = _rows(lines, separator)
        at, found = best_named(rows, training.types)
        if found == len(training.types) and (len(rows[at]) > 1 or separator == _NO_SEPARATOR):
            return separator
    return likeliest


def _character(given: str) -> str:
    separator = _NAMED.get(given, given)
    if len(separator) != 1 or separator in '"\r\n':
        raise InvalidInput(
            f"the separator must be one character, `tab` or `space`, not {shown(given)}."
        )
    return separator


def _likeliest_separator(lines: list[str]) -> str:
    fits = {separator: len(_even_rows(lines, separator)) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    # Aligned columns may have a tab among their spaces.
    if fits[best] and not (best == "\t" and all(map(_ALIGNED_NUMBERS.search, lines[-5:]))):
        return best
    in_header = next((each for each in _SEPARATORS if each in "".join(lines[:1])), None)
    if (fits[best] or not in_header) and _are_aligned(lines):
        return " "
    return best if fits[best] else in_header or _NO_SEPARATOR


def _are_aligned(lines: list[str]) -> bool:
    """Whether spaces separate columns, one of which holds numbers. Phrases have spaces too."""
    rows = _even_rows(lines, " ")
    below = [numeric_cells(row) for row in rows[1:] or rows]
    numeric = Counter(index for cells in below for index in cells)
    has_numbers = max(numeric.values(), default=0) > len(below) / 2
    return has_numbers and len(rows) > 0.9 * len(lines) - 2 and len(lines[0].split()) > 1


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    """The cells of a few lines, up to the first that cannot be split."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(
            csv.reader(_spaced(lines, separator), delimiter=separator, skipinitialspace=True)
        )
    return rows


def _even_rows(lines: list[str], separator: str) -> list[list[str]]:
    """The rows that this separator splits into the commonest number of cells, unless that is 1."""
    rows = _rows(lines, separator)
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return [row for row in rows if len(row) == width > 1]


def _spaced(lines: Iterable[str], separator: str) -> Iterable[str]:
    """The lines, ready to split. In aligned columns, a run of spaces and tabs is one separator."""
    if separator != " ":
        return lines
    return (line.replace("\t", " ").strip() + "\n" for line in lines)


def _records(
    lines: Lines, separator: str, options: ReadOptions, spans: list[_Span]
) -> Iterator[Record]:
    """The file's rows. Those that take several lines are added to `spans`."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for line in _spaced(lines, separator):
            taken.append(line)
            yield line

    quoting: Literal[0, 3] = csv.QUOTE_NONE if options.quote == "none" else csv.QUOTE_MINIMAL
    reader = csv.reader(
        feed(), delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    while True:
        try:
            for cells in reader:
                number = lines.taken - len(taken) + 1
                if len(taken) > 1 and number not in options.skip:
                    like_rows = _are_like_rows(taken, separator, len(cells))
                    spans.append(_Span(number, lines.taken, like_rows))
                yield number, cells
                taken.clear()
            break
        except csv.Error as error:
            number = lines.taken - len(taken) + 1
            yield number, _with_stray_quotes(taken, separator, number, error)
            taken.clear()


def _are_like_rows(lines: list[str], separator: str, width: int) -> bool:
    widths = [line.count(separator) + 1 for line in lines if line.strip()]
    return min(widths) >= width > 1 and 2 * widths.count(width) > len(widths)


def _check_spans(spans: list[_Span], separator: str) -> str:
    """A note on the rows of several lines, or InvalidInput if stray quotes may have merged rows.

    Among many cells of prose, a few have commas in the right places by chance. Tabs do not.
    """
    doubtful = [span for span in spans if span.like_rows]
    lines = sum(span.last - span.first for span in spans)
    if doubtful and (separator == "\t" or 2 * sum(s.last - s.first for s in doubtful) >= lines):
        raise InvalidInput(
            f"line {doubtful[0].first} opens a quote that closes in line {doubtful[0].last}, yet "
            f"each of those lines looks like a row. Give {as_flag('quote', 'none')} if quotes are "
            f"ordinary characters in this file, or {as_flag('quote', 'double')} if that is one row."
        )
    first = (doubtful or spans)[0]
    return (
        f"Rows with a quoted cell of several lines: {len(spans):,}, such as lines {first.first} to "
        f"{first.last}. If those quotes are stray, give {as_flag('quote', 'none')}."
    )


def _with_stray_quotes(
    lines: list[str], separator: str, number: int, error: csv.Error
) -> list[str]:
    """The cells of a line that is not strict CSV. Those of `"Great" film` keep their quotes."""
    if len(lines) > 1 or "field limit" in str(error):
        raise InvalidInput(
            f"line {number} has a quote that is never closed, or a cell of more than "
            f"{csv.field_size_limit():,} characters ({error}). Close the quote, shorten the cell, "
            f"or give {as_flag('quote', 'none')} if quotes are ordinary characters in this file."
        ) from None
    end = re.escape(separator)
    cell = rf' *+(?:"((?:[^"]|"")*+)" *?|([^{end}]*+)){end}'
    found = re.findall(cell, lines[0].rstrip("\r\n") + separator)
    return [quoted.replace('""', '"') or plain for quoted, plain in found]
