"""One range or list of choices that covers several."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from tenfold.wire import canonical

Fields = dict[str, Any]
"""A parameter as a study file has it."""


def cover(parameters: Sequence[Fields]) -> Fields:
    """The narrowest parameter that takes every value of these, on the scale of the last."""
    if parameters[-1]["type"] == "categorical":
        choices = [choice for parameter in reversed(parameters) for choice in parameter["choices"]]
        return {"type": "categorical", "choices": distinct(choices)}
    kind = "int" if all(each["type"] == "int" for each in parameters) else "float"
    low, high = min(each["low"] for each in parameters), max(each["high"] for each in parameters)
    log = parameters[-1]["log"] and low > 0
    step = None if log else _common_step(parameters, low)
    if kind == "int":
        step = int(step or 1)
    return {"type": kind, "low": low, "high": high, "log": log, "step": step}


def _common_step(parameters: Sequence[Fields], low: float) -> float | None:
    if any(each["step"] is None for each in parameters):
        return None
    gaps = [Fraction(repr(each["step"])) for each in parameters]
    gaps += [Fraction(repr(each["low"])) - Fraction(repr(low)) for each in parameters]
    scale = math.lcm(*(gap.denominator for gap in gaps))
    step = math.gcd(*(int(gap * scale) for gap in gaps)) / scale
    # Steps such as 0.1 and 1/3 share only one too small to mean anything.
    return step if step * 1000 >= min(each["step"] for each in parameters) else None


def distinct(values: list[Any]) -> list[Any]:
    """The JSON values without repeats, in order."""
    return list({canonical(value): value for value in values}.values())
