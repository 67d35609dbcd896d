"""Ridge: one eigendecomposition of the Gram matrix gives the coefficients for every alpha."""

from collections.abc import Sequence

import numpy as np

from tenfold_worker.sharing.base import (
    Answers,
    Estimator,
    Fold,
    constant,
    dense_doubles,
    is_size,
    stand_in,
)
from tenfold_worker.sharing.least_squares import Design, solves_directly

_WORST_CONDITION = 1e6
"""Two solvers agree to about the condition number times 1e-16."""
_SMALL_GRAM = 200
_ALPHAS_FOR_LARGE_GRAM = 8
"""An eigendecomposition costs several Cholesky factorizations, which shows on a large matrix."""


def ridge(estimators: Sequence[Estimator], fold: Fold) -> Answers:
    """Shares `alpha` of Ridge."""
    alphas = {m: float(e.alpha) for m, e in enumerate(estimators) if is_size(e.alpha)}
    if len(alphas) < 2 or not solves_directly(estimators[0]):
        return
    design, X_test = Design.of(fold, estimators[0].fit_intercept), dense_doubles(fold.X_test)
    if design is None or X_test is None:
        return
    X = design.X
    side, length = sorted(X.shape)
    if side > _SMALL_GRAM and length < 10 * side and len(alphas) < _ALPHAS_FOR_LARGE_GRAM:
        return
    fold.begin(list(alphas))
    X_test = X_test - design.X_mean
    if X.shape[1] == side:
        values, vectors = np.linalg.eigh(X.T @ X)
        target, test = vectors.T @ (X.T @ design.y), X_test @ vectors
    else:
        values, vectors = np.linalg.eigh(X @ X.T)
        target, test = vectors.T @ design.y, X_test @ X.T @ vectors
    for member, alpha in alphas.items():
        if values[-1] + alpha < _WORST_CONDITION * (values[0] + alpha):
            # Not a BLAS product, whose rounding can differ between rows that are equal.
            predicted = (test * (target / (values + alpha))).sum(axis=1) + design.y_mean
            yield member, stand_in(None, predict=constant(predicted))
