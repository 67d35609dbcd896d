"""Changing a study while keeping its history: budgets, wider spaces, new families."""

import math
from typing import Any

from sqlalchemy import Connection

from tenfold.admin import Identity
from tenfold.errors import Conflict, InvalidInput
from tenfold.plan import Plan
from tenfold.space import CategoricalParameter, Parameter, Space, check_params
from tenfold.spec import ModelSpec, StudySpec
from tenfold.studies import StudyChange
from tenfold.wire import Params, canonical, parse
from tenfold_service.commands.sharing import share
from tenfold_service.core import Service
from tenfold_service.engine import AnyStudy, CrossValidatedStudy, make_study
from tenfold_service.engine.defaults import pruner_spec, trial_budget
from tenfold_service.storage import studies
from tenfold_service.storage.stored_study import not_cross_validated
from tenfold_service.storage.study_cache import StudyCache

_LABELS = {"description", "tags", "editors", "owner"}
"""The fields of a change that have no bearing on trials, and so need none of the history."""


def change_study(service: Service, name: str, change: StudyChange, caller: Identity) -> None:
    """Apply a change whole or not at all. A finished study that now has more to do reopens."""
    if change.model_fields_set <= _LABELS:
        with service.database.write() as connection:
            _save(connection, name, change, share(connection, name, change, caller))
        return
    while not _change_work(service.studies, name, change, caller):
        pass
    with service.studies.edit(name) as (stored, connection):
        stored.advance_if_ask_tell(connection)
    service.scheduler.wake(name)


def _save(connection: Connection, name: str, change: StudyChange, columns: dict[str, Any]) -> None:
    """Lock a study, and store the labels of a change together with these columns."""
    study_id = studies.head(connection, name, lock=True).id
    fields = columns.get("spec") or studies.get(connection, name, "spec").spec
    given = change.model_dump(include=_LABELS - {"owner"}, exclude_none=True)
    spec = parse(StudySpec, fields | given)
    labels = {"spec": spec.model_dump(mode="json"), "description": spec.description}
    studies.save_spec(connection, study_id, columns | labels)


def _change_work(cache: StudyCache, name: str, change: StudyChange, caller: Identity) -> bool:
    """Change what a study runs; False if another server changed its spec meanwhile.

    The checks come before the study's lock, but for the trials that are added while they run.
    """
    with cache.view(name) as seen:
        old, spec_revision = seen.engine, seen.spec_revision
        spec, plan = _changed_spec(old, change), _changed_plan(old, change)
        new = make_study(name, spec, plan)
        new.final.make_sampler()  # refuses a grid that has become too large
        if widens := change.space or change.models:
            _check_history(old, new, [0] * len(old.searches))
        checked = [len(search.trials) for search in old.searches]
        with cache.edit(name) as (stored, connection):
            if stored is not seen or stored.spec_revision != spec_revision:
                return False
            columns = share(connection, name, change, caller)
            if widens:
                _check_history(old, new, checked)
            old.reopen()
            if widens:
                old.final.exhausted = False
            stored.flush(connection)
            columns["spec"] = spec.model_dump(mode="json")
            if plan and change.mix_versions:
                plan = _noting_versions(plan, studies.get(connection, name, "versions").versions)
                columns["versions"] = None
            columns["plan"] = plan and plan.model_dump(mode="json")
            _save(connection, name, change, columns)
    return True


def _changed_spec(study: AnyStudy, change: StudyChange) -> StudySpec:
    fields: dict[str, Any] = study.spec.model_dump(mode="json")
    fields |= change.model_dump(include={"curves", "fit_timeout"}, exclude_none=True)
    if change.budget:
        fields["budget"] |= change.budget.model_dump(exclude_unset=True)
    if change.space:
        if study.spec.space is None:
            raise InvalidInput("space: a cross-validated study is widened through `models`")
        _check_wider("space", study.spec.space, change.space)
        fields["space"] |= change.model_dump(mode="json")["space"]
        fields["inferred"] = [name for name in study.spec.inferred if name not in change.space]
    if change.models:
        if not isinstance(study, CrossValidatedStudy):
            raise not_cross_validated(study.name)
        if study.plan.search_cv:
            raise Conflict(
                f"{study.name} was made by SearchCV. Fit another search with more candidates."
            )
        _check_families(study.plan, change.models)
        models = study.plan.models | change.models
        fields["models"] = {name: model.model_dump(mode="json") for name, model in models.items()}
    spec = parse(StudySpec, fields)
    if change.models and spec.models != study.spec.models:
        drawn, elapsed = len(study.final.trials), study.status.elapsed
        for key, used, allowed in [
            ("trials", drawn, trial_budget(spec)),
            ("seconds", elapsed, spec.budget.seconds or math.inf),
        ]:
            if used >= allowed:
                raise Conflict(
                    f"The budget of {allowed:g} {key} is used up, so nothing new would be tried. "
                    f"Raise budget.{key} in the same request."
                )
    return spec


def _changed_plan(study: AnyStudy, change: StudyChange) -> Plan | None:
    if not isinstance(study, CrossValidatedStudy):
        return None
    plan = study.plan
    if change.models:
        from tenfold_ml.planning import add_families, check_resource

        plan = add_families(plan, change.models)
        if (resource := pruner_spec(study.spec).resource) not in ("folds", "rows"):
            check_resource(plan, resource)
    return plan.model_copy(update={"fit_timeout": change.fit_timeout or plan.fit_timeout})


def _check_families(plan: Plan, families: dict[str, ModelSpec]) -> None:
    for name, family in families.items():
        if (known := plan.models.get(name)) is None:
            continue
        steps = [canonical([step.model_dump() for step in f.steps]) for f in (known, family)]
        if steps[0] != steps[1]:
            raise InvalidInput(
                f"models.{name}.steps: past trials ran other steps; give this family a new name"
            )
        if missing := known.space.keys() - family.space.keys():
            raise InvalidInput(f"models.{name}.space: {min(missing)} cannot be removed")
        _check_wider(f"models.{name}.space", known.space, family.space)


def _noting_versions(plan: Plan, versions: dict[str, str] | None) -> Plan:
    if not versions:
        return plan
    listed = ", ".join(f"{library} {version}" for library, version in versions.items())
    note = f"Library versions were mixed on request: the earlier fits ran on {listed}."
    return plan.model_copy(update={"notes": [*plan.notes, note]})


def _check_wider(path: str, old: Space, new: Space) -> None:
    for name, parameter in new.items():
        if name in old and (problem := _narrowing(old[name], parameter)):
            raise InvalidInput(f"{path}.{name}: {problem}; a space can only be widened")


def _narrowing(old: Parameter, new: Parameter) -> str | None:
    if isinstance(old, CategoricalParameter) and isinstance(new, CategoricalParameter):
        gone = [choice for choice in old.choices if new.index(choice) is None]
        return f"the choice {canonical(gone[0])} is missing" if gone else None
    if old.type == "categorical" or new.type == "categorical" or old.type != new.type:
        return f"it is of type {old.type}"
    if new.low > old.low or new.high < old.high:
        return f"its range is {old.low} to {old.high}"
    try:
        for index in range(min(old.size or 0, 2)):
            new.checked(old.value_at(index))
    except ValueError as error:
        return str(error)
    if old.size is None and new.step:
        return "it has no step"
    return None


def _check_history(old: AnyStudy, new: AnyStudy, checked: list[int]) -> None:
    """Raise InvalidInput if a trial that lies in the old space would not lie in the new one.

    `checked` is how many trials of each search to skip.
    """
    for search, count in zip(old.searches, checked, strict=True):
        for trial in search.trials[count:]:
            problem = _outside_space(new, trial.params)
            if problem and not _outside_space(old, trial.params):
                raise InvalidInput(
                    f"Trial {trial.number} would not lie in the new space ({problem}). A new "
                    "parameter needs a `when` that no past trial meets."
                )


def _outside_space(study: AnyStudy, params: Params) -> InvalidInput | None:
    try:
        check_params(study.final.space, study.final.in_space(params))
    except InvalidInput as error:
        return error
    return None
