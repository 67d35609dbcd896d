"""The trials of all studies: filtered, in an order or as a feed of changes, a page at a time."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Connection, select

from tenfold import limits
from tenfold.history import HistoryPage, StudyTrial
from tenfold.trials import OPEN_STATES, TrialState
from tenfold.wire import Count, Label, Number
from tenfold_service.engine.records import Trial
from tenfold_service.queries.pages import PageQuery
from tenfold_service.queries.redaction import Redactor
from tenfold_service.queries.views import trial_fields
from tenfold_service.storage import change_feed, sharing
from tenfold_service.storage.database import Database
from tenfold_service.storage.schema import studies, trial_metrics, trials
from tenfold_service.storage.sql_views import SCORES_SINGLE_ROWS
from tenfold_service.storage.studies import AnyRow
from tenfold_service.storage.trial_scans import Scan, has_metric

_Labels = Annotated[list[Label], Field(max_length=limits.TAGS)]
_STATES: tuple[str, ...] = get_args(TrialState)
_ENDED = tuple(state for state in _STATES if state not in OPEN_STATES)
_STATES_WITH = {"created_at": _STATES, "finished_at": _ENDED, "metric": _ENDED}
_STATES_WITH["value"] = ("complete",)
"""For each order, the states in which a trial can have its key."""


class HistoryQuery(PageQuery):
    """The filters and order of the trials of all studies. A time without a zone is in UTC."""

    study: _Labels = []
    """Only trials of any of these studies."""
    tag: _Labels = []
    """Only trials of studies that have all of these tags."""
    owner: Label | None = None
    state: list[TrialState] = []
    worker: Label | None = None
    metric: Label | None = None
    """Only ended trials that have this metric."""
    min_value: Number | None = None
    max_value: Number | None = None
    created_after: datetime | None = None
    created_before: datetime | None = None
    finished_after: datetime | None = None
    finished_before: datetime | None = None
    search: Count = 0
    """0 for each study's final search; k + 1 for the one inside outer fold k."""
    changed_since: Annotated[int, Field(ge=0, le=limits.INTEGER)] | None = None
    """Only trials changed after this `revision` of an earlier reply. Start with 0."""
    order_by: (
        Literal[
            "created_at",
            "-created_at",
            "finished_at",
            "-finished_at",
            "value",
            "-value",
            "metric",
            "-metric",
        ]
        | None
    ) = None
    """By default, the newest first. Trials that have no value or have not ended come last."""

    @model_validator(mode="after")
    def _has_one_order(self) -> "HistoryQuery":
        if self.order_by and self.changed_since is not None:
            raise ValueError("order_by: with `changed_since`, trials come in the order of changes")
        if self.order_by in ("metric", "-metric") and not self.metric:
            raise ValueError("metric: name the metric to order by, as in metric=f1")
        return self


def list_all_trials(database: Database, query: HistoryQuery, *, redact: bool) -> HistoryPage:
    """A page of trials. With `redact`, it holds no cell of a table."""
    after, revision = query.position(), None
    if query.changed_since is not None:
        # Taken first, and carried through the pages: a change is then sent twice, never missed.
        revision = after.pop() if after else change_feed.mark_changes(database)
    with database.snapshot() as connection:
        read = _in_order if revision is None else _changes
        found = list(read(connection, query, after))
        page = found[: query.page_size]
        shown = _shown(connection, [row for row, _ in page], redact)
    carried = [] if revision is None else [revision]
    token = query.token_for(*page[-1][1], *carried) if len(found) > len(page) else None
    return HistoryPage.model_construct(trials=shown, next_page_token=token, revision=revision)


def _changes(
    connection: Connection, query: HistoryQuery, after: list[Any] | None
) -> Iterator[tuple[AnyRow, list[Any]]]:
    """One row more than a page, each with its position."""
    conditions = [trials.c.search == query.search, *_of_trials(query), *_has_metric(query)]
    if query.state:
        conditions.append(trials.c.state.concat("").in_(query.state))  # not by the state's index
    start = after or [query.changed_since, limits.INTEGER, 0]
    count = query.page_size + 1
    for row in change_feed.read(connection, start, conditions, _of_studies(query), count):
        yield row, [row.key, row.revision, row.number]


def _in_order(
    connection: Connection, query: HistoryQuery, after: list[Any] | None
) -> Iterator[tuple[AnyRow, list[Any]]]:
    """One row more than a page, each with its position."""
    ended_only = query.finished_after or query.finished_before
    order = query.order_by or ("-finished_at" if ended_only else "-created_at")
    name, left = order.lstrip("-"), query.page_size + 1
    wanted = set(query.state or _STATES)
    if query.metric or ended_only:
        wanted &= {*_ENDED}
    if query.min_value is not None or query.max_value is not None:
        wanted &= {"complete"}
    parts = [(name, wanted & {*_STATES_WITH[name]}), ("created_at", wanted - {*_STATES_WITH[name]})]
    for part, (key, states) in enumerate(parts):
        if states and left and not (after and after[0] > part):
            resume = after[1:] if after and after[0] == part else None
            scan = _scan(query, key, order.startswith("-"), states, resume)
            for row in scan.next(connection, left):
                left -= 1
                yield row, [part, row.key, row.study_id, row.number]


def _scan(
    query: HistoryQuery, key: str, descending: bool, states: set[str], after: list[Any] | None
) -> Scan:
    prefix: dict[str, Any] = {"search": query.search}
    if key == "metric":
        column, of_trials = trial_metrics.c.value, _of_trials(query)
        prefix["name"] = query.metric
    else:
        column, of_trials = trials.c[key], [*_of_trials(query), *_has_metric(query)]
    return Scan(column, descending, prefix, sorted(states), of_trials, _of_studies(query), after)


def _has_metric(query: HistoryQuery) -> list[ColumnElement[bool]]:
    return [has_metric(query.metric)] if query.metric else []


def _of_trials(query: HistoryQuery) -> list[ColumnElement[bool]]:
    conditions = [trials.c.worker == query.worker] if query.worker else []
    if query.min_value is not None:
        conditions.append(trials.c.value >= query.min_value)
    if query.max_value is not None:
        conditions.append(trials.c.value <= query.max_value)
    for column, start, end in [
        (trials.c.created_at, query.created_after, query.created_before),
        (trials.c.finished_at, query.finished_after, query.finished_before),
    ]:
        conditions += [column >= _seconds(start)] if start else []
        conditions += [column < _seconds(end)] if end else []
    return conditions


def _seconds(moment: datetime) -> float:
    """The lowest stored time that is shown as this one, since replies round to microseconds."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - 5e-7


def _of_studies(query: HistoryQuery) -> list[ColumnElement[bool]]:
    conditions = sharing.has_tags(query.tag)
    if query.study:
        conditions.append(studies.c.name.in_(query.study))
    if query.owner:
        conditions.append(studies.c.owner == query.owner)
    return conditions


def _shown(connection: Connection, rows: Sequence[AnyRow], redact: bool) -> list[StudyTrial]:
    columns = studies.c.id, studies.c.name, studies.c.metric, studies.c.dataset_id
    named = select(*columns, SCORES_SINGLE_ROWS).where(studies.c.id.in_({r.study_id for r in rows}))
    by_id = {study_id: rest for study_id, *rest in connection.execute(named)}
    shown = []
    for row in rows:
        name, metric, dataset_id, by_row = by_id[row.study_id]
        of_study = {"study": name, "study_id": row.study_id, "metric": metric}
        trial = StudyTrial.model_validate(trial_fields(Trial(*row[:-2])) | of_study)
        if redact and dataset_id:
            trial = Redactor(inner_by_row=bool(by_row)).redact(trial)
        shown.append(trial)
    return shown
