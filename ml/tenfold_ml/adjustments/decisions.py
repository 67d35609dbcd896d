"""The rule that turns probabilities into a class: a threshold, or a weight for each class."""

import numpy as np

from tenfold.diagnostics import DecisionRule
from tenfold.plan import Plan
from tenfold_ml.metrics import COST, Metric, Responses, bound_metric, metric_of
from tenfold_ml.metrics.forms import Array

_LABEL_SHARE = 0.5
"""A row counts this much as its own class, and otherwise as its probabilities say. Labels alone
make the best threshold jump with a few rows; probabilities alone trust the model too far."""
_STEPS, _ROUGH_STEPS = 20, 10
_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
_MAX_TUNED_CLASSES = 100


def decision_metric(plan: Plan) -> str | None:
    """The metric that a study's decisions are tuned for; None if they are left as they are."""
    if plan.costs:
        return COST
    metric = metric_of(plan.metric)
    if not plan.classes or metric.methods != ("predict",) or not metric.weighs_both_errors:
        return None
    # For a share of hits, the likeliest class is the best one.
    left_alone = metric.per_row is not None or len(plan.classes) > _MAX_TUNED_CLASSES
    return None if left_alone and plan.task == "multiclass" else plan.metric


def decide(decision: DecisionRule | None, probabilities: Array) -> Array:
    """Each row's class index."""
    if decision is None:
        return np.asarray(probabilities.argmax(axis=1))
    if decision.threshold is not None:
        is_positive = probabilities[:, decision.positive] >= decision.threshold
        return np.where(is_positive, decision.positive, 1 - decision.positive)
    if decision.costs:
        return np.asarray((probabilities @ np.array(decision.costs)).argmin(axis=1))
    return np.asarray((probabilities * decision.class_weights).argmax(axis=1))


def fair_predictions(plan: Plan, responses: Responses) -> Responses:
    """A candidate's responses, with the decisions that would be best if its probabilities held.

    No label is used. Otherwise, with a rare class, every candidate might predict the common one
    throughout, and the metric could not tell which would be best once its threshold is tuned.
    """
    name, probabilities = plan.adjusts and decision_metric(plan), responses.get("predict_proba")
    if not name or probabilities is None or (name != COST and metric_of(name).per_row):
        return responses
    decision = learn_decision(plan, probabilities, np.ones(len(probabilities)))
    return responses | {"predict": decide(decision, probabilities)}


def learn_decision(
    plan: Plan, probabilities: Array, weights: Array, y: Array | None = None
) -> DecisionRule | None:
    """The best rule for rows of the class indices `y`; without them, if the probabilities hold."""
    if (name := decision_metric(plan)) is None:
        return None
    if plan.task == "multiclass" and plan.costs:
        return DecisionRule(metric=name, costs=plan.costs)
    mass = probabilities.astype(float)
    if y is not None:
        mass *= 1 - _LABEL_SHARE
        mass[np.arange(len(y)), y] += _LABEL_SHARE
    mass *= weights[:, None]
    metric = bound_metric(plan, name)
    if plan.task == "multiclass":
        return DecisionRule(metric=name, class_weights=_class_weights(metric, probabilities, mass))
    positive = plan.classes.index(plan.positive)
    mass, steps = mass[:, [1 - positive, positive]], _ROUGH_STEPS if y is None else _STEPS
    threshold = _threshold(metric, probabilities[:, positive], mass, steps)
    return DecisionRule(metric=name, threshold=threshold, positive=positive)


def _threshold(metric: Metric, chances: Array, mass: Array, steps: int) -> float:
    """`mass` holds each row's weight as a negative and as a positive."""
    order = np.argsort(chances)
    ordered = chances[order]
    below = np.vstack([np.zeros(2), mass[order].cumsum(axis=0)])
    score = metric.form(np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1]))

    def scores(thresholds: Array) -> Array:
        passed_over = below[np.searchsorted(ordered, thresholds)]
        confusions = np.hstack([passed_over, (below[-1] - passed_over).clip(0)])
        return np.nan_to_num([score(counts) for counts in confusions], nan=-np.inf)

    # Thresholds are spread over the positives' probabilities, however small those are.
    even = np.arange(steps + 1) / steps
    spread = np.searchsorted(below[1:, 1], even * below[-1, 1]).clip(max=len(order) - 1)
    # Rounded, so that a threshold can be quoted exactly and is no single row's probability.
    thresholds = np.unique([float(f"{each:.3g}") for each in (*ordered[spread], *even)])
    found = scores(thresholds)
    tied = thresholds[found == found.max()]
    aim = 0.5
    if aim not in tied and (tied[0] == 0 or tied[-1] == 1):
        # One class is best for every row. The shipped model's probabilities lie a little apart
        # from these, so a threshold at their edge could turn all its predictions round.
        aim = (tied[0] + tied[-1]) / 2
    return float(tied[np.abs(tied - aim).argmin()])


def _class_weights(metric: Metric, probabilities: Array, mass: Array) -> list[float]:
    """Each class's share to a negative power: 0 leaves the classes alone, and 1 balances them."""
    size, shares = mass.shape[1], mass.sum(axis=0) / mass.sum()
    shares = np.where(shares > 0, shares, 1)
    score = metric.form(np.arange(size).repeat(size), np.tile(np.arange(size), size))
    found = []
    for power in _POWERS:
        predicted = (probabilities * shares**-power).argmax(axis=1)
        found.append(score(np.concatenate([np.bincount(predicted, m, size) for m in mass.T])))
    best = _POWERS[int(np.argmax(np.nan_to_num(found, nan=-np.inf)))]
    return list((shares**-best).tolist())
