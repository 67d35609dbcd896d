"""One worker process. Threads take jobs and send heartbeats; the main one waits for the end."""

import contextlib
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from tenfold.errors import TenfoldError, Unauthorized
from tenfold.jobs import WorkerInfo
from tenfold_worker import job
from tenfold_worker.api import Api, Refused
from tenfold_worker.nursery import Nursery
from tenfold_worker.processes import DRAIN_SECONDS, Signals, log
from tenfold_worker.sandbox import Sandbox
from tenfold_worker.settings import WorkerSettings

_ALIVE_SECONDS = 5.0
_LIBRARIES = ("tenfold", "scikit-learn", "numpy", "scipy", "pandas", "lightgbm", "xgboost")


def library_versions() -> dict[str, str]:
    """Of the installed libraries that decide scores."""
    versions = {}
    for name in (*_LIBRARIES, "xgboost-cpu"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name.removesuffix("-cpu")] = metadata.version(name)
    return versions


def main(
    settings: WorkerSettings,
    versions: dict[str, str],
    nursery: Nursery,
    folder: Path,
    take_jobs: Callable[[], None],
) -> int:
    """Works until SIGTERM, or the pool's end. Gives os.EX_CONFIG if a restart would not help."""
    pool, signals = os.getppid(), Signals(signal.SIGTERM)
    info = WorkerInfo(
        id=f"{os.getpid()}-{secrets.token_hex(4)}", host=socket.gethostname(), versions=versions
    )
    api = Api(settings.url, settings.token, info)
    runner = job.Runner(api, Sandbox(nursery), folder)
    accepted = threading.Event()
    exit_codes: list[int] = []

    def keep_alive() -> None:
        api.heartbeat()
        log.info("Worker %s has joined.", info.id)
        accepted.set()
        while not runner.stopping.wait(_ALIVE_SECONDS):
            with contextlib.suppress(Refused):
                api.heartbeat()

    def work() -> None:
        job.runner.set(runner)
        runner.warm_up()
        accepted.wait()
        take_jobs()

    def guarded(target: Callable[[], None]) -> None:
        try:
            target()
        except Exception as error:
            refused = isinstance(error, TenfoldError) and not accepted.is_set()
            if refused or isinstance(error, Unauthorized):
                log.critical("%s", error)
                exit_codes.append(os.EX_CONFIG)
            else:
                log.exception("Worker %s failed.", info.id)
                exit_codes.append(1)

    for target in (keep_alive, work):
        threading.Thread(target=guarded, args=[target], daemon=True).start()
    while not exit_codes and not signals.wait(0.2)[0]:
        if os.getppid() != pool:
            return 1
    runner.stop(DRAIN_SECONDS)
    if accepted.is_set():
        api.sign_off()
    return max(exit_codes, default=0)
