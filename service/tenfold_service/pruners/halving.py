"""Asynchronous successive halving (Li et al., 2020) and Hyperband (Li et al., 2018)."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from tenfold import limits
from tenfold_service.pruners.rungs import RungPruner, Standings
from tenfold_service.samplers.tracking import GOLDEN

_LEADERS = 3


def rungs_down_from(max_step: int, min_step: int, factor: int) -> list[int]:
    """Hyperband's rungs: `max_step` divided by each power of `factor`, down to `min_step`."""
    steps, divisor = [], factor
    # Whole numbers only: log(243) / log(3) is just below 5 in floating point.
    while min_step * divisor <= max_step:
        steps.append((2 * max_step + divisor) // (2 * divisor))
        divisor *= factor
    return sorted(set(steps))


def rungs_up_from(min_step: int, max_step: int | None, factor: int) -> list[int]:
    """`min_step` times each power of `factor`, while stopping saves a third of the training."""
    steps = [min_step] if min_step < (max_step or limits.COUNT) else []
    while steps and 3 * steps[-1] * factor <= 2 * (max_step or limits.COUNT):
        steps.append(steps[-1] * factor)
    return steps


class HalvingPruner(RungPruner):
    """A trial goes on from a rung if it is among the best one in `factor` to have reached it.

    The paper parks trials and promotes them later. Here a trial stops for good or goes straight
    on, so that clients need no checkpoints.
    """

    def __init__(self, steps: Sequence[int], max_step: int | None, factor: int) -> None:
        super().__init__(steps, max_step)
        self._factor = factor

    def judge(self, loss: float, peers: Sequence[float]) -> str | None:
        """Stop unless within the quota.

        Accuracy on one fold ties often. Letting all ties through would save little, and stopping
        them all would favour early trials, so they are broken as if by lot.
        """
        better = bisect_left(peers, loss)
        tied = bisect_right(peers, loss) - better
        lot = len(peers) * GOLDEN % 1
        if better + lot * tied < max(1, (len(peers) + 1) // self._factor):
            return None
        ties = f", and {tied} as well" if tied else ""
        return f"{better} of {len(peers)} other trials did better{ties}"

    def _out_of_reach(self, standings: Standings, rung: int, loss: float) -> str | None:
        """Stop if even the greatest gain that a leader made after this rung would not do.

        This is not in the paper. A sampler that learns soon beats most of its own early trials, so
        that the quota alone would let nearly everything through.
        """
        leaders = standings.ranking[:_LEADERS]
        gains = [
            standings.entries[number][rung] - final
            for final, number in leaders
            if rung in standings.entries[number]
        ]
        if len(gains) < _LEADERS or loss - leaders[0][0] <= max(gains):
            return None
        return f"too far behind to catch trial {leaders[0][1]}"


class HyperbandPruner(HalvingPruner):
    """Halving in brackets, each of which skips one more of the early rungs.

    Trials are dealt to the brackets in the paper's proportions, interleaved instead of one bracket
    after another.
    """

    def __init__(self, min_step: int, max_step: int, factor: int) -> None:
        steps = rungs_down_from(max_step, min_step, factor)
        super().__init__(steps, max_step, factor)
        self.brackets = [steps[skipped:] for skipped in range(len(steps) + 1)]
        sizes = [
            math.ceil(len(self.brackets) * factor ** len(rungs) / (len(rungs) + 1))
            for rungs in self.brackets
        ]
        self._shares = [total / sum(sizes) for total in accumulate(sizes)]

    def rungs(self, number: int) -> Sequence[int]:
        """The rungs of this trial's bracket."""
        return self.brackets[bisect_right(self._shares, number * GOLDEN % 1)]
