"""Reading request bodies, within the limits."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import anyio
from fastapi import Request
from pydantic_core import from_json

from tenfold import limits
from tenfold.errors import InvalidInput, TooLarge

FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""For the `openapi_extra` of a route that takes a file as its body."""


class JsonRequest(Request):
    """A request whose body is JSON whatever its Content-Type says, so that `curl -d` works."""

    _raw: bytes | None = None

    def __init__(self, request: Request) -> None:
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._parsed: Any = None

    async def load(self) -> None:
        """Read and parse the body. FastAPI would turn errors raised later into a bare 400."""
        self._raw = b"".join([chunk async for chunk in _chunks(self, limits.BODY_BYTES)])
        if self._raw:
            self._parsed = parse_json(self._raw)

    async def body(self) -> bytes:
        return self._raw or b""

    async def json(self) -> Any:
        return self._parsed


async def save_body(request: Request, path: Path) -> None:
    """Stream the body to a file."""
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in _chunks(request, limits.UPLOAD_BYTES):
            await file.write(chunk)


async def _chunks(request: Request, most: int) -> AsyncIterator[bytes]:
    refusal = TooLarge(f"The body of this request may have {most // 2**20:,} MiB.")
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > most:
            raise refusal
        yield chunk


def parse_json(raw: bytes) -> Any:
    """The value, if it is JSON within the limits."""
    # Counted before parsing, because an empty list takes thirty times its text in memory.
    containers = raw.count(b"[") + raw.count(b"{")
    if containers > limits.CONTAINERS:
        raise TooLarge(f"A request may hold {limits.CONTAINERS:,} lists and objects; send fewer.")
    too_deep = TooLarge(f"Values may be nested {limits.NESTING} deep.")
    try:
        value = from_json(raw.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep from None
        raise InvalidInput(f"The body is not JSON: {error}") from None
    if containers > limits.NESTING and _depth(value) > limits.NESTING:
        raise too_deep
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [v for each in level for v in (each.values() if isinstance(each, dict) else each)]
    return depth
