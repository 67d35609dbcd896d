"""The client that a command works through."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenfold.client import Client
    from tenfold_app.hosting import LocalWorkers


@contextmanager
def connected(
    url: str | None, workers: "LocalWorkers | None" = None, *, threads: bool = False
) -> Iterator["Client"]:
    """A client of the server at `url`, or else of a private one with these workers.

    `threads` says that several will use the client at once.
    """
    from tenfold.client import Client

    if url:
        with Client(url) as client:
            yield client
        return

    from tenfold_app.hosting import embedded

    lazy = not (workers or threads)
    with embedded(workers, lazy=lazy) as host, Client(host.url, host.token) as client:
        yield client
