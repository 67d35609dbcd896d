"""Reading studies and trials, straight from SQL."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import Connection, Select, Table, case, func, select
from sqlalchemy.sql.elements import ColumnElement

from tenfold import limits
from tenfold.errors import NotFound
from tenfold.plan import Plan
from tenfold.spec import StudySpec
from tenfold.studies import StudyInfo, StudyKind, StudyPage, StudyState
from tenfold.trials import TrialDetail, TrialInfo, TrialPage, TrialState
from tenfold.wire import Count, Label, Number
from tenfold_ml.compatibility import required_modules
from tenfold_service.engine.defaults import trial_budget
from tenfold_service.engine.records import Trial
from tenfold_service.queries.pages import PageQuery, page_of
from tenfold_service.queries.text_search import has_words
from tenfold_service.queries.views import study_summary, trial_detail, trial_info
from tenfold_service.storage import jobs, schema, sharing, studies, trials
from tenfold_service.storage.database import Database
from tenfold_service.storage.paging import fetch_page
from tenfold_service.storage.requirements import worker_notice

_BULKY = ("first_spec", "spec", "plan", "result")


class StudyQuery(PageQuery):
    """The filters and order of a list of studies."""

    state: list[StudyState] = []
    kind: StudyKind | None = None
    owner: Label | None = None
    tag: Annotated[list[Label], Field(max_length=limits.TAGS)] = []
    """Only studies that have all of these tags."""
    search: Label | None = None
    """Words to find in the name or description, whatever their letter case and accents."""
    order_by: Literal[
        "created_at",
        "-created_at",
        "name",
        "-name",
        "state",
        "-state",
        "owner",
        "-owner",
        "progress",
        "-progress",
        "best_value",
        "-best_value",
    ] = "-created_at"


class TrialQuery(PageQuery):
    """The filters and order of a list of trials."""

    search: Count = 0
    """0 for the final search; k + 1 for the one inside outer fold k."""
    state: list[TrialState] = []
    worker: Label | None = None
    min_value: Number | None = None
    max_value: Number | None = None
    feasible: bool | None = None
    """Only the complete trials that meet the study's constraints or, if false, that break one."""
    changed_since: Annotated[int, Field(ge=0, le=limits.INTEGER)] | None = None
    """Only trials changed after this `revision` of an earlier reply."""
    order_by: (
        Literal[
            "number",
            "-number",
            "value",
            "-value",
            "finished_at",
            "-finished_at",
            "revision",
            "-revision",
        ]
        | None
    ) = None
    """By default `number`, or `revision` with `changed_since`. Trials with no value come last."""
    curves: bool = False
    """Give each trial its `curve`."""


def get_study(database: Database, name: str) -> StudyInfo:
    """One study in full."""
    with database.read() as connection:
        row = studies.get(connection, name)
        plan = row.plan and Plan.model_validate(row.plan)
        notice, blocked = None, False
        if plan and (row.state == "running" or row.refits):
            alive = jobs.alive(connection, time.time())
            notice, blocked = worker_notice(name, required_modules(plan), row.versions, alive)
    spec = StudySpec.model_validate(row.spec)
    full: dict[str, Any] = {"spec": spec, "plan": plan, "versions": row.versions or {}}
    full |= {"notice": notice, "blocked_by_versions": blocked}
    full["max_trials"] = None if (most := trial_budget(spec)) == math.inf else most
    return StudyInfo.model_validate(dict(study_summary(row)) | full)


def state_of(database: Database, name: str) -> str:
    """A study's state alone."""
    with database.read() as connection:
        return str(studies.get(connection, name, "state").state)


def list_studies(database: Database, query: StudyQuery) -> StudyPage:
    """A page of studies."""
    table = schema.studies
    has_objectives = table.c.dataset_id.is_(None) & table.c.metric.is_not(None)
    spec = case((has_objectives, table.c.spec)).label("spec")
    rows = select(*(column for column in table.c if column.name not in _BULKY), spec)
    if query.state:
        rows = rows.where(table.c.state.in_(query.state))
    if query.kind:
        rows = rows.where(table.c.dataset_id.is_(None) == (query.kind == "ask_tell"))
    rows = rows.where(*sharing.has_tags(query.tag))
    if query.owner:
        rows = rows.where(table.c.owner == query.owner)
    if query.search:
        rows = rows.where(has_words(query.search, table.c.name, table.c.description))
    column, descending = _order(table, query.order_by)
    if column is table.c.name or column is table.c.owner:
        rows = rows.add_columns(column := func.lower(column).label("sort_key"))
    with database.read() as connection:
        page, token = page_of(connection, rows, table.c.id, query, (column, descending))
        total = connection.scalar(rows.with_only_columns(func.count(table.c.id)))
    return StudyPage(studies=list(map(study_summary, page)), next_page_token=token, total=total)


def list_trials(database: Database, name: str, query: TrialQuery) -> TrialPage:
    """A page of one search's trials."""
    table, after = schema.trials, query.position()
    order = _order(
        table, query.order_by or ("number" if query.changed_since is None else "revision")
    )
    with database.read() as connection:
        # Read first, and carried through the pages: a change is then sent twice, never missed.
        study_id, revision = studies.get(connection, name, "id", "revision")
        revision = after.pop() if after else revision
        rows, last = fetch_page(
            connection, _matching(study_id, query), order, table.c.number, after, query.page_size
        )
        found = [Trial(*row) for row in rows]
        shown: Sequence[TrialInfo] = (
            _with_curves(connection, study_id, query.search, found)
            if query.curves
            else [trial_info(trial) for trial in found]
        )
    token = query.token_for(*last, revision) if last else None
    return TrialPage.model_construct(trials=list(shown), next_page_token=token, revision=revision)


def get_trial(database: Database, name: str, search: int, number: int) -> TrialDetail:
    """One trial with its curves and logs."""
    with database.read() as connection:
        study_id = studies.get(connection, name, "id").id
        if (trial := trials.get(connection, study_id, search, number)) is None:
            where = f" in search {search}" if search else ""
            raise NotFound(f"{name} has no trial {number}{where}.")
        points = list(trials.curves(connection, study_id, search, [number]))
        return trial_detail(trial, points, trials.logs_of(connection, study_id, search, number))


def _order(table: Table, order_by: str) -> tuple[ColumnElement[Any], bool]:
    return table.c[order_by.lstrip("-")], order_by.startswith("-")


def _matching(study_id: int, query: TrialQuery) -> Select[*tuple[Any, ...]]:
    columns = schema.trials.c
    conditions = [columns.study_id == study_id, columns.search == query.search]
    if query.state:
        conditions.append(columns.state.in_(query.state))
    if query.worker:
        conditions.append(columns.worker == query.worker)
    if query.min_value is not None:
        conditions.append(columns.value >= query.min_value)
    if query.max_value is not None:
        conditions.append(columns.value <= query.max_value)
    if query.feasible is not None:
        meets = func.coalesce(columns.feasible, True)
        conditions += [columns.state == "complete", meets == query.feasible]
    if query.changed_since is not None:
        conditions.append(columns.revision > query.changed_since)
    return select(*trials.COLUMNS).where(*conditions)


def _with_curves(
    connection: Connection, study_id: int, search: int, found: Sequence[Trial]
) -> list[TrialDetail]:
    curves = defaultdict(list)
    for point in trials.curves(connection, study_id, search, [trial.number for trial in found]):
        curves[point.number].append(point)
    return [trial_detail(trial, curves[trial.number]) for trial in found]
