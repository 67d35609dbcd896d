"""Connections and transactions, alike on SQLite and Postgres."""

import math
import os
import sqlite3
import threading
import time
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
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from tenfold.errors import InvalidInput, Unavailable
from tenfold_service.storage.database_errors import (
    AWAITING_PRIMARY,
    READ_ONLY,
    explained,
    is_outage,
)
from tenfold_service.storage.disk import make_private

_EXAMPLES = "Use postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE."
_STALLED_SECONDS = 60
_SLOW_COMMIT_SECONDS = 5
_WHO_ANSWERS = "SELECT pg_is_in_recovery(), pg_backend_pid()"
_DRIVER_OPTIONS = {"autocommit", "prepare_threshold"}
"""Options that psycopg takes besides those of Postgres."""


class Database:
    """A pool of connections to SQLite or Postgres. Failures raise Unavailable or DiskFull.

    A pooler may stand before Postgres: no setting or lock outlasts its transaction.
    """

    def __init__(self, url: str | Path, *, allow_standby: bool = False) -> None:
        """Connect, when first needed, to the database at a URL or in a SQLite file."""
        self._given_url = str(url)
        self.url = (
            URL.create("sqlite", database=str(url)) if isinstance(url, Path) else parse_url(url)
        )
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite(self.url) if self.is_sqlite else _postgres(self.url, allow_standby)
        # SQLite's own waiting sleeps and retries; a lock hands over at once.
        self._write_lock: AbstractContextManager[Any] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )
        # A server that freezes or loses its network must not keep a study locked from the others.
        limit = f"SET LOCAL idle_in_transaction_session_timeout = '{_STALLED_SECONDS}s'"
        self._begin = "BEGIN IMMEDIATE" if self.is_sqlite else f"BEGIN; {limit}"
        self._committing_since: dict[Connection, float] = {}

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees what is committed by then."""
        with self._translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, durable once the block ends."""
        with self._write_lock, self.read() as connection:
            try:
                with connection.begin():
                    connection.exec_driver_sql(self._begin)
                    yield connection
                    self._committing_since[connection] = time.monotonic()
            finally:
                self._committing_since.pop(connection, None)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection on which all statements see one moment. It holds up no writer."""
        with self.read() as connection:
            level = "" if self.is_sqlite else " ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql(f"BEGIN{level}")
            yield connection

    def require_writable(self) -> None:
        """Raise Unavailable unless the database answers and takes writes. It writes nothing."""
        waiting_since = min(self._committing_since.copy().values(), default=math.inf)
        if time.monotonic() - waiting_since > _SLOW_COMMIT_SECONDS:
            raise Unavailable(
                f"The database has not confirmed a commit in {_SLOW_COMMIT_SECONDS} s. Its disk, "
                "or a synchronous standby, may be away."
            )
        with self.read() as connection:
            probe = "SELECT 1" if self.is_sqlite else "UPDATE identity SET id = id WHERE false"
            connection.exec_driver_sql(probe)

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
        except exc.SQLAlchemyError as error:
            if not is_outage(error):
                raise
            # Not chained, since the driver's own message may quote a part of the password.
            raise explained(error, self.url, self._given_url) from None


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
        int(str(url.query.get("prepare_threshold", 0)))
    except (ProgrammingError, exc.ArgumentError, ValueError):
        raise InvalidInput(
            "The database URL has an option that Postgres does not know, or one that is no "
            "number. Check what follows its question mark. In a password, write & as %26."
        ) from None


def _postgres(url: URL, allow_standby: bool) -> Engine:
    # These bound the wait on a server that vanished without closing its sockets.
    defaults: dict[str, object] = {"connect_timeout": 5, "tcp_user_timeout": 15_000}
    defaults |= {"keepalives_idle": 5, "keepalives_interval": 2, "keepalives_count": 5}
    if "," in str(url.query.get("host")) and not allow_standby:
        defaults["target_session_attrs"] = "read-write"  # of several hosts, take the primary
    options = {key: value for key, value in defaults.items() if key not in url.query}
    options |= {"client_encoding": "utf8", "autocommit": True}  # `write` begins its transactions
    options["prepare_threshold"] = None
    engine = create_engine(
        url,
        pool_size=10,
        max_overflow=10,
        pool_use_lifo=True,
        hide_parameters=True,
        connect_args=options,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("BEGIN")
        is_standby, pid = connection.execute(_WHO_ANSWERS).fetchone()
        # Even a standby's reads are of no use: it may not yet know of a study that was just made.
        if is_standby and not allow_standby:
            connection.close()  # in mid-transaction, so that a pooler drops its session too
            raise Unavailable(f"The database is a standby. {AWAITING_PRIMARY}")
        connection.rollback()
        # Prepared statements save a third of Postgres's work, but belong to a session, which a
        # pooler hands round. A pooler greets its clients with a process id of its own making.
        if pid == connection.info.backend_pid:
            connection.prepare_threshold = int(str(url.query.get("prepare_threshold", 5)))

    @event.listens_for(engine, "handle_error")
    def reconnect_if_read_only(context: ExceptionContext) -> None:
        # New connections look the host up again, and so find the new primary.
        if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
            context.is_disconnect = True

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
