"""Imports one study, or what it has gained since the last import."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from tenfold import limits
from tenfold.client import Client, Study
from tenfold.client.values import to_json
from tenfold.errors import Conflict, Forbidden, InvalidInput, TooLarge
from tenfold.formatting import list_text
from tenfold.space import Space
from tenfold.trials import TrialInfo
from tenfold.wire import canonical
from tenfold_app.optuna_import import targets
from tenfold_app.optuna_import.goals import MAX_OBJECTIVES, METRIC_NAMES, Goals
from tenfold_app.optuna_import.notes import Notes
from tenfold_app.optuna_import.source import SourceStudy
from tenfold_app.optuna_import.spaces import infer_space, widened
from tenfold_app.optuna_import.trials import NUMBER, UNFINISHED, TrialConverter

_BATCH_BYTES = 2**20
"""Small enough that no batch of curves passes the limit on lists in a request."""
_OUTCOMES = {"value", "values", "error", "pruned"}
_UNDERSTOOD = re.compile(rf"fixed_params|fail_reason|constraints(:.*)?|{METRIC_NAMES}")


@dataclass(frozen=True)
class ImportOptions:
    """The user's choices for an import: the sampler, the pruner, and which objective to keep."""

    sampler: str = "auto"
    pruner: str | None = None
    objective: int | None = None


@dataclass
class ImportResult:
    """The result of importing one study."""

    source: str
    name: str | None = None
    """None if it was not imported."""
    trials: int = 0
    """In the source."""
    added: int = 0
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    """Why the import stopped short. A study that has no counterpart has a note instead."""


def import_study(
    client: Client, source: SourceStudy, trials: Sequence[FrozenTrial], options: ImportOptions
) -> ImportResult:
    """Import one study. An error is put in the result, so that other studies can go on."""
    result, notes = ImportResult(source.name, trials=len(trials)), Notes()
    objectives = len(source.directions)
    if not any(trial.params for trial in trials):
        notes.add("No trial has drawn a parameter yet, so its space is unknown.")
    elif objectives > MAX_OBJECTIVES and options.objective is None:
        notes.add(
            f"It has {objectives} objectives, and a study here has at most {MAX_OBJECTIVES}. "
            f"Choose one with --objective 0 to {objectives - 1}; the others are kept as metrics."
        )
    elif 1 < objectives <= (options.objective or 0):
        notes.add(f"It has {objectives} objectives, so --objective can be 0 to {objectives - 1}.")
    else:
        try:
            _Import(client, source, trials, options, notes).run(result)
        except (InvalidInput, Conflict, Forbidden, TooLarge) as error:
            result.error = str(error)
    result.notes = notes.lines()
    return result


class _Import:
    def __init__(
        self,
        client: Client,
        source: SourceStudy,
        trials: Sequence[FrozenTrial],
        options: ImportOptions,
        notes: Notes,
    ) -> None:
        self._client = client
        self._source = source
        self._trials = trials
        self._options = options
        self._notes = notes
        self._goals = Goals.of(source, trials, options.objective)
        self._objective = self._goals.chosen

    def run(self, result: ImportResult) -> None:
        source, notes = self._source, self._notes
        destination = targets.find_destination(self._client, source, self._trials, self._objective)
        if destination.name != source.name:
            cause = "Another study has its name."
            if not targets.is_valid(source.name):
                cause = "A name has up to 128 letters, digits and . _ -."
            notes.add(f"{cause} It is {destination.name} here.")
        finished = {
            t.attributes[NUMBER] for t in destination.imported if UNFINISHED not in t.attributes
        }
        stand_ins = {
            t.attributes[NUMBER]: t for t in destination.imported if UNFINISHED in t.attributes
        }
        missing = [
            trial
            for trial in self._trials
            if trial.number not in finished
            and (trial.state.is_finished() or trial.number not in stand_ins)
        ]
        study = destination.study or self._create(destination.name)
        result.name = study.name
        if destination.study:
            self._update(study, widen=bool(missing))
        self._note_what_stays_behind(missing)
        spec = study.info().spec
        goals = replace(self._goals, constraints=list(spec.constraints))
        if spec.objectives:  # The source may have named its objectives since the first import.
            goals = replace(goals, directions=dict(spec.objectives))
        converter = TrialConverter(spec.space or {}, goals, notes)
        converted = (_keyed(converter.convert(t), stand_ins.get(t.number)) for t in missing)
        for batch in _batches(converted):
            result.added += self._add(study, batch)

    def _create(self, name: str) -> Study:
        space, pruner = infer_space(self._trials, self._notes), self._pruner()
        study = self._client.create_study(
            name=name,
            description=targets.description(self._source, self._objective, self._notes),
            **self._goals.fields(),
            space=space,
            sampler=self._options.sampler,
            pruner=pruner,
        )
        self._notes.add(
            "Optuna stores no sampler or pruner. The study goes on with "
            f"--sampler {self._options.sampler} and --pruner {pruner['type']}."
        )
        return study

    def _pruner(self) -> dict[str, Any]:
        curves = [trial for trial in self._trials if trial.intermediate_values]
        was_pruned = any(trial.state == TrialState.PRUNED for trial in curves)
        usual = (
            "hyperband" if self._options.sampler == "bohb" else "median" if was_pruned else "none"
        )
        if (kind := self._options.pruner or usual) != "hyperband":
            return {"type": kind}
        if not curves:
            raise InvalidInput("hyperband needs the last step, and no trial has reported any.")
        return {"type": kind, "max_step": max(max(trial.intermediate_values) for trial in curves)}

    def _update(self, study: Study, *, widen: bool) -> None:
        spec = study.info().spec
        text = targets.description(self._source, self._objective, Notes())
        if text != spec.description and targets.is_unedited(
            spec.description, self._source, self._objective
        ):
            study.change(
                description=targets.description(self._source, self._objective, self._notes)
            )
        if widen and spec.space:
            self._widen(study, spec.space)

    def _widen(self, study: Study, stored: Space) -> None:
        """Widen the study's space to cover the new trials.

        It changes one parameter at a time, parents first, so that one refusal does not stop the
        rest.
        """
        found = infer_space(self._trials, Notes())
        for name, parameter in widened(stored, found, self._notes).items():
            try:
                study.change(space={name: parameter})
            except (InvalidInput, Conflict):
                if name in stored and self._widen_range(study, name, parameter, stored):
                    continue
                self._notes.add(
                    f"{name} is new or has changed in a way that the study cannot follow. Imported "
                    "trials keep its values, but new ones are drawn from the space as it was."
                )
            else:
                self._notes.add(f"{name} was {'widened' if name in stored else 'added'}.")

    def _widen_range(self, study: Study, name: str, parameter: dict[str, Any], old: Space) -> bool:
        try:
            study.change(space={name: parameter | {"when": old[name].when}})
        except (InvalidInput, Conflict):
            return False
        self._notes.add(f"{name} covers its values in Optuna, but keeps its earlier condition.")
        return True

    def _note_what_stays_behind(self, missing: Sequence[FrozenTrial]) -> None:
        if not missing:
            return
        names = list(self._goals.directions)
        if self._objective is None:
            self._notes.add(f"Its objectives are {list_text(names)}.")
        elif len(names) > 1:
            self._notes.add(f"It optimizes {names[self._objective]}. Every objective is a metric.")
        elif METRIC_NAMES in self._source.system:
            self._notes.add(f"The name of its value, {names[0]!r}, has no place here.")
        if constraints := self._goals.constraints:
            self._notes.add(f"Its constraints are metrics of at most 0: {list_text(constraints)}.")
        keys = {key for trial in missing for key in trial.system_attrs} | set(self._source.system)
        if kinds := {re.split(r":|_\d", key)[0] for key in keys if not _UNDERSTOOD.fullmatch(key)}:
            self._notes.add(
                f"Optuna's system attributes are left out: {list_text(sorted(kinds), 20)}."
            )

    def _add(self, study: Study, batch: list[dict[str, Any]]) -> int:
        try:
            return len(study.add_trials(batch))
        except Conflict as refusal:  # results are always taken, but a queued trial needs budget
            results = [each for each in batch if each.keys() & _OUTCOMES]
            for number in {each["attributes"][NUMBER] for each in batch}.difference(
                each["attributes"][NUMBER] for each in results
            ):
                self._notes.add(f"not queued. {refusal}", number)
            return len(study.add_trials(results))


def _keyed(fields: dict[str, Any], stand_in: TrialInfo | None) -> dict[str, Any]:
    """A trial's fields with its idempotency key.

    A result replaces its own queued trial, if that has not run here.
    """
    unfinished = UNFINISHED in fields["attributes"] or (
        stand_in is not None
        and (stand_in.state, stand_in.attempt) == ("queued", 0)
        and canonical(stand_in.params) == canonical(fields["params"])
    )
    return fields | {"key": f"optuna:{fields['attributes'][NUMBER]}:{'open' if unfinished else ''}"}


def _batches(trials: Iterator[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    size = 0
    for trial in trials:
        length = len(to_json(trial))
        if batch and (size + length > _BATCH_BYTES or len(batch) == limits.BATCH):
            yield batch
            batch, size = [], 0
        batch.append(trial)
        size += length
    if batch:
        yield batch
