"""Splits out-of-fold predictions once more, to test an adjustment on rows that did not shape it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tenfold_ml.metrics.forms import Array

if TYPE_CHECKING:
    from tenfold_ml.problem import Problem

_PARTS = 4


def row_weights(problem: Problem, rows: Array) -> Array:
    """The rows' weights, scaled to sum to the number of independent rows that they are worth.

    So a row that is listed twice, as under repeated cross-validation, is no further evidence.
    """
    weights = problem.weights_or_ones(rows)
    totals = np.bincount(rows, weights)
    return np.asarray(weights * totals.sum() / (float(totals @ totals) or 1))


def learn_and_test_masks(problem: Problem, rows: Array) -> Iterator[tuple[Array, Array]]:
    """Masks over `rows`, to learn on and to test on. Groups stay whole, and time runs forwards."""
    dependence = problem.time if problem.time is not None else problem.groups
    codes = rows if dependence is None else dependence[rows]
    rank = np.cumsum(np.bincount(codes) > 0)[codes] - 1
    in_order = problem.time is not None
    part = rank * _PARTS // (rank.max() + 1) if in_order else rank % _PARTS
    for index in range(_PARTS):
        learn, test = part < index if in_order else part != index, part == index
        if learn.any() and test.any():
            yield learn, test
