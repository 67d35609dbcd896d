"""The main loop of an evaluator process, which runs the tasks that its worker sends."""

import contextlib
import logging
import os
import pickle
import resource
import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from joblib import register_parallel_backend
from joblib.parallel import ThreadingBackend

from tenfold.jobs import UnitKey, UnitResult
from tenfold_worker.evaluation import Evaluator
from tenfold_worker.tasks import Event, FitStarted, LogEvent, TaskEnded

_CACHE_BYTES = 2**30
_HOLD_SECONDS = 0.05


def prepare(allow: Sequence[str], memory_limit: int) -> Evaluator:
    """Makes an empty Evaluator in the fork server, of which each fork gets its own copy."""
    # With multiprocessing off, joblib 1.5 still looks this name up when a fit prefers processes.
    register_parallel_backend("loky", ThreadingBackend)
    if allow:  # Last, so that a file in the working folder hides no library.
        sys.path.append(str(Path.cwd()))
    UnitResult.model_rebuild()
    return Evaluator(allow, min(_CACHE_BYTES, memory_limit // 4))


def serve(evaluator: Evaluator, tasks: Connection, events: Connection) -> int:
    """Answers each task with events, until the worker closes the pipe."""
    _isolate()
    send = _EventBatcher(events).send
    # No other logger is passed on: what estimators log may quote the table.
    shortcuts = logging.getLogger("tenfold.worker.shortcuts")
    shortcuts.handlers, shortcuts.propagate = [_LogForwarder(send)], False
    with contextlib.suppress(EOFError, BrokenPipeError):
        while message := tasks.recv_bytes():
            try:
                task, units = pickle.loads(message)
                del message
                for result in task.run(evaluator, units, lambda keys: send(FitStarted(keys))):
                    send(result)
            except Exception as error:
                send(TaskEnded(f"{type(error).__name__}: {error}"))
            else:
                send(TaskEnded())
    return 0


class _LogForwarder(logging.Handler):
    """Sends log records to the worker, since an evaluator's own output is discarded."""

    def __init__(self, send: Callable[[Event], None]) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(LogEvent(record.levelno, record.getMessage()))


class _EventBatcher:
    """Sends events in lists, so that many results of one fit wake the worker only once.

    A result is held back only while another of the same fit is outstanding, so a crash is never
    blamed on a held result alone. A fit for just the outstanding units is not news either.
    """

    def __init__(self, events: Connection) -> None:
        self._events = events
        self._held: list[Event] = []
        self._outstanding: set[UnitKey] = set()
        self._sent_at = 0.0

    def send(self, event: Event) -> None:
        self._held.append(event)
        if isinstance(event, LogEvent):
            return  # It goes with the next event.
        if isinstance(event, UnitResult):
            self._outstanding.discard(event.key)
            can_wait = True
        else:
            keys = set(event.keys if isinstance(event, FitStarted) else ())
            can_wait, self._outstanding = keys == self._outstanding, keys
        if can_wait and self._outstanding and time.monotonic() - self._sent_at < _HOLD_SECONDS:
            return
        held, self._held = self._held, []
        self._events.send_bytes(pickle.dumps(held, pickle.HIGHEST_PROTOCOL))
        self._sent_at = time.monotonic()


def _isolate() -> None:
    """Discards this process's output and core dumps, and makes it the first to be killed."""
    # Verbose estimators would write over the progress bar, or into the supervisor's log pipe.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    os.close(nowhere)
    # A core dump would hold the user's table, and take seconds to write.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # If the machine runs out of memory, Linux should take a fit rather than the server.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
