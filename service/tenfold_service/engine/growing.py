"""A space that grows from the calls of an objective, such as `trial.suggest_float`.

The sampler proposes a configuration of the space as it is known so far. A run takes the values
that it needs, asks for any others, and says at its end which it used. The sampler is shown what it
proposed, also where a call moved a value into a narrower range: shown the moved value, it would
find the place that it proposed untried, and propose it for ever.
"""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from tenfold.errors import InvalidInput
from tenfold.space import CategoricalParameter, Parameter, conditioned
from tenfold.spec import StudySpec
from tenfold.wire import Params, canonical, parse
from tenfold_ml.spaces.conditions import DrawnParameters, infer_condition
from tenfold_ml.spaces.ranges import Fields, cover
from tenfold_service.engine.records import Trial
from tenfold_service.engine.samplers.dimensions import dimension
from tenfold_service.engine.search import Search

_RECENT_TRIALS = 2_000
_EXAMPLES = 100
"""A condition rests on at most so many recent trials with the parameter, and as many without."""


class GrowingSpace:
    """A study's spec as the calls in one report change it. It is given copies of trials."""

    def __init__(self, searches: Sequence[Search]) -> None:
        self.spec = searches[0].spec
        self._searches = searches

    def answer(self, trial: Trial, calls: Mapping[str, Parameter], *, is_last: bool) -> Params:
        """The trial's value for each call. The space takes in what is new about them.

        A run's last entry brings its result, which no call that has already been used may cost.
        """
        values = {}
        for name, call in calls.items():
            known = (self.spec.space or {}).get(name)
            try:
                self._define(name, call, known)
            except InvalidInput:
                if not is_last:
                    raise
            if not is_last:
                _require_same_value(trial, name, call)
            values[name] = self._value(trial, name, call, known)
        return values

    def keep_used(self, trial: Trial, used: Collection[str]) -> None:
        """Take from a trial the undeclared parameters that its run did not ask for."""
        declared = (self.spec.space or {}).keys() - self.spec.inferred
        kept = declared.union(used)
        if unused := {name: value for name, value in trial.params.items() if name not in kept}:
            trial.proposed = unused | (trial.proposed or {})
            trial.params = {name: value for name, value in trial.params.items() if name in kept}

    def learn_conditions(self, trial: Trial, *, ran_to_end: bool) -> None:
        """Work out again each condition that is at odds with the parameters that a trial used."""
        space, changes = self.spec.space or {}, {}
        for name in self.spec.inferred:
            if space[name].is_active(trial.params) == (is_used := name in trial.params):
                continue
            drawn = self._examples(name, trial, ran_to_end)
            is_drawn = any(name in params for params in drawn.params)
            when = infer_condition(name, space, drawn) if is_drawn else None
            # A condition that is too wide costs the sampler a dimension, and stays until a better
            # one is found. One that is too narrow leaves a parameter to chance.
            if (when or is_used) and (when or {}) != space[name].when:
                changes[name] = conditioned(space[name], when or {}).model_dump()
        if changes:
            self._change(changes)

    def _define(self, name: str, call: Parameter, known: Parameter | None) -> None:
        if known is None:
            if self.spec.sampler.is_grid:
                raise InvalidInput(f"{name} is not in the grid. Add it to the study's `space`.")
            self._change({name: call.model_dump() | {"when": {}}}, new=name)
        elif (known.type == "categorical") != (call.type == "categorical"):
            raise InvalidInput(
                f"{name} is of type {known.type} in this study, so it cannot be {call.type}. "
                "Give the parameter or the study another name."
            )
        elif name in self.spec.inferred:
            old, new = known.model_dump(), call.model_dump()
            wider = old | cover([old, new] if new.get("log") else [new, old])
            if canonical(wider) != canonical(old):
                self._change({name: wider})

    def _change(self, changes: dict[str, Fields], new: str | None = None) -> None:
        space = {name: known.model_dump() for name, known in (self.spec.space or {}).items()}
        space |= changes
        for fields in space.values():  # an int that is now a float can be no parent
            fields["when"] = {
                p: v for p, v in fields["when"].items() if space[p]["type"] != "float"
            }
        inferred = [*self.spec.inferred, *([new] if new else [])]
        others = self.spec.model_dump(mode="json", exclude={"space"})
        self.spec = parse(StudySpec, others | {"space": space, "inferred": inferred})

    def _value(self, trial: Trial, name: str, call: Parameter, known: Parameter | None) -> Any:
        """A value that fits the call, which the trial keeps for its other folds and attempts."""
        given = (trial.proposed or {}) | trial.params
        key = f"{self.spec.seed} {trial.search} {trial.number} {name}".encode()
        unit = int.from_bytes(hashlib.shake_128(key).digest(6)) / 2**48
        if name not in given:
            # Like a declared range, a new one starts at its centre.
            is_first = known is None and self.spec.sampler.type != "random"
            given[name] = dimension(known or call).draw(0.5 if is_first else unit)
        value = _fitted(given[name], call, unit)
        if name not in trial.params or trial.state != "complete":
            if (
                value != given[name]
                and known
                and dimension(known).coordinate(given[name]) is not None
            ):
                trial.proposed = {name: given[name]} | (trial.proposed or {})
            trial.params = trial.params | {name: value}
        return value

    def _examples(self, name: str, current: Trial, ran_to_end: bool) -> DrawnParameters:
        """The latest trials that tell when a parameter is used, in order, and then this one."""
        room, trials = {True: _EXAMPLES, False: _EXAMPLES}, []
        for trial in islice(self._latest_trials(current), _RECENT_TRIALS):
            if trial.state in ("complete", "pruned") and room[name in trial.params]:
                room[name in trial.params] -= 1
                trials.append((trial.params, trial.state == "complete"))
        trials = [*reversed(trials), (current.params, ran_to_end)]
        return DrawnParameters(
            [params for params, _ in trials],
            [index for index, (_, is_complete) in enumerate(trials) if is_complete],
            [index for index, (_, is_complete) in enumerate(trials) if not is_complete],
        )

    def _latest_trials(self, current: Trial) -> Iterator[Trial]:
        """The other trials that clients have run to an end of their own."""
        for trial in chain.from_iterable(reversed(search.trials) for search in self._searches):
            is_current = (trial.search, trial.number) == (current.search, current.number)
            if not is_current and not trial.abandoned:
                yield trial


def why_values_differ(trial: Trial, used: Params) -> str | None:
    """Why a run that took these values is no run of this trial, if another run has moved one."""
    for name, value in used.items():
        known: Any = trial.params.get(name, value)
        are_numbers = all(isinstance(x, int | float) for x in (known, value))
        # A value on a grid of steps is rounded where it is used.
        if known != value and not (are_numbers and math.isclose(known, value, rel_tol=1e-6)):
            return (
                f"It ran with {name} = {canonical(value)}, and another run of the trial with "
                f"{canonical(known)}. All its runs must ask for {name} with the same range."
            )
    return None


def _require_same_value(trial: Trial, name: str, call: Parameter) -> None:
    """Refuse to move a value that has a result: its mean or estimate would mix configurations."""
    has_result = any(each.state == "complete" for each in (trial, *(trial.runs or ())))
    if has_result and name in trial.params:
        try:
            call.checked(trial.params[name])
        except ValueError:
            raise InvalidInput(
                f"it has a result with {name} = {canonical(trial.params[name])}, which this call "
                "does not allow, and all its runs must have the same values. Allow that value "
                "again, or void the trial."
            ) from None


def _fitted(value: Any, call: Parameter, unit: float) -> Any:
    """The value if the call allows it. A number outside the range is reflected into it.

    Reflection keeps neighbouring values together, and piles none up at the range's ends.
    """
    with suppress(ValueError):
        return call.checked(value)
    axis = dimension(call)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if isinstance(call, CategoricalParameter) or not is_number or (call.log and value <= 0):
        return axis.draw(unit)
    low, high, at = (math.log(x) if call.log else x for x in (call.low, call.high, value))
    place = (at - low) / (high - low) if high > low else 0.0
    return axis.value(1 - abs(place % 2 - 1) if math.isfinite(place) else unit)
