"""The tree-structured Parzen estimator (Bergstra et al., 2011), with joint kernels."""

import math
from functools import cached_property

import numpy as np

from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.evolution import evolved
from tenfold_service.engine.samplers.history_arrays import HistoryArrays, TrialLosses, thinned

_GOOD_SHARE = 0.15
_MAX_GOOD = 25
_MAX_BAD = 256
"""The two densities see at most this many trials, which bounds the cost of a proposal."""
CANDIDATES = 48
_MIN_WIDTH = 0.7
"""Over the root of the number of trials, so that the search narrows slowly."""
_EVOLVES_FROM = 1_000
_EVOLVED_SHARE = 2 / 3


class Mixture:
    """A weighted kernel around each row, and one flat component."""

    def __init__(
        self, encoding: Encoding, rows: Array, weights: Array, widths: Array, switch: float
    ) -> None:
        """`widths` are for ranges; `switch` is the chance that a choice is drawn afresh."""
        self._encoding, self._widths, self._switch = encoding, widths, switch
        self._rows = np.vstack([rows, np.full(encoding.width, np.nan)])
        weights = np.append(weights, weights.mean())
        self._weights = weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Valid rows from the mixture."""
        encoding = self._encoding
        picked = np.searchsorted(np.cumsum(self._weights)[:-1], rng.random(count))
        centres = self._rows[picked]
        moved = centres + self._widths * rng.standard_normal(centres.shape)
        if encoding.categorical.any():
            kept = np.where(rng.random(centres.shape) < self._switch, np.nan, centres)
            moved = np.where(encoding.categorical, kept, moved)
        fresh = encoding.from_unit(rng.random(centres.shape))
        return encoding.repair(np.where(np.isnan(moved), fresh, moved))

    def log_density(self, rows: Array) -> Array:
        """Relative to the flat density. A kernel is flat in the parameters that its row lacks."""
        encoding = self._encoding
        ranges = encoding.ranges
        widths = self._widths[ranges]
        points, centres = rows[:, ranges] / widths, self._rows[:, ranges] / widths
        has, have = ~np.isnan(points), ~np.isnan(centres)
        points, centres = np.where(has, points, 0.0), np.where(have, centres, 0.0)
        own = -0.5 * points**2 - has * np.log(widths * math.sqrt(2 * math.pi))
        logs = points @ centres.T + own @ have.T - has @ (0.5 * centres**2).T
        for column in np.flatnonzero(encoding.choices > 1):
            apart = np.abs(rows[:, column, None] - self._rows[:, column])
            same = self._switch + (1 - self._switch) * encoding.choices[column]
            logs += (apart == 0) * math.log(same) + (apart > 0) * math.log(self._switch)
        peaks = logs.max(axis=1)
        return np.asarray(peaks + np.log(np.exp(logs - peaks[:, None]) @ self._weights))


class DensityRatio:
    """The density of the best trials against that of the others."""

    def __init__(self, encoding: Encoding, good: Array, bad: Array, trials: int) -> None:
        """`good` is ordered, best first, and weighted by rank.

        Both densities use the same widths: Scott's rule on the good trials, above a floor.
        """
        self._encoding, self._bad = encoding, bad
        weights = np.arange(len(good), 0, -1.0)
        active = ~np.isnan(good)
        shares = weights[:, None] * active / np.maximum(weights @ active, 1e-12)
        values = np.where(active, good, 0.0)
        spread = np.sqrt((shares * (values - (shares * values).sum(axis=0)) ** 2).sum(axis=0))
        scott = np.maximum(active.sum(axis=0), 1) ** (-1 / (encoding.width + 4))
        self._widths = np.maximum(spread * scott, _MIN_WIDTH / math.sqrt(trials))
        self._switch = min(0.5, 1 / math.sqrt(trials))
        self.good = Mixture(encoding, good, weights, self._widths, self._switch)

    def log_ratio(self, rows: Array, pending: Array) -> Array:
        """How much likelier each row is among the good. Pending trials count as bad."""
        others = np.vstack([self._bad, pending])
        bad = Mixture(self._encoding, others, np.ones(len(others)), self._widths, self._switch)
        return self.good.log_density(rows) - bad.log_density(rows)


def density_ratio(arrays: HistoryArrays, results: TrialLosses) -> DensityRatio:
    """The density ratio for at least two results, at a cost that hardly grows with their number."""
    size = min(math.ceil(_GOOD_SHARE * len(results.numbers)), _MAX_GOOD)
    cut = np.partition(results.losses, size - 1)[size - 1]
    leading = np.flatnonzero(results.losses <= cut)
    best = leading[np.argsort(results.losses[leading], kind="stable")[:size]]
    others = np.concatenate([np.delete(results.numbers, best), results.failed])
    good, bad = arrays.rows[results.numbers[best]], arrays.rows[thinned(others, _MAX_BAD)]
    return DensityRatio(arrays.encoding, good, bad, size + len(others))


class Tpe:
    """The `tpe` sampler's model. It draws near the best trials, and ranks by the density ratio.

    Its kernels stay too wide to refine the best trial, so a long search mixes in evolution.
    """

    def __init__(self, arrays: HistoryArrays, results: TrialLosses) -> None:
        self._arrays, self._results = arrays, results
        self._evolves = len(results.numbers) >= _EVOLVES_FROM and len(arrays.encoding.ranges) > 0

    @cached_property
    def _ratio(self) -> DensityRatio:
        return density_ratio(self._arrays, self._results)

    def candidates(self, pending: Array, rng: np.random.Generator) -> Array:
        """Rows, most promising first."""
        if self._evolves and rng.random() < _EVOLVED_SHARE:
            return evolved(self._arrays, self._results, CANDIDATES, rng)
        rows = self._ratio.good.draw(CANDIDATES, rng)
        return rows[np.argsort(-self._ratio.log_ratio(rows, pending), kind="stable")]
