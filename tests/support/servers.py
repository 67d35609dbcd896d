"""Throwaway Postgres and Redis servers on loopback, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from random import SystemRandom
from typing import Any, TypeVar

T = TypeVar("T")


class NotInstalled(Exception):
    """The server's program is not on this machine."""


def free_port() -> int:
    """A free loopback port.

    It lies below the range of outgoing connections, so it stays free while its server restarts.
    """
    while True:
        port = SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def wait_for(condition: Callable[[], T], what: str, seconds: float = 120, pause: float = 0.05) -> T:
    """The first true value of `condition`. The deadline allows for a heavily loaded machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(pause)
    return value


class _Server:
    """A server process with a port and a folder, both kept across restarts until `close`."""

    stop_signal = signal.SIGTERM

    def __init__(self) -> None:
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"tenfold-{type(self).__name__.lower()}-"))
        self._process: subprocess.Popen[bytes] | None = None

    def _launch(self, **options: Any) -> subprocess.Popen[bytes]:
        raise NotImplementedError

    def _answers(self) -> bool:
        raise NotImplementedError

    @property
    def pid(self) -> int:
        assert self._process, "it is not running"
        return self._process.pid

    def start(self) -> None:
        """Returns once the server answers."""
        log = self.folder / "log"
        with log.open("ab") as output:
            process = self._process = self._launch(
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

        def ready() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()}")
            return self._answers()

        wait_for(ready, f"{type(self).__name__} to start")

    def stop(self) -> None:
        """Drops every connection, and returns once the server has gone."""
        if self._process:
            self._process.send_signal(self.stop_signal)
            self._process.wait()
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def unprivileged(folder: Path) -> dict[str, Any]:
    """Popen's options for a program that refuses to run as root, and writes in this folder."""
    if os.geteuid() != 0:
        return {}
    shutil.chown(folder, "nobody")
    return {"user": "nobody", "extra_groups": []}


def postgres_program(name: str) -> str:
    """The path of one of Postgres's programs. Debian keeps them off PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    folders = [*map(str, reversed(debian)), os.environ.get("PATH", "")]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise NotInstalled(f"Postgres is not installed (no `{name}` program)")


class Postgres(_Server):
    """Postgres. Unless `durable`, commits are not flushed to disk, which only a power cut shows."""

    stop_signal = signal.SIGINT

    def __init__(self, *, durable: bool = False) -> None:
        initdb, self._program = postgres_program("initdb"), postgres_program("postgres")
        super().__init__()
        self._durable = durable
        self._account = unprivileged(self.folder)
        options = "-D data -U postgres -A trust -E UTF8 --no-locale -N"
        self._run(initdb, *options.split())

    def follow(self, primary: "Postgres") -> None:
        """Start again as a standby, from a new copy of the primary's data."""
        self.stop()
        shutil.rmtree(self.folder / "data")
        options = "-D data --write-recovery-conf --checkpoint=fast --no-sync --no-manifest"
        self._run(postgres_program("pg_basebackup"), "-d", primary.url, *options.split())
        self.start()

    def crash(self) -> None:
        """Stop at once, with no checkpoint and no wait for a standby."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
        self.stop()

    def _run(self, *command: str) -> None:
        subprocess.run(
            command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._account
        )

    @property
    def url(self) -> str:
        """The database that always exists. `create_database` makes fresh ones."""
        return self._url("postgres")

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def drop_database(self, url: str) -> None:
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _url(self, database: str) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def execute(self, statement: str) -> Any:
        """Run a statement as the superuser; the first value of its reply, if it has one."""
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement.encode())
            return cursor.fetchone()[0] if cursor.description and cursor.rowcount else None

    def _launch(self, **options: Any) -> subprocess.Popen[bytes]:
        settings = [
            "listen_addresses=127.0.0.1",
            f"port={self.port}",
            "unix_socket_directories=",
            "max_connections=200",
            f"fsync={'on' if self._durable else 'off'}",
        ]
        command = [self._program, "-D", "data", *(f"--{setting}" for setting in settings)]
        return subprocess.Popen(command, **options, **self._account)

    def _answers(self) -> bool:
        import psycopg

        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(_Server):
    """PgBouncer in transaction mode. It has few sessions, and hands them round in turn."""

    def __init__(self, postgres_port: int) -> None:
        self._program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
        if not self._program:
            raise NotInstalled("PgBouncer is not installed (no `pgbouncer` program)")
        super().__init__()
        settings = [
            "[databases]",
            f"* = host=127.0.0.1 port={postgres_port} user=postgres",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = any",
            "pool_mode = transaction",
            "default_pool_size = 4",
            "server_round_robin = 1",
            "server_login_retry = 1",
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join(settings) + "\n")

    def url_of(self, database_url: str) -> str:
        """The way to a database through the pooler."""
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database_url.rpartition('/')[2]}"

    def _launch(self, **options: Any) -> subprocess.Popen[bytes]:
        command = [self._program, "pgbouncer.ini"]
        return subprocess.Popen(command, **options, **unprivileged(self.folder))

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Redis(_Server):
    """Redis that saves nothing, so it always restarts empty."""

    def __init__(self, *options: str) -> None:
        self._options = options
        if not shutil.which("redis-server"):
            raise NotInstalled("Redis is not installed (no `redis-server` program)")
        super().__init__()

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def flush(self) -> None:
        with self.connect() as connection:
            connection.flushall()

    def connect(self) -> Any:
        import redis

        return redis.Redis.from_url(self.url)

    def _launch(self, **options: Any) -> subprocess.Popen[bytes]:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        return subprocess.Popen([*command, *self._options], **options)

    def _answers(self) -> bool:
        import redis

        try:
            with self.connect() as connection:
                return bool(connection.ping())
        except redis.ConnectionError:
            return False
