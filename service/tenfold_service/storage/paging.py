"""Keyset paging: a page costs the same however deep it lies, and rows added never shift it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, or_

Position = Sequence[Any]
"""The last row's sort value and its unique key."""


def fetch_page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    order: tuple[ColumnElement[Any], bool],
    unique: ColumnElement[Any],
    after: Position | None,
    size: int,
) -> tuple[Sequence[Row[*tuple[Any, ...]]], Position | None]:
    """Up to `size` rows, and where the next page starts if there is one.

    `order` is a column and whether it descends. Ties go by `unique`, and nulls come last.
    """
    column, descending = order
    rows: list[Row[*tuple[Any, ...]]] = []
    if after is None or after[0] is not None:
        part = query.where(column.is_not(None))
        if after is not None:
            value, key = after
            reached = column <= value if descending else column >= value
            part = part.where(reached, or_(column != value, unique > key))
        part = part.order_by(column.desc() if descending else column, unique)
        rows += connection.execute(part.limit(size + 1))
    # A second query for the nulls lets the first one run along an index.
    if len(rows) <= size and getattr(column, "nullable", False):
        part = query.where(column.is_(None))
        if after is not None and after[0] is None:
            part = part.where(unique > after[1])
        rows += connection.execute(part.order_by(unique).limit(size + 1 - len(rows)))
    if len(rows) <= size:
        return rows, None
    last = rows[size - 1]._mapping
    return rows[:size], (last[column], last[unique])
