"""The server, as a worker sees it. Every call is safe to repeat, so outages are waited out."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import urlsplit

import httpx

from tenfold.errors import NotFound, TenfoldError, Unauthorized, Unavailable
from tenfold.jobs import Assignment, Claim, Evidence, JobReceipt, WorkerInfo
from tenfold.wire import canonical
from tenfold_worker.processes import log

T = TypeVar("T")

POLL_SECONDS = 10
_PASSING = {408, 429, 502, 503, 504, 507}
_SERVER_ERROR_SECONDS = 60.0
"""How long to retry a 500, which unlike an outage may come back for ever."""
_QUIET_SECONDS = 5.0
"""An outage shorter than this is not worth a line in the log."""


class Refused(TenfoldError):
    """The server will not take this request, however often it is sent."""


class _ServerError(Unavailable):
    pass


class Api:
    """One worker's connection. Threads may share it.

    Calls raise Unauthorized, NotFound or Refused; anything else is retried until it works.
    """

    def __init__(self, url: str, token: str, info: WorkerInfo) -> None:
        self.worker = info.id
        self._info = info.model_dump_json().encode()
        parts = urlsplit(url)
        self._where = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/v1",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(POLL_SECONDS + 20, connect=5),
            # Loading certificates is slow, and plain HTTP has no use for them.
            verify=parts.scheme == "https",
            # A proxy from the environment could not reach this machine, but would see the token.
            trust_env=parts.scheme == "https"
            or parts.hostname not in ("localhost", "127.0.0.1", "::1"),
        )

    def close(self) -> None:
        self._http.close()

    def heartbeat(self) -> None:
        try:
            self._request("POST", "/workers", content=self._info)
        except (NotFound, Refused) as error:
            raise Refused(
                f"{self._where} does not accept workers ({error}). Check --url, and that the "
                "server runs the same version of Tenfold."
            ) from None

    def sign_off(self) -> None:
        """Tried once: a silent worker is soon forgotten anyway."""
        with contextlib.suppress(httpx.HTTPError):
            self._http.delete(f"/workers/{self.worker}", timeout=2)

    def claim(self, job: str) -> Claim:
        reply = self._request("POST", f"/jobs/{job}/claim", content=self._info)
        return Claim.model_validate_json(reply)

    def claim_next(self) -> Assignment | None:
        """Waits up to POLL_SECONDS for a job."""
        query = {"wait": POLL_SECONDS}
        reply = self._request("POST", "/jobs/claim", content=self._info, params=query)
        return Claim.model_validate_json(reply).assignment

    def report(
        self,
        job: Assignment,
        results: Sequence[bytes],
        done: bool,
        trouble: str | None,
        wants_next: bool = False,
    ) -> JobReceipt:
        """Posts a JobReport of results that are JSON already."""
        head = {"worker": self.worker, "study": job.study, "done": done, "trouble": trouble}
        wish = b',"next_for":%s' % self._info if wants_next else b""
        body = b'%s%s,"results":[%s]}' % (canonical(head).encode()[:-1], wish, b",".join(results))
        reply = self._request("POST", f"/jobs/{job.job}/results", content=body)
        return JobReceipt.model_validate_json(reply)

    def evidence(self, job: str) -> Evidence:
        return Evidence.model_validate_json(self._request("GET", f"/jobs/{job}/evidence"))

    def download(self, digest: str, file: IO[bytes]) -> None:
        def attempt() -> None:
            file.seek(0)
            file.truncate()
            with self._http.stream("GET", f"/files/{digest}") as response:
                self._check(response)
                file.writelines(response.iter_bytes())

        self._patiently(attempt)

    def upload(self, study: str, path: Path) -> None:
        """Stores a file that is named by its SHA-256."""

        def attempt() -> None:
            with path.open("rb") as file:
                response = self._http.put(
                    f"/studies/{study}/files/{path.name}",
                    content=file,
                    headers={"Content-Type": "application/octet-stream"},
                )
            self._check(response)

        self._patiently(attempt)

    def _request(self, method: str, path: str, **options: Any) -> bytes:
        return self._patiently(
            lambda: self._check(self._http.request(method, path, **options)).content
        )

    def _check(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        response.read()
        try:
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"{response.status_code} {response.reason_phrase}"
        if response.status_code in (401, 403):
            raise Unauthorized(
                f"{self._where} refused this worker's token: {detail.rstrip('.')}. "
                "Set TENFOLD_TOKEN to a token with the role `worker`."
            )
        if response.status_code in _PASSING:
            raise Unavailable(detail)
        if response.is_server_error:
            raise _ServerError(detail)
        raise NotFound(detail) if response.status_code == 404 else Refused(detail)

    def _patiently(self, attempt: Callable[[], T]) -> T:
        began, warned, errors = time.monotonic(), False, 0.0
        while True:
            try:
                value = attempt()
            except (httpx.TransportError, Unavailable) as error:
                waited = time.monotonic() - began
                pause = min(2.0, max(0.05, waited / 8))
                errors += pause * isinstance(error, _ServerError)
                if errors > _SERVER_ERROR_SECONDS:
                    raise Refused(str(error)) from None
                if waited > _QUIET_SECONDS and not warned:
                    log.warning("Waiting for the server at %s: %s", self._where, error)
                    warned = True
                time.sleep(pause)
            else:
                if warned:
                    log.info("The server at %s is back.", self._where)
                return value
