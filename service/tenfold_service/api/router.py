"""Routes that are declared at import and built when needed. Building one takes milliseconds."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar, cast

from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.routing import BaseRoute, Match, compile_path
from starlette.types import Receive, Scope, Send

from tenfold.field_docs import field_docs

F = TypeVar("F", bound=Callable[..., Any])


class _Decorator(Protocol):
    def __call__(self, endpoint: F, /) -> F: ...


@dataclass
class DeclaredRoute:
    """A method and a path, with all that FastAPI needs to build their route."""

    method: str
    path: str
    endpoint: Callable[..., Any]
    route_class: type[APIRoute]
    options: dict[str, Any]

    @cached_property
    def built(self) -> APIRoute:
        """The route itself."""
        route = self.route_class(self.path, self.endpoint, methods=[self.method], **self.options)
        # A wire type's validator is built at its first use, with a warning about FastAPI's alias
        # for it that FastAPI hides only from validators that it builds at once.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for field in (*route.dependant.query_params, *route.dependant.body_params):
                field.validate(None)
        for field in route.dependant.query_params:
            _describe_parameters(field.field_info.annotation)
        return route

    def matches(self, method: str, path: str) -> bool:
        """Whether a request is for this route."""
        return method == self.method and bool(compile_path(self.path)[0].match(path))


def _describe_parameters(query: object) -> None:
    """Give a query model's fields their docstrings, since FastAPI does not use its JSON Schema."""
    if isinstance(query, type) and BaseModel in query.__mro__:
        model = cast(type[BaseModel], query)
        for name, doc in field_docs(model).items():
            model.model_fields[name].description = doc


class Router:
    """The routes of one module. Its decorators take the options of FastAPI's."""

    def __init__(self, route_class: type[APIRoute], prefix: str = "", **shared: Any) -> None:
        self.routes: list[DeclaredRoute] = []
        self._route_class, self._prefix, self._shared = route_class, prefix, shared
        self.get, self.post, self.put, self.patch, self.delete = (
            partial(self._declare, method) for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        )

    def _declare(self, method: str, path: str, **options: Any) -> _Decorator:
        if "x-roles" not in options.get("openapi_extra", {}):
            raise TypeError(f"{path} has no access rule: see tenfold_service.api.access")
        responses = self._shared.get("responses", {}) | options.get("responses", {})
        options = self._shared | options | {"responses": responses}

        def declare(endpoint: F, /) -> F:
            route = DeclaredRoute(method, self._prefix + path, endpoint, self._route_class, options)
            self.routes.append(route)
            return endpoint

        return declare


class LazyRoutes(BaseRoute):
    """Stands for many routes, and builds each at its first request."""

    def __init__(self, declared: Callable[[], Iterable[DeclaredRoute]]) -> None:
        self._declared = declared

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        for route in self._declared():
            if route.matches(scope["method"], scope["path"]):
                return route.built.matches(scope)
        return Match.NONE, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["route"].handle(scope, receive, send)
