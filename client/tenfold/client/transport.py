"""HTTP requests to a server, for clients and workers. Each is safe to repeat, and is retried."""

import json
import os
import secrets
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any, TypeVar
from urllib.parse import urlencode

import urllib3
from pydantic import BaseModel, ValidationError
from urllib3.exceptions import HTTPError

from tenfold import errors, limits
from tenfold.admin import Identity
from tenfold.client.address import Address
from tenfold.client.retries import RetryPolicy, ServerError
from tenfold.client.values import to_json
from tenfold.errors import NotFound, TenfoldError, Unavailable
from tenfold.wire import parse_reply

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
Query = Mapping[str, Any]

_BLOCK_BYTES = 2**18
_GREETING = urllib3.Timeout(connect=4, read=15)
_BRIEF = urllib3.Timeout(connect=2, read=5)
_SLOW = urllib3.Timeout(connect=60, read=3600)
"""For requests in which the server reads or writes a whole table."""
_ERRORS: dict[int, type[TenfoldError]] = {
    kind.status: kind
    for kind in (*vars(errors).values(), ServerError)
    if isinstance(kind, type) and issubclass(kind, TenfoldError)
}


def new_key() -> str:
    """An idempotency key."""
    return secrets.token_hex(16)


def _close_pool(pool: urllib3.HTTPConnectionPool, owner: int) -> None:
    if os.getpid() == owner:
        pool.close()


class Transport:
    """The connections to one server, with a token. Paths are relative to /v1.

    An outage is waited out for `patience` seconds. A refusal is raised as the matching class of
    `tenfold.errors`. Threads may share a transport, and a forked or unpickled copy opens
    connections of its own.
    """

    def __init__(
        self, address: Address, token: str, patience: float, policy: RetryPolicy | None = None
    ) -> None:
        self.address = address
        self._patience = patience
        self._policy = policy or RetryPolicy()
        self._timeout = urllib3.Timeout(connect=5, read=self._policy.reply_seconds)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._met = False
        self._closed = False
        # By process id. A parent's pool is kept, since a thread that the child lacks may hold it.
        self._pools: dict[int, tuple[urllib3.HTTPConnectionPool, str]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pools": {}}

    def close(self) -> None:
        """Close the connections, and end every retry."""
        self._closed = True
        if opened := self._pools.pop(os.getpid(), None):
            opened[0].close()

    def get(self, reply: type[M], path: str, query: Query | None = None) -> M:
        """GET a path, and parse the reply."""
        return self._read(reply, self._with_retries(lambda: self._open("GET", path, query).data))

    def pages(self, reply: type[M], path: str, query: Query) -> Iterator[M]:
        """Every page of a list."""
        query = {"page_size": limits.PAGE, **query}
        while True:
            page = self.get(reply, path, query)
            yield page
            if (token := dict(page)["next_page_token"]) is None:
                return
            query = {**query, "page_token": token}

    def listed(
        self,
        reply: type[M],
        path: str,
        query: Query,
        items: Callable[[M], list[T]],
        limit: int | None = None,
    ) -> list[T]:
        """The `items` of a list's pages: all of them, or the first `limit`."""
        found: list[T] = []
        size = limits.PAGE if limit is None else max(1, min(limit, limits.PAGE))
        for page in self.pages(reply, path, {**query, "page_size": size}):
            found += items(page)
            if limit is not None and len(found) >= limit:
                break
        return found[:limit]

    def send(
        self,
        reply: type[M],
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        key: str | None = None,
        slow: bool = False,
    ) -> M:
        """Send a write with a JSON body, under one idempotency key however often it is retried.

        A body of bytes is taken to be JSON already.
        """
        options = self._writing(body, key)
        options |= {"query": query, "timeout": _SLOW if slow else self._timeout}
        return self._read(
            reply, self._with_retries(lambda: self._open(method, path, **options).data)
        )

    def post(self, path: str, body: object) -> None:
        """Like `send`, for a POST whose reply is empty."""
        options = self._writing(body, None)
        self._with_retries(lambda: self._open("POST", path, **options))

    def post_once(
        self, reply: type[M], path: str, body: object, key: str | None = None
    ) -> M | None:
        """A POST that is tried only once, for cleaning up. Gives None if it fails."""
        with suppress(HTTPError, TenfoldError):
            response = self._open("POST", path, timeout=_BRIEF, **self._writing(body, key))
            return self._read(reply, response.data)
        return None

    def delete_once(self, path: str) -> None:
        """A DELETE that is tried only once, for cleaning up. A failure is ignored."""
        with suppress(HTTPError, TenfoldError):
            self._open("DELETE", path, timeout=_BRIEF)

    def _writing(self, body: object, key: str | None) -> dict[str, Any]:
        return {
            "body": body if body is None or isinstance(body, bytes) else to_json(body),
            "headers": self._headers | {"Idempotency-Key": key or new_key()},
        }

    def delete(self, path: str, query: Query | None = None) -> None:
        """DELETE a path."""
        tries = 0

        def attempt() -> None:
            nonlocal tries
            tries += 1
            try:
                self._open("DELETE", path, query, timeout=_SLOW)
            except NotFound:
                if tries == 1:  # otherwise an earlier try worked, and its reply was lost
                    raise

        self._with_retries(attempt)

    def upload(self, reply: type[M], path: str, query: Query, file: IO[bytes]) -> M:
        """Stream a seekable file as the body of a POST."""
        return self._read(reply, self._send_file("POST", path, query, file))

    def put(self, path: str, file: IO[bytes]) -> None:
        """Stream a seekable file as the body of a PUT."""
        self._send_file("PUT", path, {}, file)

    def _send_file(self, method: str, path: str, query: Query, file: IO[bytes]) -> bytes:
        size = file.seek(0, os.SEEK_END)
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}

        def attempt() -> bytes:
            file.seek(0)
            blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
            options = {"body": blocks, "headers": self._headers | headers, "timeout": _SLOW}
            return self._open(method, path, query, **options).data

        return self._with_retries(attempt)

    def download(self, path: str, query: Query, file: IO[bytes], *, slow: bool = True) -> None:
        """Stream a reply into a seekable file. `slow` is for a file that the server must make."""
        options = {"timeout": _SLOW if slow else self._timeout, "preload_content": False}

        def attempt() -> None:
            file.seek(0)
            file.truncate()
            with self._open("GET", path, query, **options) as response:
                file.writelines(response.stream(_BLOCK_BYTES))

        self._with_retries(attempt)

    def _open(
        self, method: str, path: str, query: Query | None = None, **options: Any
    ) -> "urllib3.BaseHTTPResponse":
        if self._closed:
            raise TenfoldError("This client is closed. Use it inside its `with` block.")
        pool, prefix = self._pools.get(os.getpid()) or self._connect()
        if given := query and {key: value for key, value in query.items() if value is not None}:
            path = f"{path}?{urlencode(given, doseq=True)}"
        options = {"headers": self._headers, "timeout": self._timeout, **options}
        options["enforce_content_length"] = True  # urllib3 1.26 would accept half a reply
        target = f"{prefix}/v1{path}"
        response = pool.urlopen(
            method, target, retries=False, redirect=False, assert_same_host=False, **options
        )
        if response.status >= 300:
            raise self._refusal(response)
        return response

    def _connect(self) -> tuple[urllib3.HTTPConnectionPool, str]:
        pool, prefix = self._pools.setdefault(os.getpid(), self.address.connect())
        weakref.finalize(self, _close_pool, pool, os.getpid())  # early urllib3 1.26 would not
        return pool, prefix

    def _refusal(self, response: "urllib3.BaseHTTPResponse") -> TenfoldError:
        outage = response.status in self._policy.outage_statuses
        with suppress(ValueError, KeyError, TypeError):  # unless it is not the server's own reply
            problem = json.loads(response.data)
            kind = Unavailable if outage else _ERRORS.get(problem["status"], TenfoldError)
            return kind(str(problem["detail"]))
        answer = f"{response.status} {response.reason}"
        if outage:
            return Unavailable(answer)
        if response.status >= 500:
            return ServerError(str(self._not_tenfold(answer)))
        if location := response.get_redirect_location():
            answer += f", pointing to {location}"
        return self._not_tenfold(answer)

    def _not_tenfold(self, answer: str) -> TenfoldError:
        return TenfoldError(
            f"{self.address} did not answer as a Tenfold server does ({answer}). "
            "Check the URL, and any proxy in between."
        )

    def _read(self, reply: type[M], body: bytes) -> M:
        try:
            return parse_reply(reply, body)
        except ValidationError as error:
            raise self._not_tenfold(f"its reply is no {reply.__name__}") from error

    def _check_server(self) -> None:
        """Check, before the first request, that the URL is a Tenfold server's."""
        try:
            body = self._policy.retry(
                lambda: self._open("GET", "/me", timeout=_GREETING).data,
                self._policy.first_contact_seconds,
                self.address,
            )
        except NotFound:
            raise self._not_tenfold("it has no /v1 there") from None
        self._read(Identity, body)
        self._met = True

    def _with_retries(self, attempt: Callable[[], T]) -> T:
        if not self._met:
            self._check_server()
        return self._policy.retry(attempt, self._patience, self.address)
