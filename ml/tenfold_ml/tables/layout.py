"""Finding the table among a file's rows: its header, its body, and what lies around them."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold.formatting import count_text
from tenfold_ml.tables.cells import Block, Cells, Record, TrainingFormat, as_flag
from tenfold_ml.tables.footer import MAX_FOOTER_ROWS, rows_above_footer
from tenfold_ml.tables.header import (
    HEAD_ROWS,
    best_named,
    cannot_be_data,
    filled_cells,
    find_header,
    may_be_data,
    numeric_cells,
)
from tenfold_ml.tables.size import CELL_BYTES, check_unpacked, check_width

_BATCH_CELLS = 100_000
_MIN_BATCH_ROWS = 256


def lay_out(
    records: Iterable[Record],
    options: ReadOptions,
    unit: str,
    training: TrainingFormat | None,
    blocks: Callable[[list[str]], Iterable[Block]] | None = None,
) -> Cells:
    """The columns under the header.

    A training table loses its empty rows, totals and remarks. New rows for a model, for which
    `training` is given, are all kept. `blocks`, given the header, takes the next of the records in
    bulk, for as long as they are rows that would be kept as they are.
    """
    skipped, first = set(options.skip), options.header or 0
    rows: Iterator[Record] = (
        each for each in records if each[0] >= first and each[0] not in skipped
    )
    if training is None:
        rows = (each for each in rows if any(map(str.strip, each[1])))
    else:
        # A line of separators is a row of missing values. Empty rows above a sheet are not.
        blank = 1 if unit == "line" else np.inf
        rows = dropwhile(lambda each: len(each[1]) <= blank and not filled_cells(each[1]), rows)
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise InvalidInput(f"there is no {unit} {first}." if first else "the file is empty.")
    check_width(max(len(cells) for _, cells in head))
    at = _header_position(head, options, unit, training)
    body = _Body(head[at or 0], at is not None, unit)
    if at:
        body.notes.append(
            f"Took {unit} {head[at][0]} as the header and left out what is above it; "
            "`--header` names another."
        )
    elif at == 0 and training is None and options.header is None:
        body.note_doubtful_header([cells for _, cells in head[1:]])
    head = head[0 if at is None else at + 1 :]
    if blocks and head and len(head[-1][1]) == len(body.first[1]):
        rows = body.after_blocks(blocks(body.first[1]), rows)
    if training is not None:
        return body.gather(body.every_row(chain(head, rows)))
    cells = body.gather(body.data_rows(head, rows, header_given=options.header is not None))
    kept, column = rows_above_footer(cells), cells.column
    cells.lines, cells.column = cells.lines[:kept], lambda index: column(index)[:kept]
    return cells


def _header_position(
    head: list[Record], options: ReadOptions, unit: str, training: TrainingFormat | None
) -> int | None:
    """Where in `head` the header is; None if the table has none."""
    if options.header == 0:
        return None
    if options.header:
        if head[0][0] != options.header:
            raise InvalidInput(f"{unit} {options.header} is empty, so it cannot be the header.")
        return 0
    if training is None:
        return find_header(head, unit)
    if training.read.header != 0:
        return best_named((cells for _, cells in head), training.types)[0]
    return 0 if set(training.types) <= set(head[0][1]) else None


@dataclass
class _Body:
    """Reads the rows of a table, each of which must be as wide as `first`."""

    first: Record
    """The header, or the first row of a table that has none."""
    has_header: bool
    unit: str
    notes: list[str] = field(default_factory=list)
    _blocks: list[Block] = field(default_factory=list)
    _bytes: int = 0

    def note_doubtful_header(self, below: list[list[str]]) -> None:
        """Say so if the header may be the first row of a table of text."""
        line, names = self.first
        if may_be_data(names, below):
            self.notes.append(
                f"Took {self.unit} {line} as the header, though it looks like the rows below. If "
                f"the table has no header, give {as_flag('header', 0)}."
            )

    def after_blocks(self, blocks: Iterable[Block], rest: Iterator[Record]) -> Iterator[Record]:
        """The records that follow the blocks, which are kept for `gather`."""
        for block in blocks:
            self._count(block.columns)
            self._blocks.append(block)
        yield from rest

    def _count(self, texts: list[pa.Array]) -> None:
        self._bytes += max(sum(each.nbytes for each in texts), sum(map(len, texts)) * CELL_BYTES)
        check_unpacked(self._bytes)

    def every_row(self, records: Iterable[Record]) -> Iterator[Record]:
        """Every row, at the table's width. An empty line is a row only if there is one column."""
        width = len(self.first[1])
        for number, cells in records:
            if len(cells) == width:
                yield number, cells
            elif width == 1 or len(cells) > 1 or filled_cells(cells):
                yield number, self._fitted(number, cells) if filled_cells(cells) else [""] * width

    def data_rows(
        self, head: list[Record], rest: Iterable[Record], *, header_given: bool
    ) -> Iterator[Record]:
        """The rows without repeats of the header, and without lone cells below the last one.

        If the user named the header (`header_given`), a row like it may be kept as data.
        """
        names, width = self.first[1], len(self.first[1])
        may_repeat = self.has_header and width > 1
        remarks: list[Record] = []
        repeats, distinct = 0, None
        for number, cells in chain(head, rest):
            if len(cells) == 1 < width and len(remarks) < MAX_FOOTER_ROWS:
                remarks.append((number, cells))
                continue
            if remarks:
                raise self._ragged(*remarks[0])
            if may_repeat and cells == names:
                if distinct is None:
                    distinct = cannot_be_data(names, [row for _, row in head])
                if distinct:
                    repeats += 1
                    continue
                may_repeat = False
                self._check_repeated_header(number, header_given)
            yield number, cells if len(cells) == width else self._fitted(number, cells)
        if repeats:
            self.notes.append(f"Left out {count_text(repeats, 'repeat')} of the header.")
        for number, cells in remarks:
            if numeric_cells(cells):
                raise self._ragged(number, cells)
            self.notes.append(f"Left out {self.unit} {number}, a remark below the table.")

    def _check_repeated_header(self, number: int, header_given: bool) -> None:
        same = f"{self.unit} {number} is the same as the header in {self.unit} {self.first[0]}"
        if not header_given:
            raise InvalidInput(
                f"{same}. If the table has no header, give {as_flag('header', 0)}. Otherwise "
                f"{as_flag('skip', number)} leaves the repeat out, and "
                f"{as_flag('header', self.first[0])} keeps it as data."
            )
        self.notes.append(f"Kept as data: {same}. {as_flag('skip', number)} leaves it out.")

    def _fitted(self, number: int, cells: list[str]) -> list[str]:
        """A row padded or cut to the table's width, if only trailing separators differ."""
        width = len(self.first[1])
        if len(cells) > width and not any(map(str.strip, cells[width:])):
            return cells[:width]
        if len(cells) < width and not any(map(str.strip, self.first[1][len(cells) :])):
            return cells + [""] * (width - len(cells))
        raise self._ragged(number, cells)

    def _ragged(self, number: int, cells: list[str]) -> InvalidInput:
        line, names = self.first
        first = f"{'the header in ' * self.has_header}{self.unit} {line}"
        return InvalidInput(
            f"{self.unit} {number} has {count_text(len(cells), 'cell')}, and {first} has "
            f"{len(names)}. Mend it (a value with a separator in it needs quotes), leave it out "
            f"with {as_flag('skip', number)}, or set `--separator` or `--header`."
        )

    def gather(self, rows: Iterator[Record]) -> Cells:
        """Turn rows into columns, a batch at a time, so that few cells are ever Python objects."""
        width = len(self.first[1])
        chunks: list[list[pa.Array]] = [[] for _ in range(width)]
        lines = array("q")
        while True:
            flat: list[str] = []
            for number, cells in islice(rows, max(_BATCH_CELLS // width, _MIN_BATCH_ROWS)):
                lines.append(number)
                flat += cells
            if not flat:
                break
            height = len(flat) // width
            by_column = pa.array(flat, pa.string()).take(
                np.arange(len(flat)).reshape(height, -1).T.ravel()
            )
            self._count([by_column])
            for index, column in enumerate(chunks):
                column.append(by_column.slice(index * height, height))
        columns = [pa.chunked_array(column, pa.string()) for column in chunks]
        numbers = self._insert_blocks(columns, np.asarray(lines))
        return Cells(
            self.first[1] if self.has_header else [""] * width,
            columns.__getitem__,
            numbers,
            self.unit,
            has_header=self.has_header,
            notes=self.notes,
        )

    def _insert_blocks(
        self, columns: list[pa.ChunkedArray], lines: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Put the blocks' rows in their place in `columns`, and return the lines of all rows."""
        if not self._blocks:
            return lines
        first, rows = self._blocks[0].first_line, sum(len(b.columns[0]) for b in self._blocks)
        at = int(lines.searchsorted(first))
        for index, column in enumerate(columns):
            middle = [block.columns[index] for block in self._blocks]
            columns[index] = pa.chunked_array([*column[:at].chunks, *middle, *column[at:].chunks])
        return np.concatenate([lines[:at], np.arange(first, first + rows), lines[at:]])
