"""The estimate: how the chosen model should score on new data, with a 95% interval."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tenfold.errors import InvalidInput
from tenfold.jobs import Evidence, KeptPredictions
from tenfold.plan import FINAL, Plan
from tenfold.result import Estimate
from tenfold.spec import ModelSpec, StudySpec
from tenfold_ml.answer.bootstrap import corrected_score
from tenfold_ml.answer.fold_size import (
    FoldAverage,
    Predictions,
    average_in_time,
    gain_from_all_rows,
    plain_average,
)
from tenfold_ml.answer.intervals import IntervalEstimator
from tenfold_ml.answer.skew import find_skew
from tenfold_ml.metrics import Scorer, joined, unpack

if TYPE_CHECKING:
    from tenfold_ml.folds import FoldSet, Splits
    from tenfold_ml.problem import Problem

_MANY_PARAMETERS = 8
_TOO_MANY_FOR_THE_BOOTSTRAP = (
    "With this many parameters, the bootstrap corrects too little unless the sampler is `grid` or "
    "`random`. Setting `outer_cv` gives an estimate that holds for any sampler."
)


def needs_outer_loop(spec: StudySpec) -> bool:
    """Whether a study that does not mention `outer_cv` is made nested.

    With many parameters, a sampler that learns can climb towards the table's noise, and the
    bootstrap cannot replay that. benchmarks/estimates.py shows where it starts to correct too
    little. No default family has so many. Nor can the bootstrap replay the searches of the studies
    in `start_from`, which may have seen these rows.
    """
    if spec.start_from:
        return True
    return spec.sampler.type not in ("grid", "random") and _has_many_parameters(spec.models or {})


def _has_many_parameters(models: Mapping[str, ModelSpec]) -> bool:
    return any(len(model.space) >= _MANY_PARAMETERS for model in models.values())


def estimate(plan: Plan, problem: Problem, folds: FoldSet, evidence: Evidence) -> Estimate:
    """The estimate and its interval. InvalidInput if the folds are too few to give one."""
    plan = plan.model_copy(update={"metrics": []})
    if folds.outer is not None:
        found = _nested(plan, problem, folds, evidence)
    else:
        found = _bootstrap(plan, problem, folds.inner(FINAL), evidence)
    rows = problem.rows
    counted = rows[problem.weights_or_ones(rows) > 0]
    if skew := find_skew(problem.y[counted], plan.metric):
        found.skewness = skew.skewness
        found.notes.append(skew.note)
    return found


def _nested(plan: Plan, problem: Problem, folds: FoldSet, evidence: Evidence) -> Estimate:
    splits = folds.outer
    assert splits is not None
    units = sorted(evidence.units, key=lambda unit: unit.key.fold)
    if not splits.leave_one_out:
        units = [unit for unit in units if unit.score is not None]
    scores = [unit.score for unit in units if unit.score is not None]
    predictions, scorer = _predictions(units), Scorer(plan)
    mean = float(np.mean(scores)) if scores else math.nan
    if splits.leave_one_out and scorer.metric.per_row and problem.weights is None:
        predictions = []
    elif splits.leave_one_out:
        rows = np.concatenate([each for each, _ in predictions])
        responses = joined([each for _, each in predictions])
        predictions = [(rows, responses)]
        weights = problem.weights_of(rows)
        mean, scores = scorer.score(problem.y[rows], responses, weights)[plan.metric], []
    if not math.isfinite(mean):
        raise InvalidInput(f"outer_cv: {plan.metric} has no value on these folds; use fewer folds")
    average = _average(plan, problem, splits, units) if scores else plain_average([mean])
    gain = gain_from_all_rows(plan, problem, folds, evidence.selections, mean)
    value = _in_range(plan, average.value + gain)
    low, high = IntervalEstimator(plan, problem, splits).around(value, average, predictions)
    notes = []
    if len(units) < len(splits):
        notes.append(f"Only {len(units)} of the {len(splits)} outer folds have a score.")
    return Estimate(
        method="nested",
        value=value,
        low=low,
        high=high,
        fold_scores=scores,
        adjustment=value - mean,
        notes=notes,
    )


def _bootstrap(plan: Plan, problem: Problem, splits: Splits, evidence: Evidence) -> Estimate:
    if (correction := corrected_score(plan, problem, evidence)) is None:
        raise InvalidInput("cv: the test rows are too few to resample; use more folds")
    winner = correction.usual_winner
    average = _average(plan, problem, splits, winner.units)
    on_folds = _in_range(plan, correction.value + evidence.lift)
    value = _in_range(plan, on_folds + (average.value - average.mean))
    intervals = IntervalEstimator(plan, problem, splits)
    low, high = intervals.around(value, average, _predictions(winner.units))
    notes = (
        [_TOO_MANY_FOR_THE_BOOTSTRAP]
        if _has_many_parameters(plan.models) and not plan.listed
        else []
    )
    return Estimate(
        method="bootstrap",
        value=value,
        low=low,
        high=high,
        adjustment=value - on_folds,
        notes=notes,
    )


def _average(
    plan: Plan, problem: Problem, splits: Splits, units: Sequence[KeptPredictions]
) -> FoldAverage:
    """The average of these folds' scores. SearchCV keeps to scikit-learn's plain mean."""
    scores = {unit.key.fold: unit.score for unit in units if unit.score is not None}
    if (plan.outer_cv or plan.cv).type == "time" and plan.has_table:
        return average_in_time(plan, problem, splits, scores)
    return plain_average(list(scores.values()))


def _in_range(plan: Plan, score: float) -> float:
    worst, perfect = Scorer(plan).metric.bounds
    return min(max(score, worst), perfect)


def _predictions(units: Sequence[KeptPredictions]) -> list[Predictions]:
    return [unpack(unit.predictions) for unit in units if unit.predictions is not None]
