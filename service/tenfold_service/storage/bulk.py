"""Writing many whole rows, of several tables, in one call.

Postgres gets each table's rows as one JSON document, and all tables in one statement, which saves
it a plan and a round trip for each. SQLite runs in this process, and takes the rows as they are.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

from pydantic_core import to_json
from sqlalchemy import (
    Connection,
    Insert,
    Table,
    Text,
    TypeDecorator,
    Update,
    bindparam,
    cast,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

Rows = Sequence[Mapping[str, Any]]
"""Each has a value for every column of its table."""


class Write(NamedTuple):
    """Rows to store in one table."""

    table: Table
    rows: Rows
    replaces: bool = True
    """Whether a row takes the place of one that has its key. If not, a taken key is an error."""


def write_rows(
    connection: Connection,
    writes: Sequence[Write],
    update: tuple[Update, Mapping[str, Any]] | None = None,
) -> None:
    """Store rows, and run an UPDATE with its parameters. No two of these may touch one row."""
    writes = [_without_repeats(write) for write in writes if write.rows]
    if connection.dialect.name == "sqlite" or not writes:
        for table, rows, replaces in writes:
            connection.execute(_sqlite_insert(table, replaces), rows)
        if update:
            connection.execute(*update)
        return
    last, parameters = update or (None, {})
    statement = _as_one_statement(tuple((each.table, each.replaces) for each in writes), last)
    documents = {f"rows_{n}": _document(connection, each) for n, each in enumerate(writes)}
    connection.execute(statement, {**parameters, **documents})


def _without_repeats(write: Write) -> Write:
    """Of two replacing rows with one key, only the last."""
    if not write.replaces or len(write.rows) == 1:
        return write
    key = itemgetter(*write.table.primary_key.columns.keys())
    return write._replace(rows=list({key(row): row for row in write.rows}.values()))


def _document(connection: Connection, write: Write) -> str:
    converted = [dict(row) for row in write.rows]
    for name, kind in _converting_columns(write.table):
        for row in converted:
            if row[name] is not None:
                row[name] = kind.process_bind_param(row[name], connection.dialect)
    return to_json(converted, inf_nan_mode="strings").decode()


@cache
def _converting_columns(table: Table) -> list[tuple[str, TypeDecorator[Any]]]:
    return [(c.name, c.type) for c in table.c if isinstance(c.type, TypeDecorator)]


@cache
def _sqlite_insert(table: Table, replaces: bool) -> Insert:
    return _replacing(sqlite.insert(table)) if replaces else sqlite.insert(table)


@cache
def _as_one_statement(
    targets: tuple[tuple[Table, bool], ...], update: Update | None
) -> Insert | Update:
    """A statement for Postgres, which reads the rows of target n from the parameter `rows_n`."""
    statements: list[Insert | Update] = []
    for n, (table, replaces) in enumerate(targets):
        document = cast(bindparam(f"rows_{n}", type_=Text), postgresql.JSON)
        records = func.json_populate_recordset(literal_column(f"NULL::{table.name}"), document)
        names = table.c.keys()
        insert = postgresql.insert(table).from_select(names, select(records.table_valued(*names)))
        statements.append(_replacing(insert) if replaces else insert)
    last = statements.pop() if update is None else update
    return last.add_cte(*(statement.cte() for statement in statements))


def _replacing(insert: postgresql.Insert | sqlite.Insert) -> Insert:
    table = insert.table
    others = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=others)
