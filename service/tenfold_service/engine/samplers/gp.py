"""Bayesian optimisation with a Gaussian process and expected improvement.

The kernel (`gaussian_process.py`) is Matérn 5/2 with a length scale and a stretch for each
parameter, plus a cubic trend in each. The mean and the noise are fitted. Losses are warped first,
so that a diverged run does not flatten the rest. Log expected improvement (Ament et al., 2023) is
maximised by mutation and then, unless the steps are folds, by L-BFGS (`acquisition.py`).

`python -m benchmarks.samplers terms` measures each term of the score by switching it off.
"""

from functools import partial

import numpy as np
import scipy

from tenfold_service.engine.samplers.acquisition import (
    Score,
    log_improvement,
    maximize_score,
    polished,
    warped,
)
from tenfold_service.engine.samplers.dimensions import Array, Mask
from tenfold_service.engine.samplers.gaussian_process import Posterior, fit_kernel
from tenfold_service.engine.samplers.history_arrays import HistoryArrays, TrialLosses, thinned
from tenfold_service.engine.samplers.runtimes import RuntimeModel

MAX_TRIALS = 300
"""How many trials the process sees: the best 150, and the rest evenly by rank."""
_MAX_FITTED = 128
"""To how many of those the kernel is fitted."""
_MAX_POLISHED = 24
_LEADERS = 5
_POLISHED_RANKS = [0, 3, 12]
_LABEL_NOISE = 0.05
_EARLY_TRIALS = 20
"""So many trials keep to a trust region. Only after them can a search count as stalled."""
_TRUST_REGION_PENALTY = 200
"""What a row loses in log improvement for each unit that it lies outside the trust region."""
_NOISE_POWER = 1
"""The power of the share of a row's improvement that noise would not hide."""
_UNPRUNED_SHARE = 0.25
"""The share of trials, from the best, that a row must equal to be expected to train in full."""
_COST_POWER = 2
"""The power of a row's expected cost by which its improvement is divided."""
_RUNTIME_POWER = 1.5
"""The power of a row's seconds by which its improvement is divided, where time is the budget."""
_COPY_DISTANCE = 0.05
"""A row is a near copy of its nearest trial if no parameter is further than this from it."""
_STALLED_MARGIN = 0.5
"""The least gain that counts when a stalled search explores."""
_STALL_TRIALS = 3
_STALL_GAIN = 0.02
"""A search has stalled if its last few trials added less than this share to all it has gained."""


def fit_process(arrays: HistoryArrays, rows: Array, values: Array, noises: Array) -> Posterior:
    """A process through standardised values, with a kernel that is fitted to some of them."""
    few = thinned(np.arange(len(rows)), _MAX_FITTED)
    kernel = fit_kernel(arrays.embedding, rows[few], values[few], noises[few])
    return Posterior(kernel, rows, values, noises)


def _has_stalled(losses: Array) -> bool:
    """Whether a search has stalled, from its complete trials' losses in order."""
    if len(losses) < _EARLY_TRIALS:
        return False
    gained = np.median(losses[: _EARLY_TRIALS // 2]) - losses.min()
    return bool(losses[:-_STALL_TRIALS].min() - losses.min() <= _STALL_GAIN * gained)


class GpSurrogate:
    """The `gp` sampler's model. It ranks rows by expected improvement on the best posterior mean.

    Improvement is discounted where noise would hide it (Huang et al., 2006). At first, rows must
    lie near earlier trials, in a trust region that widens with their number (Song et al., 2024).

    A process that has converged on one optimum is too sure that there is no other, and would spend
    the remaining trials on ever smaller gains. So while the search is stalled, two proposals in
    three count only large gains (after Jones, 2001). The third goes on refining.

    Under a pruner a bad guess is cheap, while a near copy of the best trial trains to the end. So
    the process weighs improvement against its expected cost: the more that stopping has saved, the
    further it explores. If the steps are folds (`by_folds`), a bad guess is not cheap enough for
    this to pay, and the scores are too rough for gradient ascent to add anything.

    Where time is the budget, improvement is divided by a power of a row's seconds (after Snoek
    et al., 2012, whose power is 1). `RuntimeModel` predicts the seconds from the measured fits.
    """

    def __init__(self, arrays: HistoryArrays, results: TrialLosses, by_folds: bool) -> None:
        self._encoding = arrays.encoding
        picked = results.sample(MAX_TRIALS)
        rows = arrays.rows[results.numbers[picked]]
        values, noises = warped(results.losses[picked], results.errors[picked])
        self._losses = fit_process(arrays, rows, values, noises)
        self._pruned = arrays.are_pruned(results.numbers[picked])
        self._stalled = _has_stalled(results.losses[: results.complete])
        self._ended = len(results.numbers) + len(results.failed)
        self._leaders = rows[np.argsort(self._losses.fitted, kind="stable")[:_LEADERS]]
        self._saving = 0.0 if by_folds else arrays.saving()
        self._polishes = not by_folds
        self._runtimes = RuntimeModel(arrays) if len(arrays.timed()[0]) else None
        self._set_bar(self._losses.fitted)
        if len(results.failed):
            self._learn_failures(arrays, results, float(np.median(values)))

    def _set_bar(self, rivals: Array) -> None:
        self._bar = float(np.quantile(rivals, _UNPRUNED_SHARE))

    def _learn_failures(self, arrays: HistoryArrays, results: TrialLosses, mediocre: float) -> None:
        """A second process tells failures that their neighbours share from accidents.

        Only the former count against a region's loss. This finds failing regions of any shape,
        where `FailureModel` finds only an edge or a choice.
        """
        numbers = thinned(np.concatenate([results.failed, results.numbers]), _MAX_FITTED)
        rows, failed = arrays.rows[numbers], np.isin(numbers, results.failed)
        labels, noises = np.where(failed, 1.0, -1.0), np.full(len(rows), _LABEL_NOISE)
        kernel = fit_kernel(arrays.embedding, rows, labels, noises)
        explained = max(1 - kernel.noise, 0.0)
        blame = explained * np.clip(Posterior(kernel, rows, labels, noises).fitted[failed], 0, 1)
        expected, _ = self._losses.predict(rows[failed])
        charged = expected + blame * np.maximum(mediocre - expected, 0)
        self._losses = self._losses.given(rows[failed], charged)

    def candidates(self, pending: Array, rng: np.random.Generator) -> Array:
        """Rows, most promising first. A pending trial is taken to score as predicted."""
        losses, encoding = self._losses.as_predicted(pending), self._encoding
        score = partial(self._score, losses, self._gain(losses, pending))
        rows, scores = maximize_score(encoding, score, self._leaders, rng)
        if self._polishes:
            steepest = np.argsort(-losses.kernel.scales[encoding.ranges], kind="stable")
            columns = encoding.ranges[steepest[:_MAX_POLISHED]]
            better = polished(encoding, score, rows[_POLISHED_RANKS], columns)
            rows, scores = np.vstack([better, rows]), np.append(score(better), scores)
        return rows[np.lexsort([-scores, self._copies_pruned(rows)])]

    def _copies_pruned(self, rows: Array) -> Mask:
        """Which rows are near copies of a pruned trial.

        Its loss stays in doubt, which draws the process back, but a copy would be pruned in turn.
        """
        if not self._pruned.any():
            return np.zeros(len(rows), dtype=bool)
        embedding, trials = self._losses.kernel.embedding, self._losses.rows[: len(self._pruned)]
        new, old = embedding(rows).places, embedding(trials).places
        distances = scipy.spatial.distance.cdist(new, old, "chebyshev")
        return np.asarray(self._pruned[distances.argmin(1)] & (distances.min(1) < _COPY_DISTANCE))

    def _gain(self, losses: Posterior, pending: Array) -> Score:
        """The log of what a row is expected to gain. `losses` has the pending rows already."""
        explores = self._stalled and (self._ended + len(pending)) % 3 > 0
        return partial(self._improvement, losses, losses.fitted.min() - explores * _STALLED_MARGIN)

    def _improvement(self, losses: Posterior, best: float, rows: Array) -> Array:
        mean, variance = losses.predict(rows)
        noise = losses.kernel.noise
        scores = log_improvement(mean, variance, best)
        scores += _NOISE_POWER * np.log1p(-np.sqrt(noise / (noise + variance)))
        if self._saving:
            stopped = scipy.special.ndtr((mean - self._bar) / np.sqrt(noise + variance))
            scores -= _COST_POWER * np.log1p(-self._saving * stopped)
        return scores

    def _score(self, losses: Posterior, gain: Score, rows: Array) -> Array:
        scores, ranges = gain(rows), self._encoding.ranges
        if self._runtimes:
            scores -= _RUNTIME_POWER * self._runtimes.log_seconds(rows)
        if len(losses.rows) < _EARLY_TRIALS and len(ranges):
            radius = 0.2 + 0.3 * len(losses.rows) / _EARLY_TRIALS
            new, old = (np.where(np.isnan(r), 0.5, r)[:, ranges] for r in (rows, losses.rows))
            scores -= _TRUST_REGION_PENALTY * np.maximum(
                scipy.spatial.distance.cdist(new, old, "chebyshev").min(axis=1) - radius, 0
            )
        return scores
