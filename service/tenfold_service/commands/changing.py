"""Changing a study while keeping its history: its budget, space, sampler or pruner."""

import math
from typing import Any

from sqlalchemy import Connection

from tenfold.admin import Identity
from tenfold.errors import Conflict, InvalidInput
from tenfold.plan import Plan
from tenfold.spec import StudySpec
from tenfold.studies import StudyChange
from tenfold.wire import parse
from tenfold_service.commands.correcting import NARROWED, Correction, require_correctable
from tenfold_service.commands.sharing import share
from tenfold_service.commands.spaces import changed_space, check_families, check_past_values
from tenfold_service.core import Service
from tenfold_service.engine import AnyStudy, CrossValidatedStudy, make_study
from tenfold_service.engine.defaults import pruner_spec, trial_budget
from tenfold_service.storage import studies
from tenfold_service.storage.studies import not_cross_validated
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
        spec = _changed_spec(old, change)
        plan = _changed_plan(old, spec, change)
        correction = Correction(old, make_study(name, spec, plan)) if _corrects(change) else None
        with cache.edit(name) as (stored, connection):
            if stored is not seen or stored.spec_revision != spec_revision:
                return False
            columns = share(connection, name, change, caller)
            old.reopen()
            if correction:
                correction.apply(stored)
                if plan and correction.narrows and NARROWED not in plan.notes:
                    plan = plan.model_copy(update={"notes": [*plan.notes, NARROWED]})
            stored.flush(connection)
            columns["spec"] = spec.model_dump(mode="json")
            if plan and change.mix_versions:
                plan = _noting_versions(plan, studies.get(connection, name, "versions").versions)
                columns["versions"] = None
            columns["plan"] = plan and plan.model_dump(mode="json")
            _save(connection, name, change, columns)
    return True


def _corrects(change: StudyChange) -> bool:
    """Whether a change bears on which trials are run, and not just on how many."""
    given = [change.space, change.past_values, change.models, change.sampler]
    return any(given) or "pruner" in change.model_fields_set


def _changed_spec(study: AnyStudy, change: StudyChange) -> StudySpec:
    fields: dict[str, Any] = study.spec.model_dump(mode="json")
    fields |= change.model_dump(include={"curves", "fit_timeout", "sampler"}, exclude_none=True)
    if "pruner" in change.model_fields_set:  # null is the default
        fields |= change.model_dump(include={"pruner"})
    fields["past_values"] |= change.past_values or {}
    if _corrects(change):
        require_correctable(study)
    if change.budget:
        fields["budget"] |= change.budget.model_dump(exclude_unset=True)
    if change.space:
        if study.spec.space is None:
            raise InvalidInput("space: a cross-validated study is changed through `models`")
        space = changed_space("space", study.spec.space, change.space)
        fields["space"] = {name: each.model_dump(mode="json") for name, each in space.items()}
        fields["inferred"] = [
            n for n in study.spec.inferred if n in space and n not in change.space
        ]
    if change.models:
        if not isinstance(study, CrossValidatedStudy):
            raise not_cross_validated(study.name)
        check_families(study.plan, change.models)
        models = study.plan.models | change.models
        fields["models"] = {name: model.model_dump(mode="json") for name, model in models.items()}
    spec = parse(StudySpec, fields)
    check_past_values(spec.space or {}, change.past_values or {})
    if change.models and spec.models != study.spec.models:
        _require_budget(study, spec)
    return spec


def _require_budget(study: AnyStudy, spec: StudySpec) -> None:
    for key, used, allowed in [
        ("trials", len(study.final.trials), trial_budget(spec)),
        ("seconds", study.status.elapsed, spec.budget.seconds or math.inf),
    ]:
        if used >= allowed:
            raise Conflict(
                f"The budget of {allowed:g} {key} is used up, so nothing new would be tried. "
                f"Raise budget.{key} in the same request."
            )


def _changed_plan(study: AnyStudy, spec: StudySpec, change: StudyChange) -> Plan | None:
    if not isinstance(study, CrossValidatedStudy):
        return None
    plan = study.plan
    if change.models:
        from tenfold_ml.planning import add_families, check_resource

        plan = add_families(plan, change.models)
        if (resource := pruner_spec(spec).resource) not in ("folds", "rows"):
            check_resource(plan, resource)
    return plan.model_copy(update={"fit_timeout": change.fit_timeout or plan.fit_timeout})


def _noting_versions(plan: Plan, versions: dict[str, str] | None) -> Plan:
    if not versions:
        return plan
    listed = ", ".join(f"{library} {version}" for library, version in versions.items())
    note = f"Library versions were mixed on request: the earlier fits ran on {listed}."
    return plan.model_copy(update={"notes": [*plan.notes, note]})
