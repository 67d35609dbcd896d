"""A history with several objectives or constraints, and its reduction to one loss for each trial.

The Gaussian process models each objective and constraint by itself (`gp_trade_offs.py`). The other
models know one loss, so each of their proposals weighs the objectives anew, as in ParEGO (Knowles,
2006). An infeasible trial comes behind all feasible ones, the further the more it misses by.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tenfold_service.engine.samplers.base import Criteria, Observation
from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.history_arrays import HistoryArrays, TrialLosses
from tenfold_service.engine.samplers.model_based import Surrogate

_LARGEST = 1e150
_SUM_SHARE = 0.05
"""The weight of the objectives' sum beside the worst of them, which breaks ties."""


@dataclass(frozen=True)
class TradeOffs(TrialLosses):
    """Results with a column for each objective and each bound. `losses` weighs them equally."""

    by_objective: Array
    errors_by_objective: Array
    bounded: Array
    """Each bound's metric, with the bound's sign. NaN where a pruned trial has not reported it."""
    bounds: Array
    has_gaps: bool
    """A complete trial lacks a constrained metric, so that its value here is made up."""

    @property
    def feasible(self) -> np.ndarray:
        """Whether each trial is known to meet every bound."""
        return np.asarray((self.bounded <= self.bounds).all(axis=1))

    def weighted(self, weights: Array) -> "TradeOffs":
        """These results, with the Chebyshev distance from the best of each objective as loss."""
        if not len(self.numbers):
            return self
        excess = np.fmax(self.bounded - self.bounds, 0)
        misses = (excess / np.maximum(excess.max(axis=0), 1e-300)).sum(axis=1)
        allowed = self.by_objective[misses == 0] if (misses == 0).any() else self.by_objective
        gaps = np.maximum(self.by_objective - allowed.min(axis=0), 0)
        unit = np.median(allowed, axis=0) - allowed.min(axis=0)
        unit = np.where(unit > 0, unit, np.maximum(gaps.max(axis=0), 1e-300))
        shares = weights * np.minimum(gaps, 1e6 * unit) / unit
        losses = shares.max(axis=1) + _SUM_SHARE * shares.sum(axis=1)
        behind = (1 + losses[misses == 0].max(initial=0)) * (1 + misses)
        return replace(self, losses=np.where(misses > 0, behind, losses))


class TradeOffArrays(HistoryArrays):
    """A history as arrays, with the further objectives and the constrained metrics."""

    def __init__(self, encoding: Encoding, criteria: Criteria) -> None:
        super().__init__(encoding)
        self._further = [HistoryArrays(encoding) for _ in range(criteria.objectives - 1)]
        self._bounds = np.clip(criteria.bounds, -_LARGEST / 4, _LARGEST / 4)
        self._bounded = np.empty((0, len(self._bounds)))

    def record(self, trial: Observation) -> None:
        """Take in a new or changed trial."""
        super().record(trial)
        for index, arrays in enumerate(self._further):
            loss, curve = trial.further[index] if trial.further else (None, ())
            arrays.record(replace(trial, loss=loss, curve=curve))
        if more := len(self.rows) - len(self._bounded):
            self._bounded = np.pad(self._bounded, ((0, more), (0, 0)))
        self._bounded[trial.number] = np.array(trial.bounded or np.nan, dtype=float)

    def results(self) -> TradeOffs:
        """Complete trials, then pruned ones with an estimate of each objective."""
        each = [super().results(), *(arrays.results() for arrays in self._further)]
        first = each[0]
        bounded = np.clip(self._bounded[first.numbers], -_LARGEST, _LARGEST)
        # A complete trial that lacks a metric is infeasible, so it gets a value past the bound.
        widest = np.fmax.reduce(np.abs(bounded - self._bounds), axis=0, initial=0.0)
        past = self._bounds + np.where(widest > 0, widest, 1 + np.abs(self._bounds))
        complete = bounded[: first.complete]
        np.copyto(complete, past, where=(gaps := np.isnan(complete)))
        found = TradeOffs(
            **vars(replace(first, errors=np.zeros(len(first.numbers)))),
            by_objective=np.column_stack([results.losses for results in each]),
            errors_by_objective=np.column_stack([results.errors for results in each]),
            bounded=bounded,
            bounds=self._bounds,
            has_gaps=bool(gaps.any()),
        )
        return found.weighted(np.full(len(each), 1 / len(each)))


@dataclass(frozen=True)
class RandomlyWeighted:
    """A model of one loss, fitted for each proposal to other weights of the objectives."""

    fit: Callable[[TrialLosses], Surrogate]
    results: TradeOffs

    def candidates(self, pending: Array, rng: np.random.Generator) -> Array:
        """Rows, most promising first."""
        weights = rng.dirichlet(np.ones(self.results.by_objective.shape[1]))
        return self.fit(self.results.weighted(weights)).candidates(pending, rng)
