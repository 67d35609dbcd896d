"""What all pruners share: comparing a trial with the others at the same rung."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence

from tenfold_service.samplers.base import History, Observation
from tenfold_service.samplers.tracking import Tracker

Curve = tuple[tuple[int, float], ...]

_RESERVES = 2
"""Until a trial is complete, one is stopped only if this many running trials are ahead of it."""


class Standings:
    """The sorted losses at each rung. A trial's entry is its first report from that rung on."""

    def __init__(self, steps: Sequence[int], max_step: int | None) -> None:
        self._steps = steps
        self._max_step = max_step
        self._losses: dict[int, list[float]] = defaultdict(list)
        self._curves: dict[int, Curve] = {}
        self.entries: dict[int, dict[int, float]] = defaultdict(dict)
        """Each trial's loss at each rung that it reached."""
        self.running: set[int] = set()
        self._finals: dict[int, float] = {}
        self.ranking: list[tuple[float, int]] = []
        """The final loss and number of each complete trial, best first."""

    def rung_of(self, step: int) -> int | None:
        """The last rung at or before a step; None before the first, and once fully trained."""
        if self._max_step is not None and step >= self._max_step:
            return None
        position = bisect_right(self._steps, step)
        return self._steps[position - 1] if position else None

    def record(self, trial: Observation) -> None:
        """Take in a trial. One that failed or was lost no longer sets the bar for others."""
        if (final := self._finals.pop(trial.number, None)) is not None:
            self.ranking.remove((final, trial.number))
        if trial.loss is not None:
            self._finals[trial.number] = trial.loss
            insort(self.ranking, (trial.loss, trial.number))
        (self.running.add if trial.outcome == "pending" else self.running.discard)(trial.number)
        curve = () if trial.outcome in ("failed", "lost") else trial.curve
        known, entries = self._curves.get(trial.number, ()), self.entries[trial.number]
        if curve[: len(known)] != known:
            for at, loss in entries.items():
                del self._losses[at][bisect_left(self._losses[at], loss)]
            entries.clear()
            known = ()
        for step, loss in curve[len(known) :]:
            if (rung := self.rung_of(step)) is not None and rung not in entries:
                entries[rung] = loss
                insort(self._losses[rung], loss)
        self._curves[trial.number] = curve

    def peers(self, number: int, rung: int) -> list[float]:
        """The sorted losses of the other trials at a rung that this one has reached."""
        losses = self._losses[rung].copy()
        del losses[bisect_left(losses, self.entries[number][rung])]
        return losses

    def can_spare(self, number: int, rung: int) -> bool:
        """Whether the study can count on a fully trained result without this trial."""
        if self.ranking:
            return True
        loss = self.entries[number][rung]
        ahead = sum(self.entries[other].get(rung, loss) < loss for other in self.running)
        return ahead >= _RESERVES


class RungPruner(ABC):
    """Judges a trial when it reaches one of its rungs. Nobody waits for other trials."""

    def __init__(self, steps: Sequence[int], max_step: int | None) -> None:
        self._steps = steps
        self._standings = Tracker(lambda: Standings(steps, max_step))

    def rungs(self, number: int) -> Sequence[int]:
        """The steps at which this trial is judged."""
        return self._steps

    @abstractmethod
    def judge(self, loss: float, peers: Sequence[float]) -> str | None:
        """Why a trial with this loss should stop, given the sorted losses of its peers."""

    def review(self, history: History, number: int, after: int) -> str | None:
        """Judge the trial at the last rung that it has passed since step `after`, if any."""
        curve = history.trials[number].curve
        standings = self._standings.of(history)
        if not curve or (rung := standings.rung_of(curve[-1][0])) is None:
            return None
        if rung <= after or rung not in standings.entries[number]:
            return None
        if rung not in self.rungs(number):
            return None
        loss, peers = self._loss(curve), standings.peers(number, rung)
        # Curves often start on a plateau, where a tie for the lead says nothing yet.
        if not peers or loss <= peers[0]:
            return None
        reason = self.judge(loss, peers) or self._out_of_reach(standings, rung, loss)
        if reason is None or not standings.can_spare(number, rung):
            return None
        return f"at step {curve[-1][0]}, {reason}"

    def _out_of_reach(self, standings: Standings, rung: int, loss: float) -> str | None:
        """A reason to stop a trial that `judge` let through."""
        return None

    def _loss(self, curve: Curve) -> float:
        return curve[-1][1]
