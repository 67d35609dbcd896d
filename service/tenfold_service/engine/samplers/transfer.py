"""A model of a search's losses that starts from those of earlier studies.

Each earlier study, or *source*, gets a Gaussian process. Their weighted mean is the prior mean of
the search's own process, which learns how this task differs. A source's weight follows how well it
ranks the search's results, as in RGPE (Feurer et al., 2018).
"""

from collections.abc import Sequence

import numpy as np
import scipy

from tenfold_service.engine.samplers.acquisition import log_improvement, maximize_score, warped
from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.embedding import Embedding
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.gaussian_process import Posterior, fit_kernel
from tenfold_service.engine.samplers.history_arrays import HistoryArrays, thinned

_MAX_FITTED = 128
_LEADERS = 3
_DIFFERENCE = 0.7
"""The standard deviation of a task's difference from its sources, whose own is 1."""
_EVIDENCE = 1.5
"""What each standard error of agreement adds to the log odds that a source is related."""
_PRIOR_ODDS = 0.5
"""The log odds that a source is related, before any result."""
_LEAST_TRUST = 0.4
"""The model chooses no trial unless some source is this likely to be related."""
_FULL = 10
_HALF_LIFE = 15
"""After `_FULL` trials, the share of trials that the model chooses halves with every so many."""


class TransferModel:
    """Ranks rows by expected improvement, under the sources' means plus a learnt difference."""

    def __init__(self, encoding: Encoding, sources: Sequence[tuple[Array, Array]]) -> None:
        """Each source is its rows and their losses."""
        self._encoding, embedding = encoding, Embedding(encoding)
        self._sources, every_row, every_value, leaders = [], [], [], []
        for rows, losses in sources:
            values, noises = warped(losses, np.zeros(len(losses)))
            kernel = fit_kernel(embedding, rows, values, noises)
            self._sources.append(Posterior(kernel, rows, values, noises))
            every_row.append(rows)
            every_value.append(values)
            leaders.append(rows[np.argsort(losses, kind="stable")[:_LEADERS]])
        self._leaders = np.vstack(leaders)
        rows, values = np.vstack(every_row), np.concatenate(every_value)
        few = thinned(np.arange(len(rows)), _MAX_FITTED)
        self._kernel = fit_kernel(embedding, rows[few], values[few], np.zeros(len(few)))

    def candidates(self, arrays: HistoryArrays, pending: Array, rng: np.random.Generator) -> Array:
        """Rows, most promising first; none if the search's own sampler should choose."""
        results = arrays.results()
        rows: Array = arrays.rows[np.concatenate([results.numbers, results.failed])]
        if len(results.failed) > len(results.numbers) or not len(rows) + len(pending):
            return rows[:0]
        worst = max(results.losses, default=0.0)
        losses = np.append(results.losses, np.full(len(results.failed), worst + abs(worst) + 1))
        predicted = self._predict(rows)
        trust = scipy.special.expit(_PRIOR_ODDS + _EVIDENCE * _agreement(predicted, losses))
        share = 0.5 ** ((len(rows) + len(pending) - _FULL) / _HALF_LIFE)
        if trust.max() < _LEAST_TRUST or rng.random() > share:
            return rows[:0]
        weights = trust / trust.sum() * min(1, trust.max() / scipy.special.expit(_PRIOR_ODDS))
        difference = self._difference(rows, losses, weights @ predicted, pending)
        best = (weights @ self._predict(difference.rows) + _DIFFERENCE * difference.fitted).min()

        def score(offered: Array) -> Array:
            mean, variance = difference.predict(offered)
            mean = weights @ self._predict(offered) + _DIFFERENCE * mean
            return log_improvement(mean, _DIFFERENCE**2 * variance, best)

        leaders = np.vstack([rows[np.argsort(losses, kind="stable")[:_LEADERS]], self._leaders])
        return maximize_score(self._encoding, score, leaders, rng)[0]

    def _difference(self, rows: Array, losses: Array, prior: Array, pending: Array) -> Posterior:
        """The process of how the task differs from the prior, in units of `_DIFFERENCE`.

        The losses' unit is unknown, so they are given the spread that the model expects of these
        rows. A pending trial is taken to score as predicted.
        """
        kernel = self._kernel
        if len(rows) < 2:
            rows = np.vstack([rows, pending])
            return Posterior(kernel, rows, np.zeros(len(rows)), np.zeros(len(rows)))
        points = kernel.scaled(kernel.embedding(rows))
        covariances = kernel.between(points, points)
        variance = covariances.diagonal().mean() - covariances.mean() + kernel.noise
        values, noises = warped(losses, np.zeros(len(losses)))
        values = prior.mean() + values * np.sqrt(prior.var() + _DIFFERENCE**2 * variance)
        found = Posterior(kernel, rows, (values - prior) / _DIFFERENCE, noises)
        return found.given(pending, found.predict(pending)[0]) if len(pending) else found

    def _predict(self, rows: Array) -> Array:
        return np.array([source.predict(rows)[0] for source in self._sources])


def _agreement(predicted: Array, losses: Array) -> Array:
    """Kendall's tau between each source and the losses, in standard errors of an unrelated one."""
    count = len(losses)
    signs = np.sign(predicted[:, :, None] - predicted[:, None]) * np.sign(losses[:, None] - losses)
    deviation = np.sqrt(max(count * (count - 1) * (2 * count + 5) / 18, 1))
    return np.asarray(signs.sum(axis=(1, 2)) / 2 / deviation)
