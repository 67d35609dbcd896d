"""What every page shares: its guard, its headers, and how its errors look."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse

from tenfold.admin import Identity
from tenfold.errors import Forbidden, TenfoldError, Unauthorized, Unavailable
from tenfold_service import sessions
from tenfold_service.api import cookies
from tenfold_service.api.router import Router
from tenfold_service.api.routing import GuardedRoute, service_of
from tenfold_service.dashboard.assets import STYLES, templates

# Plotly styles its drawings inline. With every other source shut, a style can send nothing away.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
NO_SUCH_PAGE = "There is no such page."


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    """A template, filled in."""
    caller = getattr(request.state, "caller", None)
    session = request.cookies.get(cookies.SESSION) if caller else None
    shared = {"me": caller, "proof": session and cookies.csrf_token(session), "styles": STYLES}
    text = templates().get_template(template).render(shared | values, path=request.url.path)
    return HTMLResponse(text, status, _HEADERS)


def error_page(request: Request, status: int, message: str) -> Response:
    """A page that says what went wrong."""
    return page(request, "error.html", status, title=HTTPStatus(status).phrase, message=message)


def redirect(path: str) -> Response:
    """A 303 redirect to a path."""
    return RedirectResponse(path, 303, _HEADERS)


def is_browsing(request: Request) -> bool:
    """Whether a person opened this address, rather than a program."""
    return "text/html" in request.headers.get("accept", "")


def unknown_page(request: Request) -> Response:
    """The page for an address that no route has, with the menu if its reader is signed in."""
    with suppress(Unavailable):
        _identify(request)
    return error_page(request, 404, NO_SUCH_PAGE)


def _identify(request: Request) -> Identity | None:
    """The session's owner, for the frame of a page that no guard has let through."""
    session = request.cookies.get(cookies.SESSION)
    caller = sessions.identify(service_of(request), session) if session else None
    request.state.caller = caller
    return caller


def _refusal(request: Request, error: Forbidden) -> Response:
    """Why a page is closed to its caller. A token for one study has that study as its home."""
    caller = _identify(request)
    if caller and caller.study and request.scope["path"] == "/":
        return redirect(f"/studies/{caller.study}")
    return error_page(request, error.status, str(error))


class _PageRoute(GuardedRoute):
    """Sends people who are not signed in to do so, and shows other errors as pages."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        guarded = super().get_route_handler()

        async def shown(request: Request) -> Response:
            try:
                return await guarded(request)
            except Unauthorized:
                if not is_browsing(request) or "authorization" in request.headers:
                    raise
                query = request.scope["query_string"].decode("latin-1")
                here = quote(request.scope["path"]) + (f"?{query}" if query else "")
                return redirect("/sign-in" + ("" if here == "/" else "?" + urlencode({"to": here})))
            except Forbidden as error:
                return await run_in_threadpool(_refusal, request, error)
            except TenfoldError as error:
                if error.status == 503 and not hasattr(request.state, "caller"):
                    return error_page(request, 503, "The database cannot be reached just now.")
                return error_page(request, error.status, str(error))
            except RequestValidationError:
                return error_page(request, 404, NO_SUCH_PAGE)

        return shown


def page_router() -> Router:
    """A router for pages. They are guarded like the API, but are no part of its document."""
    return Router(_PageRoute, include_in_schema=False)
