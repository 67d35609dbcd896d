"""Works out the `if` statements of an objective from which trials drew which parameters.

A condition is accepted only if it parts the trials exactly. Where the trials leave a doubt, the
parameter stays active: an objective can ignore one too many, but fails on one too few.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile
from typing import Any

from tenfold.space import CategoricalParameter, IntParameter, Space
from tenfold.wire import Params

When = dict[str, list[Any]]

_MAX_VALUES = 1_000
"""Of an int parent, which a condition must list one by one."""
_UNLIKELY = 1_000
"""Odds against a threshold parting the trials by chance."""


@dataclass(frozen=True)
class DrawnParameters:
    """Every trial's parameters, and the positions of the complete and the pruned trials."""

    params: list[Params]
    complete: list[int]
    pruned: list[int]


def infer_condition(name: str, space: Space, drawn: DrawnParameters) -> When | None:
    """The condition under which a parameter is drawn, if the trials show one.

    `space` is in order of first use, and some trial must have drawn the parameter.
    """
    before = takewhile(lambda item: item[0] != name, space.items())
    earlier = {other: parameter for other, parameter in before if parameter.type != "float"}
    params = drawn.params
    having = [index for index, each in enumerate(params) if name in each]
    complete = [index for index in drawn.complete if name not in params[index]]
    pruned = [index for index in drawn.pruned if name not in params[index]]
    present = [params[index] for index in having]
    # A trial may also lack a parameter because it was pruned first, or ran before that was added.
    since = [index for index in complete if index > having[0]]
    for lacking in dict.fromkeys(map(tuple, (complete + pruned, complete, since))):
        if lacking and (when := _explain(earlier, present, [params[index] for index in lacking])):
            return when
    return None


def _explain(
    earlier: dict[str, CategoricalParameter | IntParameter],
    present: list[Params],
    absent: list[Params],
) -> When | None:
    """The simplest condition on one or two parents that all `present` meet and no `absent`."""
    parents = [
        _Parent(name, parameter, present, absent)
        for name, parameter in earlier.items()
        if all(name in each for each in present)
    ]
    parents = sorted((p for p in parents if p.is_credible), key=lambda parent: parent.complexity)
    for size in (1, 2):
        for group in combinations(parents, size):
            if len(group[0].rules_out | group[-1].rules_out) == len(absent):
                when, left = {}, set(range(len(absent)))
                for position, parent in enumerate(group):
                    others = group[-1].rules_out if position < size - 1 else set()
                    when[parent.name] = parent.values_without(left - others)
                    left -= parent.ruled_out_by(when[parent.name])
                if all(when.values()):
                    return when
    return None


class _Parent:
    """A parameter that may be another's condition, and how well its value predicts that one."""

    def __init__(
        self,
        name: str,
        parameter: CategoricalParameter | IntParameter,
        present: Sequence[Params],
        absent: Sequence[Params],
    ) -> None:
        self.name = name
        self._parameter = parameter
        self._seen = {self._position(each[name]) for each in present}
        self._absent = [self._position(each[name]) if name in each else None for each in absent]
        self._first, self._last = min(self._seen), max(self._seen)
        self.rules_out = {
            index for index, position in enumerate(self._absent) if not self._admits(position)
        }
        against = {p for p in self._absent if p is not None and not self._admits(p)}
        # With as many values as trials, a parameter tells any two sets of trials apart.
        distinct, trials = len(self._seen | against), len(present) + len(absent)
        threshold = parameter.type == "int" and (
            all(p < self._first for p in against) or all(p > self._last for p in against)
        )
        self.is_credible = bool(against) and (
            distinct <= max(3, 2 * trials / 3)
            or (threshold and math.comb(trials, min(len(present), len(absent), 5)) > _UNLIKELY)
        )
        self.complexity = min(distinct, 4) if threshold else distinct

    def _position(self, value: Any) -> int:
        """A value's index among the parameter's values; -1 if it has another type."""
        if isinstance(self._parameter, CategoricalParameter):
            index = self._parameter.index(value)
            return -1 if index is None else index
        if not isinstance(value, int):
            return -1
        return (value - self._parameter.low) // self._parameter.step

    def _admits(self, position: int | None) -> bool:
        if position is None or self._parameter.type == "categorical":
            return position in self._seen
        return self._first <= position <= self._last

    def values_without(self, absent: set[int]) -> list[Any]:
        """As many values as there can be while these trials stay ruled out; none if too many."""
        banned = {p for index in absent if (p := self._absent[index]) is not None}
        size = self._parameter.size
        if self._parameter.type == "categorical":
            return [self._parameter.value_at(p) for p in range(size) if p not in banned]
        start = max((p + 1 for p in banned if p < self._first), default=0)
        stop = min((p for p in banned if p > self._last), default=size)
        if stop - start > _MAX_VALUES:
            return []
        return [self._parameter.value_at(p) for p in range(start, stop)]

    def ruled_out_by(self, values: list[Any]) -> set[int]:
        """The absent trials that have none of these values."""
        allowed = {self._position(value) for value in values}
        return {index for index, position in enumerate(self._absent) if position not in allowed}
