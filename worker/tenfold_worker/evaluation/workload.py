"""What units are evaluated against, whether it came from a study's plan or from live objects."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.wire import Params
from tenfold_ml.folds import FoldSet
from tenfold_ml.metrics import Responses, Scorer
from tenfold_ml.problem import Problem
from tenfold_worker.sharing.base import Estimator, Floats, Matrix

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Workload:
    """A problem with its folds, and how to build, fit and score its candidates."""

    key: Hashable
    """Equal only for workloads with the same problem, folds, seed, `build` and `fitting`."""
    problem: Problem
    folds: FoldSet
    seed: int
    build: Callable[[Params], Estimator]
    """An unfitted estimator. It is copied before any fit."""
    fitting: Callable[[Estimator, Rows], AbstractContextManager[dict[str, Any]]]
    """The context in which a step is fitted on these rows, and the keywords for its `fit`."""
    scorer: Scorer
    metric: str
    """The main one, which must have a finite value."""
    kept_rows: NDArray[np.bool_] | None = None
    """The rows whose predictions may be kept. By default, all."""
    share: bool = True
    """False if the scorer must see the real fitted estimator and the raw rows.

    Otherwise it may get the final step alone, or a stand-in with only `classes_` and the
    prediction methods.
    """

    def features(self, rows: Rows, train: Rows) -> Matrix:
        """These rows, for a model that is fitted on `train`."""
        return self.problem.X.take(rows)

    def respond(self, fitted: Estimator, X: Matrix, rows: Rows) -> Responses:
        """What the scores need of a fitted model. `X` holds these rows."""
        return self.scorer.respond(fitted, X)

    def fit(self, step: Estimator, X: Matrix, rows: Rows) -> None:
        """Fits a pipeline's last step on `X`, which holds these rows."""
        with self.fitting(step, rows) as params:
            step.fit(X, self.problem.y[rows], **params)

    def fit_transform(self, step: Estimator, X: Matrix, rows: Rows) -> Matrix:
        """Fits an earlier step as a Pipeline would, and gives its output."""
        y = self.problem.y[rows]
        with self.fitting(step, rows) as params:
            if hasattr(step, "fit_transform"):
                return step.fit_transform(X, y, **params)
            return step.fit(X, y, **params).transform(X)

    def weights(self, rows: Rows) -> Floats | None:
        """The weights of these rows in a score."""
        return None if self.problem.weights is None else self.problem.weights[rows]
