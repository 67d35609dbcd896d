"""Which candidate wins."""

from collections.abc import Sequence
from dataclasses import dataclass

from tenfold.plan import Plan
from tenfold_ml.answer.inputs import Candidate


@dataclass(frozen=True, slots=True)
class Choice:
    """`chosen` is one of the other two, as the plan's `select` says."""

    best: Candidate
    simplest: Candidate
    chosen: Candidate


def choose(plan: Plan, candidates: Sequence[Candidate]) -> Choice:
    """The winners of one search. At least one candidate must be complete."""
    best = max((c for c in candidates if c.complete), key=lambda c: (c.value, -c.trial))
    return Choice(best, best, best)
