"""Comparing scores on shared folds, with the variance correction of Nadeau and Bengio (2003)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tenfold.result import Difference
from tenfold.spec import CvSpec

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def variance_factor(used: int, folds: float) -> float:
    """The variance of the mean of `used` scores from `folds`-fold splits, over that of one score.

    Independent scores would give 1 / used. The second term, the ratio of test to training rows,
    allows for the training sets' overlap.
    """
    return 1 / used + 1 / max(folds - 1, 1)


def standard_error(scores: Floats, folds: int) -> Floats:
    """The standard error of the mean along the last axis, which holds at least two scores."""
    variance = np.var(scores, axis=-1, ddof=1) * variance_factor(scores.shape[-1], folds)
    return np.asarray(np.sqrt(variance))


def t_quantile(freedom: float) -> float:
    """The half-width of a 95% t interval, in standard errors, for these degrees of freedom."""
    from scipy.special import stdtrit  # slow to import, and only a result needs it

    return float(stdtrit(freedom, 0.975))


def difference(scores: Sequence[float], reference: Sequence[float], cv: CvSpec) -> Difference:
    """`scores` minus `reference`, on the first folds that both have. They share at least one."""
    used = min(len(scores), len(reference))
    gaps = np.subtract(scores[:used], reference[:used], dtype=float)
    value = float(gaps.mean())
    if used < 2:
        return Difference(value=value, folds=used)
    folds = max(len(scores), len(reference)) // cv.repeats
    half_width = t_quantile(used - 1) * float(standard_error(gaps, folds))
    return Difference(value=value, low=value - half_width, high=value + half_width, folds=used)


def margins(scores: Floats, best: Floats, folds: int) -> Floats:
    """How far below `best` each row of `scores` may lie, and still count as just as good.

    That is one standard error of the paired difference. One disastrous fold raises the error more
    than it lowers the mean, so the margin is capped: at twice the best's own standard error, or 2%
    of its score if that is more.
    """
    if best.size < 2:
        return np.zeros(len(scores))
    cap = max(2 * float(standard_error(best, folds)), 0.02 * abs(float(best.mean())))
    return np.minimum(standard_error(scores - best, folds), cap)
