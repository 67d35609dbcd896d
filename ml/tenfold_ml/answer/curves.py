"""Validation and learning curves."""

from typing import Literal

from tenfold.plan import Plan
from tenfold_ml.answer.inputs import Candidate, CurvePoint


def curve_points(
    plan: Plan, chosen: Candidate, kind: Literal["validation", "learning"]
) -> list[CurvePoint]:
    """The extra configurations that a curve needs."""
    if kind == "validation":
        return []
    folds = min(3, plan.units[0])
    return [CurvePoint(None, share, chosen.params, share, folds) for share in (0.25, 0.5, 1.0)]
