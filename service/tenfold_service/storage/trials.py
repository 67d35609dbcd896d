"""Statements on trials, with their runs, curves and logs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import (
    Connection,
    Dialect,
    Table,
    bindparam,
    func,
    select,
    type_coerce,
    update,
)

from tenfold_service.engine.records import Changes, Log, Run, StepValue, Trial
from tenfold_service.storage.bulk import Write
from tenfold_service.storage.schema import WHOLE_TRIAL, JsonText, logs, steps, trials


class _Runs(JsonText):
    """Reads a trial's runs from their JSON."""

    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> list[Run] | None:
        stored = super().process_result_value(value, dialect)
        return stored and [Run(**run) for run in stored]


def _columns(table: Table, names: Sequence[str]) -> list[Any]:
    """These columns, as the engine's records have them."""
    columns: dict[str, Any] = dict(table.c.items())
    if "runs" in names:
        columns["runs"] = type_coerce(table.c.runs, _Runs).label("runs")
    if "fold" in names:
        columns["fold"] = func.nullif(table.c.fold, WHOLE_TRIAL).label("fold")
    return [columns[name] for name in names]


COLUMNS = _columns(trials, [field.name for field in fields(Trial)])
"""In the order of Trial's fields."""

_STEP_COLUMNS = _columns(steps, StepValue._fields)

_RENEW = update(trials).where(
    trials.c.study_id == bindparam("study"),
    trials.c.search == bindparam("in_search"),
    trials.c.number == bindparam("trial"),
)
_CHANGED = select(*COLUMNS).where(
    trials.c.study_id == bindparam("study"), trials.c.revision > bindparam("since")
)
_NEW_STEPS = select(*_STEP_COLUMNS).where(
    steps.c.study_id == bindparam("study"), steps.c.revision > bindparam("since")
)


def renew_leases(connection: Connection, study_id: int, changes: list[Changes]) -> None:
    """Write the runs of trials of which only a lease has changed. Their revision stays."""
    renewed = [
        {"study": study_id, "in_search": t.search, "trial": t.number, "runs": _runs(t)}
        for each in changes
        for t in each.renewed.values()
    ]
    if renewed:
        connection.execute(_RENEW, renewed)


def writes_for(study_id: int, revision: int, changes: list[Changes]) -> list[Write]:
    """The rows that store all other changes of a study's searches. The trials get the revision."""
    added = [trial for each in changes for trial in each.added.values()]
    changed = [trial for each in changes for trial in each.changed.values()]
    for trial in (*added, *changed):
        trial.revision = revision
    of_study = {"study_id": study_id}
    of_revision = of_study | {"revision": revision}
    return [
        Write(trials, [_row(study_id, trial) for trial in added], replaces=False),
        Write(trials, [_row(study_id, trial) for trial in changed]),
        Write(steps, [_fold_row(step) | of_revision for each in changes for step in each.steps]),
        Write(logs, [_fold_row(log) | of_study for each in changes for log in each.logs]),
    ]


def _row(study_id: int, trial: Trial) -> dict[str, Any]:
    return vars(trial) | {"study_id": study_id, "runs": _runs(trial)}


def _runs(trial: Trial) -> list[dict[str, Any]] | None:
    runs = trial.runs or ()
    return [{k: v for k, v in vars(run).items() if v is not None} for run in runs] or None


def _fold_row(record: StepValue | Log) -> dict[str, Any]:
    return record._asdict() | {"fold": WHOLE_TRIAL if record.fold is None else record.fold}


def changed_since(connection: Connection, study_id: int, revision: int) -> list[Trial]:
    """Trials changed after a revision, by number."""
    rows = connection.execute(_CHANGED, {"study": study_id, "since": revision})
    return sorted((Trial(*row) for row in rows), key=lambda trial: trial.number)


def steps_since(connection: Connection, study_id: int, revision: int) -> Iterator[StepValue]:
    """Points of curves stored after a revision."""
    rows = connection.execute(_NEW_STEPS, {"study": study_id, "since": revision})
    return (StepValue(*row) for row in rows)


def get(connection: Connection, study_id: int, search: int, number: int) -> Trial | None:
    """One trial, if it exists."""
    query = select(*COLUMNS).where(
        trials.c.study_id == study_id, trials.c.search == search, trials.c.number == number
    )
    row = connection.execute(query).first()
    return None if row is None else Trial(*row)


def curves(
    connection: Connection, study_id: int, search: int, numbers: Collection[int]
) -> Iterator[StepValue]:
    """These trials' curves, by trial, fold, attempt and step."""
    query = (
        select(*_STEP_COLUMNS)
        .where(steps.c.study_id == study_id, steps.c.search == search, steps.c.number.in_(numbers))
        .order_by(steps.c.number, steps.c.fold, steps.c.attempt, steps.c.step)
    )
    return (StepValue(*row) for row in connection.execute(query))


def logs_of(connection: Connection, study_id: int, search: int, number: int) -> list[Log]:
    """A trial's logs, by fold."""
    query = select(*_columns(logs, Log._fields)).where(
        logs.c.study_id == study_id, logs.c.search == search, logs.c.number == number
    )
    return [Log(*row) for row in connection.execute(query.order_by(logs.c.fold))]


def leases(connection: Connection, study_id: int, search: int, first: int) -> dict[int, float]:
    """When the lease of its first run ends, for each running ask/tell trial from this number on."""
    query = select(trials.c.number, *_columns(trials, ["runs"])).where(
        trials.c.study_id == study_id,
        trials.c.search == search,
        trials.c.number >= first,
        trials.c.state == "running",
    )
    return {number: runs[0].lease_ends or 0.0 for number, runs in connection.execute(query)}
