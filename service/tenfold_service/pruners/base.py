"""What the service asks of a pruner."""

from collections.abc import Sequence
from typing import Protocol

from tenfold_service.samplers.base import History


class Pruner(Protocol):
    """Stops trials that are unlikely to win. Losses are finite, and lower is better."""

    def review(self, history: History, number: int, after: int) -> str | None:
        """Why an ask/tell trial should stop now, or None if it should go on.

        The history already holds the trial's curve. Steps up to `after` were reviewed before
        (-1 at first), and clients may skip steps.
        """

    def rungs(self, number: int) -> Sequence[int]:
        """The steps below `max_step` at which this trial is judged, rising."""

    def judge(self, loss: float, peers: Sequence[float]) -> str | None:
        """Why a trial with this loss at a rung should stop, or None if it should go on.

        `peers` are the sorted losses, at that step, of earlier trials with the same rungs.
        Cross-validated studies use `rungs` and `judge`, because they set the steps themselves.
        """
