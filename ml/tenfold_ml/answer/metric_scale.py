"""What is known about a study's main metric."""

from dataclasses import dataclass

from tenfold.plan import Plan
from tenfold_ml.metrics import COST, bound_metric, metric_of


@dataclass(frozen=True, slots=True)
class MetricScale:
    """A metric's range, of which either end may be infinite, and what it can see."""

    worst: float
    perfect: float
    chance: float | None
    """What a model that ignores the features scores, where that holds for any table."""
    sees_probabilities: bool
    """The score falls when probabilities shrink towards the class shares."""
    sees_only_order: bool
    """The score depends only on how the model ranks rows or classes."""


def metric_scale(plan: Plan) -> MetricScale:
    """The scale of the plan's main metric."""
    name, metric = plan.metric, metric_of(plan.metric)
    if name == COST and min(map(min, plan.costs)) == 0:  # with gains, no score is perfect
        metric = bound_metric(plan, name)
    chance = None
    if name.startswith("roc_auc"):
        chance = 0.5
    elif name in ("balanced_accuracy", "recall_macro"):
        chance = 1 / len(plan.classes)
    elif metric.bounds[0] < 0 and metric.bounds[1] == 1:
        chance = 0.0
    return MetricScale(
        *metric.bounds,
        chance=chance,
        sees_probabilities=metric.methods == ("predict_proba",) and not metric.ranks,
        sees_only_order=metric.ranks or name == "top_k_accuracy",
    )
