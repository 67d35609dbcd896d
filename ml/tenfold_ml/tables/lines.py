"""A text file's lines: one at a time, or many at once where they need none of the reader's care."""

import csv
import io
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Block, may_hold

_MAX_LINE = 2**24
_BLOCK_CHARACTERS = 2**21
_MAX_BLOCK_COLUMNS = 1_000
"""In a wider table, a block has too few rows to repay the work on each of its columns."""


class Lines:
    """The lines of a text file, each taken once: by iterating, or as part of a block."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._ahead: deque[str] = deque()
        self.taken = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._ahead.popleft() if self._ahead else self._text.readline(_MAX_LINE):
            if len(line) == _MAX_LINE:
                raise InvalidInput(
                    f"a line has more than {_MAX_LINE:,} characters. Is this a table?"
                )
            self.taken += 1
            yield line

    def head(self, count: int) -> deque[str]:
        """The first lines, which are still to be taken and may be changed."""
        self._ahead.extend(islice(_split(self._text), count))
        return self._ahead

    def plain_blocks(
        self, separator: str, options: ReadOptions, names: list[str]
    ) -> Iterator[Block]:
        """Take blocks of lines, until one has a line that is not a plain row under `names`.

        A plain row is one line of strict CSV with a cell for each name. It is not blank, skipped or
        a repeat of `names`, and none of its cells is too long or starts with a space.
        """
        skips_more = max(options.skip, default=0) > self.taken
        if skips_more or separator not in "\t;|,\x1f" or len(names) > _MAX_BLOCK_COLUMNS:
            return
        while text := "".join([*self._ahead, self._text.read(_BLOCK_CHARACTERS)]):
            text += self._text.readline(_MAX_LINE)
            self._ahead.clear()
            columns = _parse(text, separator, len(names), quoted=options.quote != "none")
            if columns is None or not _are_plain(columns, names) or _has_long_cell(text, columns):
                self._ahead.extend(_split(io.StringIO(text, newline="")))
                return
            yield Block(self.taken + 1, columns)
            self.taken += len(columns[0])


def _split(text: IO[str]) -> Iterator[str]:
    return iter(partial(text.readline, _MAX_LINE), "")


def _parse(text: str, separator: str, width: int, *, quoted: bool) -> list[pa.Array] | None:
    """The columns, or None unless each line is a row of `width` cells in strict CSV."""
    # Arrow would drop a byte order mark.
    if len(text) >= _MAX_LINE or text.startswith("\ufeff"):
        return None
    quoted = quoted and '"' in text
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{separator}\r\n]*)'
    strict = rf"\A(?:{cell}[{separator}\r\n])*{cell}\z"
    names = [str(index) for index in range(width)]
    try:
        encoded = text.encode()
        if quoted and not pc.match_substring_regex(encoded, strict).as_py():
            return None
        table = pyarrow.csv.read_csv(
            pa.BufferReader(encoded),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(encoded) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quoted and '"', ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except (pa.ArrowInvalid, UnicodeEncodeError):
        return None
    return [column.chunk(0) for column in table.combine_chunks().columns]


def _are_plain(columns: list[pa.Array], names: list[str]) -> bool:
    for column in columns:
        if may_hold(column, " ", " ") and pc.any(pc.starts_with(column, " ")).as_py():
            return False

    def is_blank(index: int) -> pa.Array:
        return pc.or_(pc.equal(columns[index], ""), pc.utf8_is_space(columns[index]))

    def is_name(index: int) -> pa.Array:
        return pc.equal(columns[index], names[index])

    return not any(_in_a_whole_row(holds, len(columns)) for holds in (is_blank, is_name))


def _has_long_cell(text: str, columns: list[pa.Array]) -> bool:
    limit = csv.field_size_limit()
    # A line that is past the limit covers a whole span of half that length.
    starts = range(0, len(text), span := limit // 2)
    if all(text.find("\n", start, start + span) >= 0 for start in starts):
        return False
    return any(pc.max(pc.binary_length(column)).as_py() > limit for column in columns)


def _in_a_whole_row(holds: Callable[[int], pa.Array], width: int) -> bool:
    """Whether some row passes a test in every column. The first column usually settles it."""
    rows = True
    return all(pc.any(rows := pc.and_(rows, holds(index))).as_py() for index in range(width))
