"""Chooses between an ensemble and a single trial, and measures that choice on unseen folds."""

from typing import Any, NamedTuple

import numpy as np

from tenfold.jobs import Evidence, Selection
from tenfold.objectives import MODEL_COSTS
from tenfold.plan import Plan
from tenfold.result import Member
from tenfold_ml.adjustments import adjust_responses, learn_adjustments
from tenfold_ml.answer.baseline import is_baseline
from tenfold_ml.answer.paired import Floats
from tenfold_ml.metrics import Responses, at, joined, pack
from tenfold_ml.problem import Problem
from tenfold_ml.selection.held_out import HeldOut, Weights
from tenfold_ml.selection.stacking import Stacker


class Chooser:
    """The rule that gives a search its members, for any counts of the held-out rows."""

    def __init__(self, held: HeldOut) -> None:
        self._held, self._stacker = held, Stacker(held)

    def best(self, counts: Floats) -> int:
        """The trial with the highest mean score; the earliest among equals."""
        held = self._held
        return max(held.responses, key=lambda t: _mean(held.fold_scores({t: 1}, counts), -np.inf))

    def members(self, counts: Floats, best: int) -> Weights:
        """The ensemble, unless `best` is a baseline or is clearly ahead of it."""
        held, single = self._held, {best: 1.0}
        if is_baseline(held.plan, held.params[best]["model"]):
            return single
        if len(ensemble := self._affordable(self._stacker.weights(counts))) < 2:
            return single
        # Having been picked by these very scores, `best` is flattered: a small lead means nothing.
        lead = held.difference(held.fold_scores(single, counts), held.fold_scores(ensemble, counts))
        return single if lead is None or (lead.low is not None and lead.low >= 0) else ensemble

    def _affordable(self, weights: Weights) -> Weights:
        """The heaviest members whose sizes and prediction times add up to what is allowed."""
        limits = self._held.plan.constraints
        left = {name: limits[name].max for name in MODEL_COSTS if name in limits}
        kept: Weights = {}
        for trial, weight in weights.items():
            costs = {name: self._held.metrics[trial][name] or 0.0 for name in left}
            if all(most is None or costs[name] <= most for name, most in left.items()):
                left = {name: most and most - costs[name] for name, most in left.items()}
                kept[trial] = weight
        total = 1.0 if kept == weights else sum(kept.values())
        return {trial: weight / total for trial, weight in kept.items()}


class CrossFitted(NamedTuple):
    """A model's responses at each position, from choices made without that position's fold."""

    single: Responses
    """Of one trial."""
    mixed: Responses
    """Of the members, before any adjustment."""
    adjusted: Responses


def cross_fitted(held: HeldOut, single: int) -> CrossFitted:
    """The responses of the whole selection. Without ensembles, its member is always `single`."""
    plan, order = held.plan, np.argsort(np.concatenate(held.folds))
    others = [held.without(fold) for fold in range(len(held.folds))]

    def in_order(by_fold: list[Responses]) -> Responses:
        pairs = zip(by_fold, held.folds, strict=True)
        return at(joined([at(responses, fold) for responses, fold in pairs]), order)

    alone = mixed = held.responses[single]
    if plan.ensemble:
        chooser = Chooser(held)
        bests = [chooser.best(counts) for counts in others]
        alone = in_order([held.responses[best] for best in bests])
        mixed = in_order([held.mixed(each) for each in map(chooser.members, others, bests)])
    adjusted = []
    for counts, fold in zip(others, held.folds, strict=True):
        used = np.flatnonzero(counts)
        adjustments = learn_adjustments(plan, held.problem, held.rows[used], at(mixed, used))
        adjusted.append(adjust_responses(plan, adjustments, at(mixed, fold)))
    return CrossFitted(alone, mixed, at(joined(adjusted), order))


def select(plan: Plan, problem: Problem, evidence: Evidence, single: int) -> dict[str, Any]:
    """The fields of a `select` unit's result: the Selection, its score and its predictions.

    `single` is the trial that the plan's `select` rule picks, which an ensemble may replace.
    """
    held = HeldOut(plan, problem, evidence)
    weights = {single: 1.0}
    if plan.ensemble:
        weights = Chooser(held).members(np.ones(len(held.rows)), single)
    found = cross_fitted(held, single)
    selection = Selection(
        members=[Member(trial=t, weight=w, params=held.params[t]) for t, w in weights.items()],
        adjustments=learn_adjustments(plan, problem, held.rows, held.mixed(weights)),
        fold_scores=[s for s in held.scores_of(found.adjusted).tolist() if not np.isnan(s)],
        lift=_mean(held.scores_of(found.adjusted) - held.scores_of(found.single), 0.0),
    )
    if len(weights) > 1:
        selection.gain = held.difference(held.scores_of(found.mixed), held.scores_of(found.single))
    scores = selection.fold_scores
    return {
        "details": selection.model_dump(mode="json"),
        "scores": {plan.metric: float(np.mean(scores))} if scores else {},
        "predictions": pack(held.rows, found.adjusted),
    }


def _mean(scores: Floats, default: float) -> float:
    known = scores[~np.isnan(scores)]
    return float(known.mean()) if len(known) else default
