"""What every route shares: the access check, the service, and JSON replies."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Header, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel

from tenfold.admin import Identity
from tenfold.wire import canonical
from tenfold_service.api.access import TABLE_READERS, AccessRule, admit
from tenfold_service.api.bodies import JsonRequest
from tenfold_service.api.problems import PROBLEMS
from tenfold_service.api.router import Router
from tenfold_service.core import Service
from tenfold_service.queries.redaction import Redactor
from tenfold_service.queueing.signals import Signal

StudyName = Annotated[str, Path(description="The study's name.", examples=["resnet"])]
IdempotencyKey = Annotated[
    str | None,
    Header(description="Any unique text. A request sent again with the same key is done once."),
]

_LOOK_AGAIN_SECONDS = 0.5


class GuardedRoute(APIRoute):
    """A route that checks its caller's role and its body's size, and redacts its reply.

    The access rule is in its `openapi_extra`. A caller who may not download tables gets a copy of
    the reply without cells, as does one who adds `?redact=true`.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        extra = self.openapi_extra or {}
        rule = AccessRule(tuple(extra["x-roles"]), extra["x-right"])
        takes_json = self.body_field is not None
        open_to_viewers = "viewer" in rule.roles

        async def guarded(request: Request) -> Response:
            if rule.roles:
                request.state.caller = await admit(service_of(request), request, rule)
                request = _noting_redaction(request)
            if takes_json:
                request = JsonRequest(request)
                await request.load()
            response = await handle(request)
            if rule.roles and request.method == "GET" and caller_of(request).study:
                # Its study may have been deleted meanwhile, and the reply be of a namesake.
                await admit(service_of(request), request, rule)
            if open_to_viewers and request.state.redact and isinstance(response, _ModelResponse):
                return await run_in_threadpool(response.redacted, request)
            return response

        return guarded


def _noting_redaction(request: Request) -> Request:
    """The request with `state.redact` set, and without the query parameter that asks for that."""
    asked = request.query_params.get("redact") == "true"
    request.state.redact = asked or caller_of(request).role not in TABLE_READERS
    if not asked:
        return request
    query = request.url.remove_query_params("redact").query
    request.scope["query_string"] = query.encode()
    return Request(request.scope, request.receive)


def redactor_for(request: Request) -> Redactor | None:
    """The redactor to apply to a reply that `reply` does not make; None if none is needed."""
    if not request.state.redact:
        return None
    if name := request.path_params.get("name"):
        return Redactor.for_study(service_of(request).database, name)
    return Redactor()


class _ModelResponse(Response):
    """A model as JSON, which keeps the model so that it can still be redacted."""

    def __init__(self, model: BaseModel, status: int, exclude_unset: bool) -> None:
        body = model.model_dump_json(exclude_unset=exclude_unset)
        super().__init__(body, status, media_type="application/json")
        self._model, self._exclude_unset = model, exclude_unset

    def redacted(self, request: Request) -> Response:
        redactor = redactor_for(request)
        if redactor is None or (model := redactor.redact(self._model)) is self._model:
            return self
        return _ModelResponse(model, self.status_code, self._exclude_unset)


def new_router(tag: str, prefix: str = "/v1") -> Router:
    """A router whose routes are guarded, and named after their functions."""
    return Router(
        GuardedRoute,
        prefix,
        tags=[tag],
        responses=PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
    )


def service_of(request: Request) -> Service:
    """The service behind the application."""
    service: Service = request.app.state.service
    return service


def caller_of(request: Request) -> Identity:
    """Who sent a request that was admitted."""
    caller: Identity = request.state.caller
    return caller


def scoped_key(request: Request, key: str | None, *scope: object) -> str | None:
    """An idempotency key that cannot collide with another caller's."""
    if not key:
        return None
    text = canonical([caller_of(request).name, key, scope])
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def reply(model: BaseModel, status: int = 200, *, exclude_unset: bool = False) -> Response:
    """A model as JSON. Returning the model itself would have FastAPI validate it again."""
    return _ModelResponse(model, status, exclude_unset)


async def wait_until(
    request: Request, signal: Signal, seconds: float, attempt: Callable[[], Awaitable[bool]]
) -> None:
    """Repeat `attempt` on each signal until it succeeds, time is up, or the client has gone."""
    deadline = time.monotonic() + seconds
    while True:
        with signal.listening() as signalled:
            if await attempt() or (left := deadline - time.monotonic()) <= 0:
                return
            if not service_of(request).signals.closing:
                with suppress(TimeoutError):
                    await asyncio.wait_for(signalled.wait(), min(left, _LOOK_AGAIN_SECONDS))
        if service_of(request).signals.closing or await request.is_disconnected():
            return
