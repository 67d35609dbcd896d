"""Puts the dashboard into the application."""

from collections.abc import Awaitable, Callable
from typing import cast

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from tenfold_service.api.access import PUBLIC
from tenfold_service.dashboard import pages, signing_in
from tenfold_service.dashboard.assets import STATIC, plotly_script
from tenfold_service.dashboard.rendering import is_browsing, page_router, unknown_page

_router = page_router()
_OWN_FILES = StaticFiles(directory=STATIC)


@_router.get("/static/{path:path}", openapi_extra=PUBLIC)
async def static_file(request: Request, path: str) -> Response:
    """A style or script. Browsers keep it, but ask whether it has changed."""
    plotly = plotly_script()
    files = StaticFiles(directory=plotly.parent) if path == plotly.name else _OWN_FILES
    response = await files.get_response(path, request.scope)
    response.headers.update({"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"})
    return response


def add_dashboard(app: FastAPI) -> None:
    """Add the pages to an application whose error handlers are in place."""
    for router in (pages.router, signing_in.router, _router):
        app.router.routes += [route.built for route in router.routes]
    as_problem = cast(Callable[..., Awaitable[Response]], app.exception_handlers[HTTPException])

    @app.exception_handler(404)
    async def unknown_address(request: Request, error: HTTPException) -> Response:
        if is_browsing(request) and not request.scope["path"].startswith("/v1/"):
            return await run_in_threadpool(unknown_page, request)
        return await as_problem(request, error)
