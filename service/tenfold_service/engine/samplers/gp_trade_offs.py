"""The `gp` sampler with several objectives or constraints: a Gaussian process for each."""

import math
from dataclasses import replace
from functools import partial

import moocore
import numpy as np
import scipy

from tenfold_service.engine.samplers.acquisition import Score, warped
from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.gaussian_process import Posterior
from tenfold_service.engine.samplers.gp import MAX_TRIALS, GpSurrogate, fit_process
from tenfold_service.engine.samplers.history_arrays import HistoryArrays, TrialLosses, thinned
from tenfold_service.engine.samplers.hypervolume import HypervolumeGain, Scale
from tenfold_service.engine.samplers.trade_offs import TradeOffs

_MAX_FRONT = 64
_FRONT_LEADERS = 16
_MARGIN = 0.2
"""How far the volume reaches beyond the front's worst values, as a share of its extent."""
_OPTIMISM = 2.5
"""Multiplies the objectives' variances, so that the search does not merely fill in its front."""
_CHANCE_POWER = 0.5
"""The power of the chance of being feasible. Below 1, since an infeasible trial shows where the
limit lies, unless it lacks its metric."""


class TradeOffGp(GpSurrogate):
    """Ranks rows by their expected gain, and by their chance of meeting every constraint.

    The gain is on the feasible trials alone (Gardner et al., 2014): in the loss or, with several
    objectives, in their hypervolume. Until a trial is feasible, only the chance counts.
    """

    def __init__(self, arrays: HistoryArrays, results: TradeOffs, by_folds: bool) -> None:
        ranks = moocore.pareto_rank(results.by_objective)
        ranks = np.where(results.feasible, ranks, len(ranks) + results.losses)
        picked = replace(results, losses=ranks).sample(MAX_TRIALS)
        # The base class orders its trials by the first objective, so all the processes do.
        picked = picked[np.argsort(results.by_objective[picked, 0], kind="stable")]
        numbers, losses = results.numbers[picked], results.by_objective[picked].T
        errors, rows = results.errors_by_objective[picked].T, arrays.rows[numbers]
        first = TrialLosses(numbers, losses[0], errors[0], 0, results.failed)
        super().__init__(arrays, first, by_folds)
        each = list(map(warped, losses, errors))
        self._scales = [Scale(values, raw) for (values, _), raw in zip(each, losses, strict=True)]
        self._further = [fit_process(arrays, rows, *pair) for pair in each[1:]]
        self._constraints = [
            _bound_process(arrays, rows, metric, bound)
            for metric, bound in zip(results.bounded[picked].T, results.bounds, strict=True)
            if not np.isnan(metric).all()
        ]
        self._chance_power = 1.0 if results.has_gaps else _CHANCE_POWER
        fitted = [process.fitted[: len(rows)] for process in (self._losses, *self._further)]
        feasible = results.feasible[picked]
        self._points = np.column_stack(fitted)[feasible]
        self._leaders = rows[np.argsort(ranks[picked], kind="stable")[: len(self._leaders)]]
        if feasible.any() and self._further:
            front = np.flatnonzero(moocore.is_nondominated(self._points))
            self._leaders = rows[feasible][thinned(front, _FRONT_LEADERS)]
        elif feasible.any():
            self._set_bar(self._points)

    def _gain(self, losses: Posterior, pending: Array) -> Score:
        objectives = [losses, *(each.as_predicted(pending) for each in self._further)]
        chance = partial(_log_chance, [each.as_predicted(pending) for each in self._constraints])
        expected = np.column_stack([each.predict(pending)[0] for each in objectives])
        points = np.vstack([self._points, expected[chance(pending) > math.log(0.5)]])
        if not len(points):
            return chance
        gain = partial(self._improvement, losses, points.min())
        if self._further:
            gain = partial(_volume_gain, self._volume(points), objectives)
        return lambda rows: gain(rows) + self._chance_power * chance(rows)

    def _volume(self, points: Array) -> HypervolumeGain:
        front, reference = points[moocore.is_nondominated(points)], []
        for scale, values, seen in zip(self._scales, front.T, points.T, strict=True):
            best, worst, usual = scale.loss(np.array([values.min(), values.max(), np.median(seen)]))
            far = worst + _MARGIN * (max(worst, usual) - best)
            reference.append(max(float(scale.value(np.array(far))), values.max() + 0.05))
        front = front[thinned(np.argsort(front[:, 0], kind="stable"), _MAX_FRONT)]
        return HypervolumeGain(front, np.array(reference), self._scales)


def _volume_gain(volume: HypervolumeGain, objectives: list[Posterior], rows: Array) -> Array:
    """The log of the expected gain, discounted where noise would hide it in every objective."""
    predictions = [process.predict(rows) for process in objectives]
    noises = np.array([[process.kernel.noise] for process in objectives])
    hidden = (noises / (noises + [variance for _, variance in predictions])).min(axis=0)
    widened = [(mean, _OPTIMISM * variance) for mean, variance in predictions]
    return np.asarray(volume.log_expected(widened) + np.log1p(-np.sqrt(hidden)))


def _log_chance(constraints: list[Posterior], rows: Array) -> Array:
    each = (process.predict(rows) for process in constraints)
    logs = (scipy.special.log_ndtr(-mean / np.sqrt(variance)) for mean, variance in each)
    return np.asarray(sum(logs, np.zeros(len(rows))))


def _bound_process(arrays: HistoryArrays, rows: Array, metric: Array, bound: float) -> Posterior:
    """A process that is below 0 where a metric meets its bound.

    Sizes and times vary by factors, so a metric that keeps its sign is modelled as a logarithm.
    """
    known = ~np.isnan(metric)
    both = np.append(metric[known], bound)
    if (both > 0).all() or (both < 0).all():
        both = np.sign(both) * np.log(np.abs(both))
    values = (both[:-1] - both[-1]) / (both.std() or 1.0)
    return fit_process(arrays, rows[known], values, np.zeros(len(values)))
