"""Who may do what. Every route names one of these rules, or cannot be defined."""

import hmac
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from tenfold.admin import Identity, Role
from tenfold.errors import Forbidden, Unauthorized
from tenfold_service import permissions, sessions, tokens
from tenfold_service.api import cookies, proxy_sign_in
from tenfold_service.core import Service
from tenfold_service.permissions import Right
from tenfold_service.storage import studies


@dataclass(frozen=True)
class AccessRule:
    """The roles that may use a route; none means that it needs no token."""

    roles: tuple[Role, ...]
    right: Right | None = None
    """The right that a member needs to the study in its path."""

    @property
    def documented(self) -> dict[str, Any]:
        """The rule as a route's `openapi_extra`, from which GuardedRoute reads it."""
        security: list[dict[str, list[str]]] = [{"token": []}] if self.roles else []
        return {"x-roles": list(self.roles), "x-right": self.right, "security": security}


TABLE_READERS: tuple[Role, ...] = ("member", "admin")
"""The roles that may download a table. Replies to the others hold none of its cells."""

PUBLIC = AccessRule(()).documented
READ = AccessRule(("viewer", "member", "worker", "admin")).documented
MEMBER = AccessRule(TABLE_READERS).documented
EDITOR = AccessRule(("member", "admin"), "edit").documented
OWNER = AccessRule(("member", "admin"), "own").documented
TRAINER = AccessRule(("member", "worker", "admin"), "edit").documented
WORKER = AccessRule(("worker", "admin")).documented
ADMIN = AccessRule(("admin",)).documented


async def admit(service: Service, request: Request, rule: AccessRule) -> Identity:
    """Authenticate a request and check the rule. It runs before the body is read.

    Returns the caller, or raises Unauthorized or Forbidden.
    """
    caller = await _authenticate(service, request)
    if caller.study and not _is_about(caller.study, request, rule):
        raise permissions.out_of_scope(caller)
    if caller.role not in rule.roles:
        raise Forbidden(f"This needs the role {' or '.join(rule.roles)}; yours is {caller.role}.")
    if rule.right and caller.role == "member":
        name = request.path_params["name"]
        await run_in_threadpool(require_right, service, caller, rule.right, name)
    return caller


def _is_about(study: str, request: Request, rule: AccessRule) -> bool:
    """Whether a request concerns this study alone. The routes of Tenfold's workers never do."""
    route = request.scope["route"].path.removeprefix("/v1")
    if route.startswith("/studies/{name}"):
        return request.path_params["name"] == study and "member" in rule.roles
    return bool(route == "/me")


async def _authenticate(service: Service, request: Request) -> Identity:
    """The caller by their token, or else their session, or else the word of a trusted proxy."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    writes = request.method not in ("GET", "HEAD")
    if scheme.lower() == "bearer" and token.strip():
        digest = tokens.hash_secret(token.strip())
        if hmac.compare_digest(digest, tokens.hash_secret(service.settings.admin_token)):
            return tokens.ROOT
        return await service.commits.run(tokens.identify_each, service.database, request=digest)
    secret = request.cookies.get(cookies.SESSION)
    if secret and (caller := await run_in_threadpool(sessions.identify, service, secret)):
        if writes:
            cookies.refuse_forgery(request, secret, request.headers.get(cookies.CSRF_HEADER))
        return caller
    if caller := proxy_sign_in.identify(service.settings.proxy, request):
        if writes:  # a browser sends the proxy's cookie by itself, as it does ours
            cookies.require_same_origin(request)
        return caller
    if secret:
        raise Unauthorized("Your session has ended. Sign in again.")
    raise Unauthorized("Send a token in the header `Authorization: Bearer TOKEN`.")


def require_owner(caller: Identity, owner: str, what: str) -> None:
    """Raise Forbidden unless the caller is the owner or an admin."""
    if caller.role != "admin" and caller.name != owner:
        raise Forbidden(f"{what} belongs to {owner}. Only they or an admin can change it.")


def require_right(service: Service, caller: Identity, right: Right, name: str) -> None:
    """Raise Forbidden unless the caller has this right to the study."""
    with service.database.read() as connection:
        permissions.require(caller, right, studies.get(connection, name, *permissions.COLUMNS))
