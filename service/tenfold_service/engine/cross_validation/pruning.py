"""Pruning in the order of the trials' numbers, so that the workers' speed decides nothing."""

from bisect import insort
from collections.abc import Callable, Sequence

from tenfold_service.engine.records import Trial
from tenfold_service.engine.samplers import Observation
from tenfold_service.engine.search import Search


class EarlierTrials:
    """What the trials before a given one have shown: its peers, and its leader."""

    def __init__(self, search: Search, lookahead: Callable[[], int]) -> None:
        """A sampler that learns proposes trial n once trials 0 to n - `lookahead` have ended."""
        self._search = search
        self._lookahead = lookahead
        self._peers: dict[tuple[tuple[int, ...], int], tuple[list[float], int]] = {}
        """For each bracket and rung: the sorted losses, and how many trials they cover."""
        self._leaders: list[Trial | None] = [None]
        """The best complete trial among the first 0, 1, 2, ... trials."""
        self._firsts: dict[str, int] = {}

    def peers(self, number: int, rung: int, *, in_turn: bool = True) -> Sequence[float]:
        """The sorted losses at a rung of the earlier trials that have the same rungs.

        A trial that broke a constraint at that rung is left out.

        `in_turn` says that every earlier trial has reached the rung or ended. If not, the list has
        only the trials that have been judged there so far.
        """
        search = self._search
        rungs = search.rungs_of(search.trials[number])
        losses, covered = self._peers.get((tuple(rungs), rung), ([], 0))
        if in_turn:
            for earlier in search.trials[covered:number]:
                points = search.curve(earlier.number).points
                point = next((point for point in points if point.step == rung), None)
                is_peer = point and not search.objective.breaches(point.metrics)
                if point and is_peer and search.rungs_of(earlier) == rungs:
                    insort(losses, search.objective.loss(point.value))
            self._peers[tuple(rungs), rung] = losses, max(covered, number)
        return losses

    def is_first_of_family(self, trial: Trial | Observation, *_: object) -> bool:
        """A rule that spares each family's first trial.

        A fold can suit one family and not another. Without a full result from each, a sampler
        would take a family's bad luck on the first fold for its worth, and never come back to it.
        """
        if (family := trial.params["model"]) not in self._firsts:
            trials = self._search.trials
            self._firsts[family] = next(t.number for t in trials if t.params["model"] == family)
        return self._firsts[family] == trial.number

    def leader_before(self, number: int) -> Trial | None:
        """The best trial that the sampler knew of. Later ones may or may not have ended."""
        search, leaders = self._search, self._leaders
        known = max(0, number - self._lookahead() + 1)
        while len(leaders) <= known and not (last := search.trials[len(leaders) - 1]).is_open:
            leaders.append(search.objective.better(last, leaders[-1]))
        return leaders[min(known, len(leaders) - 1)]
