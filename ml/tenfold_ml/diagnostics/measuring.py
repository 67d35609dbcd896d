"""Works out a study's diagnostics from the predictions that it kept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tenfold.diagnostics import Conformal, Coverage, Diagnostics
from tenfold.jobs import Evidence
from tenfold.plan import FINAL, Plan
from tenfold_ml.adjustments.conformal import bounds, learn_conformal
from tenfold_ml.adjustments.held_out import learn_and_test_masks
from tenfold_ml.diagnostics import classes
from tenfold_ml.diagnostics.held_out import FoldPredictions, held_out_folds, pooled
from tenfold_ml.diagnostics.residuals import coverage, residuals
from tenfold_ml.metrics import unpack
from tenfold_ml.metrics.forms import Array

if TYPE_CHECKING:
    from tenfold_ml.folds import FoldSet
    from tenfold_ml.problem import Problem


def chosen_predictions(
    plan: Plan, folds: FoldSet, evidence: Evidence, trial: int
) -> list[FoldPredictions]:
    """The held-out predictions that stand for a study's model, whose single pick is `trial`."""
    units = evidence.units
    if folds.outer is None and evidence.selections:
        units = evidence.selections[:1]
    elif folds.outer is None:
        units = [unit for unit in units if unit.key.trial == trial and not unit.key.step]
    kept = (unit.predictions for unit in sorted(units, key=lambda unit: unit.key.fold))
    return held_out_folds(plan, folds.outer or folds.inner(FINAL), kept)


def measure(
    plan: Plan, problem: Problem, folds: FoldSet, evidence: Evidence, trial: int
) -> Diagnostics:
    """The parts of the diagnostics that follow from predictions. Rows of weight 0 are absent."""
    parts = chosen_predictions(plan, folds, evidence, trial)
    parts = [part.take(problem.weights_or_ones(part.rows) > 0) for part in parts]
    everything = pooled(parts)
    found = Diagnostics(rows=len(everything.rows))
    predicted, weights = everything.responses["predict"], problem.weights_or_ones(everything.rows)
    if not plan.classes:
        found.residuals = residuals(problem.y[everything.rows], predicted, weights)
        if plan.adjusts and folds.outer is None:
            found.coverage = _cross_checked_coverage(problem, everything.rows, predicted)
        return found
    y, size = problem.codes[everything.rows], len(plan.classes)
    found.classes = classes.class_figures(plan.classes, y, predicted, weights)
    found.confusion = classes.confusion(size, y, predicted, weights)
    found.by_highest_score = any("predict" not in part.responses for part in parts)
    final = [unit.predictions for unit in evidence.selections[:1] if unit.predictions]
    found.lacks_probabilities = any("predict_proba" not in unpack(each)[1] for each in final)
    if not (folds.outer or folds.inner(FINAL)).leave_one_out:
        drawn = classes.commonest(y, size, classes.MAX_CURVES)
        drawn = [plan.classes.index(plan.positive)] if plan.task == "binary" else drawn
        curves = (classes.class_curves(problem, at, parts, everything) for at in drawn)
        found.curves = [each for each in curves if each]
    return found


def interval_coverage(
    conformal: Conformal, problem: Problem, rows: Array, predicted: Array
) -> list[Coverage]:
    """How the intervals of each level do on these rows; nothing if the rows have no weight."""
    weights = problem.weights_or_ones(rows)
    levels = map(int, conformal.quantiles) if weights.any() else ()
    return [
        coverage(at, problem.y[rows], bounds(conformal, predicted, at), weights) for at in levels
    ]


def combine_coverage(by_fold: Sequence[Sequence[Coverage]]) -> list[Coverage]:
    """The coverage of several folds as one, for each level that any has."""
    combined = []
    for level in sorted({each.level for fold in by_fold for each in fold}):
        parts = [each for fold in by_fold for each in fold if each.level == level]
        rows = [each.rows for each in parts]
        covered, width = np.average([(p.covered, p.mean_width) for p in parts], 0, rows)
        combined.append(Coverage(level=level, covered=covered, mean_width=width, rows=sum(rows)))
    return combined


def _cross_checked_coverage(problem: Problem, rows: Array, predicted: Array) -> list[Coverage]:
    """Without outer folds, intervals are learned on some rows and checked on the others."""
    by_part = []
    for learn, test in learn_and_test_masks(problem, rows):
        if conformal := learn_conformal(problem, rows[learn], predicted[learn]):
            by_part.append(interval_coverage(conformal, problem, rows[test], predicted[test]))
    return combine_coverage(by_part)
