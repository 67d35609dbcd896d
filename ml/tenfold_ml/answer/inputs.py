"""What the service tells this package about a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenfold.result import Estimate, Pick
from tenfold.wire import Params


@dataclass(frozen=True, slots=True)
class Candidate:
    """A trial that has a score. Failed trials are not candidates."""

    trial: int
    params: Params
    complete: bool
    value: float
    fold_scores: Sequence[float] = ()
    """A pruned candidate has its first folds only. Under leave-one-out: each row's, or none."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """The means of the further metrics."""

    @property
    def family(self) -> str:
        """Its key in the plan's `models`."""
        return str(self.params["model"])

    def pick(self) -> Pick:
        """As the result names it."""
        return Pick(
            trial=self.trial,
            params=self.params,
            value=self.value,
            fold_scores=list(self.fold_scores),
            metrics=dict(self.metrics),
        )


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """A configuration to score, on training rows too, on the first `folds` units of search 0."""

    parameter: str | None
    """None on a learning curve."""
    x: Any
    """The parameter's value, or the share of the training rows."""
    params: Params
    fraction: float
    folds: int


CurveRun = tuple[CurvePoint, Sequence[float], Sequence[float]]
"""A point with its validation scores and its training scores, by fold."""


@dataclass(slots=True)
class Outcome:
    """All that a study has found so far."""

    candidates: Sequence[Candidate]
    """Of the final search."""
    outer: Sequence[tuple[Candidate, float | None]] = ()
    """By outer fold: its search's chosen candidate, and that one's score on the fold."""
    estimate: Estimate | None = None
    training_score: float | None = None
    """Of the refit."""
    curves: Sequence[CurveRun] = ()
    fits: int = 0
