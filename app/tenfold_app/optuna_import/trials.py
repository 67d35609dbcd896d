"""One of Optuna's trials as one of Tenfold's."""

import math
from random import Random
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from tenfold import limits
from tenfold.client.values import as_json
from tenfold.errors import InvalidInput
from tenfold.space import Space, check_params
from tenfold.wire import Params, canonical
from tenfold_app.optuna_import.goals import NAME_LENGTH, Goals, constraints_of
from tenfold_app.optuna_import.notes import Notes
from tenfold_service.engine.samplers.dimensions import dimension

NUMBER = "optuna.number"
"""The attribute that holds a trial's number in the source."""
UNFINISHED = "optuna.state"
"""The attribute of a trial that was waiting or running when it was imported."""

_DEEPEST = limits.NESTING - 8


class TrialConverter:
    """Converts Optuna's trials. What Tenfold has no field for goes into `optuna.*` attributes."""

    def __init__(self, space: Space, goals: Goals, notes: Notes) -> None:
        """`goals` has the constraints that the imported study has."""
        self._space = space
        self._goals = goals
        self._notes = notes

    def convert(self, trial: FrozenTrial) -> dict[str, Any]:
        """The fields of the NewTrial for one of Optuna's, apart from its key."""
        fields: dict[str, Any] = {"attributes": {NUMBER: trial.number}, "metrics": {}}
        if trial.state.is_finished():
            self._finished(trial, fields)
        else:
            self._unfinished(trial, fields)
        if as_json(trial.user_attrs) != trial.user_attrs:
            self._note(trial, "attribute values that JSON lacks, such as NaN, are now text.")
        fields["attributes"] = self._fitting(
            trial, as_json(trial.user_attrs | fields["attributes"])
        )
        return fields

    def _note(self, trial: FrozenTrial, text: str) -> None:
        self._notes.add(text, trial.number)

    def _finished(self, trial: FrozenTrial, fields: dict[str, Any]) -> None:
        params = as_json(trial.params)
        try:
            fields["params"] = check_params(self._space, params)
        except InvalidInput:
            fields |= {"params": params, "as_is": True}
            if trial.state == TrialState.COMPLETE:
                self._note(
                    trial, "the parameters do not match the space, and are kept as they are."
                )
        for field, moment in (
            ("started_at", trial.datetime_start),
            ("finished_at", trial.datetime_complete),
        ):
            fields[field] = moment and moment.astimezone()  # Optuna's times are local
        curve = sorted(trial.intermediate_values.items())
        fields["curve"] = [point for point in curve if _is_storable(*point)]
        if odd := [point for point in curve if not _is_storable(*point)]:
            fields["attributes"]["optuna.curve"] = odd
            self._note(
                trial,
                "points of the curve that are not finite, or past step "
                f"{limits.COUNT:,}, are in the attribute optuna.curve.",
            )
        fields["metrics"] |= constraints_of(trial)
        if trial.state == TrialState.COMPLETE:
            for name in self._goals.constraints:
                if name not in fields["metrics"]:
                    fields["metrics"][name] = 0.0
                    self._note(trial, f"{name} is set to 0, as Optuna takes a missing one as met.")
        self._outcome(trial, fields)

    def _outcome(self, trial: FrozenTrial, fields: dict[str, Any]) -> None:
        goals = self._goals
        named = dict(zip(goals.directions, trial.values or (), strict=False))
        value: Any = named or None
        if named and goals.chosen is not None:
            value = trial.values[goals.chosen]
            fields["metrics"] |= named if len(named) > 1 else {}
        later = [v for name, v in constraints_of(trial).items() if name not in goals.constraints]
        if trial.state == TrialState.PRUNED:
            fields["pruned"] = True
            if value is None or value in trial.intermediate_values.values():
                return
        elif trial.state == TrialState.FAIL or value is None:
            fields["error"] = str(trial.system_attrs.get("fail_reason", "It failed in Optuna."))
        elif not all(map(math.isfinite, named.values() if goals.chosen is None else [value])):
            fields["error"] = f"Its value in Optuna was {value}, which is not a finite number."
            self._note(trial, "failed, as the value is infinite. It is in optuna.value.")
        elif not all(amount <= 0 for amount in later):
            fields["error"] = "It broke a constraint in Optuna."
            self._note(trial, "failed for breaking a constraint that the study here lacks.")
        else:
            fields["values" if goals.chosen is None else "value"] = value
            return
        if value is not None:
            fields["attributes"]["optuna.value"] = value

    def _unfinished(self, trial: FrozenTrial, fields: dict[str, Any]) -> None:
        state = trial.state.name.lower()
        given = as_json(trial.system_attrs.get("fixed_params", {}) | trial.params)
        fields["attributes"][UNFINISHED] = state
        if trial.intermediate_values:
            fields["attributes"]["optuna.curve"] = sorted(trial.intermediate_values.items())
        try:
            params = fields["params"] = self._completed(given, Random(trial.number))
        except InvalidInput as error:
            reason = f"It was {state} in Optuna, and cannot run here: {error}"
            fields |= {"params": given, "as_is": True, "error": reason}
            self._note(trial, f"{state} with values outside the space, and so marked as failed.")
            return
        if trial.state == TrialState.RUNNING:
            self._note(trial, "running in Optuna, and queued here to start again.")
        if params.keys() - given.keys():
            self._note(trial, "queued, with random values for the parameters not yet drawn.")
        if unused := {name: value for name, value in given.items() if name not in params}:
            fields["attributes"]["optuna.unused"] = unused
            self._note(trial, "queued without the values in the attribute optuna.unused.")

    def _completed(self, given: Params, random: Random) -> Params:
        params: Params = {}
        for name, parameter in self._space.items():
            if parameter.is_active(params):
                value = given[name] if name in given else dimension(parameter).draw(random.random())
                try:
                    params[name] = parameter.checked(value)
                except ValueError as error:
                    raise InvalidInput(f"{name}: {error}") from None
        return params

    def _fitting(self, trial: FrozenTrial, attributes: dict[str, Any]) -> dict[str, Any]:
        """The attributes within Tenfold's limits: the largest are left out first."""
        sizes = {name: len(canonical({name: value})) for name, value in attributes.items()}
        kept, room = set(), limits.ATTRIBUTE_BYTES
        for name in sorted(sizes, key=lambda name: (name not in (NUMBER, UNFINISHED), sizes[name])):
            if (
                0 < len(name) <= NAME_LENGTH
                and sizes[name] <= room
                and _is_shallow(attributes[name])
            ):
                kept.add(name)
                room -= sizes[name]
            else:
                self._note(trial, f"the attribute {name[:80]!r} is past the limits, and left out.")
        return {name: value for name, value in attributes.items() if name in kept}


def _is_storable(step: int, value: float) -> bool:
    return 0 <= step <= limits.COUNT and math.isfinite(value)


def _is_shallow(value: Any, depth: int = 0) -> bool:
    if not isinstance(value, dict | list):
        return True
    members = value.values() if isinstance(value, dict) else value
    return depth < _DEEPEST and all(_is_shallow(member, depth + 1) for member in members)
