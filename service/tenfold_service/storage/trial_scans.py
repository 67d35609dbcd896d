"""Finds the next trials in an order across studies, at a cost that does not grow with history.

Each sort key has two indexes: one over all studies for each state, and one for each study. The
first serves unless a filter leaves out the studies that come next in it. Then the matching
studies are merged from the second, at one look-up for each.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    FromClause,
    Select,
    and_,
    any_,
    func,
    literal,
    select,
    tuple_,
    union_all,
)

from tenfold_service.engine.records import Trial
from tenfold_service.storage.database import upsert
from tenfold_service.storage.schema import studies, trial_metrics, trials
from tenfold_service.storage.studies import AnyRow
from tenfold_service.storage.trials import COLUMNS

Conditions = Sequence[ColumnElement[bool]]
_Query = Select[*tuple[Any, ...]]

_WINDOW_PAGES = 10
"""How far the index over all studies is read for a filter, before studies are merged instead."""


def index_metrics(
    connection: Connection, study_id: int, changed: Iterable[Trial], metric: str | None
) -> None:
    """Make the ended ones of these trials sortable by each metric. `metric` names their value.

    A row holds only while its trial has the same revision, so none has to be deleted.
    """
    rows = [
        {"study_id": study_id, "search": trial.search, "number": trial.number, "name": name}
        | {"state": trial.state, "value": value, "revision": trial.revision}
        for trial in changed
        if not trial.is_open
        for name, value in (
            (trial.metrics or {}) | ({metric: trial.value} if metric else {})
        ).items()
        if value is not None
    ]
    if rows:
        statement = upsert(connection, trial_metrics)
        latest = {name: statement.excluded[name] for name in ("state", "value", "revision")}
        key = list(trial_metrics.primary_key)
        connection.execute(statement.on_conflict_do_update(index_elements=key, set_=latest), rows)


def same_trial_as_metric() -> ColumnElement[bool]:
    """The condition that a row of `trial_metrics` holds for a row of `trials`."""
    names = ("study_id", "search", "number", "revision")
    return and_(*(trials.c[name] == trial_metrics.c[name] for name in names))


@dataclass(frozen=True)
class Scan:
    """The trials that have a sort key, in its order. Ties go by study, and then by number."""

    key: Column[Any]
    """A column of `trials` or of `trial_metrics`."""
    descending: bool
    prefix: Mapping[str, Any]
    """The `search` and, for a metric, its `name`."""
    states: Sequence[str]
    of_rows: Conditions
    """On the key's table."""
    of_studies: Conditions
    after: Sequence[Any] | None
    """The key, study id and number of the last trial that was read."""

    def next(self, connection: Connection, count: int) -> Sequence[AnyRow]:
        """Up to `count` rows: a Trial's columns, and then `key` and `study_id`."""
        if not self.of_studies:
            return self._load(connection, self._of_all_studies(count), count)
        size = count * _WINDOW_PAGES
        window = self._of_all_studies(size).subquery()
        matching = select(window).join(studies, studies.c.id == window.c.study_id)
        rows = self._load(connection, matching.where(*self.of_studies), count)
        if len(rows) == count or connection.scalar(select(func.count(window.c.key))) != size:
            return rows
        return self._merge_studies(connection, count)

    def _of_all_studies(self, count: int) -> _Query:
        rows = self._rows()
        each = [self._first(rows.where(self._column("state") == s), count) for s in self.states]
        return self._first(
            select(union_all(*(select(q.subquery()) for q in each)).subquery()), count
        )

    def _merge_studies(self, connection: Connection, count: int) -> Sequence[AnyRow]:
        # The concatenation hides the state from the planner, which then takes the study's index.
        rows = self._rows().where(self._column("state").concat("").in_(self.states))
        if self.after:
            rows = rows.where(self._reaches(self.after[0]))

        def in_study(study_id: Any, column: ColumnElement[Any]) -> _Query:
            own = rows.where(self._column("study_id") == study_id).with_only_columns(column)
            return own.order_by(*self._order(self.key, self._column("number"))).correlate(studies)

        # Only the studies whose next trials come first can have a trial on this page.
        first = in_study(studies.c.id, self.key).limit(1).scalar_subquery().label("first")
        order = [column.nulls_last() for column in self._order(first, studies.c.id)]
        query = select(studies.c.id, first).where(*self.of_studies).order_by(*order).limit(count)
        if not (heads := [head for head in connection.execute(query) if head.first is not None]):
            return []
        # The page ends no later than it would with the first study alone, or with the heads alone.
        ends = connection.scalars(in_study(heads[0].id, self.key).offset(count - 1).limit(1))
        if bounds := [*ends, *(head.first for head in heads[count - 1 :])]:
            sign = -1 if self.descending else 1
            end = min(bounds, key=lambda bound: sign * bound)
            rows = rows.where(self.key >= end if self.descending else self.key <= end)
            heads = [head for head in heads if sign * head.first <= sign * end]
        numbers = in_study(studies.c.id, self._column("number")).limit(count).scalar_subquery()
        merged = self._joined(connection, numbers).where(studies.c.id.in_([h.id for h in heads]))
        return self._load(connection, merged, count)

    def _joined(self, connection: Connection, numbers: Any) -> _Query:
        """For each study, the keys of the trials whose numbers a correlated subquery gives."""
        table = self.key.table.alias()
        # SQLite has no LATERAL, and Postgres would run a correlated IN once for each trial.
        is_chosen = (
            table.c.number.in_(numbers)
            if connection.dialect.name == "sqlite"
            else table.c.number == any_(func.array(numbers))
        )
        joined = studies.join(table, and_(table.c.study_id == studies.c.id, is_chosen))
        key = table.c[self.key.name].label("key")
        query = select(key, table.c.study_id, table.c.number).select_from(joined)
        return query.where(*self._has_prefix(table))

    def _rows(self) -> _Query:
        place = self.key, self._column("study_id"), self._column("number")
        rows = select(self.key.label("key"), *place[1:]).where(
            *self._has_prefix(self.key.table), self.key.is_not(None), *self.of_rows
        )
        if self.after:
            here, last = tuple_(*place), tuple_(*map(literal, self.after))
            rows = rows.where(here < last if self.descending else here > last)
        return rows

    def _load(self, connection: Connection, keys: _Query, count: int) -> Sequence[AnyRow]:
        page = self._first(keys, count).subquery()
        is_same = and_(trials.c.study_id == page.c.study_id, trials.c.number == page.c.number)
        query = select(*COLUMNS, page.c.key, page.c.study_id).join_from(page, trials, is_same)
        query = query.where(trials.c.search == self.prefix["search"])
        return connection.execute(query.order_by(*self._order(*page.c))).all()

    def _first(self, keys: _Query, count: int) -> _Query:
        return keys.order_by(*self._order(*keys.selected_columns)).limit(count)

    def _order(self, *columns: ColumnElement[Any]) -> list[Any]:
        return [column.desc() if self.descending else column.asc() for column in columns]

    def _has_prefix(self, table: FromClause) -> Conditions:
        return [table.c[name] == value for name, value in self.prefix.items()]

    def _reaches(self, value: float) -> ColumnElement[bool]:
        return self.key <= value if self.descending else self.key >= value

    def _column(self, name: str) -> ColumnElement[Any]:
        return self.key.table.c[name]
