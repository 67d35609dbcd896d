"""The costs of a classifier's errors, from a study's `costs` to a matrix."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from tenfold.errors import InvalidInput, near_miss
from tenfold.spec import BINARY_ERRORS

_MAX_CLASSES = 100


def cost_matrix(
    costs: Mapping[str, float | Mapping[str, float]],
    classes: Sequence[JsonValue],
    positive: JsonValue,
) -> list[list[float]]:
    """The cost by actual, then predicted class. Unless `costs` names it, an error costs 1."""
    if not 2 <= len(classes) <= _MAX_CLASSES:
        has = f"has {len(classes):,} classes" if classes else "is a regression"
        raise InvalidInput(f"costs: these are for 2 to {_MAX_CLASSES} classes; the target {has}.")
    size = range(len(classes))
    matrix = [[float(actual != predicted) for predicted in size] for actual in size]
    for key, cost in costs.items():
        if isinstance(cost, Mapping):
            for predicted, amount in cost.items():
                matrix[_position(key, classes)][_position(predicted, classes)] = amount
        elif len(classes) == 2 and key in BINARY_ERRORS:
            yes = classes.index(positive)
            actual = yes if key == "false_negative" else 1 - yes
            matrix[actual][1 - actual] = cost
        elif len(classes) == 2:
            raise InvalidInput(
                f"costs: unknown error {key[:80]!r}. {near_miss(key, BINARY_ERRORS)}"
            )
        else:
            matrix[_position(key, classes)] = [
                cost * (each != _position(key, classes)) for each in size
            ]
    for column in size:
        if all(row[column] == min(row) for row in matrix):
            raise InvalidInput(
                "costs: always predicting one class would cost least, whatever the row. An error "
                "must cost more than the right answer."
            )
    return matrix


def _position(name: str, classes: Sequence[JsonValue]) -> int:
    for spell in (str, str.casefold):
        found = [at for at, label in enumerate(classes) if spell(str(label)) == spell(name)]
        if len(found) == 1:
            return found[0]
    hint = near_miss(name, map(str, classes))
    raise InvalidInput(f"costs: the target has no class {name[:80]!r}. {hint}")
