"""Writing many whole rows in one call.

Postgres gets them as one JSON document, and so plans and starts one statement instead of one for
each row. SQLite runs in this process, and takes them as they are.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    Connection,
    Insert,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    cast,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

Rows = Sequence[Mapping[str, Any]]
"""Each has a value for every column of its table."""


def insert_rows(connection: Connection, table: Table, rows: Rows) -> None:
    """Store new rows. One whose key is taken is an error."""
    if rows:
        _send(connection, _insert(connection.dialect.name, table), rows)


def replace_rows(connection: Connection, table: Table, rows: Rows) -> None:
    """Store rows in the place of any that have their keys. Of two with one key, the last stays."""
    key = itemgetter(*table.primary_key.columns.keys())
    if latest := list({key(row): row for row in rows}.values()):
        _send(connection, _replacing_insert(connection.dialect.name, table), latest)


def _send(connection: Connection, statement: Insert, rows: Rows) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(statement, rows)
        return
    converted = [dict(row) for row in rows]
    for name, kind in _converting_columns(statement.table):
        for row in converted:
            if row[name] is not None:
                row[name] = kind.process_bind_param(row[name], connection.dialect)
    connection.execute(statement, {"rows": to_json(converted, inf_nan_mode="strings").decode()})


@cache
def _converting_columns(table: Table) -> list[tuple[str, TypeDecorator[Any]]]:
    return [(c.name, c.type) for c in table.c if isinstance(c.type, TypeDecorator)]


@cache
def _insert(dialect: str, table: Table) -> postgresql.Insert | sqlite.Insert:
    if dialect == "sqlite":
        return sqlite.insert(table)
    document = cast(bindparam("rows", type_=Text), postgresql.JSON)
    records = func.json_populate_recordset(literal_column(f"NULL::{table.name}"), document)
    names = table.c.keys()
    return postgresql.insert(table).from_select(names, select(records.table_valued(*names)))


@cache
def _replacing_insert(dialect: str, table: Table) -> Insert:
    statement = _insert(dialect, table)
    others = {c.name: statement.excluded[c.name] for c in table.c if not c.primary_key}
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=others)
