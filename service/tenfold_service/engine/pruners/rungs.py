"""Rungs: the steps at which trials are put to the pruner."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from tenfold import limits
from tenfold_service.engine.samplers.tracking import GOLDEN


@dataclass(frozen=True)
class Rungs:
    """A study's rungs, and which of them apply to which trial."""

    steps: Sequence[int]
    """Rising, and all below `max_step`."""
    max_step: int | None
    """The step at which a trial is fully trained, if that is known."""
    bracket_shares: Sequence[float] = ()
    """Cumulative shares of the trials: those of bracket k skip the first k rungs."""

    def of(self, number: int) -> Sequence[int]:
        """The rungs of this trial. Multiples of the golden ratio interleave the brackets evenly."""
        skipped = bisect_right(self.bracket_shares, number * GOLDEN % 1)
        return self.steps[skipped:] if skipped else self.steps

    def last_reached(self, step: int) -> int | None:
        """The last rung at or before a step; None before the first, and once fully trained."""
        if step >= (self.max_step or limits.COUNT):
            return None
        position = bisect_right(self.steps, step)
        return self.steps[position - 1] if position else None
