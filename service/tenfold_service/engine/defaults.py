"""The settings that a study gets where its spec names none."""

import math
from typing import Any

from tenfold.spec import DEFAULT_TRIALS, PrunerSpec, StudySpec


def pruner_spec(spec: StudySpec) -> PrunerSpec:
    """The study's pruner, or the one that goes with its kind and sampler."""
    if spec.pruner is not None:
        return spec.pruner
    if spec.data is None or spec.sampler.type == "grid":
        return PrunerSpec(type="none")
    return PrunerSpec(type="hyperband" if spec.sampler.type == "bohb" else "halving")


def fold_pruner_spec(spec: StudySpec) -> PrunerSpec:
    """What prunes an ask/tell study over its folds. `pruner` itself judges steps within a fold."""
    if (spec.pruner.type == "none") if spec.pruner else (spec.sampler.type == "grid"):
        return PrunerSpec(type="none")
    return PrunerSpec(type="halving", factor=pruner_spec(spec).factor)


def pruning(spec: StudySpec) -> dict[str, Any]:
    """All that prunes a study's trials, for comparing specs that may leave `pruner` out."""
    over_folds = {"over_folds": fold_pruner_spec(spec).type} if spec.folds else {}
    return pruner_spec(spec).model_dump(mode="json") | over_folds


def trial_budget(spec: StudySpec) -> float:
    """How many trials each search may have; infinite if there is no limit."""
    budget = spec.budget
    open_ended = not spec.data or spec.sampler.type == "grid" or budget.seconds or budget.plateau
    return budget.trials or (math.inf if open_ended else DEFAULT_TRIALS)
