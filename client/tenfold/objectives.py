"""Constraints on metrics, and the front of a study that has several objectives."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import model_validator

from tenfold.wire import AtMost, Label, Number, Params, Reply, Request

MODEL_BYTES = "model_bytes"
"""In a cross-validated study, the size of a candidate's model file."""
PREDICT_SECONDS = "predict_seconds"
"""In a cross-validated study, the CPU time that a candidate takes to predict 1,000 rows."""
MODEL_COSTS = (MODEL_BYTES, PREDICT_SECONDS)


class Constraint(Request):
    """The range in which a metric must lie. Both ends are allowed values."""

    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> "Constraint":
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both, as in {max: 16}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"`min` ({self.min:g}) is above `max` ({self.max:g})")
        return self

    def __str__(self) -> str:
        ends = (("at least", self.min), ("at most", self.max))
        return " and ".join(f"{words} {end:.12g}" for words, end in ends if end is not None)

    def breach(self, value: float | None) -> str | None:
        """How a value breaks it, in words that follow the metric's name; None if it does not."""
        if value is None:
            return "has no value"
        if self.min is not None and value < self.min:
            return f"is {_apart(value, self.min)}, below its min of {self.min:.12g}"
        if self.max is not None and value > self.max:
            return f"is {_apart(value, self.max)}, above its max of {self.max:.12g}"
        return None


Constraints = Annotated[dict[Label, Constraint], AtMost(100)]


def breaches(constraints: Constraints, metrics: Mapping[str, float | None]) -> list[str]:
    """A clause for each constraint that these metrics break. A missing metric breaks its own."""
    found = {name: each.breach(metrics.get(name)) for name, each in constraints.items()}
    return [f"{name} {breach}" for name, breach in found.items() if breach]


def _apart(value: float, bound: float) -> str:
    """A value in few digits, unless it would then look like the bound."""
    short = f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return short if (float(short) - bound) * (value - bound) > 0 else repr(value)


class FrontTrial(Reply):
    """A feasible trial that no other equals in every objective and beats in one."""

    trial: int
    params: Params
    values: dict[str, float]
    """By objective. With `folds`, each is the mean over the folds."""
    metrics: dict[str, float] = {}
