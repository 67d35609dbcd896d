"""Pruning by the values that clients report as they train, in whatever order those arrive."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tenfold.spec import PrunerSpec
from tenfold_service.engine.pruners import Pruner, Rungs, make_pruner, make_rungs
from tenfold_service.engine.pruners.sparing import Sparing
from tenfold_service.engine.samplers import History, Observation
from tenfold_service.engine.samplers.tracking import IncrementalView

_RESERVES = 2
_LEADERS = 3
_RECENT_REPORTS = 3


class RungTable:
    """Every trial's loss at each rung, which is its first report from that rung on."""

    def __init__(self, rungs: Rungs) -> None:
        self._rungs = rungs
        self._sorted: dict[int, list[float]] = defaultdict(list)
        self._curves: dict[int, tuple[tuple[int, float], ...]] = {}
        self._running: set[int] = set()
        self._finals: dict[int, float] = {}
        self.losses: dict[int, dict[int, float]] = defaultdict(dict)
        """By trial number, then by rung."""
        self.ranking: list[tuple[float, int]] = []
        """The final loss and number of each complete trial, best first."""

    def record(self, trial: Observation) -> None:
        """Take in a trial. One that failed or was lost no longer sets the bar for others."""
        if (final := self._finals.pop(trial.number, None)) is not None:
            self.ranking.remove((final, trial.number))
        if trial.loss is not None:
            self._finals[trial.number] = trial.loss
            insort(self.ranking, (trial.loss, trial.number))
        (self._running.add if trial.state == "pending" else self._running.discard)(trial.number)
        curve = () if trial.state in ("failed", "lost") else trial.curve
        known, losses = self._curves.get(trial.number, ()), self.losses[trial.number]
        if curve[: len(known)] != known:
            for at, loss in losses.items():
                del self._sorted[at][bisect_left(self._sorted[at], loss)]
            losses.clear()
            known = ()
        for step, loss in curve[len(known) :]:
            if (rung := self._rungs.last_reached(step)) is not None and rung not in losses:
                losses[rung] = loss
                insort(self._sorted[rung], loss)
        self._curves[trial.number] = curve

    def peers(self, number: int, rung: int) -> list[float]:
        """The sorted losses of the other trials at a rung that this one has reached."""
        losses = self._sorted[rung].copy()
        del losses[bisect_left(losses, self.losses[number][rung])]
        return losses

    def is_reserve(self, trial: Observation, rung: int, peers: Sequence[float]) -> bool:
        """A rule that spares the two leading running trials, until some trial is complete."""
        if self.ranking:
            return False
        loss = self.losses[trial.number][rung]
        return sum(self.losses[n].get(rung, loss) < loss for n in self._running) < _RESERVES


class StepPruning:
    """Pruning within a run, by the steps that it reports, such as epochs."""

    def __init__(self, spec: PrunerSpec) -> None:
        self.rungs = make_rungs(spec)
        self._spec = spec
        self._table = IncrementalView(lambda: RungTable(self.rungs))

    def index(self, history: History) -> None:
        """Take in the history now, rather than at the next decision."""
        if self.rungs.steps:
            self._table.of(history)

    def decide(self, history: History, number: int, step: int, after: int) -> str | None:
        """Why a trial should stop, if it has passed a rung between the steps `after` and `step`."""
        rung = self.rungs.last_reached(step)
        if rung is None or rung <= after or rung not in self.rungs.of(number):
            return None
        table = self._table.of(history)
        pruner = curve_pruner(self._spec, table)
        return pruner.decide(history.trials[number], rung, table.peers(number, rung))


def curve_pruner(spec: PrunerSpec, table: RungTable) -> Pruner:
    """The pruner that `spec` names, with the rules that hold for clients' learning curves."""
    pruner = make_pruner(spec)
    if spec.type in ("halving", "hyperband"):
        pruner = _CannotCatchUp(pruner, table)
    pruner = Sparing(pruner, [_ties_for_the_lead, table.is_reserve])
    return _BestOfRecent(pruner) if spec.type == "median" else pruner


def _ties_for_the_lead(trial: Observation, rung: int, peers: Sequence[float]) -> bool:
    """A rule that spares a trial that no peer beats. Curves often start on a plateau."""
    return not peers or trial.latest_loss <= peers[0]


@dataclass(frozen=True)
class _CannotCatchUp:
    """A pruner that also stops a trial that is too far behind to catch the best one.

    Too far is more than any of the best three trials improved after this rung.

    A sampler that learns soon beats most of its own early trials, so that halving's quota alone
    would let nearly everything through.
    """

    pruner: Pruner
    table: RungTable

    def decide(self, trial: Observation, rung: int, peers: Sequence[float]) -> str | None:
        if reason := self.pruner.decide(trial, rung, peers):
            return reason
        leaders, losses = self.table.ranking[:_LEADERS], self.table.losses
        gains = [losses[n][rung] - final for final, n in leaders if rung in losses[n]]
        if len(gains) < _LEADERS or trial.latest_loss - leaders[0][0] <= max(gains):
            return None
        return f"too far behind to catch trial {leaders[0][1]}"


@dataclass(frozen=True)
class _BestOfRecent:
    """Judges a trial by the best of its last three reports.

    One spike then does not stop it, and one early fluke does not carry it to the end.
    """

    pruner: Pruner

    def decide(self, trial: Observation, rung: int, peers: Sequence[float]) -> str | None:
        best = min(loss for _, loss in trial.curve[-_RECENT_REPORTS:])
        curve = (*trial.curve[:-1], (trial.curve[-1][0], best))
        return self.pruner.decide(replace(trial, curve=curve), rung, peers)
