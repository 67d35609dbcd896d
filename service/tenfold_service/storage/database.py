"""Connections and transactions, alike on SQLite and Postgres."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from tenfold.errors import DiskFull, InvalidInput, TenfoldError, Unavailable

_EXAMPLES = "Use postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE."
_POSTGRES_DISK_FULL = "53100"
_STALLED_SECONDS = 60


class Database:
    """A pool of connections. Database failures leave it as Unavailable or DiskFull."""

    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite(self.url) if self.is_sqlite else _postgres(self.url)
        # SQLite's own waiting sleeps and retries; a lock hands over at once.
        self._turn: AbstractContextManager[Any] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees what is committed by then."""
        with self._translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, durable once the block ends."""
        with self._turn, self._translated(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        """Close every connection."""
        self.engine.dispose()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            raise _explained(error) from error
        except exc.DBAPIError as error:
            if error.connection_invalidated:
                raise _explained(error) from error
            raise


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _explained(error: exc.SQLAlchemyError) -> TenfoldError:
    cause = getattr(error, "orig", error)
    if (
        getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
    ):
        return DiskFull(
            "The database's disk is full; nothing was stored. Free some space and retry."
        )
    detail = str(cause).strip().partition("\n")[0]
    return Unavailable(f"The database cannot be used just now: {detail}")


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise InvalidInput(f"The database URL cannot be read. {_EXAMPLES}") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InvalidInput(f"Tenfold cannot keep studies in {url}. {_EXAMPLES}")
    return url


def _postgres(url: URL) -> Engine:
    # The keepalives bound the wait on a server that vanished without closing its sockets.
    options = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5}
    engine = create_engine(
        url,
        pool_size=10,
        max_overflow=10,
        pool_use_lifo=True,
        hide_parameters=True,
        connect_args={key: value for key, value in options.items() if key not in url.query},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A server that freezes or loses its network must not keep a study locked from the others.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{_STALLED_SECONDS}s'")
        connection.commit()

    return engine


def _sqlite(url: URL) -> Engine:
    Path(str(url.database)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = create_engine(
        url, pool_size=10, max_overflow=-1, hide_parameters=True, connect_args={"timeout": 60}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # `write` begins its transactions itself
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA foreign_keys=ON")

    return engine
