"""A search's evidence as sums over blocks of rows, which is all that resampling needs."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tenfold.jobs import Evidence, KeptPredictions
from tenfold.plan import Plan
from tenfold_ml.answer.blocks import BlockedFold, clusterings
from tenfold_ml.answer.paired import Floats
from tenfold_ml.folds import Rows
from tenfold_ml.metrics import Scorer, unpack
from tenfold_ml.problem import Problem

_BLOCKS = 100
_USUAL_CALLS = 1_000
_MOST_CALLS = 20_000
"""Of the metric. Past this, whole folds are resampled, which needs their scores alone."""
_FEWEST_BLOCKS = 10


@dataclass(frozen=True)
class Run:
    """A candidate's first folds, at the largest budget that it reached."""

    trial: int
    complete: bool
    units: list[KeptPredictions]
    scores: list[float]


@dataclass(frozen=True)
class Stage:
    """Folds that the same candidates ran. Each later stage has fewer candidates."""

    pool: Rows
    """Those candidates, as positions among the runs."""
    sums: Floats
    """For each block and candidate, the block's part of the sum of these folds' scores."""
    mass: Floats
    """For each block, its part of the number of these folds."""
    judges: bool
    """False if these folds test rows that had a say in the pruning before them."""


def read_runs(evidence: Evidence) -> list[Run]:
    """The candidates that have scores, by trial number.

    One that was pruned at a small budget of rows or trees is credited with what the complete
    candidates gained from that budget on, so that it still competes with them in a resample.
    """
    steps: dict[int, dict[float, list[KeptPredictions]]] = {}
    for unit in sorted(evidence.units, key=lambda unit: unit.key):
        if unit.score is not None and unit.key.trial in evidence.params:
            budget = unit.key.step or math.inf  # step 0 is the full budget
            folds = steps.setdefault(unit.key.trial, {}).setdefault(budget, [])
            if unit.key.fold == len(folds):
                folds.append(unit)
    complete = set(evidence.complete)
    gains: dict[float, list[float]] = {}
    for trial in sorted(complete & steps.keys()):
        means = {step: sum(_scores(units)) / len(units) for step, units in steps[trial].items()}
        for step, mean in means.items():
            gains.setdefault(step, []).append(means[max(means)] - mean)
    credit = {step: max(0.0, float(np.mean(gained))) for step, gained in gains.items()}
    runs = []
    for trial, budgets in steps.items():
        step = max(budgets)
        lift = 0.0 if trial in complete else credit.get(step, 0.0)
        if units := budgets[step]:
            runs.append(Run(trial, trial in complete, units, [s + lift for s in _scores(units)]))
    return runs


def _scores(units: list[KeptPredictions]) -> list[float]:
    return [unit.score for unit in units if unit.score is not None]


def tally(plan: Plan, problem: Problem, runs: list[Run]) -> list[Stage]:
    """The stages of the search, in order. A search that pruned no folds has one."""
    depths = np.array([len(run.units) for run in runs])
    folds = _blocked_folds(plan, problem, runs, depths)
    # With repeats, whole folds are independent only within one pass over the rows.
    first_pass = _first_pass(folds) if folds else max(1, int(depths.max()) // plan.cv.repeats)
    count = max(int(fold.blocks.max()) for fold in folds) + 1 if folds else first_pass
    pruned = depths.min() < depths.max()
    last = int(depths.max()) if folds else first_pass
    edges = {0, last, *depths[depths < last].tolist(), *([first_pass] if pruned else [])}
    scorer, stages = Scorer(plan), []
    for start, stop in pairwise(sorted(edges)):
        pool = np.flatnonzero(depths >= stop)
        sums, mass = np.zeros((count, len(pool))), np.zeros(count)
        for index in range(start, stop):
            scores = np.array([runs[at].scores[index] for at in pool])
            if not folds:
                sums[index], mass[index] = scores, 1
                continue
            fold, kept = folds[index], (runs[at].units[index].predictions or b"" for at in pool)
            pulls = np.array([fold.influence(scorer, unpack(packed)[1]) for packed in kept])
            sums[fold.blocks] += np.outer(fold.shares, scores) + pulls.T
            mass[fold.blocks] += fold.shares
        stages.append(Stage(pool, sums, mass, judges=not pruned or stop <= first_pass))
    return stages


def _first_pass(folds: list[BlockedFold]) -> int:
    """How many folds there are before one tests a block again."""
    seen = -1
    for index, fold in enumerate(folds):
        if fold.blocks[0] <= seen:
            return index
        seen = int(fold.blocks[-1])
    return len(folds)


def _blocked_folds(
    plan: Plan, problem: Problem, runs: list[Run], depths: Rows
) -> list[BlockedFold]:
    """Each fold's blocks, as fine as the cost allows; none if whole folds must do.

    A row is in the same block in every repeat, so a resample holds it in all of them or in none.
    """
    if any(unit.predictions is None for run in runs for unit in run.units):
        return []
    tested = [unpack(unit.predictions or b"")[0] for unit in runs[int(depths.argmax())].units]
    parts = _parts(plan, len(tested), depths)
    if not parts or not all(len(rows) for rows in tested):
        return []
    clustering, rng = clusterings(problem)[0], np.random.default_rng(plan.seed)
    block_of, folds = np.full(int(clustering.codes.max()) + 1, -1), []
    for rows in tested:
        codes = clustering.codes[rows]
        if (new := block_of[codes] < 0).any():
            block_of[codes[new]] = block_of.max() + 1 + clustering.cut(rows[new], parts, rng)
        folds.append(BlockedFold(plan, problem, rows, block_of[codes]))
    return folds


def _parts(plan: Plan, folds: int, depths: Rows) -> int:
    """How many blocks to cut a fold into; 0 if even the fewest would cost too much."""
    each_pass = max(1, folds // plan.cv.repeats)
    fewest = max(2, -(-_FEWEST_BLOCKS // each_pass))
    most = max(fewest, _BLOCKS // each_pass)
    if Scorer(plan).metric.per_row:
        affordable, cost = most, int(depths.sum())
    else:
        # A fold of a later repeat meets the blocks of every fold of the first.
        calls = int(np.minimum(depths, each_pass).sum())
        calls += each_pass * (int(depths.sum()) - calls)
        affordable, cost = _USUAL_CALLS // calls, fewest * calls
    if cost > _MOST_CALLS:
        return 0 if each_pass > 1 else fewest
    return min(max(affordable, fewest), most)
