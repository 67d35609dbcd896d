"""The facts that a study consists of. Each class is one stored row, or part of one."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tenfold.jobs import UnitKey, UnitResult
from tenfold.plan import FINAL
from tenfold.studies import StudyState
from tenfold.trials import OPEN_STATES, TrialState
from tenfold.wire import Params


@dataclass
class Status:
    """The facts about a whole study that change as it runs."""

    running_since: float | None = 0.0
    """The moment up to which `elapsed` has been counted; None unless the study is running."""
    sampler: str = ""
    state: StudyState = "running"
    reason: str | None = None
    exhausted: bool = False
    """The final search's sampler has no configuration left."""
    exhausted_outer: list[int] | None = None
    """The searches inside outer folds of which the same is true."""
    counts: dict[str, int] = field(default_factory=dict)
    progress: float | None = None
    best_trial: int | None = None
    best_value: float | None = None
    fits: int = 0
    refits: list[int] = field(default_factory=list)
    """Trials whose model a user has asked for, or SELECTION."""
    elapsed: float = 0.0
    """Seconds in which the study could run."""
    wake_at: float | None = 0.0
    """When the study must be advanced even if no result arrives; None for never."""
    finished_at: float | None = None


class _Transitions:
    """The changes of state that trials and runs share. `state` changes in no other way."""

    state: TrialState
    value: float | None
    reason: str | None
    abandoned: bool
    attempt: int
    started_at: float | None
    finished_at: float | None

    @property
    def is_open(self) -> bool:
        """Whether it is queued or running."""
        return self.state in OPEN_STATES

    def start(self, now: float | None) -> None:
        """Begin the next attempt."""
        self.resume()
        self.attempt, self.started_at = self.attempt + 1, now

    def resume(self) -> None:
        """Go on with the latest attempt."""
        assert self.state == "queued"
        self.state = "running"

    def requeue(self) -> None:
        """Queue it again, whether it is running, was pruned or has failed."""
        assert self.state != "complete"
        self.state, self.reason, self.finished_at, self.abandoned = "queued", None, None, False

    def complete(self, now: float, value: float) -> None:
        """End with a full result."""
        self._end("complete", now, None)
        self.value = value

    def prune(self, now: float, reason: str, *, abandoned: bool = False) -> None:
        """End early, with a partial result at most."""
        assert self.is_open
        self._end("pruned", now, reason, abandoned)

    def fail(self, now: float, reason: str, *, abandoned: bool = False) -> None:
        """End without a result."""
        self._end("failed", now, reason, abandoned)

    def _end(
        self, state: TrialState, now: float, reason: str | None, abandoned: bool = False
    ) -> None:
        assert self.state != "complete"
        self.state, self.reason, self.finished_at, self.abandoned = state, reason, now, abandoned


@dataclass
class Run(_Transitions):
    """One fold of an ask/tell trial, which a client leases and trains. Its trial's row holds it."""

    fold: int | None = None
    """None for a trial's only run, in a study without folds."""
    state: TrialState = "queued"
    value: float | None = None
    step: int | None = None
    partial_value: float | None = None
    metrics: dict[str, float | None] | None = None
    reason: str | None = None
    abandoned: bool = False
    """Ended for no fault of its parameters."""
    overdue: bool = False
    """Failed because an attempt passed its time limit."""
    attempt: int = 0
    stopped: list[int] | None = None
    """The attempts that were told to stop, so that their last value is no full result."""
    losses: int = 0
    """How many leases in a row have run out with no step beyond `furthest`."""
    furthest: int | None = None
    """The highest step that it had reached when a lease ran out."""
    worker: str | None = None
    lease_seconds: float | None = None
    """None unless the latest attempt may go on."""
    lease_ends: float | None = None
    asked_key: str | None = None
    """The idempotency key of the request that it was last handed to."""
    started_at: float | None = None
    finished_at: float | None = None

    def release(self) -> None:
        """Queue it for a new attempt. Unlike after `requeue`, the latest one cannot go on."""
        self.requeue()
        self.lease_seconds, self.overdue = None, False


@dataclass
class Trial(_Transitions):
    """One configuration in one search, and what came of it."""

    search: int
    number: int
    params: Params
    created_at: float
    revision: int = 0
    state: TrialState = "queued"
    value: float | None = None
    step: int | None = None
    partial_value: float | None = None
    fold_scores: list[float] | None = None
    metrics: dict[str, float | None] | None = None
    attributes: dict[str, Any] | None = None
    reason: str | None = None
    abandoned: bool = False
    """Ended for no fault of its parameters."""
    protected: bool = False
    """Never pruned."""
    attempt: int = 0
    worker: str | None = None
    added_key: str | None = None
    """The key under which a user added it."""
    started_at: float | None = None
    finished_at: float | None = None
    runs: list[Run] | None = None
    """In an ask/tell study, the runs that have been handed out."""
    voided: dict[str, Any] | None = None
    """If a user has voided it, the `state` and `value` that it had."""
    proposed: Params | None = None
    """The values that the sampler chose and that the objective's calls left out or changed."""
    objective_values: dict[str, float | None] | None = None
    """With several objectives, a complete trial's value in each."""
    feasible: bool | None = None
    """With constraints, whether a complete trial meets them all."""

    def run(self, fold: int | None) -> Run | None:
        """Its run on a fold, if that has been handed out."""
        return next((run for run in self.runs or () if run.fold == fold), None)

    @property
    def was_judged(self) -> bool:
        """Whether it is complete, or was pruned for its results and not, say, by a cancel."""
        return self.state in ("complete", "pruned") and not self.abandoned

    def revive(self) -> None:
        """Queue a pruned trial again, this time to run to its end."""
        assert self.state == "pruned"
        self.requeue()
        self.protected = True

    def void(self, now: float, reason: str) -> None:
        """Withdraw the result of an ended trial, for good. It then counts as failed."""
        assert not self.is_open
        self.voided = {"state": self.state, "value": self.value}
        self.state, self.value, self.reason, self.abandoned = "failed", None, reason, True
        self.stop_runs(now)

    def stop_runs(self, now: float) -> None:
        """End the open runs of a trial that has ended."""
        for run in self.runs or ():
            if run.is_open:
                run.prune(now, self.reason or "", abandoned=True)


class StepValue(NamedTuple):
    """One point of a learning curve."""

    search: int
    number: int
    attempt: int
    step: int
    value: float
    fold: int | None = None
    """The run that reported it; None for the trial as a whole."""
    metrics: dict[str, float | None] | None = None


class Log(NamedTuple):
    """The end of a run's output."""

    search: int
    number: int
    fold: int | None
    text: str


class UnitRecord(NamedTuple):
    """A unit's result as the engine keeps it: without predictions, which are large."""

    key: UnitKey
    worker: str | None
    scores: dict[str, float]
    row_scores: list[float] | None = None
    training_score: float | None = None
    estimate: dict[str, Any] | None = None
    fits: int = 0
    seconds: float = 0.0
    error: str | None = None
    fatal: bool = False
    details: dict[str, Any] | None = None
    """Left out for a search's units, which are many."""

    @classmethod
    def of(cls, result: UnitResult) -> "UnitRecord":
        """The record of a result from a worker with no name."""
        details = None if result.key.purpose == "search" else result.details
        return cls._make(
            [result.key, None, *(getattr(result, n) for n in cls._fields[2:-1]), details]
        )


@dataclass
class Changes:
    """The trials and steps of one search that a driver has yet to store. Trials go by number."""

    added: dict[int, Trial] = field(default_factory=dict)
    changed: dict[int, Trial] = field(default_factory=dict)
    renewed: dict[int, Trial] = field(default_factory=dict)
    """Trials of which only the lease has changed."""
    steps: list[StepValue] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.renewed or self.steps or self.logs)


def refit_key(trial: int) -> UnitKey:
    """The unit that fits a trial of the final search on all rows."""
    return UnitKey("refit", FINAL, trial, fold=0)
