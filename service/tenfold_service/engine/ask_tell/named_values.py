"""Results that name their objectives, in the form in which the engine keeps them."""

import math
from typing import TypeVar

from tenfold.errors import InvalidInput, near_miss
from tenfold.formatting import list_text
from tenfold.trials import Entry, NewTrial
from tenfold_service.engine.objective import Objective

Given = TypeVar("Given", Entry, NewTrial)


def with_one_value(objective: Objective, given: Given) -> Given:
    """A result whose `value` is the first of its `values`, and whose `metrics` have them all.

    A constraint named `value` limits the final value, which is then a metric too.
    """
    given = _with_objectives(objective, given)
    if "value" not in objective.constraints or "value" in objective.signs:
        return given
    if "value" in given.metrics:
        raise InvalidInput("the constraint `value` limits the value itself; rename that metric.")
    if given.value is None or (isinstance(given, Entry) and given.step is not None):
        return given
    return given.model_copy(update={"metrics": given.metrics | {"value": given.value}})


def _with_objectives(objective: Objective, given: Given) -> Given:
    names, values = list(objective.signs), given.values
    if not names:
        if values is not None:
            raise InvalidInput("the study has no `objectives`, so give a `value`, not `values`.")
        return given
    wanted = f"give `values`, with a number for each of {list_text(names)}"
    if given.value is not None:
        raise InvalidInput(f"the study has several objectives, so {wanted}.")
    if isinstance(given, NewTrial) and given.curve:
        raise InvalidInput("a `curve` holds one objective, and the study has several.")
    for name in given.metrics.keys() & names:
        if values is None or given.metrics[name] != values.get(name):
            raise InvalidInput(f"{name} is an objective, not one of the `metrics`; {wanted}.")
    if values is None:
        return given
    if unknown := [name for name in values if name not in names]:
        raise InvalidInput(f"{unknown[0]!r} is no objective. {near_miss(unknown[0], names)}")
    if missing := [name for name in names if name not in values]:
        raise InvalidInput(f"`values` lacks {list_text(missing)}; {wanted}.")
    changes = {"values": None, "metrics": given.metrics | values}
    for name, value in values.items():
        if not math.isfinite(value):
            error = f"The value of {name} was {value}, which is not a finite number."
            return given.model_copy(update=changes | {"error": error})
    return given.model_copy(update=changes | {"value": values[names[0]]})
