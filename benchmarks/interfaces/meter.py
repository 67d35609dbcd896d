"""The CPU time and peak memory of this process and all its descendants."""

import gc
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import psutil

T = TypeVar("T")
_LEAST_SECONDS = 0.2
_POLL_SECONDS = 0.05


class Cost(NamedTuple):
    """What one call took."""

    seconds: float
    megabytes: float


def _usage() -> tuple[float, int]:
    """CPU seconds so far, those of ended children included, and resident bytes now."""
    seconds, resident, me = 0.0, 0, psutil.Process()
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
            # Until a new child has started its program, its memory is this process's.
            if process is me or process.cmdline() != me.cmdline():
                resident += process.memory_info().rss
    return seconds, resident


def measure(work: Callable[[T], object], argument: T) -> Cost:
    """The mean cost of `work(argument)`, without that of measuring it."""
    gc.collect()
    done, residents, overhead = threading.Event(), [], []

    def watch() -> None:
        while not done.wait(_POLL_SECONDS):
            residents.append(_usage()[1])
        overhead.append(time.thread_time())

    calls, spent, peak = 0, 0.0, 0
    while spent < _LEAST_SECONDS:
        batch = max(1, calls)
        done.clear()
        before, held = _usage()
        (watcher := threading.Thread(target=watch)).start()
        try:
            for _ in range(batch):
                work(argument)
        finally:
            done.set()
            watcher.join()
        started = time.thread_time()
        after, left = _usage()
        spent += after - before - overhead.pop() - (time.thread_time() - started)
        calls, peak = calls + batch, max(peak, max([left, *residents]) - held)
        residents.clear()
    return Cost(spent / calls, peak / 1e6)
