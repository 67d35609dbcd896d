"""The common metrics in plain numpy, without the input checks that dominate a small fit.

Each does its arithmetic in scikit-learn's order, so that candidates tie here exactly when they
tie there. A form takes the truth and a response, does what does not depend on the weights, and
returns the score as a function of the weights. A row of weight 0 counts as absent.

Labels are class indices. In a binary task, 1 is the positive class.
"""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = Array | None
Weighed = Callable[[Weights], float]
Form = Callable[[Array, Array], Weighed]
PerRow = Callable[[Array, Array], Array]


def _mean(values: Array, weights: Weights) -> float:
    if weights is None:
        return float(values.mean())
    total = weights.sum()
    return float((values * weights).sum() / total) if total else math.nan


def mean_of(per_row: PerRow) -> Form:
    """The metric that is the mean of a score for each row."""

    def form(y: Array, response: Array) -> Weighed:
        values = per_row(y, response)
        return lambda weights: _mean(values, weights)

    return form


def hits(y: Array, predicted: Array) -> Array:
    return np.equal(y, predicted).astype(float)


def top_two_hits(y: Array, scores: Array) -> Array:
    best = np.argsort(scores, axis=1, kind="stable")[:, -2:]
    return np.asarray((best == y[:, None]).any(axis=1), dtype=float)


def log_likelihoods(y: Array, probabilities: Array) -> Array:
    least = np.finfo(probabilities.dtype).eps
    return np.asarray(np.log(np.clip(probabilities[np.arange(len(y)), y], least, 1 - least)))


def neg_brier_losses(y: Array, probabilities: Array) -> Array:
    errors = -probabilities
    errors[np.arange(len(y)), y] += 1
    return np.asarray((errors**2).sum(axis=1) * (-0.5 if errors.shape[1] == 2 else -1.0))


def neg_squared_errors(y: Array, predicted: Array) -> Array:
    return np.asarray(-((y - predicted) ** 2))


def neg_absolute_errors(y: Array, predicted: Array) -> Array:
    return np.asarray(-np.abs(y - predicted))


def neg_relative_errors(y: Array, predicted: Array) -> Array:
    return np.asarray(-np.abs(y - predicted) / np.maximum(np.abs(y), np.finfo(float).eps))


def neg_squared_log_errors(y: Array, predicted: Array) -> Array:
    if min(y.min(), predicted.min()) <= -1:
        raise ValueError("a logarithmic error needs targets and predictions above -1")
    return neg_squared_errors(np.log1p(y), np.log1p(predicted))


def neg_poisson_deviances(y: Array, predicted: Array) -> Array:
    if y.min() < 0 or predicted.min() <= 0:
        raise ValueError("Poisson deviance needs targets of 0 or more, and predictions above 0")
    return np.asarray(-2 * (y * np.log(np.where(y > 0, y / predicted, 1)) - y + predicted))


def neg_gamma_deviances(y: Array, predicted: Array) -> Array:
    if min(y.min(), predicted.min()) <= 0:
        raise ValueError("gamma deviance needs targets and predictions above 0")
    return np.asarray(-2 * (np.log(predicted / y) + y / predicted - 1))


def neg_root_of(per_row: PerRow) -> Form:
    """The root of a mean squared error, both negated."""

    def form(y: Array, predicted: Array) -> Weighed:
        values = per_row(y, predicted)
        return lambda weights: -math.sqrt(-_mean(values, weights))

    return form


def neg_max_error(y: Array, predicted: Array) -> Weighed:
    errors = neg_absolute_errors(y, predicted)

    def weighed(weights: Weights) -> float:
        present = errors if weights is None else errors[weights > 0]
        return float(present.min()) if len(present) else math.nan

    return weighed


def r2(y: Array, predicted: Array) -> Weighed:
    squares = (y - predicted) ** 2

    def weighed(weights: Weights) -> float:
        if (len(y) if weights is None else np.count_nonzero(weights)) < 2:
            return math.nan
        each = 1.0 if weights is None else weights
        residual = float((each * squares).sum())
        total = float((each * (y - _mean(y, weights)) ** 2).sum())
        return 1 - residual / total if total else float(residual == 0)

    return weighed


def _counts(y: Array, predicted: Array) -> Callable[[Weights], tuple[Array, Array, Array]]:
    """For each class, the weight of its hits, of its rows, and of the rows predicted as it."""
    classes = max(int(y.max()), int(predicted.max()), 1) + 1
    hit_or_spare = np.where(y == predicted, y, classes)
    return lambda weights: (
        np.bincount(hit_or_spare, weights, classes + 1)[:classes],
        np.bincount(y, weights, classes),
        np.bincount(predicted, weights, classes),
    )


def balanced_accuracy(y: Array, predicted: Array) -> Weighed:
    count = _counts(y, predicted)

    def weighed(weights: Weights) -> float:
        right, true, _ = count(weights)
        return float((right[true > 0] / true[true > 0]).mean()) if true.any() else math.nan

    return weighed


def matthews_corrcoef(y: Array, predicted: Array) -> Weighed:
    count = _counts(y, predicted)

    def weighed(weights: Weights) -> float:
        right, true, called = (each.astype(float) for each in count(weights))
        if not (total := called.sum()):
            return math.nan
        if min(np.count_nonzero(true), np.count_nonzero(called)) < 2:
            return 0.0
        spreads = (total**2 - true @ true) * (total**2 - called @ called)
        return float((right.sum() * total - true @ called) / np.sqrt(spreads))

    return weighed


RATIOS: dict[str, Callable[[Array, Array, Array], tuple[Array, Array]]] = {
    "precision": lambda right, true, called: (right, called),
    "recall": lambda right, true, called: (right, true),
    "f1": lambda right, true, called: (2 * right, true + called),
    "jaccard": lambda right, true, called: (right, true + called - right),
}


def ratio(name: str, average: str) -> Form:
    """One of RATIOS, averaged over classes as scikit-learn does. 0/0 counts as 0."""

    def form(y: Array, predicted: Array) -> Weighed:
        count = _counts(y, predicted)

        def weighed(weights: Weights) -> float:
            right, true, called = count(weights)
            if not true.any():
                return math.nan
            above, below = RATIOS[name](right, true, called)
            if average == "micro":
                return float(above.sum() / below.sum())
            values = above / np.where(below > 0, below, 1)
            if average == "binary":
                return float(values[1])
            seen = true + called > 0
            return _mean(values[seen], true[seen] if average == "weighted" else None)

        return weighed

    return form


def counts_above(y: Array, scores: Array) -> Callable[[Weights], tuple[Array, Array]]:
    """The weight of the negative and of the positive rows at or above each distinct score."""
    order = np.argsort(-scores, kind="stable")
    positive = y[order].astype(float)
    negative = 1 - positive
    ranked = scores[order]
    ends = np.concatenate((ranked[1:] != ranked[:-1], [True])).nonzero()[0]

    def at(weights: Weights) -> tuple[Array, Array]:
        each = 1.0 if weights is None else weights[order]
        return (negative * each).cumsum()[ends], (positive * each).cumsum()[ends]

    return at


def roc_auc(y: Array, scores: Array) -> Weighed:
    at = counts_above(y, scores)

    def weighed(weights: Weights) -> float:
        false, true = at(weights)
        if not (false[-1] and true[-1]):
            return math.nan
        if weights is None and len(true) > 2:
            # Points on a straight stretch add no area, but they change the rounding of its sum.
            right, above = false[1:] - false[:-1], true[1:] - true[:-1]
            turns = (right[1:] != right[:-1]) | (above[1:] != above[:-1])
            corners = np.concatenate(([True], turns, [True]))
            false, true = false[corners], true[corners]
        across = np.concatenate(([0.0], false / false[-1]))
        up = np.concatenate(([0.0], true / true[-1]))
        return float(((across[1:] - across[:-1]) * (up[1:] + up[:-1]) / 2.0).sum())

    return weighed


def average_precision(y: Array, scores: Array) -> Weighed:
    if scores.ndim == 2:
        return one_vs_rest(average_precision, by_size=False)(y, scores)
    at = counts_above(y, scores)

    def weighed(weights: Weights) -> float:
        false, true = at(weights)
        if not true[-1]:
            return math.nan
        called = false + true
        precision = true / np.where(called > 0, called, 1)
        return float((np.diff(true / true[-1], prepend=0.0) * precision)[::-1].sum())

    return weighed


def one_vs_rest(binary: Form, by_size: bool) -> Form:
    """A binary metric of each class against all others, averaged."""

    def form(y: Array, scores: Array) -> Weighed:
        classes = scores.shape[1]
        if classes == 2:
            return binary(y, scores[:, 1])
        parts = [binary(y == index, scores[:, index]) for index in range(classes)]
        return lambda weights: _mean(
            np.array([part(weights) for part in parts]),
            np.bincount(y, weights, classes) if by_size else None,
        )

    return form


def one_vs_one_auc(by_size: bool) -> Form:
    """The AUC of each pair of classes, averaged (Hand and Till, 2001)."""

    def form(y: Array, scores: Array) -> Weighed:
        if scores.shape[1] == 2:
            return roc_auc(y, scores[:, 1])
        pairs = []
        for pair in combinations(np.unique(y), 2):
            rows = np.flatnonzero(np.isin(y, pair))
            pairs.append((rows, [roc_auc(y[rows] == one, scores[rows, one]) for one in pair]))

        def weighed(weights: Weights) -> float:
            values, shares = [], []
            for rows, (first, second) in pairs:
                own = None if weights is None else weights[rows]
                values.append((first(own) + second(own)) / 2)
                shares.append((len(rows) if own is None else own.sum()) / len(y))
            if not values:
                return math.nan
            return _mean(np.array(values), np.array(shares) if by_size else None)

        return weighed

    return form
