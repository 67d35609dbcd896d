"""Keeps a search's model within the constraints, once its trials are mixed and adjusted."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tenfold.jobs import Evidence, Selection
from tenfold.objectives import MODEL_COSTS, breaches
from tenfold.plan import Plan
from tenfold_ml.metrics import at, unpack
from tenfold_ml.problem import Problem
from tenfold_ml.selection.choosing import select
from tenfold_ml.selection.held_out import HeldOut

Measure = Callable[[Selection], Mapping[str, float]]
"""Fits a selection on all of its search's rows, and gives the costs that the plan constrains."""


def select_feasible(
    plan: Plan, problem: Problem, evidence: Evidence, single: int, measure: Measure
) -> dict[str, Any]:
    """As `select`, giving up what breaks a constraint: the ensemble, the adjustments, or both.

    The trial `single` is known to be feasible as it is, and so is the last resort.
    """
    notes: list[str] = []
    for ensemble, adjusts in dict.fromkeys(
        (ensemble, adjusts)
        for ensemble in (plan.ensemble, False)
        for adjusts in (plan.adjusts, False)
    ):
        lesser = plan.model_copy(update={"ensemble": ensemble, "adjusts": adjusts})
        fields = select(lesser, problem, evidence, single)
        selection = Selection.model_validate(fields["details"])
        if not plan.constraints or selection.is_plain:
            break
        metrics = _cross_fitted(HeldOut(plan, problem, evidence), fields["predictions"])
        if plan.constraints.keys() & MODEL_COSTS:
            metrics |= measure(selection)
        if not (broken := breaches(plan.constraints, metrics)):
            break
        what = "ensemble" if len(selection.members) > 1 else "best single model"
        what = f"adjusted {what}" if selection.adjustments else what
        notes.append(f"The {what} was not chosen, because its {' and its '.join(broken)}.")
    if notes:
        fields["details"]["notes"] = list(dict.fromkeys(notes))
    return fields


def _cross_fitted(held: HeldOut, predictions: bytes) -> dict[str, float]:
    """Each metric's mean over the folds, as for a trial. One that has no value is left out."""
    responses = unpack(predictions)[1]
    folds = [np.arange(len(held.rows))] if held.is_pooled else held.folds
    weights = [held.problem.weights_of(held.rows[fold]) for fold in folds]
    scores = [
        held.scorer.score(held.y[fold], at(responses, fold), of_rows)
        for fold, of_rows in zip(folds, weights, strict=True)
    ]
    means = {name: float(np.mean([fold[name] for fold in scores])) for name in scores[0]}
    return {name: mean for name, mean in means.items() if np.isfinite(mean)}
