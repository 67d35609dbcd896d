"""A table's raw cells: what each file format is turned into before any column gets a type."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tenfold.datasets import ReadOptions
from tenfold.formatting import list_text
from tenfold_ml.tables.columns import KnownType

Record = tuple[int, list[str]]
"""A line's or row's number, from 1, and its cells."""


class Block(NamedTuple):
    """Rows on consecutive lines, as columns of text."""

    first_line: int
    columns: list[pa.Array]


@dataclass
class Cells:
    """A table's columns: text, unless the format has types of its own."""

    names: list[str]
    """As written. A column may have an empty name, or the same as another."""
    column: Callable[[int], pa.ChunkedArray]
    """Gives the column at a position. Parquet's are read only when they are asked for."""
    lines: NDArray[np.integer]
    """Where each row stands in the file."""
    unit: str
    """What `lines` counts: `line` or `row`."""
    typed: bool = False
    """Whether the source has names and types of its own, as Parquet and data frames do."""
    has_header: bool = True
    separator: str | None = None
    points_may_group: bool = False
    """Whether points may group digits in this file, so that 1.000 could be a thousand."""
    notes: list[str] = field(default_factory=list)
    """What the reader did. A note names a cell by its place, and never quotes it."""

    def where(self, row: int) -> str:
        """A row's place in the file, such as `line 7`."""
        return f"{self.unit} {self.lines[row]}"


@dataclass(frozen=True)
class TrainingFormat:
    """What a model knows of its training table, in order to read new rows in the same way."""

    types: Mapping[str, KnownType]
    """The type of each column that the model uses."""
    read: ReadOptions = field(default_factory=ReadOptions)
    """The read options that were given or worked out."""
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of each text column, unless it is free text."""
    columns: Sequence[str] = ()
    """All of the table's columns, in order."""
    missing_in_pandas: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Those values of each text column that pandas would read as missing."""
    thousands: Collection[str] = ()
    """The columns of whole numbers past 999, if the table had decimal commas."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The lowest and highest value of each column of numbers."""


def may_hold(texts: pa.Array | pa.ChunkedArray, low: str, high: str) -> bool:
    """False if no text has a byte from `low` to `high`. This is far quicker than a search."""
    for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
        _, offsets, data = chunk.buffers()
        if len(chunk) and data:
            kind = np.int32 if chunk.type == pa.string() else np.int64
            ends = np.frombuffer(offsets, kind, chunk.offset + len(chunk) + 1)
            held = np.frombuffer(data, np.uint8)[ends[chunk.offset] : ends[-1]]
            # Bytes below `low` wrap around to large ones.
            if len(held) and (held - np.uint8(ord(low))).min() <= ord(high) - ord(low):
                return True
    return False


def as_flag(name: str, value: object) -> str:
    """A read option as it is typed on a command line."""
    text = str(value)[:80]
    return f"`--{name} {shlex.quote(text) if text.isprintable() else repr(text)}`"


def shown(value: object) -> str:
    """A user's text for a message: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def shown_list(values: Sequence[object], most: int = 5) -> str:
    """The first few values, quoted for a message, and how many more there are."""
    return list_text(map(shown, values), most)
