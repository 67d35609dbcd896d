"""Sign-in through a proxy, which names the user in a header."""

import re
from ipaddress import IPv6Address, ip_address

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from tenfold.admin import Identity
from tenfold.errors import Forbidden
from tenfold.wire import USER_PATTERN
from tenfold_service import tokens
from tenfold_service.integrations import TrustedProxy


def noting_peer(app: ASGIApp) -> ASGIApp:
    """Keep the socket's own peer in the scope. Uvicorn replaces `client` by X-Forwarded-For."""

    async def noted(scope: Scope, receive: Receive, send: Send) -> None:
        scope["tenfold.peer"] = scope.get("client")
        await app(scope, receive, send)

    return noted


def identify(proxy: TrustedProxy | None, request: Request) -> Identity | None:
    """The user whom a trusted proxy names. From any other address, the header is ignored."""
    if proxy is None or not (peer := request.scope.get("tenfold.peer")):
        return None
    address = ip_address(peer[0])
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    names = request.headers.getlist(proxy.header)
    if not any(names) or not any(address in network for network in proxy.networks):
        return None
    if len(names) > 1:
        raise Forbidden(f"{proxy.header} came twice. The proxy must replace it, not add to it.")
    if not re.fullmatch(USER_PATTERN, name := names[0]) or name == tokens.ROOT.name:
        raise Forbidden(
            f"The proxy signed you in as {name[:130]!r}, which cannot be a user's name here. "
            f"A name has letters, digits and . _ - @ + ', and is not {tokens.ROOT.name!r}."
        )
    return Identity(name=name, role=proxy.role)
