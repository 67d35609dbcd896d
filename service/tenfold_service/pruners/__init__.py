"""Pruners: they stop trials that are unlikely to win."""

from tenfold.errors import InvalidInput
from tenfold.space import Space
from tenfold.spec import PrunerSpec
from tenfold_service.pruners.base import Pruner
from tenfold_service.pruners.contenders import contends
from tenfold_service.pruners.halving import (
    HalvingPruner,
    HyperbandPruner,
    rungs_down_from,
    rungs_up_from,
)
from tenfold_service.pruners.median import MedianPruner

__all__ = ["Pruner", "contends", "make_pruner"]


def make_pruner(spec: PrunerSpec, space: Space) -> Pruner | None:
    """The pruner that `spec` names, or None for `none`."""
    if spec.type == "none":
        return None
    if spec.min_step and spec.max_step and spec.min_step > spec.max_step:
        raise InvalidInput(
            f"pruner.min_step: {spec.min_step} is above max_step ({spec.max_step}); lower it"
        )
    if spec.type == "median":
        return MedianPruner(spec.min_step, spec.max_step)
    if spec.type == "halving":
        steps = rungs_up_from(spec.min_step or 1, spec.max_step, spec.factor)
        if spec.max_step and not spec.min_step:
            steps = rungs_down_from(spec.max_step, 1, spec.factor) or steps
        return HalvingPruner(steps, spec.max_step, spec.factor)
    if spec.max_step is None:
        raise InvalidInput(
            "pruner.max_step: hyperband needs the step at which a trial is fully trained, as in "
            "{type: hyperband, max_step: 50}; `halving` and `median` can do without"
        )
    return HyperbandPruner(spec.min_step or 1, spec.max_step, spec.factor)
