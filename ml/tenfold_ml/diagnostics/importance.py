"""Permutation importance: how far the score falls when a column is shuffled among held-out rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tenfold.diagnostics import FeatureImportance
from tenfold.plan import Plan
from tenfold_ml.metrics import Scorer
from tenfold_ml.metrics.forms import Array, Weights

if TYPE_CHECKING:
    import pandas as pd

    from tenfold_ml.problem import Problem

MAX_COLUMNS = 200
"""In a wider table, neighbouring columns are shuffled together, in this many blocks."""
_PREDICTIONS = (10_000, 200_000)
"""The fewest and the most rows to predict in a study. In between, it is twice the table's rows."""
_MIN_ROWS = 40
_MAX_SHUFFLES = 5
_BATCH_CELLS = 2_000_000


def column_blocks(columns: Sequence[str]) -> list[Sequence[str]]:
    """The sets of columns that are shuffled together."""
    size = math.ceil(len(columns) / MAX_COLUMNS)
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def score_drops(
    plan: Plan, problem: Problem, model: Any, test: Array, folds: int
) -> dict[str, float]:
    """The fall in the main metric for each column, on the rows `test`, which `model` never saw.

    The study's work is shared among `folds` such calls. Empty if these rows have no score.
    """
    scorer, rng = Scorer(plan.model_copy(update={"metrics": []})), np.random.default_rng(plan.seed)
    blocks = column_blocks(list(problem.X.columns))
    affordable = int(np.clip(2 * plan.rows, *_PREDICTIONS)) // folds // (len(blocks) + 1)
    rows, weights, order = _sample(problem, scorer, test, max(affordable, _MIN_ROWS), rng)
    shuffles = min(max(affordable // len(rows), 1), _MAX_SHUFFLES)
    X, y = problem.X.iloc[np.r_[rows, order]], problem.y[rows]
    wanted = [(), *(block for block in blocks for _ in range(shuffles))]
    step, scores = max(1, _BATCH_CELLS // (len(rows) * X.shape[1])), []
    donors = [len(rows) + rng.permutation(len(order)) for _ in range(shuffles)]
    for start in range(0, len(wanted), step):
        batch = [(block, donors[at % shuffles]) for at, block in enumerate(wanted)][start:][:step]
        responses = scorer.respond(model, _shuffled(X, len(rows), batch))
        for first in range(0, len(batch) * len(rows), len(rows)):
            part = {method: each[first : first + len(rows)] for method, each in responses.items()}
            scores.append(scorer.score(y, part, weights)[plan.metric])
    drops = scores[0] - np.reshape(scores[1:], (len(blocks), shuffles)).mean(axis=1)
    if not np.isfinite(drops).all():
        return {}
    names = (each[0] if len(each) == 1 else f"{each[0]} … {each[-1]}" for each in blocks)
    return dict(zip(names, drops.tolist(), strict=True))


def combine_drops(by_fold: Sequence[dict[str, float]]) -> list[FeatureImportance]:
    """The mean drops over the folds that have any, the largest first."""
    if not (by_fold := [drops for drops in by_fold if drops]):
        return []
    found = []
    for name in by_fold[0]:
        drops = np.array([fold[name] for fold in by_fold])
        error = drops.std(ddof=1) / math.sqrt(len(drops)) if len(drops) > 1 else None
        found.append(FeatureImportance(name=name, drop=drops.mean(), error=error))
    return sorted(found, key=lambda feature: -feature.drop)


def _sample(
    problem: Problem, scorer: Scorer, test: Array, most: int, rng: np.random.Generator
) -> tuple[Array, Weights, Array]:
    """About `most` rows to score, their weights, and as many rows to take shuffled values from.

    Rare classes are drawn more often and weighted back, so that a small sample can score them.
    """
    codes = problem.codes[test]
    sizes = np.bincount(codes)
    counts_rows = not scorer.metric.takes_weights
    strides = np.ceil(np.maximum(sizes * np.count_nonzero(sizes), 1) / most)
    if counts_rows or len(test) <= most:
        strides[:] = math.ceil(len(test) / most)
    drawn = [rng.permutation(test[codes == at])[:: int(each)] for at, each in enumerate(strides)]
    rows = np.concatenate(drawn)
    weights = np.repeat(strides / strides.min(), [len(each) for each in drawn])
    if problem.weights is not None:
        weights = weights * problem.weights[rows]
    return rows, None if counts_rows else weights, rng.choice(test, len(rows), replace=False)


def _shuffled(X: pd.DataFrame, size: int, batch: list[tuple[Sequence[str], Array]]) -> pd.DataFrame:
    """A copy of the first `size` rows for each block, whose columns come from the rows given."""
    import pandas as pd

    own = np.arange(size)
    columns = {
        name: column.array.take(
            np.concatenate([at if name in block else own for block, at in batch])
        )
        for name, column in X.items()
    }
    return pd.DataFrame(
        {name: pd.Series(each, dtype=X[name].dtype) for name, each in columns.items()}
    )
