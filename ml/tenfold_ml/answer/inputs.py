"""The inputs of this package: a study's candidates and their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenfold.jobs import Selection
from tenfold.result import Estimate, Member, ModelCost, Pick
from tenfold.wire import Params


@dataclass(frozen=True, slots=True)
class Candidate:
    """A trial that has a score. Failed trials are not candidates."""

    trial: int
    params: Params
    complete: bool
    """False if it was pruned."""
    value: float
    """Its cross-validation score, on the folds that it ran."""
    fold_scores: Sequence[float] = ()
    """Its score on each fold that it ran. Under leave-one-out, each row's score, or empty if the
    metric has no value for a single row."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """The means of the further metrics."""
    feasible: bool = True
    """False if those break a constraint."""

    @property
    def family(self) -> str:
        """The name of its family, a key of the plan's `models`."""
        return str(self.params["model"])

    def pick(self) -> Pick:
        """This candidate in the form that the result shows."""
        return Pick(
            trial=self.trial,
            params=self.params,
            value=self.value,
            fold_scores=list(self.fold_scores),
            metrics=dict(self.metrics),
        )


@dataclass(frozen=True, slots=True)
class CurveConfiguration:
    """A configuration that a validation or learning curve needs to have scored.

    It is scored on the first `folds` folds of the final search, on test and training rows alike.
    """

    parameter: str | None
    """The parameter that the curve varies; None on a learning curve."""
    x: Any
    """The parameter's value, or the share of the training rows."""
    params: Params
    fraction: float
    folds: int


ScoredCurveConfiguration = tuple[CurveConfiguration, Sequence[float], Sequence[float]]
"""A point with its validation scores and its training scores, by fold."""


@dataclass(slots=True)
class StudyScores:
    """Everything that a study has measured so far. `build_result` makes the result from it."""

    candidates: Sequence[Candidate]
    """The scored trials of the final search, which is the one on all rows."""
    outer: Sequence[tuple[Candidate, float | None]] = ()
    """By outer fold: its search's chosen candidate, and that one's score on the fold."""
    outer_members: Sequence[list[Member]] = ()
    """By outer fold: the members of the model that was scored, where those are known."""
    selection: Selection | None = None
    """The final search's model, once it is chosen."""
    costs: Sequence[ModelCost] = ()
    """Of a fitted ensemble, and then of the best single trial."""
    estimate: Estimate | None = None
    training_score: float | None = None
    """The chosen candidate's score on its own training rows, once it is fitted on all rows."""
    curves: Sequence[ScoredCurveConfiguration] = ()
    fits: int = 0
    failed: Mapping[str, int] = field(default_factory=dict)
    """For each family, how many of its trials failed in the final search."""
    outer_metrics: Sequence[Mapping[str, float]] = ()
    """By outer fold that has been scored: every metric there."""
    shipped: Mapping[str, float] = field(default_factory=dict)
    """The saved model's size and prediction time, as far as they are constrained."""
