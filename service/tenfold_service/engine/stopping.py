"""The rules that end a search early: `budget.target` and `budget.plateau`.

Both are worked out from the trials whenever they are asked, so a search goes on once a limit is
raised, or once the trial that met it is voided.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right, insort
from typing import TYPE_CHECKING

from tenfold.formatting import count_text
from tenfold_service.engine.records import Trial

if TYPE_CHECKING:
    from tenfold_service.engine.search import Search

_OPEN_BEFORE_TARGET = 4


class Stopping(ABC):
    """Whether one search has reached its target, or has stopped improving."""

    def __init__(self, search: "Search") -> None:
        self._search = search

    @abstractmethod
    def record(self, trial: Trial) -> None:
        """Take note of a new or changed trial."""

    @abstractmethod
    def trial_limit(self) -> float:
        """How many trials the search may have, as things stand."""

    @abstractmethod
    def _trials_without_gain(self) -> int:
        """How many trials have ended since the last one that beat the best."""

    def target_reason(self) -> str | None:
        """A sentence that says that the target is reached, if it is."""
        if (best := self._search.best) is None or not self._meets_target(best):
            return None
        target = self._search.spec.budget.target
        return f"Trial {best.number} reached the target of {target:.12g}, with {best.value:.12g}."

    def plateau_reason(self) -> str | None:
        """A sentence that says that the search has stopped improving, if it has."""
        plateau = self._search.spec.budget.plateau
        if plateau is None or (count := self._trials_without_gain()) < plateau:
            return None
        return f"The last {count_text(count, 'trial')} brought no gain (budget.plateau: {plateau})."

    def _meets_target(self, leader: Trial) -> bool:
        target, loss = self._search.spec.budget.target, self._search.objective.loss
        if target is None or leader.value is None:
            return False
        return loss(leader.value) <= loss(target)


class StoppingAsTrialsEnd(Stopping):
    """The rules for an ask/tell search, which takes its trials in the order in which they end."""

    def __init__(self, search: "Search") -> None:
        super().__init__(search)
        self._unread: set[int] = set()
        self._end_of: dict[int, tuple[float, int]] = {}
        self._ends: list[tuple[float, int]] = []
        """When each trial that counts ended, with its number, in order."""

    def record(self, trial: Trial) -> None:
        self._unread.add(trial.number)

    def trial_limit(self) -> float:
        return 0 if self.target_reason() or self.plateau_reason() else math.inf

    def _trials_without_gain(self) -> int:
        search = self._search
        for number in sorted(self._unread):
            if end := self._end_of.pop(number, None):
                del self._ends[bisect_left(self._ends, end)]
            trial = search.trials[number]
            if trial.finished_at is not None and not trial.abandoned:
                self._end_of[number] = trial.finished_at, number
                insort(self._ends, self._end_of[number])
        self._unread.clear()
        # Of the trials that share a point of the front, only the first to end was a gain.
        leaders = sorted((self._end_of[number] for number in search.leaders.numbers), reverse=True)
        firsts = {search.objective.standing(search.trials[end[1]]): end for end in leaders}
        gains = firsts.values()
        return len(self._ends) - (bisect_right(self._ends, max(gains)) if gains else 0)


class StoppingInOrder(Stopping):
    """The rules for a cross-validated search, whose trials must not depend on timing.

    They read trials in the order of their numbers, up to the first open one, and allow a further
    trial only if no result that is still to come could forbid it.
    """

    def __init__(self, search: "Search") -> None:
        super().__init__(search)
        self._read = 0
        self._gains: list[Trial] = []
        """Each trial that beat all those before it."""

    def record(self, trial: Trial) -> None:
        if trial.number < self._read:
            self._read, self._gains = 0, []

    def trial_limit(self) -> float:
        budget, limit = self._search.spec.budget, math.inf
        if budget.plateau is not None:
            limit = budget.plateau - self._trials_without_gain() + self._read
        if budget.target is not None:
            self._read_on()
            first = next((t.number for t in self._gains if self._meets_target(t)), self._read)
            limit = min(limit, first + (budget.parallel or _OPEN_BEFORE_TARGET))
        return limit

    def _trials_without_gain(self) -> int:
        self._read_on()
        return self._read - (self._gains[-1].number + 1 if self._gains else 0)

    def _read_on(self) -> None:
        trials, better = self._search.trials, self._search.objective.better
        while self._read < len(trials) and not (trial := trials[self._read]).is_open:
            if better(trial, self._gains[-1] if self._gains else None) is trial:
                self._gains.append(trial)
            self._read += 1
