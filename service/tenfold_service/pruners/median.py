"""The median stopping rule (Golovin et al., 2017)."""

import math
from collections.abc import Sequence

from tenfold import limits
from tenfold_service.pruners.rungs import Curve, RungPruner

_FEWEST_PEERS = 4
_RECENT = 3


class MedianPruner(RungPruner):
    """Stops a trial that is worse than the median of those that reached the same step.

    The paper compares a trial's best value with running averages. Here its best of the last three
    reports meets the others' values at that step: one spike does not stop it, and one early fluke
    does not carry it to the end.
    """

    def __init__(self, min_step: int | None, max_step: int | None) -> None:
        step = min_step or math.ceil((max_step or 1) / 20)
        steps = []
        while step < (max_step or limits.COUNT):
            steps.append(step)
            # Steps within 2% count as the same, so trials need not report at the very same ones.
            step += max(1, step // 50)
        super().__init__(steps, max_step)

    def judge(self, loss: float, peers: Sequence[float]) -> str | None:
        """Stop if more than half of at least four peers are better."""
        if len(peers) < _FEWEST_PEERS or loss <= peers[len(peers) // 2]:
            return None
        return f"worse than the median of {len(peers)} other trials"

    def _loss(self, curve: Curve) -> float:
        return min(loss for _, loss in curve[-_RECENT:])
