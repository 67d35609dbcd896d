"""The ASGI application."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from anyio import to_thread
from fastapi import FastAPI, routing
from fastapi_offline import FastAPIOffline

from tenfold_service.api import (
    agents,
    all_trials,
    charts,
    datasets,
    monitoring,
    results,
    search_cv,
    studies,
    tokens,
    trials,
    work,
)
from tenfold_service.api.problems import handle_errors
from tenfold_service.core import Service

# Requests that wait for one study's sampler each hold a thread, and must not use them all up.
_THREADS = 200


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    to_thread.current_default_thread_limiter().total_tokens = _THREADS
    yield


def create_app(service: Service, add_pages: Callable[[FastAPI], None]) -> FastAPI:
    """A service's API, to which `add_pages` adds the dashboard. The caller runs the service."""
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
    # Routes are tried in order, so the busiest come first.
    for part in (
        trials,
        work,
        agents,
        studies,
        all_trials,
        results,
        charts,
        datasets,
        search_cv,
        tokens,
        monitoring,
    ):
        app.include_router(part.router)
    add_pages(app)
    # Newer FastAPI would build each route at its first request, swapping the whole process's
    # warning filters under the threads that run by then. Listing the routes builds them now.
    list(getattr(routing, "iter_route_contexts", iter)(app.routes))
    generate = app.openapi

    def with_security() -> dict[str, Any]:
        document = generate()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document

    app.openapi = with_security  # type: ignore[method-assign]
    return app
