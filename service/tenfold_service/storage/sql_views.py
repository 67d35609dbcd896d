"""The SQL views that docs/history.md promises to dashboards.

They hold no cell of a table, by the rules of queries/redaction.py. They are defined anew after
each upgrade of the schema, so a change here needs a migration, even an empty one. A view may gain
columns at its end, and must otherwise keep their names, order and types.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import Boolean, Connection, literal_column

# The plan is compact JSON, in whose strings quotes are escaped.
_BY_ROW = """(studies.plan LIKE '%"cv":{"type":"loo"%' AND studies.plan LIKE '%"groups":null%')"""
SCORES_SINGLE_ROWS = literal_column(_BY_ROW, Boolean)
"""Whether each fold of a study tests one row, so that its score tells of that row."""

_NOT_IN_JSONB = (
    r"\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f].."  # NUL, and lone surrogates
)
_TRIALS = "trials JOIN studies ON studies.id = trials.study_id"


class _View(NamedTuple):
    columns: list[tuple[str, str, str]]
    """Each one's name, its type in Postgres, and what it is made from."""
    source: str


def _reason(table: str) -> str:
    quotes_table = f"studies.dataset_id IS NOT NULL AND {table}.state = 'failed'"
    return f"CASE WHEN {quotes_table} THEN NULL ELSE {table}.reason END"


_TRIAL_KEY = [
    ("study", "text", "studies.name"),
    ("study_id", "bigint", "trials.study_id"),
    ("outer_fold", "integer", "nullif(trials.search, 0) - 1"),
    ("trial", "integer", "trials.number"),
]
_STUDY_COLUMNS = [
    ("study", "text", "name"),
    ("study_id", "bigint", "id"),
    ("kind", "text", "CASE WHEN dataset_id IS NULL THEN 'ask_tell' ELSE 'cross_validated' END"),
    *((name, "text", name) for name in ("description", "owner")),
    *((name, "jsonb", name) for name in ("editors", "tags")),
    ("state", "text", "state"),
    ("reason", "text", _reason("studies")),
    *((name, "text", name) for name in ("direction", "metric", "sampler")),
    ("counts", "jsonb", "counts"),
    ("progress", "float8", "progress"),
    ("best_trial", "integer", "best_trial"),
    ("best_value", "float8", "best_value"),
    *((name, "timestamptz", name) for name in ("created_at", "finished_at")),
]
_TRIAL_COLUMNS = [
    *_TRIAL_KEY,
    ("state", "text", "trials.state"),
    ("reason", "text", _reason("trials")),
    ("value", "float8", "trials.value"),
    ("objective_values", "jsonb", "trials.objective_values"),
    ("feasible", "boolean", "trials.feasible"),
    ("step", "integer", "trials.step"),
    ("partial_value", "float8", "trials.partial_value"),
    *((n, "jsonb", f"coalesce(trials.{n}, '{{}}')") for n in ("params", "metrics", "attributes")),
    ("worker", "text", "trials.worker"),
    *((n, "timestamptz", f"trials.{n}") for n in ("created_at", "started_at", "finished_at")),
]


def _jsonb(text: str) -> str:
    """Stored JSON as jsonb, with U+FFFD for what jsonb refuses."""
    # With escaped backslashes out of the way, every backslash that is left starts an escape.
    plain = rf"replace({text}, '\\', '\u005c')"
    return rf"regexp_replace({plain}, '{_NOT_IN_JSONB}', '\\ufffd', 'g')::jsonb"


def _fold_scores(is_sqlite: bool) -> _View:
    """An item is a run of an ask/tell trial, or else a plain score, whose place is its fold."""
    items = f"CASE WHEN {_BY_ROW} THEN NULL ELSE coalesce(trials.runs, trials.fold_scores) END"
    if is_sqlite:
        source = f"{_TRIALS}, json_each({items}) AS item"
        folds, place, plain = "json_extract(studies.spec, '$.folds')", "item.key", "item.value"
        run = "json_extract(item.value, '$.{}')"
    else:
        # OFFSET keeps the subquery apart, so that a spec is parsed once and not for every score.
        spec = f"(SELECT {_jsonb('studies.spec')} ->> 'folds' AS folds OFFSET 0) AS spec"
        each = f"jsonb_array_elements({_jsonb(items)}) WITH ORDINALITY AS item (value, place)"
        source = f"{_TRIALS}, LATERAL {spec}, {each}"
        folds, place, plain = "spec.folds", "item.place - 1", "item.value"
        run = "item.value ->> '{}'"
    run_fold = f"CAST({run.format('fold')} AS integer)"
    fold = f"CASE WHEN trials.runs IS NULL THEN {place} ELSE {run_fold} END"
    scores = (f"CAST({text} AS float8)" for text in (plain, run.format("value")))
    score = "CASE WHEN trials.runs IS NULL THEN {} ELSE {} END".format(*scores)
    # Later runs confirm the winner, or score it on an outer fold.
    in_search = f"{run_fold} < CAST({folds} AS integer) AND {run.format('value')} IS NOT NULL"
    columns = [*_TRIAL_KEY, ("fold", "integer", fold), ("score", "float8", score)]
    return _View(columns, f"{source} WHERE trials.runs IS NULL OR ({in_search})")


def _as_type(expression: str, kind: str, is_sqlite: bool) -> str:
    if kind == "timestamptz":
        as_text = f"strftime('%Y-%m-%dT%H:%M:%fZ', {expression}, 'unixepoch')"
        return as_text if is_sqlite else f"to_timestamp({expression})"
    if is_sqlite:
        return expression
    return _jsonb(expression) if kind == "jsonb" else f"CAST({expression} AS {kind})"


def _define(connection: Connection, *, empty: bool) -> None:
    is_sqlite = connection.dialect.name == "sqlite"
    views = {
        "tenfold_studies": _View(_STUDY_COLUMNS, "studies"),
        "tenfold_trials": _View(_TRIAL_COLUMNS, _TRIALS),
        "tenfold_fold_scores": _fold_scores(is_sqlite),
    }
    for view, (columns, source) in views.items():
        selected = ", ".join(
            (f"CAST(NULL AS {kind})" if empty else _as_type(made_from, kind, is_sqlite))
            + f" AS {name}"
            for name, kind, made_from in columns
        )
        query = f"SELECT {selected}" if empty else f"SELECT {selected} FROM {source}"
        if is_sqlite:
            connection.exec_driver_sql(f"DROP VIEW IF EXISTS {view}")
        create = "CREATE" if is_sqlite else "CREATE OR REPLACE"
        connection.exec_driver_sql(
            f"{create} VIEW {view} AS {query}", execution_options={"no_parameters": True}
        )


@contextmanager
def detached(connection: Connection) -> Iterator[None]:
    """Let the block change any table, and define the views after it.

    Meanwhile they read from no table. Dropping them would lose their grants, and would be refused
    if an operator has built other views on them.
    """
    _define(connection, empty=True)
    yield
    _define(connection, empty=False)
