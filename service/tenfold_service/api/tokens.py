"""Routes for tokens."""

from typing import Annotated

from fastapi import Query, Request, Response

from tenfold.admin import Identity, IssuedToken, NewToken, TokenPage
from tenfold_service import tokens
from tenfold_service.api import examples
from tenfold_service.api.access import ADMIN, READ
from tenfold_service.api.routing import caller_of, new_router, reply, service_of
from tenfold_service.queries.pages import PageQuery

router = new_router("Tokens")


@router.get("/me", response_model=Identity, openapi_extra=READ)
async def identify(request: Request) -> Response:
    """The name and role of the token sent, and its study and expiry if it has them."""
    return reply(caller_of(request), exclude_unset=True)


@router.post("/tokens", response_model=IssuedToken, status_code=201, openapi_extra=ADMIN)
def create_token(request: Request, token: Annotated[NewToken, examples.TOKEN]) -> Response:
    """Make a token. It is shown this once."""
    return reply(tokens.create_token(service_of(request).database, token), 201)


@router.get("/tokens", response_model=TokenPage, openapi_extra=ADMIN)
def list_tokens(request: Request, query: Annotated[PageQuery, Query()]) -> Response:
    """List tokens, without their secrets."""
    return reply(tokens.list_tokens(service_of(request).database, query))


@router.delete("/tokens/{name}", status_code=204, openapi_extra=ADMIN)
def revoke_token(request: Request, name: str) -> None:
    """Revoke a token, at once on every server."""
    tokens.revoke_token(service_of(request).database, name)
