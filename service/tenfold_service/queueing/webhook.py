"""Posts stored events to the operator's webhook, signed as Standard Webhooks specifies."""

import base64
import hmac
import logging
import threading
import time

import urllib3

from tenfold.errors import TenfoldError
from tenfold.wire import canonical
from tenfold_service.integrations import Webhook
from tenfold_service.storage import events
from tenfold_service.storage.database import Database
from tenfold_service.storage.studies import AnyRow

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_TIMEOUT_SECONDS = 10.0
_CLAIM_SECONDS = 60.0
"""If a server dies while it posts an event, another takes over after this long."""
_MAX_PAUSE_SECONDS = 900.0
_MAX_STALL_CHECK_SECONDS = 30.0


class WebhookSender:
    """A background thread that watches for stalls and posts events. Every server may run one."""

    def __init__(self, database: Database, webhook: Webhook) -> None:
        self._database = database
        self._webhook = webhook
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="webhook", daemon=True)

    def start(self) -> None:
        """Have events stored, and start the thread."""
        with self._database.write() as connection:
            events.subscribe(connection)
        self._thread.start()

    def stop(self) -> None:
        """Let the post under way finish. Other events wait in the database."""
        self._stopping.set()
        self._thread.join(2 * _TIMEOUT_SECONDS)

    def send_due(self) -> bool:
        """Try the event that has been due for longest; whether there was one."""
        with self._database.read() as connection:
            event = events.next_due(connection, time.time())
        if event is None:
            return False
        with self._database.write() as connection:
            if not events.claim(connection, event, time.time() + _CLAIM_SECONDS):
                return True
        problem, now = self._post(event), time.time()
        tries_again = problem and now - event.created_at < events.KEEP_SECONDS
        with self._database.write() as connection:
            if tries_again:
                pause = min(2.0**event.attempts, _MAX_PAUSE_SECONDS)
                events.retry_at(connection, event.id, now + pause)
            else:
                events.remove(connection, event.id)
        if problem:
            outcome = "It will be tried again" if tries_again else "The event was given up"
            study = {"study": event.body["data"]["name"]}
            log.warning("The webhook failed: %s. %s.", problem, outcome, extra=study)
        return True

    def _post(self, event: AnyRow) -> str | None:
        """Why the post failed, in words that do not hold the address; None if it worked."""
        body, sent_at = canonical(event.body), int(time.time())
        signed = hmac.digest(self._webhook.key, f"{event.id}.{sent_at}.{body}".encode(), "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": event.id,
            "webhook-timestamp": str(sent_at),
            "webhook-signature": f"v1,{base64.b64encode(signed).decode()}",
        }
        try:
            with urllib3.PoolManager(retries=False, timeout=_TIMEOUT_SECONDS) as pool:
                reply = pool.request(
                    "POST", self._webhook.url, body=body, headers=headers, preload_content=False
                )
                reply.close()
        except urllib3.exceptions.HTTPError as error:
            return type(error).__name__
        return None if 200 <= reply.status < 300 else f"status {reply.status}"

    def _run(self) -> None:
        stall_seconds, check_at, pause = self._webhook.stall_seconds, 0.0, _POLL_SECONDS
        while not self._stopping.wait(pause):
            pause = _POLL_SECONDS
            try:
                if time.monotonic() >= check_at:
                    check_at = time.monotonic() + min(stall_seconds / 4, _MAX_STALL_CHECK_SECONDS)
                    with self._database.write() as connection:
                        events.record_stalls(connection, time.time(), stall_seconds)
                if self.send_due():
                    pause = 0.0
            except TenfoldError:
                pass  # the database is away, which the scheduler logs
            except Exception:
                log.exception("The webhook's events could not be handled")
