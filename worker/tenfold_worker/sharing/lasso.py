"""Lasso and elastic net: one centred design, and one Gram matrix, serve every penalty.

Coordinate descent stops at a tolerance, so starting from the last penalty's solution would change
the scores. Each penalty starts from zero, and takes the steps that its own fit would take.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.linear_model import enet_path

from tenfold_worker.sharing.base import (
    Answers,
    Estimator,
    FoldData,
    constant,
    dense_doubles,
    is_count,
    is_size,
    stand_in,
)
from tenfold_worker.sharing.least_squares import LeastSquaresProblem, has_plain_settings

_GRAM_COLUMNS = 200
"""With more columns, the Gram matrix can cost more than the fit of a lone penalty."""


def lasso(estimators: Sequence[Estimator], fold: FoldData) -> Answers:
    """Shares `alpha` of Lasso and ElasticNet. Its last bits are its own, as with `ridge`."""
    first = estimators[0]
    alphas = {m: float(e.alpha) for m, e in enumerate(estimators) if is_size(e.alpha) and e.alpha}
    if not alphas or not _descends_in_order(first):
        return
    design, X_test = LeastSquaresProblem.of(fold, first.fit_intercept), dense_doubles(fold.X_test)
    if design is None or X_test is None or fold.y.min() == fold.y.max():
        return
    fold.begin(list(alphas), fits=len(alphas))
    X, test = np.asfortranarray(design.X), X_test - design.X_mean
    options: dict[str, Any] = {name: vars(first)[name] for name in ("l1_ratio", "tol", "max_iter")}
    options["precompute"] = False
    if X.shape[1] <= min(len(X), _GRAM_COLUMNS):
        options |= {"precompute": np.ascontiguousarray(X.T @ X), "Xy": X.T @ design.y}
    # scikit-learn scales the weights to a mean of 1, which is the same as scaling the penalty.
    scale = design.weights.mean()
    for member, alpha in alphas.items():
        with config_context(skip_parameter_validation=True):
            path = enet_path(X, design.y, alphas=[alpha * scale], check_input=False, **options)
        predicted = test @ path[1][:, 0] + design.y_mean
        if np.isfinite(predicted).all():
            yield member, stand_in(None, predict=constant(predicted))


def _descends_in_order(estimator: Estimator) -> bool:
    """Whether its settings, apart from `alpha`, are valid and leave nothing to chance."""
    return (
        has_plain_settings(estimator)
        and estimator.selection == "cyclic"
        and isinstance(estimator.precompute, bool)
        and isinstance(estimator.warm_start, bool)
        and is_count(estimator.max_iter)
        and is_size(estimator.l1_ratio)
        and 0 < estimator.l1_ratio <= 1
    )
