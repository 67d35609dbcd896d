"""The values that a trial's pipeline has for the parameters that its family does not search."""

import math
from typing import Any

from tenfold.plan import Plan
from tenfold.wire import Params
from tenfold_ml.pipelines.building import Builder
from tenfold_ml.pipelines.classes import Unbuildable
from tenfold_ml.pipelines.settings import Setting


def fixed_values(plan: Plan, params: Params) -> Params:
    """By `step__parameter`: what the family's steps give, or else the estimators' defaults.

    A value that JSON cannot spell is left out.
    """
    family, model = params["model"], plan.models[params["model"]]
    searched = {name: Setting(name, value) for name, value in params.items() if name != "model"}
    try:
        built = Builder(plan, checking=True).pipeline(family, model, searched).get_params()
    except Unbuildable:
        built = {}
    values = {n: list(v) if isinstance(v, tuple) else v for n, v in built.items() if _is_plain(v)}
    for step in model.steps:
        if step.name not in params:
            values[step.name] = {"class": step.class_, "params": step.params}
            values |= {f"{step.name}__{name}": value for name, value in step.params.items()}
    return values


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, bool | int | str)
