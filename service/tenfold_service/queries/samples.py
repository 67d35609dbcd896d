"""Bounded samples of a search's trials and curves. Reading one takes no lock on the study."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Connection, Select, bindparam, func, select

from tenfold import limits
from tenfold.charts import CurveSample, TrialCurve, TrialSample
from tenfold.wire import Count, Label, Request
from tenfold_service.engine.records import Trial
from tenfold_service.queries.views import trial_info
from tenfold_service.storage import schema, studies, trials
from tenfold_service.storage.database import Database

_EVENLY_SPACED = 1_000
_BEST, _LATEST = 50, 50
_EXACT_RECORDS = 100
_BEST_CURVES, _LATEST_CURVES = 20, 40
_CURVE_POINTS = 200
_NAMING_POINTS = 20
"""The last points of a curve, which are read for the names of its metrics."""

_trial, _step = schema.trials.c, schema.steps.c


class SearchQuery(Request):
    """The query parameter that selects one of a study's searches."""

    search: Count = 0
    """0 for the final search; k + 1 for the one inside outer fold k."""


class CurveQuery(SearchQuery):
    """The query parameters that select a search's curves."""

    changed_since: Annotated[int, Field(ge=0, le=limits.INTEGER)] | None = None
    """Only curves changed after this `revision` of an earlier reply."""
    metric: Label | None = None
    """The curves of this metric, in place of the value's."""


class _SearchStatements:
    """The SQL queries with which one search's trials are sampled."""

    def __init__(self, connection: Connection, name: str, search: int) -> None:
        self.connection = connection
        # The revision is read before the trials: a change is then sent twice, never missed.
        self.study_id, self.revision, direction = studies.get(
            connection, name, "id", "revision", "direction"
        )
        self._maximizes = direction == "maximize"
        self._within = _trial.study_id == self.study_id, _trial.search == search
        last = connection.scalar(self.select(func.max(_trial.number)))
        self.total: int = 0 if last is None else last + 1

    def select(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        return select(*columns).where(*self._within)

    def latest(self, count: int) -> range:
        return range(max(0, self.total - count), self.total)

    def best(self, count: int) -> list[int]:
        return list(self.connection.scalars(self._best_first().limit(count)))

    def records(self, stride: int) -> Iterator[int]:
        """Trials that beat all before them, the last first; past a hundred, one to a stride.

        Each query goes on along the index of values from where the one before stopped.
        """
        reached = bindparam("reached", type_=_trial.value.type)
        earlier = self._best_first().where(
            _trial.number < bindparam("before"),
            _trial.value < reached if self._maximizes else _trial.value > reached,
        )
        row, found = self.connection.execute(self._best_first().limit(1)).first(), 0
        while row is not None:
            yield row.number
            found += 1
            before = row.number - (0 if found < _EXACT_RECORDS else row.number % stride)
            bounds = {"before": before, "reached": row.value}
            row = self.connection.execute(earlier.limit(1), bounds).first() if before else None

    def _best_first(self) -> Select[*tuple[Any, ...]]:
        complete = self.select(_trial.number, _trial.value).where(
            _trial.value.is_not(None), _trial.feasible.is_not(False)
        )
        return complete.order_by(
            _trial.value.desc() if self._maximizes else _trial.value, _trial.number
        )


def sample_trials(database: Database, name: str, query: SearchQuery) -> TrialSample:
    """A search's trials for drawing: evenly spaced ones, the best, the latest and the records."""
    with database.read() as connection:
        search, stride = _SearchStatements(connection, name, query.search), 1
        # A power of two, so that a growing study keeps the trials that it showed before.
        while search.total > stride * _EVENLY_SPACED:
            stride *= 2
        wanted = search.select(*trials.COLUMNS).order_by(_trial.number)
        if stride == 1:
            wanted = wanted.where(_trial.number < search.total)
        else:
            numbers = {*range(0, search.total, stride), *search.records(stride)}
            numbers |= {*search.best(_BEST), *search.latest(_LATEST)}
            wanted = wanted.where(_trial.number.in_(numbers))
        found = [trial_info(Trial(*row)) for row in connection.execute(wanted)]
    return TrialSample(trials=found, stride=stride, total=search.total, revision=search.revision)


def sample_curves(database: Database, name: str, query: CurveQuery) -> CurveSample:
    """The thinned learning curves of a search's best and latest trials; with folds, of fold 0."""
    with database.read() as connection:
        search = _SearchStatements(connection, name, query.search)
        numbers = sorted({*search.best(_BEST_CURVES), *search.latest(_LATEST_CURVES)})
        changed = search.select(_trial.number).where(
            _trial.number.in_(numbers), _trial.revision > (query.changed_since or -1)
        )
        has_folds = studies.get(connection, name, "spec").spec.get("folds")
        points = select(_step.step).where(
            _step.study_id == search.study_id,
            _step.search == query.search,
            _step.fold == (0 if has_folds else schema.WHOLE_TRIAL),
            _step.number == bindparam("number"),
        )
        points = points.order_by(_step.attempt.desc(), _step.step.desc())
        naming = points.with_only_columns(_step.metrics).where(_step.metrics.is_not(None))
        naming = naming.limit(_NAMING_POINTS)
        points = points.add_columns(_step.metrics if query.metric else _step.value)
        curves, metrics = [], set[str]()
        for number in connection.scalars(changed.order_by(_trial.number)).all():
            rows = connection.execute(points, {"number": number}).all()
            curves.append(_thinned_curve(number, rows, query.metric))
            for given in connection.scalars(naming, {"number": number}):
                metrics.update(given or ())
    return CurveSample(
        numbers=numbers, curves=curves, metrics=sorted(metrics), revision=search.revision
    )


def _thinned_curve(number: int, rows: Sequence[Sequence[Any]], metric: str | None) -> TrialCurve:
    """A curve from its points, the latest first. An attempt replaces the steps that it repeats."""
    points, reached = [], math.inf
    for step, given in rows:
        if step < reached:
            reached, value = step, (given or {}).get(metric) if metric else given
            if value is not None:
                points.append((step, value))
    points.reverse()
    kept = [*points[: -1 : len(points) // _CURVE_POINTS + 1], *points[-1:]]
    return TrialCurve(number=number, steps=[p[0] for p in kept], values=[p[1] for p in kept])
