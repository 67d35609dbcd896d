"""A load balancer between workers and servers, which notes what the servers acknowledge."""

import contextlib
import http.client
import itertools
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.servers import free_port


class Relay(ThreadingHTTPServer):
    """Sends each request to the next of `ports`. If that server is down, the connection drops."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ports: list[int] = []
        self.replies_to_lose = 0
        """So many of the next claims and reports are carried out, and their replies dropped."""
        self.acknowledged: dict[tuple, set[float]] = {}
        """By (study, *unit key): the `seconds` of each copy posted up to the first receipt."""
        self.posted: dict[tuple, set[float]] = defaultdict(set)
        self.lock = threading.Lock()
        self.turns = itertools.count()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Relay

    def handle(self) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def relay(self) -> None:
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        copies = _results(body) if self.path.endswith("/results") else {}
        with relay.lock:
            for unit, seconds in copies.items():
                relay.posted[unit].add(seconds)
        status, reply = self._forward(relay.ports[next(relay.turns) % len(relay.ports)], body)
        with relay.lock:
            for unit in copies if status == 200 else ():
                relay.acknowledged.setdefault(unit, set(relay.posted[unit]))
            if relay.replies_to_lose and "/jobs/" in self.path:
                relay.replies_to_lose -= 1
                raise ConnectionAbortedError
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_DELETE = do_GET = do_POST = do_PUT = relay

    def _forward(self, port: int, body: bytes) -> tuple[int, bytes]:
        names = ("Authorization", "Content-Type", "Idempotency-Key")
        headers = {name: self.headers[name] for name in names if name in self.headers}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as server:
            server.request(self.command, self.path, body, headers)
            response = server.getresponse()
            return response.status, response.read()

    def log_message(self, *_: object) -> None:
        """Keeps quiet."""


def _results(body: bytes) -> dict[tuple, float]:
    try:
        report = json.loads(body)
    except ValueError:  # Its worker was killed while sending it.
        raise ConnectionAbortedError from None
    return {(report["study"], *r["key"]): r.get("seconds", 0.0) for r in report["results"]}
