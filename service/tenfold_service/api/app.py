"""The ASGI application."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from typing import Any

from anyio import to_thread
from fastapi import FastAPI

from tenfold_service.api.problems import handle_errors
from tenfold_service.api.router import DeclaredRoute, LazyRoutes
from tenfold_service.core import Service

# Requests that wait for one study's sampler each hold a thread, and must not use them all up.
_THREADS = 200
_MODULES = (
    *("trials", "work", "agents", "studies", "all_trials", "results"),
    *("charts", "datasets", "search_cv", "tokens", "monitoring"),
)
"""Those that declare routes. Routes are tried in order, so the busiest come first."""
_FIRST_FOR_COMMANDS = ("tokens", "studies", "results")


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    to_thread.current_default_thread_limiter().total_tokens = _THREADS
    yield


def _routes(modules: Sequence[str]) -> Iterator[DeclaredRoute]:
    for name in modules:
        yield from import_module(f"tenfold_service.api.{name}").router.routes


def create_lazy_app(service: Service) -> FastAPI:
    """A service's API for a few requests, one at a time. It loads only the routes that they use."""
    app = FastAPI(openapi_url=None)
    app.state.service = service
    handle_errors(app)
    app.router.routes.append(LazyRoutes(lambda: _routes(_FIRST_FOR_COMMANDS + _MODULES)))
    return app


def create_app(service: Service) -> FastAPI:
    """A service's whole API, with its document and its metrics. The caller runs the service."""
    from fastapi_offline import FastAPIOffline

    from tenfold_service.api import monitoring

    app: FastAPI = FastAPIOffline(
        title="Tenfold",
        summary="Hyperparameter tuning and model selection that knows what a fold is.",
        version=version("tenfold"),
        docs_url=None,  # the dashboard serves /docs, with the files that this mounts
        redoc_url=None,
        lifespan=_lifespan,
        separate_input_output_schemas=False,
    )
    app.state.service = service
    app.state.registry = monitoring.new_registry(service)
    app.add_middleware(monitoring.MonitoringMiddleware, registry=app.state.registry)
    handle_errors(app)
    app.router.routes += [route.built for route in _routes(_MODULES)]
    generate = app.openapi

    def with_security() -> dict[str, Any]:
        document = generate()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document

    app.openapi = with_security  # type: ignore[method-assign]
    return app
