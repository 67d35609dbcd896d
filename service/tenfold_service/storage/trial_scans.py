"""Finds the next trials in an order across studies, at a cost that does not grow with history.

Each sort key has two indexes: one over all studies for each state, and one for each study. The
first serves unless a filter leaves few studies, or leaves out those that come next in it. Then the
matching studies are merged from the second, at one look-up for each.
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
    case,
    func,
    literal,
    literal_column,
    select,
    true,
    tuple_,
    union_all,
)

from tenfold_service.engine.records import Trial
from tenfold_service.storage.bulk import Write
from tenfold_service.storage.schema import studies, trial_metrics, trials
from tenfold_service.storage.studies import AnyRow
from tenfold_service.storage.trials import COLUMNS

Conditions = Sequence[ColumnElement[bool]]
_Query = Select[*tuple[Any, ...]]

_FEW_STUDIES = 20
"""Up to this many matching studies are merged at once."""
_WINDOW_PAGES = 8
"""How far the index over all studies is read for a filter, before studies are merged instead."""


def metric_index(study_id: int, changed: Iterable[Trial], metric: str | None) -> Write:
    """The rows that make the ended trials sortable by each metric. `metric` names their value.

    A row holds only while its trial has the same revision, so none has to be deleted.
    """
    rows = [
        {"study_id": study_id, "search": trial.search, "number": trial.number, "name": name}
        | {"state": trial.state, "value": value, "revision": trial.revision}
        for trial in changed
        if not (trial.is_open or trial.voided)
        for name, value in (
            (trial.metrics or {}) | ({metric: trial.value} if metric else {})
        ).items()
        if value is not None
    ]
    return Write(trial_metrics, rows)


def has_metric(name: str) -> ColumnElement[bool]:
    """The condition on `trials` that a trial has ended with this metric."""
    same = [trials.c[n] == trial_metrics.c[n] for n in ("study_id", "search", "number", "revision")]
    found = select(trial_metrics.c.name).where(trial_metrics.c.name == name, *same)
    return found.correlate(trials).scalar_subquery().is_not(None)


@dataclass(frozen=True)
class Scan:
    """The trials that have a sort key, in its order. Ties go by study, and then by number."""

    key: Column[Any]
    """A column of `trials` or of `trial_metrics`."""
    descending: bool
    prefix: Mapping[str, Any]
    """The `search` and, for a metric, its `name`."""
    states: Sequence[str]
    of_trials: Conditions
    of_studies: Conditions
    after: Sequence[Any] | None
    """The key, study id and number of the last trial that was read."""

    def next(self, connection: Connection, count: int) -> Sequence[AnyRow]:
        """Up to `count` rows: a Trial's columns, and then `key` and `study_id`."""
        if not self.of_studies:
            return self._load(connection, self._of_all_studies(self._rows(), count), count)
        beyond_few = select(studies.c.id).where(*self.of_studies).offset(_FEW_STUDIES).limit(1)
        # A study's own index would be read to its end in search of a rare state.
        if "complete" not in self.states or connection.scalar(beyond_few):
            size = count * _WINDOW_PAGES
            window = self._of_all_studies(self._indexed(), size).subquery()
            rows = self._load(connection, self._wanted_in(window), count)
            if len(rows) == count or connection.scalar(select(func.count(window.c.key))) != size:
                return rows
        return self._merge_studies(connection, count)

    def _wanted_in(self, window: FromClause) -> _Query:
        # Scalar subqueries keep the planner from starting anywhere but at the window.
        study = select(studies.c.id).where(studies.c.id == window.c.study_id, *self.of_studies)
        is_wanted = case((study.scalar_subquery().is_not(None), and_(true(), *self._holds(window))))
        return select(window).where(is_wanted)

    def _of_all_studies(self, rows: _Query, count: int) -> _Query:
        each = [self._first(rows.where(self._column("state") == s), count) for s in self.states]
        merged = union_all(*(select(query.subquery()) for query in each)).subquery()
        return self._first(select(merged), count)

    def _merge_studies(self, connection: Connection, count: int) -> Sequence[AnyRow]:
        # The concatenation hides the state from the planner, which then takes the study's index.
        rows = self._rows().where(self._column("state").concat("").in_(self.states))
        if self.after:
            rows = rows.where(self._reaches(self.after[0]))
        rows = rows.order_by(*self._order(self.key, self._column("number"))).correlate(studies)
        own = rows.where(self._column("study_id") == studies.c.id)

        # Only the studies whose next trials come first can have a trial on this page.
        first = own.with_only_columns(self.key).limit(1).scalar_subquery().label("first")
        order = [column.nulls_last() for column in self._order(first, studies.c.id)]
        query = select(studies.c.id, first).where(*self.of_studies).order_by(*order).limit(count)
        if not (heads := [head for head in connection.execute(query) if head.first is not None]):
            return []
        # The page ends no later than it would with the first study alone, or with the heads alone.
        alone = rows.where(self._column("study_id") == heads[0].id).offset(count - 1).limit(1)
        if bounds := [*connection.scalars(alone), *(head.first for head in heads[count - 1 :])]:
            sign = -1 if self.descending else 1
            end = min(bounds, key=lambda bound: sign * bound)
            own = own.where(self.key >= end if self.descending else self.key <= end)
            heads = [head for head in heads if sign * head.first <= sign * end]
        merged = self._for_each_study(connection, own.limit(count))
        return self._load(connection, merged.where(studies.c.id.in_([h.id for h in heads])), count)

    def _for_each_study(self, connection: Connection, own: _Query) -> _Query:
        """The rows that a query, correlated with `studies`, gives for each of them."""
        if connection.dialect.name != "sqlite":
            lateral = own.lateral()
            return select(lateral).select_from(studies.join(lateral, true()))
        table = self.key.table.alias("chosen")  # SQLite has no LATERAL
        row_ids: _Query = own.with_only_columns(literal_column(f"{self.key.table.name}.rowid"))
        joined = studies.join(table, literal_column("chosen.rowid").in_(row_ids))
        key = table.c[self.key.name].label("key")
        return select(key, table.c.study_id, table.c.number).select_from(joined)

    def _rows(self) -> _Query:
        return self._indexed().where(*self._holds(self.key.table))

    def _holds(self, rows: FromClause) -> Conditions:
        """For a metric: that its row is of the trial's latest revision, and the trial is wanted."""
        if self.key.table is trials:
            return []
        same = [trials.c[name] == rows.c[name] for name in ("study_id", "number", "revision")]
        trial = select(trials.c.number).where(trials.c.search == self.prefix["search"], *same)
        return [trial.where(*self.of_trials).correlate(rows).scalar_subquery().is_not(None)]

    def _indexed(self) -> _Query:
        place = self.key, self._column("study_id"), self._column("number")
        rows = select(self.key.label("key"), *place[1:]).where(self.key.is_not(None))
        rows = rows.where(*(self._column(name) == value for name, value in self.prefix.items()))
        if self.key.table is trials:
            rows = rows.where(*self.of_trials)
        else:
            rows = rows.add_columns(self._column("revision"))
        if self.after:
            here, last = tuple_(*place), tuple_(*map(literal, self.after))
            rows = rows.where(here < last if self.descending else here > last)
        return rows

    def _load(self, connection: Connection, keys: _Query, count: int) -> Sequence[AnyRow]:
        page = self._first(keys, count).subquery()
        is_same = and_(trials.c.study_id == page.c.study_id, trials.c.number == page.c.number)
        query = select(*COLUMNS, page.c.key, page.c.study_id).join_from(page, trials, is_same)
        query = query.where(trials.c.search == self.prefix["search"])
        return connection.execute(query.order_by(*self._order(*page.c[:3]))).all()

    def _first(self, keys: _Query, count: int) -> _Query:
        return keys.order_by(*self._order(*keys.selected_columns[:3])).limit(count)

    def _order(self, *columns: ColumnElement[Any]) -> list[Any]:
        return [column.desc() if self.descending else column.asc() for column in columns]

    def _reaches(self, value: float) -> ColumnElement[bool]:
        return self.key <= value if self.descending else self.key >= value

    def _column(self, name: str) -> ColumnElement[Any]:
        return self.key.table.c[name]
