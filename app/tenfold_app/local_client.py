"""The client that `Client.local()` gives."""

import atexit
import os
import threading
from contextlib import ExitStack

from tenfold.client import Client, Study
from tenfold.settings import Settings, new_token
from tenfold.studies import StudyInfo
from tenfold_app.hosting import LOOPBACK, listen, url_of
from tenfold_service.core import ServiceSettings
from tenfold_service.server import serving
from tenfold_worker.settings import WorkerSettings, available_cores
from tenfold_worker.supervisor import Supervisor


class LocalClient(Client):
    """A client that runs its own server, on threads, until it is closed or the program ends.

    Unlike `hosting.embedded`, it leaves the thread limits of the process alone, since the user's
    training runs there too.
    """

    def __init__(self, workers: int | None) -> None:
        home, token = Settings().home, new_token()
        with ExitStack() as stack:
            listener = stack.enter_context(listen(LOOPBACK, 0))
            super().__init__(url_of(listener), token)
            processes = available_cores() if workers is None else workers
            settings = WorkerSettings(self.url, token, None, processes, cache_dir=home / "workers")
            database = os.environ.get("TENFOLD_DATABASE") or None
            server = ServiceSettings(home, token, database, schedules=False)
            self._service = stack.enter_context(serving(server, listener))
            self._running = stack.pop_all()
        self._workers = Supervisor(settings)
        self._workers_started = threading.Lock()
        self._owner = os.getpid()
        atexit.register(self.close)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy in another process is a plain client of the same server."""
        state = {name: getattr(self, name) for name in ("url", "_transport", "_leases")}
        return object.__new__, (Client,), state

    def close(self) -> None:
        """Close the connections, and stop the server and its workers."""
        atexit.unregister(self.close)
        super().close()
        if os.getpid() == self._owner:
            self._running.close()

    def _study(self, info: StudyInfo) -> Study:
        if info.kind == "cross_validated":
            self._service.scheduler.wake(info.name)  # an earlier program may have left it running
            if self._workers_started.acquire(blocking=False):
                self._running.enter_context(self._workers)
        return super()._study(info)
