"""What units have been measured to cost, to size the next jobs by."""

import math
from collections.abc import Hashable

from tenfold.jobs import Unit
from tenfold.plan import Plan
from tenfold_service.storage.records import Trial, UnitOutcome

_SMALL_CELLS = 500_000


class Costs:
    """Mean seconds for a unit. A shared fit is thereby spread over the units that it answered."""

    def __init__(self, plan: Plan) -> None:
        self._unmeasured = None if plan.rows * len(plan.features) <= _SMALL_CELLS else math.inf
        self._totals: dict[Hashable, tuple[float, int]] = {}

    def learn(self, trial: Trial, outcome: UnitOutcome) -> None:
        """Take in a finished unit of a search. A failure says nothing of a fit's cost."""
        if outcome.error is None:
            for kind in _kinds(trial.params["model"], trial.search, trial.number, outcome.key.step):
                seconds, count = self._totals.get(kind, (0.0, 0))
                self._totals[kind] = seconds + outcome.seconds, count + 1

    def of(self, trial: Trial, step: int) -> float | None:
        """From the trial's own other folds if it has any, and otherwise from its family."""
        return self._mean(_kinds(trial.params["model"], trial.search, trial.number, step))

    def to_bundle(self, trial: Trial, step: int) -> float | None:
        """As `of`. On a large table no fit is likely to be quick, so an unmeasured one is inf."""
        seconds = self.of(trial, step)
        return self._unmeasured if seconds is None else seconds

    def of_final(self, unit: Unit) -> float:
        """Infinite for the tasks that are best left to a job of their own."""
        if unit.key.purpose in ("refit", "estimate"):
            return math.inf
        seconds = self._mean(_kinds(unit.params["model"], unit.key.search, unit.key.trial, 0))
        return math.inf if seconds is None else seconds

    def _mean(self, kinds: tuple[Hashable, ...]) -> float | None:
        for kind in kinds:
            if total := self._totals.get(kind):
                return total[0] / total[1]
        return None


def _kinds(family: str, search: int, number: int, step: int) -> tuple[Hashable, ...]:
    return (search, number, step), (family, step)
