"""The tasks that a worker sends to its evaluator, and the events that come back.

These messages are pickled, so a task may hold live objects. None of them ever comes from the
network as a pickle: a worker builds a PlanTask from validated JSON.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from tenfold.jobs import Evidence, Unit, UnitKey, UnitResult
from tenfold.plan import Plan

if TYPE_CHECKING:
    from tenfold_worker.evaluation import Evaluator

OnFit = Callable[[list[UnitKey]], None]


class Task(Protocol):
    """Work for an evaluator: a way to evaluate units. It is made in the worker, and pickled."""

    @property
    def fit_timeout(self) -> float:
        """Seconds from a call of `on_fit` to the next, or to the results of the units it names."""

    def run(self, evaluator: "Evaluator", units: list[Unit], on_fit: OnFit) -> Iterator[UnitResult]:
        """One result for each unit. Calls `on_fit` before a fit, with the units that need it."""


@dataclass(frozen=True)
class JobFiles:
    """The local files of a job's plan, and a folder for the model that it may write."""

    table: Path
    folds: Path
    scratch: Path
    evidence: Evidence | None = None
    """What `select` and `estimate` units are made from. No other unit needs it."""


@dataclass(frozen=True)
class PlanTask:
    """Evaluates units of a stored study."""

    plan: Plan
    files: JobFiles

    @property
    def fit_timeout(self) -> float:
        return self.plan.fit_timeout

    def run(self, evaluator: "Evaluator", units: list[Unit], on_fit: OnFit) -> Iterator[UnitResult]:
        return evaluator.run(self.plan, units, self.files, on_fit)


class FitStarted(NamedTuple):
    """The event that a fit begins, with the units that depend on it."""

    keys: list[UnitKey]


class TaskEnded(NamedTuple):
    """The event that the task has returned, or has raised `error`."""

    error: str | None = None


class LogEvent(NamedTuple):
    """A record for the worker's log."""

    level: int
    text: str


Event = FitStarted | UnitResult | TaskEnded | LogEvent
