"""A server and its local workers, in the calling process."""

import gc
import os
import resource
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tenfold.errors import InvalidInput
from tenfold.settings import Settings, new_token
from tenfold_app.threads import default_to_one_thread
from tenfold_worker.files import remove_dead_pools

if TYPE_CHECKING:
    from tenfold_service.core import Service
    from tenfold_worker.supervisor import Supervisor

LOOPBACK = "127.0.0.1"
_OPEN_FILES = 2**16


@dataclass(frozen=True)
class LocalWorkers:
    """The workers to run beside a server."""

    processes: int
    allow: Sequence[str] = ()
    memory_limit: int | None = None


@dataclass(frozen=True)
class Host:
    """A server that runs in this process, with its address, token and local workers."""

    url: str
    token: str
    service: "Service"
    workers: "Supervisor | None"

    def check(self) -> None:
        """Raise the error that has stopped the local workers for good, if there is one."""
        if self.workers and self.workers.error:
            raise self.workers.error


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Clients that come before the server is up wait in its backlog."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InvalidInput(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None


def allow_many_connections() -> None:
    """Raise this process's limit on open files. The usual 1,024 would serve about 500 workers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < most:
        with suppress(ValueError):  # macOS has a further limit, which it does not report here
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def url_of(listener: socket.socket) -> str:
    """The URL at which a process on this machine reaches the socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _loading_server() -> Iterator[None]:
    default_to_one_thread()  # a sampler's matrices are small, and the workers need the cores
    # Modules live for good, so the collector need look at them neither now nor later.
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


@contextmanager
def hosting(
    listener: socket.socket,
    token: str,
    workers: LocalWorkers | None,
    *,
    database: str | None,
    redis: str | None = None,
    lazy: bool = False,
    **settings: object,
) -> Iterator[Host]:
    """Serve on the socket until the block ends. `settings` are further ServiceSettings."""
    home, url = Settings().home, url_of(listener)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    remove_dead_pools(home / "workers")
    with listener, ExitStack() as stack:
        pool = None
        if workers and workers.processes:
            from tenfold_worker.supervisor import Supervisor, WorkerSettings

            # Started first, so that they import scikit-learn while this process imports the server.
            pool = Supervisor(
                WorkerSettings(url, token, redis, cache_dir=home / "workers", **vars(workers))
            )
            pool.start()
            stack.callback(pool.stop, drain=False)

        with _loading_server():
            from tenfold_service.core import ServiceSettings
            from tenfold_service.server import serving

            service_settings = ServiceSettings(home, token, database, redis, **settings)  # type: ignore[arg-type]
            service = stack.enter_context(serving(service_settings, listener, lazy=lazy))
        if pool:
            stack.callback(pool.stop, drain=True)  # while there is still a server to report to
        yield Host(url, token, service, pool)


@contextmanager
def embedded(workers: LocalWorkers | None = None, *, lazy: bool = False) -> Iterator[Host]:
    """A private server for one command, on the database in TENFOLD_HOME or TENFOLD_DATABASE.

    It has a token of its own, and leaves alone the studies that the command does not touch.
    `lazy` is for a command that sends a few requests, one at a time: see `serving`.
    """
    database = os.environ.get("TENFOLD_DATABASE") or None
    listener = listen(LOOPBACK, 0)
    with hosting(
        listener, new_token(), workers, database=database, lazy=lazy, schedules=False
    ) as host:
        yield host
