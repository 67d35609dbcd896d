"""What each file format is turned into before any column gets a type."""

import shlex
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tenfold import limits
from tenfold.errors import TooLarge

Record = tuple[int, list[str]]
"""A line's or row's number, from 1, and its cells."""


@dataclass
class Cells:
    """A table's columns: text, unless the format has types of its own."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.integer]
    """Where each row stands in the file."""
    unit: str
    """What `lines` counts: `line` or `row`."""
    separator: str | None = None
    doubts_points: bool = False
    """Whether this file may well write a thousand as 1.000."""
    notes: list[str] = field(default_factory=list)

    def where(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"


def option(name: str, value: object) -> str:
    """A read option as it is typed on a command line."""
    text = str(value)[:80]
    return f"`--{name} {shlex.quote(text) if text.isprintable() else repr(text)}`"


def shown(value: object) -> str:
    """A user's text for a message: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise TooLarge(
            f"the table has {columns:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Leave some out."
        )


def check_unpacked(size: int) -> None:
    if size > limits.UNPACKED_BYTES:
        raise TooLarge(
            f"the table takes {size:,} bytes when unpacked, and the limit is "
            f"{limits.UNPACKED_BYTES:,}. Use fewer rows or columns."
        )
