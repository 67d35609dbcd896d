"""Changing a space: other ranges and choices, and parameters that past trials did not search."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from tenfold.errors import InvalidInput, near_miss
from tenfold.plan import Plan
from tenfold.space import Parameter, Space, conditioned
from tenfold.spec import ModelSpec
from tenfold.wire import Params, canonical
from tenfold_service.engine import AnyStudy, CrossValidatedStudy
from tenfold_service.engine.records import Trial

PastValue = Callable[[Trial, str], Any]
"""The value that a parameter had in a trial that did not search it, or KeyError."""


def changed_space(path: str, old: Space, given: Mapping[str, Parameter]) -> Space:
    """The old space with the given parameters, less those that applied only to lost values."""
    for name, parameter in given.items():
        if name in old and old[name].type != parameter.type:
            raise InvalidInput(f"{path}.{name}: it is of type {old[name].type}, which stays")
    space: Space = {}
    for name, parameter in old.items():
        when = {p: _allowed(space.get(p), values) for p, values in parameter.when.items()}
        if name in given:
            space[name] = given[name]
        elif all(when.values()):
            space[name] = conditioned(parameter, when)
    return space | dict(given)


def _allowed(parent: Parameter | None, values: list[Any]) -> list[Any]:
    """Those of the values that a parent can still take."""
    allowed = []
    for value in values:
        with suppress(ValueError):
            allowed += [parent.checked(value)] if parent else []
    return allowed


def require_kept(path: str, old: Space, new: Space) -> None:
    """Raise InvalidInput if a whole new space lacks a parameter that could still apply."""
    if missing := changed_space(path, old, new).keys() - new.keys():
        raise InvalidInput(
            f"{path}: {min(missing)} cannot be removed; to fix it, narrow it to one value"
        )


def check_families(plan: Plan, families: Mapping[str, ModelSpec]) -> None:
    """Raise InvalidInput unless each known family keeps its steps and its parameters."""
    for name, family in families.items():
        if (known := plan.models.get(name)) is None:
            continue
        steps = [canonical([step.model_dump() for step in f.steps]) for f in (known, family)]
        if steps[0] != steps[1]:
            raise InvalidInput(
                f"models.{name}.steps: past trials ran other steps; give this family a new name"
            )
        require_kept(f"models.{name}.space", known.space, family.space)


def check_past_values(space: Space, values: Params) -> None:
    """Raise InvalidInput unless each is a choice of its parameter, or a number for a range."""
    for name, value in values.items():
        if (parameter := space.get(name)) is None:
            raise InvalidInput(f"past_values: unknown parameter {name!r}. {near_miss(name, space)}")
        if parameter.type == "categorical" or type(value) not in (int, float):
            try:
                parameter.checked(value)
            except ValueError as error:
                raise InvalidInput(f"past_values.{name}: {error}") from None


def past_params(
    old: AnyStudy, new: AnyStudy, trials: Iterable[Trial]
) -> Iterator[tuple[Trial, Params]]:
    """Each trial to which further parameters apply in the new study, with their past values.

    If one is not known, it raises InvalidInput, unless the trial lacked that parameter before,
    or the space grows from calls, where any trial may lack any parameter.
    """
    past_value = _past_values(old, new)
    for trial in trials:
        params = dict(trial.params)
        for name, parameter in _space_of(new, trial).items():
            if name in params or not parameter.is_active(params):
                continue
            try:
                params[name] = _as_stored(parameter, past_value(trial, name))
            except KeyError:
                before = _space_of(old, trial).get(name)
                if not (old.spec.grows or (before and before.is_active(trial.params))):
                    raise _no_past_value(new, trial, name) from None
        if gained := {name: value for name, value in params.items() if name not in trial.params}:
            yield trial, gained


def _as_stored(parameter: Parameter, value: Any) -> Any:
    """A past value with the type that its parameter gives it, if that can take it."""
    return next(iter(_allowed(parameter, [value])), value)


def is_outside(study: AnyStudy, params: Params) -> bool:
    """Whether a trial has a value that the study's space does not allow."""
    search = study.final
    return any(
        name not in search.space or not _allowed(search.space[name], [value])
        for name, value in search.in_space(params).items()
    )


def _space_of(study: AnyStudy, trial: Trial) -> Space:
    if isinstance(study, CrossValidatedStudy):
        return study.plan.models[trial.params["model"]].space
    return study.final.space


def _past_values(old: AnyStudy, new: AnyStudy) -> PastValue:
    if not isinstance(old, CrossValidatedStudy):
        return lambda trial, name: new.spec.past_values[name]
    from tenfold_ml.pipelines.fixed_values import fixed_values

    known: dict[str, Params] = {}

    def past_value(trial: Trial, name: str) -> Any:
        # Searched numbers change no other setting, so one pipeline serves for many trials.
        key = canonical({n: v for n, v in trial.params.items() if type(v) not in (int, float)})
        if key not in known:
            known[key] = fixed_values(old.plan, trial.params)
        return known[key][name]

    return past_value


def _no_past_value(study: AnyStudy, trial: Trial, name: str) -> InvalidInput:
    if isinstance(study, CrossValidatedStudy):
        return InvalidInput(
            f"models.{trial.params['model']}.space.{name}: the value that trial {trial.number} had "
            "cannot be read from the family's steps. Give this family a new name."
        )
    return InvalidInput(
        f"Trial {trial.number} has no {name}. Say what it was in past trials, as in "
        f"past_values: {{{name}: 0}}, or give it a `when` that no past trial meets."
    )
