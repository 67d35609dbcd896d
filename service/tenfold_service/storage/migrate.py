"""Brings a database up to this release's schema."""

from filelock import FileLock
from sqlalchemy import Connection, exc, inspect, text

from tenfold.errors import Conflict, InvalidInput
from tenfold_migrations import REVISIONS, VERSION_TABLE
from tenfold_service.storage.database import Database

_ADVISORY_LOCK = int.from_bytes(b"tenfold")


def migrate(database: Database) -> None:
    """Run the missing migrations in one transaction. Servers that start together take turns."""
    if database.is_sqlite:
        _use_write_ahead_log(database)
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
        current = _current_revision(connection)
        if current == REVISIONS[-1]:
            return
        if current is None and inspect(connection).has_table("studies"):
            raise Conflict(
                "This database holds another program's `studies` table. Give Tenfold its own."
            )
        if current is not None and current not in REVISIONS:
            raise Conflict(
                f"The database is at schema {current}, newer than this release's {REVISIONS[-1]}. "
                "Upgrade Tenfold; the database was not changed."
            )
        _upgrade(connection)


def _use_write_ahead_log(database: Database) -> None:
    # SQLite does not wait for its turn when two processes change the journal mode.
    try:
        with FileLock(f"{database.url.database}.lock"), database.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    except exc.DatabaseError as error:
        raise InvalidInput(f"{database.url.database} cannot be opened: {error.orig}") from None


def _current_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and most starts do not need it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "tenfold_migrations:.")
    command.upgrade(config, "head")
