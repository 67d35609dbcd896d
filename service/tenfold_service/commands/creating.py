"""Creating studies. A bad one is refused here, not hours later."""

import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from tenfold.datasets import Dataset
from tenfold.errors import Conflict, InvalidInput, NotFound
from tenfold.plan import Plan
from tenfold.spec import CORRECTABLE, DataSpec, StudySpec
from tenfold.wire import canonical
from tenfold_service.commands.read_options import check_read_alike
from tenfold_service.commands.sources import Sources, notes_on, read_sources
from tenfold_service.commands.spaces import check_past_values
from tenfold_service.core import Service
from tenfold_service.engine import make_study
from tenfold_service.engine.defaults import pruner_spec, pruning
from tenfold_service.engine.records import Status
from tenfold_service.storage import sharing, studies
from tenfold_service.storage.studies import AnyRow

_SHARING = {"tags": "tag", "editors": "share"}
"""The fields that do not make a study another one, each with the command that changes it."""


def create_study(
    service: Service, spec: StudySpec, owner: str, key: str | None
) -> tuple[str, bool]:
    """Create a study unless it exists. Returns its name, and whether it is new.

    The same name with another spec is a Conflict.
    """
    name = spec.name or f"study-{key[:12] if key else secrets.token_hex(6)}"
    spec = spec.model_copy(update={"name": name})
    if spec.data and spec.data.read:
        raise InvalidInput("data.read: over HTTP, these options go in the query of the upload")
    if _exists(service, name, spec):
        return name, False
    if spec.space:
        check_past_values(spec.space, spec.past_values)
    plan, folds = _plan(service, spec) if spec.data else (None, None)
    sources = read_sources(service, spec, plan, folds) if spec.start_from else None
    if plan and sources:
        plan.notes += notes_on(spec, plan, sources)
    if not store_study(service, spec, owner, plan, folds, sources):
        return create_study(service, spec, owner, key)  # another request made it meanwhile
    return name, True


def store_study(
    service: Service,
    spec: StudySpec,
    owner: str,
    plan: Plan | None,
    folds: bytes | None,
    sources: Sources | None = None,
) -> bool:
    """Store a named study and set it going; False if the name is taken."""
    assert spec.name is not None
    search, now = make_study(spec.name, spec, plan).final, time.time()
    status = Status(running_since=now, sampler=search.describe_sampler())
    stored_spec = spec.model_dump(mode="json")
    columns: dict[str, Any] = {
        "name": spec.name,
        "owner": owner,
        "editors": spec.editors,
        "tags": spec.tags,
        "description": spec.description,
        "direction": "maximize" if spec.maximizes else "minimize",
        "metric": plan.metric if plan else next(iter(spec.objectives or ()), None),
        "dataset_id": spec.data and spec.data.dataset,
        "created_at": now,
        "first_spec": stored_spec,
        "spec": stored_spec,
        "plan": plan and plan.model_dump(mode="json"),
        "sources": sources and [[vars(each) for each in of_search] for of_search in sources],
    }
    if plan or spec.budget.trials or spec.budget.seconds:
        status.progress = 0.0
    study_id = None
    try:
        with ExitStack() as stack:
            if folds is not None:
                draft = stack.enter_context(service.files.draft())
                draft.write_bytes(folds)
                stack.enter_context(service.files.keeping(draft))
            with service.database.write() as connection:
                if spec.data:  # datasets are deleted under the file store's lock, which is held
                    studies.dataset(connection, spec.data.dataset)
                created = studies.create(connection, columns, status)
                if spec.tags and created is not None:
                    sharing.index_tags(connection, created, spec.tags)
                if plan and created is not None:
                    studies.attach_file(connection, created, plan.folds_file)
            study_id = created
    finally:
        if folds is not None and study_id is None:
            service.files.collect()
    if study_id is not None and (plan or spec.budget.seconds):
        service.scheduler.wake(spec.name)
    return study_id is not None


def _plan(service: Service, spec: StudySpec) -> tuple[Plan, bytes]:
    # Imported here, so that a server of ask/tell studies need not load scikit-learn's models.
    from tenfold_ml.planning import check_resource, plan_study
    from tenfold_ml.tables import load_table

    assert spec.data is not None
    try:
        with service.database.read() as connection:
            dataset, _ = studies.dataset(connection, spec.data.dataset)
    except NotFound as error:
        raise InvalidInput(f"data.dataset: {error}") from None
    if not dataset.columns:
        raise InvalidInput("data.dataset: this belongs to a SearchCV and is no table. Upload one.")
    table = load_table(service.files.path(dataset.id), small_integers=True)
    plan, folds = plan_study(spec, table, dataset.id)
    if (resource := pruner_spec(spec).resource) not in ("folds", "rows"):
        check_resource(plan, resource)
    return plan.model_copy(update={"notes": [*dataset.notes, *plan.notes]}), folds


def _exists(service: Service, name: str, spec: StudySpec) -> bool:
    """Whether this very study exists, as it was created or as it has been changed since."""
    with service.database.read() as connection:
        row: AnyRow | None = studies.find(connection, name, "spec", "first_spec")
        if row is None:
            return False
        if spec.data and (stored := row.spec.get("data")):
            ids = stored["dataset"], spec.data.dataset
            check_read_alike(name, *(studies.dataset(connection, each)[0] for each in ids))

        def meaning(of: StudySpec) -> dict[str, Any]:
            fields = of.model_dump(mode="json", exclude={*_SHARING})
            fields |= {"direction": "maximize" if of.maximizes else "minimize"}
            fields |= {"pruner": pruning(of)}
            # Their order counts, since a tuple of values is read by it.
            fields |= {"objectives": list((of.objectives or {}).items())}
            if of.data:
                dataset, _ = studies.dataset(connection, of.data.dataset)
                fields["data"] |= _data_meaning(of.data, dataset)
            return fields

        sent = meaning(spec)
        now, first = (meaning(StudySpec.model_validate(s)) for s in (row.spec, row.first_spec))
    if canonical(sent) in (canonical(now), canonical(first)):
        _require_same_sharing(name, spec, row)
        return True
    shown = "; ".join(list(_differences("", now, sent))[:10])
    differing = {key for key in sent if canonical(sent[key]) != canonical(now[key])}
    way = "Use another name"
    if differing <= {*CORRECTABLE, "budget"}:
        way += ", or change this study with `study.change` or `tenfold change`"
    raise Conflict(f"A study named {name} exists with another spec: {shown}. {way}.")


def _require_same_sharing(name: str, spec: StudySpec, row: AnyRow) -> None:
    """Raise Conflict for tags or editors that the study has neither now nor at first."""
    for key, command in _SHARING.items():
        sent, now = {*getattr(spec, key)}, row.spec.get(key, [])
        if sent and sent not in ({*now}, {*row.first_spec.get(key, [])}):
            raise Conflict(
                f"A study named {name} exists with other {key}: {canonical(now)[:200]}. Leave "
                f"them out, or change them with `tenfold {command}` or a PATCH."
            )


def _data_meaning(data: DataSpec, dataset: Dataset) -> dict[str, Any]:
    """The fields of `data` that can be written in several ways, each in one form."""
    from tenfold_ml.problem import means_no_column

    columns = [column.name for column in dataset.columns]
    roles = {"groups": data.groups, "time": data.time}
    unset = {role: None for role, name in roles.items() if name and means_no_column(name, columns)}
    # The same values are the same data, however the file was saved.
    return {"dataset": dataset.digest, **unset}


def _differences(path: str, stored: Any, sent: Any) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(sent, dict):
        for key in stored | sent:
            yield from _differences(f"{path}.{key}".lstrip("."), stored.get(key), sent.get(key))
    elif canonical(stored) != canonical(sent):
        yield f"{path} is {canonical(stored)[:200]} there and {canonical(sent)[:200]} here"
