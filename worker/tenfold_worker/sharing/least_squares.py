"""The weighted, centred least-squares problem that the linear models solve."""

from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np

from tenfold_worker.sharing.base import Estimator, Floats, FoldData, dense_doubles, is_size


def has_plain_settings(estimator: Estimator) -> bool:
    """Whether the settings that linear models have in common are valid, and allow any sign.

    Their shortcuts never call `fit`, which is where scikit-learn would refuse a bad setting.
    """
    seed = vars(estimator).get("random_state")
    return (
        estimator.positive is False
        and isinstance(estimator.fit_intercept, bool)
        and isinstance(estimator.copy_X, bool)
        and is_size(estimator.tol)
        and (seed is None or (isinstance(seed, Integral) and 0 <= int(seed) < 2**32))
    )


def solves_directly(estimator: Estimator) -> bool:
    """Whether its settings, apart from `alpha`, are valid and ask for the exact solution."""
    settings = vars(estimator)
    return (
        has_plain_settings(estimator)
        and settings.get("solver", "auto") in ("auto", "cholesky", "svd")
        and settings.get("max_iter") is None
        and isinstance(settings.get("n_jobs"), Integral | None)
    )


@dataclass(frozen=True)
class LeastSquaresProblem:
    """Training rows with the intercept taken out, each scaled by the root of its weight."""

    X: Floats
    y: Floats
    weights: Floats
    X_mean: Floats
    y_mean: float

    @classmethod
    def of(cls, fold: FoldData, intercept: bool) -> Self | None:
        """A fold's design, or None unless it is dense, finite, in doubles and has one target."""
        X, y = dense_doubles(fold.X), dense_doubles(fold.y)
        given = fold.fit_params.get("sample_weight")
        weights = np.ones(len(fold.y)) if given is None else dense_doubles(given)
        if X is None or y is None or weights is None or fold.fit_params.keys() - {"sample_weight"}:
            return None
        if X.ndim != 2 or not X.size or y.ndim != 1 or weights.min() < 0 or not weights.any():
            return None
        shares = weights / weights.sum() if intercept else np.zeros(len(y))
        X_mean, y_mean, roots = shares @ X, float(shares @ y), np.sqrt(weights)
        centred = X - X_mean
        centred *= roots[:, None]
        return cls(centred, (y - y_mean) * roots, weights, X_mean, y_mean)
