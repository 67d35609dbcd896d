"""The process that forks the workers, and replaces those that end."""

import gc
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tenfold_worker.files import private_folder
from tenfold_worker.nursery import Nursery
from tenfold_worker.processes import DRAIN_SECONDS, Signals, describe_exit, fork, log, send_signal
from tenfold_worker.settings import WorkerSettings, default_memory_limit

_RESTART_SECONDS = 1.0
"""The least time between two starts of one process, so that a crash loop stays cheap."""


def main(parent: int) -> int:
    """Runs until SIGTERM (drain), SIGHUP (do not), a fatal error, or the end of `parent`."""
    settings: WorkerSettings = pickle.load(sys.stdin.buffer)
    signals = Signals(signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)
    memory_limit = settings.memory_limit or default_memory_limit(settings.processes)
    # Else each evaluator would import skops at its first refit, holding up the end of a study.
    nursery = Nursery(settings.allow, memory_limit, sys.stdout.fileno(), preload=["skops.io"])
    try:
        with private_folder(settings.cache_dir) as folder:
            work = _prepare(settings, nursery, folder)
            _Pool(parent, signals, nursery, work).run(settings.processes)
    except Exception as error:
        log.critical("The workers cannot run: %s", error)
        return 1
    finally:
        nursery.close()
    return 0


def _prepare(settings: WorkerSettings, nursery: Nursery, folder: Path) -> Callable[[], int]:
    """Imports what a worker needs: once for all of them, while the nursery does its own imports."""
    from tenfold_worker import job, worker

    take_jobs: Callable[[], None] = job.poll_for_jobs
    if settings.redis:
        from tenfold_worker import redis_queue

        take_jobs = partial(redis_queue.take_jobs, settings.redis)

    versions = worker.library_versions()
    gc.freeze()
    return lambda: worker.main(settings, versions, nursery, folder, take_jobs)


class _Pool:
    def __init__(
        self, parent: int, signals: Signals, nursery: Nursery, work: Callable[[], int]
    ) -> None:
        self._parent, self._signals, self._nursery, self._work = parent, signals, nursery, work
        self._workers: dict[int, float] = {}
        """When each one started, by process id."""
        self._due: list[float] = []
        """When each missing worker may start."""
        self._fatal = False

    def run(self, processes: int) -> None:
        self._due = [0.0] * processes
        try:
            caught, _ = self._signals.wait(0)
            while not (self._must_end(caught) or signal.SIGTERM in caught):
                self._replace_the_dead()
                caught, _ = self._signals.wait(0.2)
            self._drain(caught)
        finally:
            for pid in self._workers:
                send_signal(pid, signal.SIGKILL)
            for pid in self._workers:
                os.waitpid(pid, 0)

    def _must_end(self, caught: set[int]) -> bool:
        return self._fatal or signal.SIGHUP in caught or os.getppid() != self._parent

    def _replace_the_dead(self) -> None:
        for code, started in self._reap():
            if code == os.EX_CONFIG:
                self._fatal = True
                return
            log.warning("A worker process ended (%s); restarting it.", describe_exit(code))
            self._due.append(started + _RESTART_SECONDS)
        self._nursery.revive()
        now = time.monotonic()
        for due in [due for due in self._due if due <= now]:
            self._due.remove(due)
            self._workers[fork(self._work)] = now

    def _reap(self) -> list[tuple[int, float]]:
        ended = []
        for pid in list(self._workers):
            found, status = os.waitpid(pid, os.WNOHANG)
            if found:
                ended.append((os.waitstatus_to_exitcode(status), self._workers.pop(pid)))
        return ended

    def _drain(self, caught: set[int]) -> None:
        deadline = time.monotonic() + DRAIN_SECONDS + 1
        if not self._must_end(caught):
            for pid in self._workers:
                send_signal(pid, signal.SIGTERM)
        while self._workers and not self._must_end(caught) and time.monotonic() < deadline:
            caught, _ = self._signals.wait(0.2)
            self._reap()
