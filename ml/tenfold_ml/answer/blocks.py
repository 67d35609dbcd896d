"""Blocks of rows that are resampled whole, and how much each moves a fold's score."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tenfold.plan import Plan
from tenfold_ml.answer.paired import Floats, Indices
from tenfold_ml.metrics import Responses, Scorer

if TYPE_CHECKING:
    from tenfold_ml.problem import Problem


@dataclass(frozen=True)
class Clustering:
    """A division of the rows into clusters, such as groups or dates, whose rows are dependent."""

    codes: Indices
    """For each row of the table, its time, its group, or its own number."""
    ordered: bool
    """Neighbouring codes depend on each other too."""

    def cut(self, rows: Indices, parts: int, rng: np.random.Generator) -> Indices:
        """Cut `rows` into at most `parts` blocks of whole clusters; gives each row's block."""
        distinct, cluster = np.unique(self.codes[rows], return_inverse=True)
        size = len(distinct)
        if self.ordered:
            # Blocks as long as they are many: long enough to outlast most serial dependence.
            return cluster * min(parts, math.isqrt(size)) // size
        return rng.permutation(size)[cluster] * min(parts, size) // size


def clusterings(problem: Problem) -> list[Clustering]:
    """The ways in which the rows depend on each other, the one that governs the splits first."""
    found = [
        Clustering(codes, ordered)
        for codes, ordered in ((problem.time, True), (problem.groups, False))
        if codes is not None
    ]
    return found or [Clustering(np.arange(len(problem.y)), False)]


class BlockedFold:
    """A fold's test rows whose predictions were kept, each in a numbered block."""

    def __init__(self, plan: Plan, problem: Problem, rows: Indices, labels: Indices) -> None:
        self.blocks, self._labels = np.unique(labels, return_inverse=True)
        self._y = problem.y[rows]
        self._weights = problem.weights_or_ones(rows)
        self._weights = self._weights / (self._weights.sum() or 1)
        self._weighted = problem.weights is not None
        self.shares: Floats = np.bincount(self._labels, self._weights).astype(float)
        """Each block's share of the fold's weight."""
        # A sample of independent rows is noisier than the whole fold by a known factor.
        independent = problem.groups is None and problem.time is None
        sampled = min(1, plan.prediction_rows / plan.rows)
        self._sampling_factor = math.sqrt(sampled) if independent else 1

    def influence(self, scorer: Scorer, responses: Responses) -> Floats:
        """How far each block moves the fold's score up or down. These influences sum to zero.

        This is exact for a mean over rows. For any other metric it is the jackknife's value, from
        leaving the block out, so rows of different folds are never ranked against each other.
        """
        if (values := scorer.score_rows(self._y, responses)) is not None:
            influences = np.bincount(self._labels, values * self._weights)
        else:
            score = scorer.reweigh(self._y, responses)
            weights = self._weights if self._weighted else np.ones(len(self._y))
            without = [score(weights * (self._labels != at)) for at in range(len(self.blocks))]
            influences = (1 - self.shares) * (score(weights) - np.array(without))
            influences[~np.isfinite(influences)] = 0
        return np.asarray((influences - self.shares * influences.sum()) * self._sampling_factor)
