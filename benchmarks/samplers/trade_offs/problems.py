"""Problems with several objectives or a constraint, made from the tuning suite's functions.

A YAHPO Gym task gives the error, then the seconds of training, then a third cost. The costs come
in their own units or as logarithms, by lot. BBOB functions are paired as in the bbob-biobj suite.
A constrained problem minimises its first value, and limits its second to what a fifth of random
configurations meet.
"""

import copy
import importlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tenfold.spec import StudySpec
from tenfold.wire import Params
from tenfold_service.engine.samplers.encoding import Encoding

_COSTS = {"lcbench": (0, 2), "rbv2_xgboost": (6, 8), "rbv2_ranger": (5, 6), "rbv2_rpart": (6, 8)}
"""For each scenario, the network's outputs that are the second and third values."""
_BBOB = (1, 2, 6, 8, 13, 14, 15, 17, 20, 21)
_FAMILIES = {
    "two": ("lcbench", "lcbench", "rbv2_xgboost", "rbv2_ranger", "rbv2_rpart", "bbob"),
    "three": ("lcbench", "rbv2_xgboost", "rbv2_ranger", "bbob"),
    "constraint": 2 * ("lcbench", "rbv2_xgboost", "bbob") + ("rbv2_ranger", "rbv2_rpart"),
}
SETS = ("development", "confirmation")
KINDS = tuple(_FAMILIES)
_SHORTEST = 1e-3


@dataclass(frozen=True)
class Problem:
    """Functions of one space, of which lower values are better."""

    kind: str
    parts: tuple[str, ...]
    """The suite's names: one YAHPO task, or a BBOB function for each value."""
    logarithmic: bool

    @property
    def name(self) -> str:
        return f"{self.kind}:{'+'.join(self.parts)}{':log' * self.logarithmic}"

    @property
    def trials(self) -> int:
        return 25 if self.kind == "constraint" else 50

    @cached_property
    def _functions(self) -> list[Any]:
        loaded = [importlib.import_module("problems").load(part) for part in self.parts]
        for output in _COSTS.get(self.parts[0].partition("/")[0], ()):
            cost = copy.copy(loaded[0])
            cost._scenario = cost._scenario | {"loss": {"output": output, "offset": 0, "scale": 1}}
            loaded.append(cost)
        return loaded[: 3 if self.kind == "three" else 2]

    @property
    def space(self) -> dict[str, Any]:
        return self._functions[0].space

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding(StudySpec(space=self.space).space)

    def values(self, batch: list[Params]) -> np.ndarray:
        """A row of values for each configuration."""
        values = np.column_stack([each.evaluate_many(batch) for each in self._functions])
        if self.logarithmic:
            values[:, 1:] = np.log(np.maximum(values[:, 1:], _SHORTEST))
        return values

    def values_at(self, rows: np.ndarray) -> np.ndarray:
        return self.values([self.encoding.decode(row) for row in rows])

    @cached_property
    def limit(self) -> float:
        """The constraint's bound."""
        rows = self.encoding.random(2_000, np.random.default_rng(0))
        return float(np.quantile(self.values_at(rows)[:, 1], 0.2))


def draw(which: str) -> list[Problem]:
    """The development or the confirmation problems. No task is used twice, and none is rejected."""
    suite, rng = importlib.import_module("problems"), np.random.default_rng(3450)
    tasks = {}
    for scenario in _COSTS:
        listed = json.loads((suite.DATA / scenario / "scenario.json").read_text())["instances"]
        tasks[scenario] = iter(rng.permutation([f"{scenario}/{task}" for task in listed]).tolist())

    def problem(kind: str, family: str) -> Problem:
        if family != "bbob":
            return Problem(kind, (next(tasks[family]),), bool(rng.integers(2)))
        functions = rng.choice(_BBOB, 3 if kind == "three" else 2, replace=False)
        size = rng.integers(3, 7)
        names = (f"bbob/f{each}-d{size}-i{rng.integers(2, 100)}" for each in functions)
        return Problem(kind, tuple(names), False)

    drawn = {
        name: [problem(kind, family) for kind in KINDS for family in _FAMILIES[kind]]
        for name in SETS
    }
    return drawn[which]


def rounded(values: Any) -> np.ndarray:
    """Numbers to the seven digits with which runs are recorded."""
    return np.vectorize(lambda value: float(f"{value:.7g}"))(values)
