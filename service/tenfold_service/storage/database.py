"""Connections and transactions, alike on SQLite and Postgres."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    BigInteger,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    exc,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from tenfold.errors import DiskFull, InvalidInput, TenfoldError, Unavailable
from tenfold.urls import hide_passwords
from tenfold_service.storage.disk import make_private

_EXAMPLES = "Use postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE."
_POSTGRES_DISK_FULL = "53100"
_STALLED_SECONDS = 60
_DRIVER_OPTIONS = {"autocommit", "prepare_threshold"}
"""Options that psycopg takes besides those of Postgres."""


class Database:
    """A pool of connections to SQLite or Postgres. Failures raise Unavailable or DiskFull."""

    def __init__(self, url: str | Path) -> None:
        """Connect, when first needed, to the database at a URL or in a SQLite file."""
        self._given_url = str(url)
        self.url = (
            URL.create("sqlite", database=str(url)) if isinstance(url, Path) else parse_url(url)
        )
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite(self.url) if self.is_sqlite else _postgres(self.url)
        # SQLite's own waiting sleeps and retries; a lock hands over at once.
        self._write_lock: AbstractContextManager[Any] = (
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
        with self._write_lock, self._translated(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection on which all statements see one moment. It holds up no writer."""
        with self.read() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def location(self, relative_to: Path | None = None) -> str:
        """Where the database is, with no user or password. No two databases have one location.

        A SQLite file inside `relative_to` is named from there, so that the folder can be moved.
        """
        if self.is_sqlite:
            path = Path(str(self.url.database)).resolve()
            if relative_to and path.is_relative_to(base := relative_to.resolve()):
                path = path.relative_to(base)
            return os.fsencode(path).decode(errors="backslashreplace")
        query, variable = self.url.query, os.environ.get
        host = query.get("host") or self.url.host or variable("PGHOST", "")
        port = query.get("port") or self.url.port or variable("PGPORT", "5432")
        name = query.get("dbname") or self.url.database or variable("PGDATABASE", self.url.username)
        more = [f"{key}={query[key]}" for key in ("hostaddr", "options", "service") if key in query]
        return f"postgresql://{host}:{port}/{name or ''}?{'&'.join(more)}".removesuffix("?")

    def close(self) -> None:
        """Close every connection."""
        self.engine.dispose()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            # Not chained, since the driver's own message may quote a part of the password.
            raise _explained(error, self._given_url) from None
        except exc.DBAPIError as error:
            if error.connection_invalidated:
                raise _explained(error, self._given_url) from None
            raise


class DatabaseStarted(FunctionElement[int]):
    """SQL for the microsecond at which the Postgres server started; 0 on SQLite.

    While it stays the same, no commit has been lost. A promoted standby may lack the last ones.
    """

    type = BigInteger()
    inherit_cache = True


@compiles(DatabaseStarted)
def _database_started(_: DatabaseStarted, compiler: SQLCompiler, **__: object) -> str:
    if compiler.dialect.name == "sqlite":
        return "0"
    return "(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint"


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _explained(error: exc.SQLAlchemyError, url: str) -> TenfoldError:
    cause = getattr(error, "orig", error)
    if (
        getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
    ):
        return DiskFull(
            "The database's disk is full; nothing was stored. Free some space and retry."
        )
    detail = hide_passwords(str(cause), url).strip().partition("\n")[0]
    return Unavailable(f"The database cannot be used just now: {detail}")


def parse_url(text: str) -> URL:
    """A Postgres or SQLite URL, or InvalidInput. A refusal never quotes more than the scheme."""
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise InvalidInput(f"The database URL cannot be read. {_EXAMPLES}") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
        _check_postgres_url(url)
        return url
    if url.get_backend_name() != "sqlite":
        raise InvalidInput(f"Tenfold cannot keep studies in {url.get_backend_name()}. {_EXAMPLES}")
    has_server = url.host or url.port or url.username or url.password
    if has_server or url.database in (None, "", ":memory:"):
        raise InvalidInput(f"Tenfold cannot keep studies in SQLite without a file. {_EXAMPLES}")
    return url.set(drivername="sqlite")


def _check_postgres_url(url: URL) -> None:
    """Refuse what would send a password to a name server, or make the driver quote it."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import make_conninfo

    if "@" in (url.host or "") or "=" in f"{url.host}{url.database}":
        raise InvalidInput(
            "The database URL cannot be read. In a password, write @ as %40. Options follow a "
            f"question mark. {_EXAMPLES}"
        )
    try:
        make_conninfo("", **dict.fromkeys(url.query.keys() - _DRIVER_OPTIONS, ""))
        url.get_dialect()().create_connect_args(url)
        float(str(url.query.get("connect_timeout", 0)))
    except (ProgrammingError, exc.ArgumentError, ValueError):
        raise InvalidInput(
            "The database URL has an option that Postgres does not know, or one that is no "
            "number. Check what follows its question mark. In a password, write & as %26."
        ) from None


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
    _make_private_file(Path(str(url.database)))
    engine = create_engine(
        url, pool_size=10, max_overflow=-1, hide_parameters=True, connect_args={"timeout": 60}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # `write` begins its transactions itself
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA foreign_keys=ON")

    return engine


def _make_private_file(path: Path) -> None:
    """Close a SQLite database to other users. New logs of it take the same permissions."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # An existing file is not opened, since closing it would drop this process's locks on it.
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    for suffix in ("", "-wal", "-shm", ".lock"):
        if (file := Path(f"{path.resolve()}{suffix}")).is_file():
            make_private(file)
