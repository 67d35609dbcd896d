"""A classifier's confusion matrix, figures for each class, and curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import JsonValue

from tenfold.diagnostics import CalibrationBin, ClassCurves, ClassFigures, Confusion
from tenfold_ml.diagnostics.held_out import FoldPredictions, class_scores
from tenfold_ml.metrics import forms
from tenfold_ml.metrics.forms import Array

if TYPE_CHECKING:
    from tenfold_ml.problem import Problem

MAX_IN_A_MATRIX = 12
MAX_CURVES = 6
MIN_IN_A_BIN = 10
"""A plot shows no average of fewer rows."""
_GRID = np.linspace(0, 1, 101)
_CALIBRATION_BINS = 10


def class_figures(
    labels: Sequence[JsonValue], y: Array, predicted: Array, weights: Array
) -> list[ClassFigures]:
    """Precision, recall and F1 of each class."""

    def share(part: float, whole: float) -> float | None:
        return float(part / whole) if whole else None

    size = len(labels)
    rows, hits = np.bincount(y, minlength=size), np.bincount(y, weights * (y == predicted), size)
    true, called = np.bincount(y, weights, size), np.bincount(predicted, weights, size)
    return [
        ClassFigures(
            label=label,
            rows=rows[at],
            precision=share(hits[at], called[at]),
            recall=share(hits[at], true[at]),
            f1=share(2 * hits[at], true[at] + called[at]),
        )
        for at, label in enumerate(labels)
    ]


def confusion(size: int, y: Array, predicted: Array, weights: Array) -> Confusion:
    """The confusion matrix of `size` classes. Past MAX_IN_A_MATRIX, the rarest are merged."""
    merges = size > MAX_IN_A_MATRIX
    shown = commonest(y, size, MAX_IN_A_MATRIX - merges)
    side, place = len(shown) + merges, np.full(size, len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[y] * side + place[predicted], weights / weights.mean(), side**2)
    return Confusion(classes=shown, counts=counts.reshape(side, side).round(1).tolist())


def commonest(y: Array, size: int, most: int) -> list[int]:
    """The positions of the classes that have the most rows, in the classes' own order."""
    return sorted(np.argsort(-np.bincount(y, minlength=size), kind="stable")[:most].tolist())


def class_curves(
    problem: Problem, position: int, folds: list[FoldPredictions], everything: FoldPredictions
) -> ClassCurves | None:
    """One class's curves, or None if no fold has scores for rows both of it and of others.

    Each fold's curve is drawn by itself, since the scores of different models do not compare.
    """
    measured = []
    for fold in folds:
        scores, is_it = class_scores(fold.responses), problem.codes[fold.rows] == position
        if scores is not None and 0 < is_it.sum() < len(is_it):
            weights = problem.weights_or_ones(fold.rows)
            measured.append(_fold_curves(is_it, scores[:, position], weights))
    if not measured:
        return None
    auc, average_precision, rates, precisions = (
        np.mean(each, axis=0) for each in zip(*measured, strict=True)
    )
    is_it = problem.codes[everything.rows] == position
    weights = problem.weights_or_ones(everything.rows)
    chances = everything.responses.get("predict_proba")
    return ClassCurves(
        position=position,
        share=np.average(is_it, weights=weights),
        auc=auc,
        average_precision=average_precision,
        true_positive_rates=rates.round(4).tolist(),
        precisions=precisions.round(4).tolist(),
        calibration=[] if chances is None else _calibration(is_it, chances[:, position], weights),
    )


def equal_bins(values: Array, most: int, mass: Array | None = None) -> list[Array]:
    """Positions in `values`, in ascending bins of about equal `mass`, or else of equal size.

    Equal values share a bin.
    """
    order = np.argsort(values, kind="stable")
    ordered, count = values[order], min(most, len(values) // MIN_IN_A_BIN)
    cuts = [0]
    reached = np.cumsum(np.ones(len(values)) if mass is None else mass[order])
    for wanted in 1 + np.searchsorted(reached, reached[-1] * np.arange(1, count) / max(count, 1)):
        for side in ("left", "right"):
            cut = int(np.searchsorted(ordered, ordered[wanted - 1], side))
            is_tie = side == "right" or wanted - cut > len(values) // count
            if is_tie and cuts[-1] + MIN_IN_A_BIN <= cut <= len(values) - MIN_IN_A_BIN:
                cuts.append(cut)
    return np.split(order, cuts[1:]) if count else []


def _fold_curves(is_it: Array, scores: Array, weights: Array) -> tuple[float, float, Array, Array]:
    false, true = forms.counts_above(is_it, scores)(weights)
    recalls = true / true[-1]
    rates = np.interp(_GRID, np.r_[0, false / false[-1]], np.r_[0, recalls])
    precisions = (true / (true + false))[np.searchsorted(recalls, _GRID)]
    auc = forms.roc_auc(is_it, scores)(weights)
    return auc, forms.average_precision(is_it, scores)(weights), rates, precisions


def _calibration(is_it: Array, chances: Array, weights: Array) -> list[CalibrationBin]:
    most = int(np.clip(len(chances) // 30, 3, _CALIBRATION_BINS))
    # Otherwise a rare class would have nearly all of its bins next to 0.
    doubt = chances * (1 - chances)
    return [
        CalibrationBin(
            predicted=round(float(np.average(chances[at], weights=weights[at])), 4),
            observed=round(float(np.average(is_it[at], weights=weights[at])), 4),
            rows=len(at),
        )
        for at in equal_bins(chances, most, doubt + doubt.mean() / 2 + 1e-9)
    ]
