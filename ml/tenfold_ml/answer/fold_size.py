"""Corrections for folds being smaller than the table, whose rows the shipped model all learns from.

docs/methods.md has the formulas, with worked examples. Bates, Hastie and Tibshirani (2023)
extrapolate from the difference between inner and outer scores instead. They repeat the splits many
times; from one set of splits, that difference is too noisy.

For R² and explained variance in time, each fold's squared error is divided by one variance for all
folds. Each fold contributes its own variance plus that of its mean, by its positive weight.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tenfold.jobs import KeptPredictions
from tenfold.plan import FINAL, Plan
from tenfold_ml.answer.blocks import clusterings
from tenfold_ml.answer.paired import Floats, Indices
from tenfold_ml.metrics import Responses, Scorer, joined, unpack

if TYPE_CHECKING:
    from tenfold_ml.folds import FoldSet, Splits
    from tenfold_ml.problem import Problem

Predictions = tuple[Indices, Responses]

_SHARES_OF_VARIANCE = ("r2", "explained_variance")
_MAX_SEARCHES = 10
_MAX_FOLDS = 10
_SLOPE_PENALTY = 1.0
"""Flattens the learning curve where the folds' sizes differ too little to show its slope."""


class FoldAverage(NamedTuple):
    """A weighted mean of the scores on some folds."""

    value: float
    mean: float
    """The plain mean of the scores."""
    weights: Floats
    """They add up to 1. Some are negative if the mean extrapolates."""
    scatter: float
    """The variance of the scores around their mean, or around their learning curve."""
    freedom: float
    """The degrees of freedom of `scatter`."""


def plain_average(scores: Sequence[float]) -> FoldAverage:
    """The mean in which every fold counts alike."""
    count = len(scores)
    scatter = float(np.var(scores, ddof=1)) if count > 1 else 0.0
    mean, weights = float(np.mean(scores)), np.full(count, 1 / count)
    return FoldAverage(mean, mean, weights, scatter, max(count - 1, 1))


def average_in_time(
    plan: Plan, problem: Problem, splits: Splits, scores: Mapping[int, float]
) -> FoldAverage:
    """The score after training on all rows, from time folds' scores by fold number.

    The part of a model's error that more rows would remove is about proportional to its shortfall:
    the table's rows over its training rows. So a line is fitted to the scores against their
    shortfalls, and read at 1.
    """
    if len(scores) < 2:
        return plain_average(list(scores.values()))
    values = np.array(list(scores.values()))
    mean = float(values.mean())
    shortfalls = np.array([len(splits.rows) / len(splits[fold][0]) for fold in scores])
    centred = shortfalls - shortfalls.mean()
    slope = centred / (centred @ centred + _SLOPE_PENALTY)
    weights = 1 / len(values) + slope * (1 - shortfalls.mean())
    if plan.metric in _SHARES_OF_VARIANCE:
        own, wider = np.transpose([_variances(problem, splits[fold][1]) for fold in scores])
        # A fold with a constant target has a score of 0 or 1, which says nothing of its errors.
        if own.min() > 0:
            values = 1 - (1 - values) * own / np.average(wider, weights=weights.clip(0))
    residuals = values - values.mean() - centred * (slope @ values)
    freedom = float(len(values) - 2 + (1 - slope @ centred) ** 2)
    # It promises no more than some fold has reached, as scored and as rescaled.
    value = min(float(np.clip(weights @ values, values.min(), values.max())), max(scores.values()))
    scatter = float(residuals @ residuals) / freedom
    return FoldAverage(value, mean, weights, scatter, max(freedom, 1))


def _variances(problem: Problem, rows: Indices) -> tuple[float, float]:
    """The target's variance around these rows' own mean, and around the mean that they estimate.

    The second is judged from these rows alone. The variance of the whole series would count a trend
    as something that the model had explained.
    """
    weights = problem.weights_or_ones(rows)
    weights = weights / weights.sum()
    deviations = problem.y[rows] - weights @ problem.y[rows]
    own = float(weights @ deviations**2) if np.ptp(problem.y[rows][weights > 0]) else 0.0
    blocks = clusterings(problem)[0].cut(rows, len(rows), np.random.default_rng(0))
    shares, pulls = np.bincount(blocks, weights), np.bincount(blocks, weights * deviations)
    if np.count_nonzero(shares) < 2:
        return own, own
    return own, own + float(pulls @ pulls / (1 - shares @ shares))


def gain_from_all_rows(
    plan: Plan,
    problem: Problem,
    folds: FoldSet,
    selections: Sequence[KeptPredictions],
    score: float,
) -> float:
    """How much better than `score`, the outer folds' mean, a model of all rows should do.

    `selections` hold the searches' out-of-fold predictions. Several outer searches predict each
    row, from different training rows. Averaging those predictions removes a known part of the error
    that comes from the luck of the training rows, and so does training on more rows. The gain from
    the first, which can be measured, is scaled to the second. It is 0 if it cannot be measured.
    """
    outer = [unit for unit in selections if unit.key.search != FINAL][:_MAX_SEARCHES]
    inner = {unit.key.search: unpack(unit.predictions) for unit in outer if unit.predictions}
    kinds = {plan.cv.type, plan.outer_cv and plan.outer_cv.type}
    if folds.outer is None or len(inner) < 2 or kinds & {"time", "loo"}:
        return 0.0
    gain, models = _averaging_gain(plan, problem, folds, inner)
    table_rows = len(folds.outer.rows)
    outer_shortfall = table_rows / len(folds.outer[0][0])
    inner_shortfall = table_rows / len(folds.inner(min(inner))[0][0])
    if not gain or models <= 1:
        return 0.0
    gain *= (outer_shortfall - 1) / ((inner_shortfall - 1) * (1 - 1 / models))
    # At the very most, the whole error falls in proportion to the rows.
    limit = (Scorer(plan).metric.bounds[1] - score) * (1 - 1 / outer_shortfall)
    return float(np.clip(gain, -limit, limit))


def _averaging_gain(
    plan: Plan, problem: Problem, folds: FoldSet, inner: Mapping[int, Predictions]
) -> tuple[float, float]:
    """What averaging the searches' predictions adds to an inner fold's score, and how many it is.

    It is the median over the folds, so that one wild prediction does not decide it.
    """
    rows = np.unique(np.concatenate([each for each, _ in inner.values()]))
    together, models = _averaged(plan, rows, list(inner.values()))
    scorer, gains = Scorer(plan), []
    for search, (predicted, responses) in inner.items():
        for _, test in islice(folds.inner(search), _MAX_FOLDS):
            if not len(kept := np.flatnonzero(np.isin(predicted, test))):
                continue
            if not any(np.ptp(values[kept], axis=0).any() for values in responses.values()):
                # Averaging other folds' constants would order rows that this model does not.
                gains.append(0.0)
                continue
            tested = predicted[kept]
            weights = problem.weights_of(tested)
            before, after = (
                scorer.reweigh(problem.y[tested], {m: each[m][at] for m in together})(weights)
                for each, at in ((responses, kept), (together, np.searchsorted(rows, tested)))
            )
            gains.append(after - before)
    known = [gain for gain in gains if np.isfinite(gain)]
    return float(np.median(known)) if known else 0.0, float(1 / np.mean(1 / models))


def _averaged(plan: Plan, rows: Indices, parts: Sequence[Predictions]) -> tuple[Responses, Indices]:
    """The mean response for each of `rows`, or the commonest class; and how many went into it."""
    places = np.searchsorted(rows, np.concatenate([each for each, _ in parts]))
    models, together = np.bincount(places), {}
    for method, values in joined([responses for _, responses in parts]).items():
        if method == "predict" and plan.classes:
            votes = np.zeros((len(rows), len(plan.classes)))
            # A tie goes to the latest vote, which favours no class.
            np.add.at(votes, (places, values), 1 + np.arange(len(values)) / len(values) ** 2)
            together[method] = votes.argmax(axis=1)
        else:
            sums = np.zeros((len(rows), *values.shape[1:]))
            np.add.at(sums, places, values)
            together[method] = (sums.T / models).T
    return together, models
