"""The table of goals: ratios of geometric-mean regret, each with its interval and its goal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 2_000


@dataclass(frozen=True)
class Goal:
    """One line of the table."""

    label: str
    ours: Sequence[ArrayLike]
    """For each problem, the log of our regret with each seed."""
    peer: str
    theirs: Sequence[ArrayLike]
    goal: float | None = None
    """The ratio of our regret to the peer's that we want to stay under."""


def print_table(goals: Iterable[Goal]) -> None:
    """Print each goal as it arrives. The interval comes from resampling the problems."""
    print("| | regret | peer | its regret | ratio (95%) | goal |\n|---|---|---|---|---|---|")
    for goal in goals:
        ours, theirs = (np.array([np.mean(x) for x in side]) for side in (goal.ours, goal.theirs))
        draws = np.random.default_rng(0).choice(ours - theirs, (_RESAMPLES, max(len(ours) - 1, 1)))
        low, high = np.exp(np.quantile(draws.mean(axis=1), [0.025, 0.975]))
        mine, peer = np.exp([ours.mean(), theirs.mean()])
        print(
            f"| {goal.label} | {mine:.4f} | {goal.peer} | {peer:.4f} "
            f"| {mine / peer:.2f} ({low:.2f} to {high:.2f}) | {goal.goal or ''} |",
            flush=True,
        )
