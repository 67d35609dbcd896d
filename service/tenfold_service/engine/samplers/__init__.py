"""Samplers: they choose the configurations that a study tries."""

from functools import partial

from tenfold.space import Space
from tenfold.spec import SamplerSpec
from tenfold_service.engine.samplers.base import (
    PLAIN,
    Criteria,
    History,
    Observation,
    Proposal,
    Sampler,
)
from tenfold_service.engine.samplers.coarse_to_fine import CoarseToFineSampler
from tenfold_service.engine.samplers.grid import GridSampler, checked_size, grid_axes
from tenfold_service.engine.samplers.history_arrays import HistoryArrays
from tenfold_service.engine.samplers.importance import importances
from tenfold_service.engine.samplers.methods import QUICK, surrogate_chooser
from tenfold_service.engine.samplers.model_based import ModelBasedSampler
from tenfold_service.engine.samplers.random import RandomSampler
from tenfold_service.engine.samplers.trade_offs import TradeOffArrays

__all__ = [
    "Criteria",
    "History",
    "Observation",
    "Proposal",
    "Sampler",
    "grid_size",
    "importances",
    "make_sampler",
]


def make_sampler(
    spec: SamplerSpec,
    space: Space,
    seed: tuple[int, int],
    *,
    by_folds: bool = False,
    criteria: Criteria = PLAIN,
) -> Sampler:
    """The sampler that `spec` names. `seed` is the study's seed and the search's number.

    `by_folds` says that a pruner's steps, if there are any, are folds.
    """
    if spec.type == "grid":
        return GridSampler(space, spec.points)
    if spec.type == "random":
        return RandomSampler(space, seed)
    if spec.type == "coarse_to_fine":
        return CoarseToFineSampler(space, spec.points, seed)
    as_arrays = HistoryArrays if criteria == PLAIN else partial(TradeOffArrays, criteria=criteria)
    return ModelBasedSampler(
        space, seed, surrogate_chooser(spec.type, by_folds), spec.type in QUICK, as_arrays
    )


def grid_size(spec: SamplerSpec, space: Space) -> int:
    """How many points the `grid` sampler has, or InvalidInput if that is past the limit."""
    return checked_size(space, grid_axes(space, spec.points))
