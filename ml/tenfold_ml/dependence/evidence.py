"""The parts of a table that the checks for dependence read, and what those checks report."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tenfold.plan import Finding
from tenfold_ml.folds import Rows
from tenfold_ml.problem import Problem, Roles

Floats = NDArray[np.float64]

_BLOCKS = 10
_BLOCK_ROWS = 1_000
_SCREENED_CELLS = 4_000_000
_ADVICE = {
    "groups": "Its rows fall on both sides of a split, so the estimate is for further rows of the "
    "same ones, and may be far too good for new ones. For those, name the column as `groups`.",
    "time": "The folds ignore that order, so the estimate may be far too good for later rows. For "
    "those, name the column as `time`.",
}


@dataclass(frozen=True)
class Dependence:
    """A sign that rows are related, and the column that would keep them apart in the folds."""

    role: Literal["groups", "time"]
    column: str
    reason: str
    """A sentence that names columns and counts, and quotes no cell."""
    strong: bool
    """Whether it is sure enough to stop a study."""

    def finding(self) -> Finding:
        """The sign as a study reports it, if the study goes ahead."""
        message = f"{self.reason} {_ADVICE[self.role]}"
        return Finding(kind=self.role, column=self.column, message=message)


class LabelledRows:
    """A table's labelled rows, with the target in a form in which rows can be compared."""

    def __init__(self, frame: pd.DataFrame, roles: Roles, problem: Problem) -> None:
        self.roles = roles
        self.features = set(roles.features)
        self._frame = frame
        self._rows = problem.rows
        self.size = len(problem.rows)
        self.names = [name for name in frame.columns if name not in (roles.target, roles.weights)]
        self.target = _target_scores(problem)
        """One line for each row: its target's rank, or an indicator for each common class."""
        sampled = self._rows[_blocks(self.size, len(self.names))]
        self._is_sampled_whole = len(sampled) == len(frame)
        sample = frame if self._is_sampled_whole else frame.iloc[sampled]
        self.sample = {str(name): column for name, column in sample.items()}
        """Runs of rows from all over the table, for a first look at every column."""

    def column(self, name: str, rows: Rows | None = None) -> pd.Series:
        """A column at the labelled rows, or at these positions among them."""
        if rows is None and self.size == len(self._frame):
            return self.sample[name] if self._is_sampled_whole else self._frame[name]
        return self._frame[name].iloc[self._rows if rows is None else self._rows[rows]]


def _target_scores(problem: Problem) -> Floats:
    if problem.task == "regression":
        scores = pd.Series(problem.y[problem.rows]).rank(pct=True).to_numpy()[:, np.newaxis]
    else:
        codes = problem.codes[problem.rows]
        common = np.argsort(-np.bincount(codes), kind="stable")
        scores = codes[:, np.newaxis] == common[: 1 if len(common) == 2 else 8]
    return np.asarray(scores - scores.mean(axis=0), dtype=np.float64)


def _blocks(rows: int, columns: int) -> Rows:
    length = int(np.clip(_SCREENED_CELLS // (_BLOCKS * max(columns, 1)), 100, _BLOCK_ROWS))
    if rows <= _BLOCKS * length:
        return np.arange(rows)
    starts = np.linspace(0, rows - length, _BLOCKS).astype(np.intp)
    return (starts[:, np.newaxis] + np.arange(length)).ravel()


def holds_labels(column: pd.Series) -> bool:
    """Whether a column holds text or whole numbers, as one that names things does."""
    if column.dtype.kind != "f":
        return column.dtype.kind not in "bM"
    values = column.to_numpy()
    return not (np.floor(values) < values).any()


def group_means(codes: Rows, values: Floats) -> Floats:
    """For each code from 0, the mean of its lines of `values`."""
    sums = np.column_stack([np.bincount(codes, weights=each) for each in values.T])
    return np.asarray(sums / np.maximum(np.bincount(codes), 1)[:, np.newaxis], dtype=np.float64)


def correlation(first: Floats, second: Floats) -> float:
    """The correlation of paired lines, pooled over their columns; 0 if either is constant."""
    if not len(first):
        return 0.0
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    spread = float(np.sqrt((first**2).sum() * (second**2).sum()))
    return float((first * second).sum()) / spread if spread > 1e-12 else 0.0
