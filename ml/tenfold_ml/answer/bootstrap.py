"""The bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018).

Each resample picks a winner on the rows that it drew, and scores it on those that it left out.
Two things depart from the paper. Scores are taken fold by fold, not pooled. And a fold is scored
with the winner among all candidates that reached it, so that pruning is corrected for too: its
rows had no say in which candidates those are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tenfold.jobs import Evidence
from tenfold.plan import Plan
from tenfold_ml.answer.complexity import complexity
from tenfold_ml.answer.paired import Floats, margins
from tenfold_ml.answer.tally import Run, Stage, read_runs, tally
from tenfold_ml.folds import Rows
from tenfold_ml.metrics import metric_of
from tenfold_ml.problem import Problem

_RESAMPLES = 1_000
_CELLS = 2_000_000
"""The most scores of resamples and candidates that are held at once."""

Rule = Callable[[Floats, Rows], Rows]
"""From a pool's mean scores, a row for each resample, the column that wins each row."""


class Correction(NamedTuple):
    """The corrected score, and the complete candidate that won most often."""

    value: float
    favourite: Run


def correct(plan: Plan, problem: Problem, evidence: Evidence) -> Correction | None:
    """None if the evidence is too little to resample: one block, or one fold and no predictions."""
    runs = read_runs(evidence)
    stages = tally(plan, problem, runs)
    rule = _simplest(plan, evidence, runs, stages) if plan.select == "simplest" else _best
    drawn = _draw(len(stages[0].mass), np.random.default_rng(plan.seed))
    total = weight = 0.0
    wins = np.zeros(len(runs))
    pool, sums, mass = stages[0].pool, np.zeros_like(stages[0].sums), np.zeros_like(stages[0].mass)
    for stage in stages:
        sums = sums[:, np.searchsorted(pool, stage.pool)] + stage.sums
        pool, mass = stage.pool, mass + stage.mass
        if not stage.judges:
            continue
        counts = drawn[drawn @ mass > 0]
        shares = counts / (counts @ mass)[:, None]
        chunks = np.array_split(shares, 1 + len(shares) * len(pool) // _CELLS)
        winners = np.concatenate([rule(chunk @ sums, pool) for chunk in chunks])
        # Averaging block by block leaves no resampling noise when the winner never changes.
        left_out = counts.T == 0
        times = left_out.sum(axis=1)
        held = (stage.sums[:, winners] * left_out).sum(axis=1)
        total += float((held[times > 0] / times[times > 0]).sum())
        weight += float(stage.mass[times > 0].sum())
        wins = np.bincount(pool[winners], minlength=len(runs)).astype(float)
    if not weight:
        return None
    favourite = max(range(len(runs)), key=lambda at: (runs[at].complete, wins[at]))
    return Correction(total / weight, runs[favourite])


def _draw(blocks: int, rng: np.random.Generator) -> Floats:
    """How often each resample draws each block."""
    draws = rng.integers(blocks, size=(_RESAMPLES, blocks))
    draws += blocks * np.arange(_RESAMPLES)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


def _best(scores: Floats, pool: Rows) -> Rows:
    return np.asarray(scores.argmax(axis=1))


def _simplest(plan: Plan, evidence: Evidence, runs: list[Run], stages: list[Stage]) -> Rule:
    """The rule of `select: simplest`, with each candidate's margin as it is on all the rows."""
    orders = [complexity(plan, evidence.params[run.trial]) for run in runs]
    places = {order: place for place, order in enumerate(sorted(set(orders)))}
    place = np.array([places[order] for order in orders])
    complete = np.flatnonzero([run.complete for run in runs])
    scores = np.array([runs[at].scores for at in complete])
    best = scores.mean(axis=1).argmax()
    if plan.cv.type == "loo" and metric_of(plan.metric).per_row:
        # The blocks' means stand in for the rows' scores.
        present = stages[0].mass > 0
        scores = stages[0].sums[present][:, complete].T / stages[0].mass[present]
    known = margins(scores, scores[best], scores.shape[1] // plan.cv.repeats)
    margin = np.full(len(runs), np.median(known))
    margin[complete] = known

    def rule(means: Floats, pool: Rows) -> Rows:
        as_good = means >= means.max(axis=1, keepdims=True) - margin[pool]
        standing = np.where(as_good, place[pool], len(places))
        simplest = standing == standing.min(axis=1, keepdims=True)
        return _best(np.where(simplest, means, -np.inf), pool)

    return rule
