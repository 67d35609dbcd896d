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
    insert,
    select,
    type_coerce,
    update,
)

from tenfold_service.engine.records import Changes, Log, Run, StepValue, Trial
from tenfold_service.storage.database import replace_rows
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
_FIXED = ("search", "number", "created_at", "added_key")
_CHANGING = [field.name for field in fields(Trial) if field.name not in _FIXED]

_INSERT = insert(trials)
_UPDATE = update(trials).where(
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


def store(connection: Connection, study_id: int, revision: int, changes: list[Changes]) -> None:
    """Write the changes of a study's searches. A renewed lease alone leaves a revision as it is."""
    added = [trial for each in changes for trial in each.added.values()]
    changed = [trial for each in changes for trial in each.changed.values()]
    for trial in (*added, *changed):
        trial.revision = revision
    if added:
        connection.execute(_INSERT, [{"study_id": study_id, **_row(trial)} for trial in added])
    _update(connection, study_id, [t for c in changes for t in c.renewed.values()], ["runs"])
    _update(connection, study_id, changed, _CHANGING)
    new_steps = [step for each in changes for step in each.steps]
    _replace(connection, steps, new_steps, {"study_id": study_id, "revision": revision})
    _replace(
        connection, logs, [log for each in changes for log in each.logs], {"study_id": study_id}
    )


def _row(trial: Trial) -> dict[str, Any]:
    runs = [{k: v for k, v in vars(run).items() if v is not None} for run in trial.runs or ()]
    return vars(trial) | {"runs": runs or None}


def _update(
    connection: Connection, study_id: int, changed: Collection[Trial], columns: Sequence[str]
) -> None:
    if changed:
        rows = [
            {name: row[name] for name in columns}
            | {"study": study_id, "in_search": row["search"], "trial": row["number"]}
            for row in map(_row, changed)
        ]
        connection.execute(_UPDATE, rows)


def _replace(
    connection: Connection, table: Table, new: Sequence[StepValue | Log], common: dict[str, int]
) -> None:
    """Store steps or logs, each in the place of any that has its key."""
    rows = [
        common | each._asdict() | {"fold": WHOLE_TRIAL if each.fold is None else each.fold}
        for each in new
    ]
    replace_rows(connection, table, rows)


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
