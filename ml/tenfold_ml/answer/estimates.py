"""The headline estimate."""

from typing import Any

import numpy as np

from tenfold.jobs import Evidence
from tenfold.plan import Plan
from tenfold.result import Estimate
from tenfold.spec import StudySpec


def needs_outer_loop(spec: StudySpec) -> bool:
    """Whether a study that does not mention `outer_cv` is made nested."""
    return False


def estimate(plan: Plan, problem: Any, folds: Any, evidence: Evidence) -> Estimate:
    """The estimate and its interval."""
    units = sorted(evidence.units, key=lambda unit: unit.key)
    scores = [unit.score for unit in units if unit.score is not None]
    value, low, high = float(np.mean(scores)), min(scores), max(scores)
    if plan.outer_cv:
        return Estimate(method="nested", value=value, low=low, high=high, fold_scores=scores)
    return Estimate(method="bootstrap", value=value, low=low, high=high)
