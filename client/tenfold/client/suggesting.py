"""`SuggestCalls`: the methods of `Trial` by which an objective names its own parameters."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, SupportsFloat, TypeVar

from pydantic import TypeAdapter, ValidationError

from tenfold.client.values import as_json, as_number
from tenfold.errors import InvalidInput
from tenfold.space import CategoricalParameter, Parameter
from tenfold.trials import Suggestion
from tenfold.wire import Params, canonical, explain

T = TypeVar("T")

_PARAMETER: TypeAdapter[Parameter] = TypeAdapter(Parameter)


class SuggestCalls(ABC):
    """The base of `Trial`, which gives a parameter's value from its name and range.

    A value that came with the trial and fits the call costs no request. For any other, the server
    is asked, so that all folds and attempts of a trial get the same one.
    """

    def __init__(self, given: Suggestion) -> None:
        self.params = dict(given.params)
        self._offered = given.params
        self._inferred = set(given.inferred)
        """The offered parameters that no user declared, which this run may not need."""
        self._is_one_of_several = given.fold is not None
        self._calls: dict[str, Parameter] = {}
        self._used: Params = {}

    @abstractmethod
    def _ask_for(self, name: str, parameter: Parameter) -> Params:
        """Have the server give the parameter a value."""

    def suggest_float(
        self,
        name: str,
        low: SupportsFloat,
        high: SupportsFloat,
        *,
        step: SupportsFloat | None = None,
        log: bool = False,
    ) -> float:
        """Give a real parameter's value, adding the parameter to the study's space if it is new.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value.
            step: Take only low, low + step, and so on.
            log: Whether to search on a log scale.
        """
        low, high = as_number(low, f"{name}: low"), as_number(high, f"{name}: high")
        step = None if step is None else as_number(step, f"{name}: step")
        return float(self._suggest(name, type="float", low=low, high=high, step=step, log=log))

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> int:
        """Give a whole-number parameter's value. The arguments are as for `suggest_float`."""
        low, high, step = (_whole(number, name) for number in (low, high, step))
        return int(self._suggest(name, type="int", low=low, high=high, step=step, log=log))

    def suggest_categorical(self, name: str, choices: Iterable[T]) -> T:
        """Give one of the choices, which may be any objects.

        The study stores a choice that is no JSON value, such as a class, by its name.
        """
        by_text: dict[str, tuple[Any, T]] = {}
        for position, choice in enumerate(choices):
            stored = as_json(choice)
            if isinstance(stored, str) and by_text.get(canonical(stored), (0, choice))[1] != choice:
                stored = f"{stored} {position}"  # two functions of one name
            by_text.setdefault(canonical(stored), (stored, choice))
        value = self._suggest(name, type="categorical", choices=[s for s, _ in by_text.values()])
        return by_text[canonical(value)][1]

    def suggest_uniform(self, name: str, low: float, high: float) -> float:
        """Optuna's older name for `suggest_float`."""
        return self.suggest_float(name, low, high)

    def suggest_loguniform(self, name: str, low: float, high: float) -> float:
        """Optuna's older name for `suggest_float` with `log=True`."""
        return self.suggest_float(name, low, high, log=True)

    def suggest_discrete_uniform(self, name: str, low: float, high: float, q: float) -> float:
        """Optuna's older name for `suggest_float` with `step=q`."""
        return self.suggest_float(name, low, high, step=q)

    def _suggest(self, name: str, **fields: object) -> Any:
        try:
            parameter = _PARAMETER.validate_python(fields)
        except ValidationError as error:
            problems = [{**each, "loc": (name, *each["loc"][1:])} for each in error.errors()]
            raise InvalidInput(explain(problems)) from None
        if (earlier := self._calls.get(name)) is not None:
            if parameter.type != earlier.type or (
                isinstance(parameter, CategoricalParameter) and parameter != earlier
            ):
                raise InvalidInput(f"{name}: this trial already has it, with other values")
            return self._used[name]
        value = self._value(name, parameter)
        if not self._calls:  # from now on `params` lists what was asked for, as Optuna's does
            self.params = {k: v for k, v in self.params.items() if k not in self._inferred}
        self._calls[name] = parameter
        self._used[name] = self.params[name] = value
        return value

    def _value(self, name: str, parameter: Parameter) -> Any:
        with suppress(KeyError, ValueError):
            return parameter.checked(self._offered[name])
        return parameter.checked(self._ask_for(name, parameter)[name])

    def _closing_fields(self) -> dict[str, Any]:
        """What a run's last entry tells the server of these calls.

        It needs them if they may shape the space, or if another run may have moved a value.
        """
        shapes_space = self._inferred or self._calls.keys() - self._offered.keys()
        if not self._calls or not (shapes_space or self._is_one_of_several):
            return {}
        return {"suggest": dict(self._calls), "used": dict(self._used)}


def _whole(number: Any, name: str) -> int:
    with suppress(TypeError):
        return operator.index(number)
    if not (real := as_number(number, name)).is_integer():
        raise InvalidInput(f"{name}: expected a whole number, got {number!r}")
    return int(real)
