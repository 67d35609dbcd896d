"""A search's evaluator process on Windows, where a process cannot be forked."""

import threading
from concurrent.futures import wait
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from tenfold.jobs import Unit, UnitResult
from tenfold_app.threads import ONE_THREAD
from tenfold_worker.evaluation import Evaluator
from tenfold_worker.evaluation.search_cv.task import SearchCVTask

_CACHE_BYTES = 2**28
_TICK_SECONDS = 0.05


_in_process: dict[str, Any] = {}
"""Inside an evaluator process: its evaluator, and the search's first task until that has run."""


class SpawnedEvaluator:
    """Runs a search's units in a fresh interpreter, in place of a Sandbox.

    joblib starts it, so the user's script is not imported again and needs no `__main__` guard.
    """

    def __init__(self) -> None:
        self._executor: Any = None

    def run(
        self, task: SearchCVTask, units: list[Unit], cancelled: threading.Event, again: SearchCVTask
    ) -> list[UnitResult]:
        """A result for each unit, or none if `cancelled` is set. A crash fails its unit alone."""
        self._executor = self._executor or ProcessPoolExecutor(
            1, initializer=_start, initargs=(task,), env=ONE_THREAD
        )
        job = self._executor.submit(_evaluate, again, units)
        while not wait([job], _TICK_SECONDS).done:
            if cancelled.is_set():
                return []
        try:
            return list(job.result())
        except BrokenProcessPool:
            self.kill()
        if len(units) == 1:
            return [UnitResult(key=units[0].key, error="The fit crashed.")]
        return [result for unit in units for result in self.run(task, [unit], cancelled, again)]

    def kill(self) -> None:
        """End the process, if there is one. The next run starts another."""
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None


def _start(first: SearchCVTask) -> None:
    _in_process.update(evaluator=Evaluator((), _CACHE_BYTES), first=first)


def _evaluate(again: SearchCVTask, units: list[Unit]) -> list[UnitResult]:
    task: SearchCVTask = _in_process.pop("first", again)
    return list(task.run(_in_process["evaluator"], units, on_fit=lambda keys: None))
