"""The bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018).

Each resample picks a winner on the rows that it drew, and scores it on those that it left out.
docs/methods.md has a worked example. Two things depart from the paper:

- Scores are computed within each fold and averaged, not pooled over the folds.
- With pruning, each fold gets its own winner, from among the trials that ran that fold. Those
  trials were not selected on the fold's rows, so the luck of surviving is corrected for too.
  Fold 3's winner is chosen by the drawn blocks of folds 1 to 3. With repeats, only the first
  repeat is then recorded.

`blocks.py` cuts the blocks: whole groups, or at most √T spans of a fold with T distinct times.
`block_scores.py` scores them, and credits a trial that was pruned at a small budget. More
candidates get fewer, larger blocks, so that none has to be dropped.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tenfold.jobs import Evidence
from tenfold.plan import Plan
from tenfold_ml.answer.block_scores import FoldRange, ScoredTrial, scored_trials, sum_by_block
from tenfold_ml.answer.complexity import complexity
from tenfold_ml.answer.paired import Floats, Indices, margins
from tenfold_ml.metrics import metric_of

if TYPE_CHECKING:
    from tenfold_ml.problem import Problem

_RESAMPLES = 1_000
_CELLS = 2_000_000
"""The most scores of resamples and candidates that are held at once."""

SelectionRule = Callable[[Floats, Indices], Indices]
"""Picks each resample's winner, from scores with a row per resample and a column per entrant."""


class CorrectedScore(NamedTuple):
    """The corrected score, and the complete candidate that won most often."""

    value: float
    usual_winner: ScoredTrial


def corrected_score(plan: Plan, problem: Problem, evidence: Evidence) -> CorrectedScore | None:
    """The winner's score, corrected for its selection. None if there is only one block to draw."""
    trials = scored_trials(evidence)
    ranges = sum_by_block(plan, problem, trials)
    rule = _simplest(plan, evidence, trials, ranges) if plan.select == "simplest" else _best
    drawn = _draw(len(ranges[0].weights), np.random.default_rng(plan.seed))
    total = weight = 0.0
    wins = np.zeros(len(trials))
    entrants, sums, weights = (
        ranges[0].entrants,
        np.zeros_like(ranges[0].sums),
        np.zeros_like(ranges[0].weights),
    )
    for fold_range in ranges:
        sums = sums[:, np.searchsorted(entrants, fold_range.entrants)] + fold_range.sums
        entrants, weights = fold_range.entrants, weights + fold_range.weights
        if not fold_range.held_out:
            continue
        counts = drawn[drawn @ weights > 0]
        shares = counts / (counts @ weights)[:, None]
        chunks = np.array_split(shares, 1 + len(shares) * len(entrants) // _CELLS)
        winners = np.concatenate([rule(chunk @ sums, entrants) for chunk in chunks])
        # Averaging block by block leaves no resampling noise when the winner never changes.
        left_out = counts.T == 0
        times = left_out.sum(axis=1)
        held = (fold_range.sums[:, winners] * left_out).sum(axis=1)
        total += float((held[times > 0] / times[times > 0]).sum())
        weight += float(fold_range.weights[times > 0].sum())
        wins = np.bincount(entrants[winners], minlength=len(trials)).astype(float)
    if not weight:
        return None
    usual_winner = max(range(len(trials)), key=lambda at: (trials[at].complete, wins[at]))
    return CorrectedScore(total / weight, trials[usual_winner])


def _draw(blocks: int, rng: np.random.Generator) -> Floats:
    """How often each resample draws each block."""
    draws = rng.integers(blocks, size=(_RESAMPLES, blocks))
    draws += blocks * np.arange(_RESAMPLES)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


def _best(scores: Floats, entrants: Indices) -> Indices:
    return np.asarray(scores.argmax(axis=1))


def _simplest(
    plan: Plan, evidence: Evidence, trials: list[ScoredTrial], ranges: list[FoldRange]
) -> SelectionRule:
    """The rule of `select: simplest`, with each candidate's margin as it is on all the rows."""
    orders = [complexity(plan, evidence.params[trial.number]) for trial in trials]
    places = {order: place for place, order in enumerate(sorted(set(orders)))}
    place = np.array([places[order] for order in orders])
    complete = np.flatnonzero([trial.complete for trial in trials])
    scores = np.array([trials[at].scores for at in complete])
    best = scores.mean(axis=1).argmax()
    if plan.cv.type == "loo" and metric_of(plan.metric).per_row:
        # The blocks' means stand in for the rows' scores.
        present = ranges[0].weights > 0
        scores = ranges[0].sums[present][:, complete].T / ranges[0].weights[present]
    known = margins(scores, scores[best], scores.shape[1] // plan.cv.repeats)
    margin = np.full(len(trials), np.median(known))
    margin[complete] = known

    def rule(means: Floats, entrants: Indices) -> Indices:
        as_good = means >= means.max(axis=1, keepdims=True) - margin[entrants]
        order = np.where(as_good, place[entrants], len(places))
        simplest = order == order.min(axis=1, keepdims=True)
        return _best(np.where(simplest, means, -np.inf), entrants)

    return rule
