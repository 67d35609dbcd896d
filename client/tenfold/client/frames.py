"""Trials as a data frame."""

from collections.abc import Container, Sequence

import pandas as pd

from tenfold.trials import TrialInfo

_TIME = "datetime64[us, UTC]"
_COLUMNS = {
    "number": "int64",
    "state": "str",
    "value": "float64",
    "step": "Int64",
    "partial_value": "float64",
    "reason": "str",
    "attempt": "int64",
    "worker": "str",
    "created_at": _TIME,
    "started_at": _TIME,
    "finished_at": _TIME,
}


def trials_frame(trials: Sequence[TrialInfo], front: Container[int] | None = None) -> pd.DataFrame:
    """The columns of an export, with lists, dicts and mixed choices left as Python values.

    `front` is given for the trials of one study, which alone can have that column.
    """
    columns = {
        name: pd.Series([getattr(trial, name) for trial in trials], dtype=dtype)
        for name, dtype in _COLUMNS.items()
    }
    if any(trial.feasible is not None for trial in trials):
        columns["feasible"] = pd.Series([trial.feasible for trial in trials], dtype="boolean")
    if front is not None and any(trial.values for trial in trials):
        columns["front"] = pd.Series([trial.number in front for trial in trials])
    for group in ("values", "params", "metrics", "attributes"):
        rows = [getattr(trial, group) or {} for trial in trials]
        for key in dict.fromkeys(key for row in rows for key in row):
            columns[f"{group}.{key}"] = pd.Series([row.get(key) for row in rows])
    if any(trial.fold_scores for trial in trials):
        columns["fold_scores"] = pd.Series([trial.fold_scores for trial in trials])
    return pd.DataFrame(columns)
