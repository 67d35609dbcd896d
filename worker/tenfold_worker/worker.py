"""A worker process, which takes one job at a time and tells the server that it is alive."""

import contextlib
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

from tenfold.errors import InvalidInput, NotFound, TenfoldError, Unauthorized
from tenfold.jobs import WorkerInfo
from tenfold_worker import job
from tenfold_worker.api import RequestRefused, ServerApi
from tenfold_worker.fork_server import ForkServer
from tenfold_worker.modules import ModuleWatcher
from tenfold_worker.processes import DRAIN_SECONDS, SignalPipe, log
from tenfold_worker.sandbox import Sandbox
from tenfold_worker.settings import WorkerSettings

_ALIVE_SECONDS = 5.0
_LIBRARIES = ("tenfold", "scikit-learn", "numpy", "scipy", "pandas", "lightgbm", "xgboost")


def library_versions() -> dict[str, str]:
    """The versions of the installed libraries that decide scores."""
    versions = {}
    for name in (*_LIBRARIES, "xgboost-cpu"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name.removesuffix("-cpu")] = metadata.version(name)
    return versions


def main(
    settings: WorkerSettings,
    versions: dict[str, str],
    fork_server: ForkServer,
    folder: Path,
    take_jobs: Callable[[], None],
) -> int:
    """Works until SIGTERM, or the pool's end. Gives os.EX_CONFIG if a restart would not help."""
    pool, signals = os.getppid(), SignalPipe(signal.SIGTERM)
    worker = _Worker(settings, versions, fork_server, folder)
    worker.start(take_jobs)
    while not worker.exit_codes and not signals.wait(0.2)[0]:
        if os.getppid() != pool:
            return 1
    worker.stop()
    return max(worker.exit_codes, default=0)


class _Worker:
    """A worker's three threads: one sends heartbeats, one watches its modules, one runs jobs."""

    def __init__(
        self,
        settings: WorkerSettings,
        versions: dict[str, str],
        fork_server: ForkServer,
        folder: Path,
    ) -> None:
        name = f"{os.getpid()}-{secrets.token_hex(2)}-{settings.pool_id}"
        info = WorkerInfo(id=name, host=socket.gethostname(), versions=versions)
        self._modules = ModuleWatcher(info, settings.allow, Sandbox(fork_server), self._publish)
        self._api = ServerApi(settings.url, settings.token, self._modules.current()[0])
        self._runner = job.JobRunner(self._api, Sandbox(fork_server), folder, self._modules)
        self._accepted = threading.Event()
        self._info_changed = threading.Event()
        self.exit_codes: list[int] = []
        """One for each thread that has failed."""

    def start(self, take_jobs: Callable[[], None]) -> None:
        watch = partial(self._modules.watch, self._runner.stopping)
        for target in (self._keep_alive, watch, partial(self._work, take_jobs)):
            threading.Thread(target=self._noting_failure, args=[target], daemon=True).start()

    def stop(self) -> None:
        self._runner.stop(DRAIN_SECONDS)
        if self._accepted.is_set():
            self._api.sign_off()

    def _publish(self, info: WorkerInfo) -> None:
        if info != self._api.info:
            self._api.info = info
            self._info_changed.set()

    def _keep_alive(self) -> None:
        self._api.heartbeat()
        log.info("Worker %s has joined.", self._api.worker)
        self._accepted.set()
        while True:
            self._info_changed.wait(_ALIVE_SECONDS)
            self._info_changed.clear()
            if self._runner.stopping.is_set():
                return
            with contextlib.suppress(RequestRefused, NotFound):
                self._api.heartbeat()
                self._runner.files.drop_unneeded(self._api.unneeded_files)

    def _work(self, take_jobs: Callable[[], None]) -> None:
        job.runner.set(self._runner)
        self._runner.warm_up()
        self._modules.ready.wait()
        self._accepted.wait()
        take_jobs()

    def _noting_failure(self, target: Callable[[], None]) -> None:
        try:
            target()
        except Exception as error:
            refused = isinstance(error, TenfoldError) and not self._accepted.is_set()
            if refused or isinstance(error, Unauthorized | InvalidInput):
                log.critical("%s", error)
                self.exit_codes.append(os.EX_CONFIG)
            else:
                log.exception("Worker %s failed.", self._api.worker)
                self.exit_codes.append(1)
