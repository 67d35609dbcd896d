"""An HTTP proxy that spoils requests on demand."""

import http.client
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@contextmanager
def go_between(url):
    """A proxy to `url` alone. Each next request meets the next of its `faults`.

    A fault is a status to answer with, `lose` (done, but no reply), `cut` (half a reply), a
    function that edits the reply's body, or None.
    """

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = proxy.faults.pop(0) if proxy.faults else None
            proxy.seen.append((self.path, self.headers))
            status, kind, reply = fault, "text/html", b"<html>Welcome</html>"
            if not isinstance(fault, int):
                with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as server:
                    path = self.path[self.path.index("/v1") :]
                    server.request(self.command, path, body, dict(self.headers))
                    answer = server.getresponse()
                    status, kind, reply = (
                        answer.status,
                        answer.headers.get("content-type", "text/plain"),
                        answer.read(),
                    )
            if callable(fault):
                reply = fault(reply)
            if fault != "lose":
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(reply)))
                self.send_header("Location", f"{proxy.url}/moved")
                self.end_headers()
                self.wfile.write(reply[: len(reply) // 2] if fault == "cut" else reply)

        do_GET = do_POST = do_PUT = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.url, proxy.faults, proxy.seen = f"http://127.0.0.1:{proxy.server_port}", [], []
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
