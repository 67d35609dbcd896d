"""An Optuna study's objectives and constraints, by the names that they get here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from optuna.trial import FrozenTrial

from tenfold_app.optuna_import.source import SourceStudy

METRIC_NAMES = "study:metric_names"
MAX_OBJECTIVES = 4
NAME_LENGTH = 500
_LARGEST = 1e300
"""Stands for infinity, since a metric that is not finite counts as missing."""


@dataclass(frozen=True)
class Goals:
    """What a source study optimizes, and what of that the imported study does."""

    directions: dict[str, str]
    """By objective."""
    chosen: int | None
    """The one objective to optimize; None for all of several."""
    constraints: list[str]
    """The metrics that must be at most 0."""

    @classmethod
    def of(cls, source: SourceStudy, trials: Sequence[FrozenTrial], chosen: int | None) -> "Goals":
        """The goals of a study. `chosen` is the user's choice among several objectives, if any."""
        count = len(source.directions)
        names = [name[:NAME_LENGTH] for name in source.system.get(METRIC_NAMES) or () if name]
        if len(set(names)) != count:
            names = [f"objective_{index}" for index in range(count)]
        constraints = dict.fromkeys(name for trial in trials for name in constraints_of(trial))
        directions = dict(zip(names, source.directions, strict=True))
        return cls(directions, chosen if count > 1 else 0, list(constraints))

    def fields(self) -> dict[str, Any]:
        """The fields of the imported study's spec."""
        fields: dict[str, Any] = {"constraints": {name: {"max": 0} for name in self.constraints}}
        if self.chosen is None:
            return fields | {"objectives": self.directions}
        return fields | {"direction": list(self.directions.values())[self.chosen]}


def constraints_of(trial: FrozenTrial) -> dict[str, float]:
    """A trial's constraint values, as metrics. Only Optuna 5 has a property for them."""
    stored, prefix = trial.system_attrs, "constraints:"
    amounts = {str(index): value for index, value in enumerate(stored.get("constraints") or ())}
    amounts |= {key[len(prefix) :]: stored[key] for key in stored if key.startswith(prefix)}
    return {
        f"constraint.{key}"[:NAME_LENGTH]: min(max(amount, -_LARGEST), _LARGEST)
        for key, amount in amounts.items()
    }
