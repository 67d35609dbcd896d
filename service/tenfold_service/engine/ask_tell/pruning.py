"""Pruning by the values that clients report as they train, in whatever order those arrive."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from tenfold.spec import PrunerSpec
from tenfold_service.engine.objective import Losses
from tenfold_service.engine.pruners import Pruner, Rungs, make_pruner, make_rungs
from tenfold_service.engine.pruners.pareto import ByParetoRank
from tenfold_service.engine.pruners.sparing import Sparing
from tenfold_service.engine.samplers import History, Observation
from tenfold_service.engine.samplers.tracking import IncrementalView

_RESERVES = 2
_LEADERS = 3
_RECENT_REPORTS = 3
_MAX_POINTS = 500
"""With several objectives, a trial is ranked among at most this many peers, the latest."""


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
        """The final loss and number of each feasible trial, best first."""
        self._further: dict[int, RungTable] = defaultdict(lambda: RungTable(rungs))
        """A table for each objective after the first."""

    def record(self, trial: Observation) -> None:
        """Take in a trial."""
        for index, (loss, curve) in enumerate(trial.further):
            self._further[index].record(replace(trial, loss=loss, curve=curve, further=()))
        if (final := self._finals.pop(trial.number, None)) is not None:
            self.ranking.remove((final, trial.number))
        if trial.loss is not None and not trial.excess:
            self._finals[trial.number] = trial.loss
            insort(self.ranking, (trial.loss, trial.number))
        (self._running.add if trial.state == "pending" else self._running.discard)(trial.number)
        curve = trial.curve if _sets_the_bar(trial) else ()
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
        if (own := self.losses[number].get(rung)) is not None:
            del losses[bisect_left(losses, own)]
        return losses

    def points(self, number: int, rung: int) -> list[Losses]:
        """The other trials' losses in every objective at a rung."""
        others = (n for n in reversed(self.losses) if n != number and rung in self.losses[n])
        tables = self, *self._further.values()
        return [tuple(t.losses[n][rung] for t in tables) for n in islice(others, _MAX_POINTS)]

    def is_reserve(self, trial: Observation, rung: int, peers: Sequence[float]) -> bool:
        """A rule that spares the two leading running trials, until some trial is complete."""
        if self.ranking:
            return False
        loss = self.losses[trial.number].get(rung, trial.latest_loss)
        return sum(self.losses[n].get(rung, loss) < loss for n in self._running) < _RESERVES


def _sets_the_bar(trial: Observation) -> bool:
    """Whether others are compared with a trial: not if it has failed, or may be infeasible.

    A pruned trial counts even without its constrained metrics, since it fell behind one that had
    them. Otherwise only the survivors would be left as peers.
    """
    may_break = trial.excess or (None in trial.bounded and trial.state != "pruned")
    return trial.state not in ("failed", "lost") and not may_break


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
        if history.trials[number].further:
            reports = _RECENT_REPORTS if self._spec.type == "median" else 1
            pruner = ByParetoRank(make_pruner(self._spec), table.points, reports)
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
