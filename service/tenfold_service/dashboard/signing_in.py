"""Signing in with a token or a one-time link, and signing out."""

import re
import secrets
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from tenfold.errors import Forbidden, TooLarge, Unauthorized
from tenfold_service import sessions
from tenfold_service.api import cookies
from tenfold_service.api.access import PUBLIC
from tenfold_service.api.routing import service_of
from tenfold_service.core import Service
from tenfold_service.dashboard.rendering import page, page_router, redirect

router = page_router()

_FORM_BYTES = 16 * 2**10
# Browsers take a backslash for a slash, and skip tabs and line breaks, so those are left out.
_OWN_PATH = re.compile(r"/(?!/)[\w./?=&%+~*-]*", re.ASCII)


def sign_in_link(service: Service, url: str) -> str:
    """An address that signs its first visitor in as the admin."""
    return f"{url}/sign-in?code={sessions.new_link(service)}"


@router.get("/sign-in", openapi_extra=PUBLIC)
def sign_in_page(request: Request, to: str = "/", code: str | None = None) -> Response:
    """Show the sign-in form or, given a one-time link's `code`, start a session."""
    service = service_of(request)
    if code is not None:
        try:
            return _enter(request, sessions.follow_link(service, code), to)
        except Unauthorized as error:
            session = request.cookies.get(cookies.SESSION)
            if session and sessions.identify(service, session):
                return redirect("/")
            return _form_page(request, to, 401, str(error))
    return _form_page(request, to)


@router.post("/sign-in", openapi_extra=PUBLIC)
async def sign_in(request: Request) -> Response:
    """Trade a token for a session."""
    form = await _read_form(request)
    to, token = form.get("to", "/"), form.get("token", "").strip()
    try:
        cookies.refuse_forgery(request, request.cookies.get(cookies.VISITOR), form.get("csrf"))
        secret = await run_in_threadpool(sessions.sign_in, service_of(request), token)
    except (Forbidden, Unauthorized) as error:
        return _form_page(request, to, error.status, str(error))
    return await run_in_threadpool(_enter, request, secret, to)


@router.post("/sign-out", openapi_extra=PUBLIC)
async def sign_out(request: Request) -> Response:
    """End the session on the server too, so that a copy of its cookie is worthless."""
    response = redirect("/sign-in")
    if secret := request.cookies.get(cookies.SESSION):
        # A tab from before the latest sign-in has another session's proof. To end a session, the
        # browser's word on where the request comes from is enough.
        if "origin" in request.headers:
            cookies.require_same_origin(request)
        else:
            cookies.refuse_forgery(request, secret, (await _read_form(request)).get("csrf"))
        await run_in_threadpool(sessions.sign_out, service_of(request), secret)
        cookies.set_cookie(request, response, cookies.SESSION, "", 0)
    return response


def _enter(request: Request, secret: str, to: str) -> Response:
    if replaced := request.cookies.get(cookies.SESSION):
        sessions.sign_out(service_of(request), replaced)
    response = redirect(to if _OWN_PATH.fullmatch(to) else "/")
    cookies.set_cookie(request, response, cookies.SESSION, secret, sessions.SESSION_SECONDS)
    return response


def _form_page(request: Request, to: str, status: int = 200, error: str = "") -> Response:
    visitor = request.cookies.get(cookies.VISITOR, "")
    if not re.fullmatch("[0-9a-f]{64}", visitor):
        visitor = secrets.token_hex(32)
    values = {"title": "Sign in", "to": to, "error": error, "proof": cookies.csrf_token(visitor)}
    response = page(request, "sign_in.html", status, **values)
    cookies.set_cookie(request, response, cookies.VISITOR, visitor, sessions.SESSION_SECONDS)
    return response


async def _read_form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _FORM_BYTES:
            raise TooLarge(f"This form may have {_FORM_BYTES // 2**10} KiB.")
    return dict(parse_qsl(body.decode("latin-1")))
