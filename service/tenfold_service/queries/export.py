"""A study's trials as one table."""

import csv
import io
from collections.abc import Container
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tenfold import limits
from tenfold.spreadsheet import escape_formula
from tenfold.trials import TrialInfo, TrialState
from tenfold.wire import canonical
from tenfold_service.queries.history import TrialQuery, list_trials
from tenfold_service.storage.database import Database

_TIME = pa.timestamp("us", tz="UTC")
_FIXED = {
    "number": pa.int64(),
    "state": pa.string(),
    "value": pa.float64(),
    "step": pa.int64(),
    "partial_value": pa.float64(),
    "reason": pa.string(),
    "attempt": pa.int64(),
    "worker": pa.string(),
    "created_at": _TIME,
    "started_at": _TIME,
    "finished_at": _TIME,
}
_MISSING = object()
_PLAIN = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


def to_csv(trials: list[TrialInfo], front: Container[int] = ()) -> bytes:
    """The trials as CSV in UTF-8, in which no cell can be taken for a formula."""
    columns = _columns(trials, front)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(value) for value in row] for row in zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def to_parquet(trials: list[TrialInfo], front: Container[int] = ()) -> bytes:
    """The trials as Parquet. A column of mixed or nested values holds each as JSON text."""
    columns = _columns(trials, front)
    table = pa.table({column: _array(column, values) for column, values in columns.items()})
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def all_trials(
    database: Database, name: str, search: int, states: list[TrialState]
) -> list[TrialInfo]:
    """Every trial of one search, by number; if any `states` are given, only those in them."""
    trials: list[TrialInfo] = []
    query = TrialQuery(search=search, state=states, page_size=limits.PAGE)
    while True:
        page = list_trials(database, name, query)
        trials += page.trials
        if page.next_page_token is None:
            return trials
        query = query.model_copy(update={"page_token": page.next_page_token})


def _columns(trials: list[TrialInfo], front: Container[int]) -> dict[str, list[Any]]:
    columns = {field: [getattr(trial, field) for trial in trials] for field in _FIXED}
    if any(trial.feasible is not None for trial in trials):
        columns["feasible"] = [trial.feasible for trial in trials]
    if any(trial.values for trial in trials):
        columns["front"] = [trial.number in front for trial in trials]
    for group in ("values", "params", "metrics", "attributes"):
        rows = [getattr(trial, group) or {} for trial in trials]
        keys = dict.fromkeys(key for row in rows for key in row)
        if len(keys) > limits.PARAMETERS:  # a column for each would be nearly all empty cells
            columns[group] = rows
        else:
            columns |= {f"{group}.{k}": [row.get(k, _MISSING) for row in rows] for k in keys}
    if any(trial.fold_scores for trial in trials):
        columns["fold_scores"] = [trial.fold_scores for trial in trials]
    if any(trial.search for trial in trials):
        columns["outer_fold"] = [trial.search - 1 for trial in trials]
    return columns


def _cell(value: Any) -> Any:
    if value is None or value is _MISSING:
        return ""
    if isinstance(value, str):
        return escape_formula(value)
    if isinstance(value, bool | list | dict):
        return canonical(value)
    return value.isoformat() if hasattr(value, "isoformat") else value


def _array(column: str, values: list[Any]) -> pa.Array:
    if column in _FIXED:
        return pa.array(values, _FIXED[column])
    if column == "fold_scores":
        return pa.array(values, pa.list_(pa.float64()))
    present = [value for value in values if value is not None and value is not _MISSING]
    kinds = {type(value) for value in present} or {float}
    kinds = {float} if kinds == {int, float} else kinds
    exact = all(abs(value) <= limits.INTEGER for value in present if type(value) is int)
    if exact and len(kinds) == 1 and (kind := _PLAIN.get(kinds.pop())):
        return pa.array([None if value is _MISSING else value for value in values], kind)
    return pa.array([None if v is _MISSING else canonical(v) for v in values], pa.string())
