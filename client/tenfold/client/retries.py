"""When a failed request is sent again, and for how long."""

import logging
import random
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from urllib3.exceptions import HTTPError, NewConnectionError

from tenfold.client.address import Address
from tenfold.errors import TenfoldError, Unavailable

T = TypeVar("T")

_log = logging.getLogger("tenfold.client")
_QUIET_SECONDS = 5.0
"""An outage shorter than this is not worth a line in the log."""
_jitter = random.SystemRandom()  # leaves the user's seeded generator alone


class ServerError(TenfoldError):
    """The server met an error of its own."""


@dataclass(frozen=True)
class RetryPolicy:
    """Which failures are worth waiting for. The defaults suit a program that someone watches."""

    first_contact_seconds: float = 2.0
    """How long to wait for a server that has never answered, which may be a wrong URL."""
    server_error_seconds: float = 2.0
    """How long to retry a 500, which unlike an outage may come back for ever."""
    reply_seconds: float = 120.0
    """How long an ordinary request may go unanswered before it is sent again."""
    outage_statuses: frozenset[int] = frozenset({408, 429, 502, 503, 504})
    """The HTTP statuses that count as an outage."""
    log: logging.Logger = _log
    """Where a long outage is reported."""

    def retry(self, attempt: Callable[[], T], seconds: float, address: Address) -> T:
        """Call `attempt` until it works. Raises Unavailable after `seconds` of outage."""
        began, warned, erring = time.monotonic(), False, 0.0
        while True:
            tried = time.monotonic()
            try:
                value = attempt()
            except (HTTPError, Unavailable, ServerError) as error:
                waited, cause = time.monotonic() - began, _cause(error)
                pause = min(2.0, max(0.05, waited / 6)) * _jitter.uniform(0.5, 1.0)
                if isinstance(error, ServerError):
                    # Timed apart, so that a 500 at the end of a long outage is still retried.
                    erring += time.monotonic() - tried
                    if erring >= self.server_error_seconds or waited >= seconds:
                        raise
                    erring += pause
                if waited >= seconds:
                    raise Unavailable(
                        f"Cannot reach Tenfold at {address}: {cause}. Check the URL "
                        "(TENFOLD_URL), and that `tenfold serve` is running there."
                    ) from None
                if waited > _QUIET_SECONDS and not warned:
                    self.log.warning("Waiting for the server at %s: %s", address, cause)
                    warned = True
                time.sleep(pause)
            else:
                if warned:
                    self.log.info("The server at %s is back.", address)
                return value


def _cause(error: BaseException) -> str:
    """The innermost error's message: urllib3 wraps it in several layers of its own."""
    if isinstance(error, NewConnectionError):  # urllib3 1.26 gives it no `__cause__`
        error = error.__context__ or error
    while inner := error.__cause__ or next(
        (each for each in error.args if isinstance(each, BaseException)), None
    ):
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is refused ({error.verify_message.rstrip('.')}). "
            "For a private authority, set SSL_CERT_FILE to that authority's certificate"
        )
    return str(getattr(error, "strerror", None) or error)[:300].strip().rstrip(".")
