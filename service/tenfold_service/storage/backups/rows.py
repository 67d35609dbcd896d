"""Copies and compares whole tables, between databases of either kind, in bounded memory."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, RowMapping, Table, exc, select

from tenfold.errors import TenfoldError

TRANSIENT = frozenset({"agents", "sessions", "workers", "change_marks", "stall_watch"})
"""Tables that a backup leaves empty: browsers sign in again, workers say that they live, the feed
of changes starts over, and the time until a stall is counted afresh."""

_BATCH = 500


def copy(source: Connection, target: Connection, tables: Iterable[Table]) -> None:
    """Insert every row of these tables, given with parents first, into the target."""
    for table in tables:
        for batch in _batches(source, table):
            target.execute(table.insert(), [dict(row) for row in batch])


def checksum(connection: Connection, tables: Iterable[Table]) -> int:
    """A number that is the same for the same rows, in whichever order and database."""
    total = 0
    for table in tables:
        for batch in _batches(connection, table):
            for row in batch:
                text = repr((table.name, *map(_comparable, row.values())))
                total += int.from_bytes(hashlib.sha256(text.encode()).digest())
    return total


@contextmanager
def explaining_errors(advice: str) -> Iterator[None]:
    """Turn what a corrupt or restricted database raises into a message with this advice."""
    try:
        yield
    except exc.DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise TenfoldError(f"The database refused: {cause}. {advice}") from None


def _batches(connection: Connection, table: Table) -> Iterator[Sequence[RowMapping]]:
    with connection.execute(select(table).execution_options(yield_per=_BATCH)) as result:
        yield from result.mappings().partitions(_BATCH)


def _comparable(value: Any) -> Any:
    return value + 0.0 if isinstance(value, float) else value  # SQLite drops the sign of -0.0
