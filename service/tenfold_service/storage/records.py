"""Rows as the service works with them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tenfold.jobs import UnitKey
from tenfold.studies import StudyState
from tenfold.trials import TrialState
from tenfold.wire import Params


@dataclass
class Status:
    """The part of a study's row that changes as it runs."""

    running_since: float | None
    sampler: str
    revision: int = 0
    edition: int = 0
    """Rises when the spec or plan changes, which makes every process read the study afresh."""
    state: StudyState = "running"
    reason: str | None = None
    exhausted: bool = False
    """An ask/tell study's sampler has no configuration left."""
    counts: dict[str, int] = field(default_factory=dict)
    progress: float | None = None
    best_trial: int | None = None
    best_value: float | None = None
    fits: int = 0
    refits: list[int] = field(default_factory=list)
    """Trials whose model a user has asked for."""
    elapsed: float = 0.0
    """Seconds spent running before `running_since`."""
    wake_at: float | None = None
    """Nothing falls due before this: no lease, no deadline, and no work for the scheduler."""
    finished_at: float | None = None


@dataclass
class Trial:
    """A row of `trials`."""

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
    """Ended by the server for no fault of its parameters; a late result still counts."""
    protected: bool = False
    """Never pruned."""
    attempt: int = 0
    worker: str | None = None
    lease_seconds: float | None = None
    lease_ends: float | None = None
    """Renewals change no revision, so a copy in memory may be behind SQL."""
    asked_key: str | None = None
    """The idempotency key of the request that it was last handed to."""
    added_key: str | None = None
    started_at: float | None = None
    finished_at: float | None = None

    @property
    def is_open(self) -> bool:
        """Whether it has yet to end."""
        return self.state in ("queued", "running")

    def end(self, state: TrialState, now: float, reason: str | None = None) -> None:
        """Move to a final state."""
        self.state, self.reason, self.finished_at = state, reason, now
        self.lease_ends, self.abandoned = None, False


class StepValue(NamedTuple):
    """A row of `steps`."""

    search: int
    number: int
    attempt: int
    step: int
    value: float


class UnitOutcome(NamedTuple):
    """A row of `units`, without its predictions."""

    key: UnitKey
    worker: str | None
    scores: dict[str, float]
    row_scores: list[float] | None
    training_score: float | None
    estimate: dict[str, Any] | None
    fits: int
    seconds: float
    error: str | None
    fatal: bool
