"""Brings a database up to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, exc, inspect, text

from tenfold.errors import Conflict, InvalidInput
from tenfold_migrations import REVISIONS, VERSION_TABLE
from tenfold_service.storage import sql_views
from tenfold_service.storage.database import Database
from tenfold_service.storage.disk import locked

_ADVISORY_LOCK = int.from_bytes(b"tenfold")


def migrate(database: Database) -> None:
    """Run the missing migrations in one transaction. Servers that start together take turns."""
    if database.is_sqlite:
        _use_write_ahead_log(database)
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
        current = current_revision(connection)
        if current == REVISIONS[-1]:
            return
        if current is None and inspect(connection).has_table("studies"):
            raise Conflict(
                "This database holds another program's `studies` table. Give Tenfold its own."
            )
        if current is None and not database.is_sqlite:
            _require_utf8(connection)
        with sql_views.detached(connection):
            upgrade(connection)


def _require_utf8(connection: Connection) -> None:
    if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise InvalidInput(
            f"The database's encoding is {encoding}, and Tenfold needs UTF8. Make one with: "
            "CREATE DATABASE NAME ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0"
        )


def _use_write_ahead_log(database: Database) -> None:
    # SQLite does not wait for its turn when two processes change the journal mode.
    try:
        with locked(Path(f"{database.url.database}.lock")), database.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    except exc.DatabaseError as error:
        raise InvalidInput(f"{database.url.database} cannot be opened: {error.orig}") from None


def current_revision(connection: Connection) -> str | None:
    """The revision of a database's schema: None if it has none, Conflict if it is too new."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision is not None and revision not in REVISIONS:
        raise Conflict(
            f"The database is at schema {revision}, newer than this release's {REVISIONS[-1]}. "
            "Upgrade Tenfold; the database was not changed."
        )
    return revision


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Run the migrations up to a revision, in the caller's transaction."""
    # Alembic is slow to import, and most starts do not need it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "tenfold_migrations:.")
    command.upgrade(config, revision)
