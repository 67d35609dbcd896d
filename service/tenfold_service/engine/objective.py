"""What makes one trial better than another: directions, constraints and dominance."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

from tenfold.objectives import breaches
from tenfold.spec import StudySpec
from tenfold_service.engine.records import Trial
from tenfold_service.engine.samplers.base import Criteria

Metrics = Mapping[str, float | None]
Losses = tuple[float, ...]
"""One for each objective."""


class Objective:
    """A study's directions and constraints. The rest of the engine compares losses, lowest first.

    A trial's `value` is its first objective. Named objectives are also kept among its `metrics`,
    so that they have curves, means over folds and constraints as any metric does.
    """

    def __init__(self, spec: StudySpec) -> None:
        self._maximizes = spec.maximizes
        self.signs = {
            name: -1 if direction == "maximize" else 1
            for name, direction in (spec.objectives or {}).items()
        }
        """For each named objective, what turns its value into a loss. Empty if there is one."""
        self.constraints = spec.constraints
        self._bounds = [
            (name, sign, sign * bound)
            for name, constraint in spec.constraints.items()
            for sign, bound in ((-1, constraint.min), (1, constraint.max))
            if bound is not None
        ]
        self.criteria = Criteria(len(self.signs) or 1, tuple(each[2] for each in self._bounds))

    def loss(self, value: float) -> float:
        """A value of the first objective as a loss."""
        return -value if self._maximizes else value

    def losses(self, value: float, metrics: Metrics | None) -> Losses:
        """The loss in each objective, of a result or of a point on a curve."""
        if not self.signs:
            return (self.loss(value),)
        named = cast(Mapping[str, float], metrics)  # a result that lacks one is refused
        return tuple(sign * named[name] for name, sign in self.signs.items())

    def assess(self, trial: Trial) -> None:
        """Write into a trial its named objectives, whether it is feasible and, if not, why."""
        trial.objective_values = trial.feasible = None
        if trial.value is not None and self.signs:
            trial.objective_values = {name: (trial.metrics or {})[name] for name in self.signs}
        if trial.value is not None and self.constraints:
            broken = self.breaches(trial.metrics)
            trial.feasible = not broken
            trial.reason = f"It is infeasible: {'; '.join(broken)}." if broken else None

    def standing(self, trial: Trial) -> Losses | None:
        """The losses of a trial that may lead: one that is complete, and meets every constraint."""
        if trial.value is None or self.breaches(trial.metrics):
            return None
        return self.losses(trial.value, trial.metrics)

    def breaches(self, metrics: Metrics | None) -> list[str]:
        """A clause for each constraint that is broken, or whose metric is missing."""
        return breaches(self.constraints, metrics or {}) if self.constraints else []

    def bounded(self, metrics: Metrics | None) -> tuple[float | None, ...]:
        """For each of `criteria.bounds`, its metric with the bound's sign."""
        found = (((metrics or {}).get(name), sign) for name, sign, _ in self._bounds)
        return tuple(None if value is None else sign * value for value, sign in found)

    def excess(self, metrics: Metrics | None, *, complete: bool) -> float:
        """How far a trial's metrics pass their bounds. See `Observation.excess`."""
        total = 0.0
        for value, bound in zip(self.bounded(metrics), self.criteria.bounds, strict=True):
            if value is None:
                total += math.inf if complete else 0.0
            elif value > bound:
                total += (value - bound) / (abs(bound) or 1.0)
        return total

    def better(self, trial: Trial, other: Trial | None) -> Trial | None:
        """With one objective, the better of two trials that may lead. The earlier wins a tie."""
        ranked = [(at, t.number, t) for t in (trial, other) if t and (at := self.standing(t))]
        return min(ranked, key=lambda each: each[:2])[2] if ranked else None


def pareto_ranks(points: Sequence[Losses]) -> list[int]:
    """0 for the points that none dominates, 1 for those that only these dominate, and so on.

    A point dominates another if it is as good in every objective, and better in one.
    """
    import moocore  # Only studies with several objectives pay for its import.

    ranks = moocore.pareto_rank(points)
    return list((ranks - ranks.min()).tolist())


class Leaders:
    """The trials of a search that no feasible trial beats: the best one, or the front."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._feasible: dict[int, Losses] = {}
        self._contenders: dict[int, Losses] = {}
        """The leaders when they were last asked for, and the feasible trials since."""
        self._numbers: list[int] | None = []

    def record(self, trial: Trial) -> None:
        """Take in a new or changed trial."""
        number, losses = trial.number, self._objective.standing(trial)
        if losses == self._feasible.get(number):
            return
        self._feasible.pop(number, None)
        if number in self._contenders:  # Those that it had beaten are contenders again.
            self._contenders = dict(self._feasible)
        if losses:
            self._feasible[number] = self._contenders[number] = losses
        self._numbers = None

    @property
    def numbers(self) -> list[int]:
        """Their numbers, best first in the first objective. With one objective, one at most."""
        if self._numbers is None:
            found = sorted((losses, number) for number, losses in self._contenders.items())
            if self._objective.signs and found:
                ranks = pareto_ranks([losses for losses, _ in found])
                found = [each for each, rank in zip(found, ranks, strict=True) if not rank]
            else:
                found = found[:1]
            self._contenders = {number: losses for losses, number in found}
            self._numbers = list(self._contenders)
        return self._numbers
