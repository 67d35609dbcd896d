"""Runs the API on a socket, in the background of the calling process."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import uvicorn
from fastapi import FastAPI

from tenfold.errors import TenfoldError
from tenfold_service.api.app import create_app, create_lazy_app
from tenfold_service.api.proxy_sign_in import noting_peer
from tenfold_service.core import Service, ServiceSettings

_DRAIN_SECONDS = 5
_KEEP_ALIVE_SECONDS = 75
"""Longer than clients and proxies keep an idle connection, so that they close it first."""
_ENGINE = ("tenfold_service.storage.stored_study", "scipy.optimize", "scipy.spatial.distance")
"""Modules that are otherwise imported at their first use."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.ready = threading.Event()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        finally:
            self.ready.set()


def _whole_app(service: Service) -> FastAPI:
    from tenfold_service.dashboard.site import add_dashboard

    # No request should wait for these, and threads that import a package together can deadlock.
    for module in _ENGINE:
        import_module(module)
    app = create_app(service)
    add_dashboard(app)
    return app


@contextmanager
def serving(
    settings: ServiceSettings, listener: socket.socket, *, lazy: bool = False
) -> Iterator[Service]:
    """Serve until the block ends, then let the requests under way finish.

    A `lazy` server starts sooner, but has no dashboard and must get one request at a time.
    """
    service = Service(settings)
    app = create_lazy_app(service) if lazy else _whole_app(service)
    with service:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        config.load()
        config.loaded_app = noting_peer(config.loaded_app)
        server = _Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], name="http", daemon=True)
        thread.start()
        try:
            server.ready.wait()
            if not server.started:
                raise TenfoldError("The HTTP server did not start. Its log has the cause.")
            yield service
        finally:
            service.signals.close()
            server.should_exit = True
            thread.join()
