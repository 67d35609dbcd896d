"""A 95% interval around an estimate, from the spread of scores between and within folds.

docs/methods.md defines w, s², A, B and h, with an example. Further details:

- Repeats test the same rows again, so k is the folds of one repeat.
- Where there are no predictions, or a fold is a single group, w is 0 and B is the whole variance.
- w has m degrees of freedom: the blocks, less one for each fold. By Satterthwaite's formula, t has
  (A + B)² / (A² / m + B² / (k − 1)).
- For an estimate e of a metric from L to U, the ends are the two x at which
  (x − e)² = h² (x − L)(U − x) / ((e − L)(U − e)). An infinite bound's factors are left out.
- For folds in time, the sum of the folds' squared weights replaces 1/k, s² is taken around the
  learning curve, and F is 1.
- On small tables w / k is too small (Bates et al., 2023; Schulz-Kümpel et al., 2024). Their
  remedies take many more fits, and `_SHARED_TRAINING` none.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tenfold.plan import Plan
from tenfold_ml.answer.blocks import BlockedFold, clusterings
from tenfold_ml.answer.fold_size import FoldAverage, Predictions
from tenfold_ml.answer.paired import Floats, t_quantile
from tenfold_ml.answer.selection import ROUNDING
from tenfold_ml.metrics import Scorer

if TYPE_CHECKING:
    from tenfold_ml.folds import Splits
    from tenfold_ml.problem import Problem

_BLOCKS = 100
_MIN_PARTS = 4
_MAX_FOLDS = 50
_SHARED_TRAINING = 1.25
"""How much more a cross-validation score varies than a mean over as many independent rows.

Each row also trains the models of the other folds. The factor is 1 for a stable learner (Bayle et
al., 2020), and more on small tables (Bates et al., 2023). benchmarks/estimates.py tests this value.
"""


class Variance(NamedTuple):
    """A variance, with its degrees of freedom."""

    value: float
    freedom: float


class IntervalEstimator:
    """Computes 95% intervals for scores on one set of splits. docs/methods.md has the formulas."""

    def __init__(self, plan: Plan, problem: Problem, splits: Splits) -> None:
        self._plan, self._problem, self._splits = plan, problem, splits
        self._in_time = (plan.outer_cv or plan.cv).type == "time"
        self._scorer = Scorer(plan)
        self._rng = np.random.default_rng(plan.seed)

    def around(
        self, value: float, average: FoldAverage, predictions: Sequence[Predictions]
    ) -> tuple[float, float]:
        """The interval around `value`, from one model's scores and predictions on each fold.

        Under leave-one-out, the predictions of all rows are passed as one fold, or else none are
        and the scores are the rows' own.
        """
        predictions = predictions[:_MAX_FOLDS]
        parts = self._parts(average, predictions)
        variance = sum(part.value for part in parts)
        if math.sqrt(variance) <= ROUNDING * abs(value):
            return self._without_spread(value, predictions)
        # Satterthwaite's degrees of freedom for a sum of variances.
        freedom = 1 / sum((part.value / variance) ** 2 / part.freedom for part in parts)
        # It was measured at the folds' mean, and shrinks towards a bound as in `score_interval`.
        bounds = self._scorer.metric.bounds
        for bound in filter(math.isfinite, bounds):
            if bound not in (average.value, average.mean):
                variance *= abs((bound - average.value) / (bound - average.mean))
        return score_interval(value, t_quantile(freedom) * math.sqrt(variance), bounds)

    def _parts(self, average: FoldAverage, predictions: Sequence[Predictions]) -> list[Variance]:
        """The estimate's variance: from its rows, and from folds that differ by more than those."""
        squares = float(average.weights @ average.weights)
        within = self._within(predictions, average.weights)
        if self._splits.leave_one_out:
            rows = within if predictions else Variance(average.scatter, average.freedom)
            return [Variance(_SHARED_TRAINING * rows.value * squares, rows.freedom)]
        train, test = self._splits[len(self._splits) // 2]
        # Testing a row again, as repeated folds do, does not make it another row.
        share = max(squares * _times_tested(predictions), len(test) / len(self._splits.rows))
        # Stretches of time are expected to differ. Folds that were drawn at random must prove it.
        from scipy.special import fdtri  # slow to import, and ask/tell studies never need it

        by_chance = 1 if self._in_time else float(fdtri(average.freedom, within.freedom, 0.95))
        excess = max(average.scatter - by_chance * within.value, 0.0)
        return [
            Variance(_SHARED_TRAINING * within.value * share, within.freedom),
            Variance(excess * (squares + len(test) / len(train)), average.freedom),
        ]

    def _within(self, predictions: Sequence[Predictions], weights: Floats) -> Variance:
        """The variance of one fold's score that comes from which rows it happens to test.

        It is averaged over the folds by their squared `weights`, as each counts in the estimate's.
        """
        spreads = [Variance(0.0, 1)]
        for clustering in clusterings(self._problem):
            variances, squares, freedom = [], [], 0
            for (rows, responses), weight in zip(predictions, weights, strict=False):
                if not len(rows):
                    continue
                parts = max(_MIN_PARTS, _BLOCKS // len(predictions))
                labels = clustering.cut(rows, parts, self._rng)
                fold = BlockedFold(self._plan, self._problem, rows, labels)
                if (unshared := 1 - float(fold.shares @ fold.shares)) > ROUNDING:
                    influences = fold.influence(self._scorer, responses)
                    variances.append(float(influences @ influences) / unshared)
                    squares.append(weight**2)
                    freedom += len(influences) - 1
            if any(squares):
                # Repeats score the same rows again, which adds no freedom.
                clusters = len(np.unique(clustering.codes[self._splits.rows]))
                variance = float(np.average(variances, weights=squares))
                spreads.append(Variance(variance, min(freedom, clusters - 1)))
        return max(spreads)

    def _without_spread(
        self, value: float, predictions: Sequence[Predictions]
    ) -> tuple[float, float]:
        """The interval when every row scored alike, which still leaves room for rare exceptions."""
        problem, rows = self._problem, self._splits.rows
        cases = min(len(np.unique(each.codes[rows])) for each in clusterings(problem))
        if problem.classes and self._scorer.metric.per_row is None:
            cases = min(cases, int(np.unique(problem.codes[rows], return_counts=True)[1].min()))
        # Wilson's bound for no event in half as many cases, the half allowing for dependent folds.
        share = 1 / (1 + cases / 2 / t_quantile(math.inf) ** 2)
        worst, perfect = self._scorer.metric.bounds
        if math.isfinite(perfect - worst):
            span = perfect - worst
            part = (value - worst) / span
            if 0 < part < 1:
                half_width = span * math.sqrt(part * (1 - part) * share / (1 - share))
                return score_interval(value, half_width, (worst, perfect))
            return value - share * (value - worst), value + share * (perfect - value)
        by_luck = [
            self._scorer.reweigh(self._rng.permutation(problem.y[rows]), responses)(None)
            for rows, responses in predictions
            if len(rows)
        ]
        span = max((abs(value - score) for score in by_luck if math.isfinite(score)), default=0.0)
        half_width = share * (span or abs(value))
        return max(value - half_width, worst), min(value + half_width, perfect)


def _times_tested(predictions: Sequence[Predictions]) -> float:
    """How many of these folds test a row, on average over their test rows."""
    if not predictions:
        return 1.0
    counts = np.bincount(np.concatenate([rows for rows, _ in predictions]))
    return float(counts @ counts / counts.sum()) if counts.any() else 1.0


def score_interval(
    value: float, half_width: float, bounds: tuple[float, float]
) -> tuple[float, float]:
    """An interval of about `value` ± `half_width` that stays inside the metric's bounds.

    As in Wilson's interval for a proportion, the variance is taken to shrink towards a bound, so
    the interval is shorter on the side of the nearer bound and longer on the other.
    """
    worst, perfect = bounds
    below, above = value - worst, perfect - value
    if min(below, above) <= half_width * 1e-6:
        return max(value - half_width, worst), min(value + half_width, perfect)
    # The ends are the shifts d with d² = reach² (1 + d / below) (1 - d / above).
    down, up = half_width / below, half_width / above
    middle = (down - up) / 2
    half = math.sqrt(middle**2 + 1 + down * up)
    unit = half_width / (1 + down * up)
    return max(value + unit * (middle - half), worst), min(value + unit * (middle + half), perfect)
