"""The client that a command works through."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tenfold.client import Client

if TYPE_CHECKING:
    from tenfold_app.hosting import LocalWorkers


@contextmanager
def connected(url: str | None, workers: "LocalWorkers | None" = None) -> Iterator[Client]:
    """A client of the server at `url`, or else of a private one with these workers."""
    if url:
        with Client(url) as client:
            yield client
        return

    from tenfold_app.hosting import embedded

    with embedded(workers) as host, Client(host.url, host.token) as client:
        yield client
