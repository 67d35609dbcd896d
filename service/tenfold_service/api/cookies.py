"""Cookies, and the guard against requests that another page makes a browser send with them."""

import hmac

from fastapi import Request, Response

from tenfold.errors import Forbidden
from tenfold_service.sessions import derive

SESSION = "tenfold_session"
VISITOR = "tenfold_visitor"
"""Set with the sign-in form, to guard it before there is a session."""
CSRF_HEADER = "x-csrf-token"


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    """Set a cookie that scripts cannot read. Zero seconds removes it."""
    # Believing these headers from any proxy is safe, since they only make the cookie stricter.
    is_tls = (
        request.url.scheme == "https"
        or request.headers.get("x-forwarded-proto", "").startswith("https")
        or request.headers.get("origin", "").startswith("https://")
    )
    response.set_cookie(name, value, seconds, secure=is_tls, httponly=True, samesite="lax")


def csrf_token(cookie: str) -> str:
    """The CSRF token for a cookie, which the dashboard's pages send with each write."""
    return derive(cookie, "forgery")


def refuse_forgery(request: Request, cookie: str | None, proof: str | None) -> None:
    """Raise Forbidden unless the request comes from this very origin, with the cookie's proof.

    SameSite is not enough, since a sibling subdomain and another port count as the same site.
    The proof is not enough either, since those can plant a cookie whose proof they know.
    """
    require_same_origin(request)
    if not (cookie and proof and hmac.compare_digest(proof.encode(), csrf_token(cookie).encode())):
        raise Forbidden("This page is out of date. Reload it, and try again.")


def require_same_origin(request: Request) -> None:
    """Raise Forbidden if a page of another origin made a browser send this request."""
    if not _is_same_origin(request):
        raise Forbidden(
            "This request came from another site's page, so it was refused. "
            "A proxy in front of Tenfold must pass the Host header on unchanged."
        )


def _is_same_origin(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Browsers send that header only to localhost and over TLS, but Origin with every write.
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")
