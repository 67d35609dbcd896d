"""What the evaluation loop needs of a study's data, whether it is a table or a SearchCV's."""

import hashlib
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar

from tenfold.jobs import Evidence, FoldUnit, RefitUnit, UnitResult
from tenfold.plan import Plan
from tenfold.result import Estimate
from tenfold_ml.folds import FoldSet, Rows, Splits
from tenfold_ml.metrics import Responses, Scorer, at, kept_rows, pack
from tenfold_ml.problem import Problem
from tenfold_ml.search_cv.setup import take_rows
from tenfold_worker.evaluation.candidates import UnfittedCandidate
from tenfold_worker.evaluation.meter import CostMeter
from tenfold_worker.sharing.base import Estimator, Matrix

FitContext = AbstractContextManager[dict[str, Any]]
"""The context in which to fit a step. It gives the keywords for the step's `fit`."""


@dataclass
class Predictions:
    """What a fitted model says of one set of rows."""

    rows: Rows
    responses: Responses
    errors: list[Exception] = field(default_factory=list)
    """What scorers raised on these rows, where that does not fail the unit."""


FitOutput = list[Predictions] | Exception
"""A candidate's predictions for its test rows and then for any training rows, or its error."""


class Workload(ABC):
    """A study's data and folds, and how to build, fit and score its candidates."""

    raises_errors: ClassVar[bool] = False
    """Whether an exception from these methods ends the job. Otherwise it fails its unit alone."""

    def __init__(self, name: str, plan: Plan, problem: Problem, folds: FoldSet) -> None:
        self.key = hashlib.sha256(name.encode()).digest()
        """A hash of its name. Workloads of the same name share cached candidates and features."""
        self.plan, self.problem, self.folds = plan, problem, folds
        self.scorer = Scorer(plan)
        self._kept_rows = kept_rows(plan)

    @abstractmethod
    def settings(self) -> AbstractContextManager[object]:
        """The context that units are evaluated in: warning filters, or scikit-learn's settings."""

    @abstractmethod
    def candidate(self, unit: FoldUnit) -> UnfittedCandidate:
        """The unfitted estimator for a unit's parameters."""

    @abstractmethod
    def fitting(self, step: Estimator, rows: Rows) -> FitContext:
        """The context in which a step is fitted on these rows."""

    @abstractmethod
    def training_rows(self, unit: FoldUnit, train: Rows) -> Rows | None:
        """Which of a unit's training rows to score too, or None for no training score."""

    @abstractmethod
    def predict(self, fitted: Estimator, X: Matrix, rows: Rows) -> Predictions:
        """Ask a fitted final step, or a shortcut's stand-in, about `X`, which holds these rows."""

    @abstractmethod
    def result(self, unit: FoldUnit, output: FitOutput, meter: CostMeter) -> UnitResult:
        """Score a unit's predictions, or report the error of its fit."""

    @abstractmethod
    def refit(self, unit: RefitUnit, meter: CostMeter) -> UnitResult:
        """Fit a unit's parameters on all rows, and save the model."""

    @abstractmethod
    def estimate(self, evidence: Evidence) -> Estimate | None:
        """The score to expect on new data, or None if the study can do without one."""

    def features(self, rows: Rows) -> Matrix:
        """These rows of X."""
        return take_rows(self.problem.X, rows)

    def target(self, rows: Rows) -> Any:
        """These rows of y, as `fit` takes them."""
        return self.problem.y[rows]

    def fit(self, step: Estimator, X: Matrix, rows: Rows) -> None:
        """Fit a candidate's final step on `X`, which holds these rows."""
        with self.fitting(step, rows) as params:
            step.fit(X, self.target(rows), **params)

    def splits(self, unit: FoldUnit) -> Splits:
        """The splits among which a unit's fold is: the outer ones, or those of its search."""
        splits = (
            self.folds.outer if unit.key.purpose == "outer" else self.folds.inner(unit.key.search)
        )
        if splits is None:
            raise ValueError("the study has no outer folds")
        return splits

    def plan_scores(self, predicted: Predictions) -> dict[str, float]:
        """The plan's metrics for these predictions."""
        rows, weights = predicted.rows, self.problem.weights_of(predicted.rows)
        return self.scorer.score(self.problem.y[rows], predicted.responses, weights)

    def packed(self, unit: FoldUnit, predicted: Predictions) -> bytes:
        """The predictions as they are stored for the estimate. Inner folds keep only a sample."""
        rows, responses = predicted.rows, predicted.responses
        if unit.key.purpose == "outer":
            return pack(rows, responses)
        kept = self._kept_rows[rows]
        return pack(rows[kept], at(responses, kept))


def fit_transform(step: Estimator, X: Matrix, y: Any, fitting: FitContext) -> Matrix:
    """Fit a step of a prefix as a Pipeline would, and give its output."""
    with fitting as params:
        if hasattr(step, "fit_transform"):
            return step.fit_transform(X, y, **params)
        return step.fit(X, y, **params).transform(X)
