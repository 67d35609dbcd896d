"""Signs, before any fit, that scores on these folds will be better than scores on new data.

Each check works on a bounded sample where it can, since all run whenever a study is created.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from tenfold.plan import Finding
from tenfold_ml.dependence import Dependence
from tenfold_ml.folds import FoldSet, Rows, Splits
from tenfold_ml.problem import Problem
from tenfold_ml.tables import column_type, identifies_rows

_SAMPLE_CELLS = 2_000_000
_SAMPLE_ROWS = 20_000
_COMPARED_COLUMNS = 100
_SPLITS = 3
_MAX_OF_A_KIND = 5
_MIN_PAIRS = 20
_MIN_VALUES = 8


def find_leaks(
    frame: pd.DataFrame,
    problem: Problem,
    folds: FoldSet,
    signs: Sequence[Dependence],
    time: str | None = None,
) -> list[Finding]:
    """Findings of the kinds `groups`, `time`, `target`, `duplicates` and `id`, in that order.

    They may name columns and give counts, but quote no cell, since viewers read them. The `time`
    column is always known when a prediction is made, so it is neither a leak nor an id.
    """
    splits = folds.outer or folds.inner(0)
    related = [sign.finding() for sign in signs if _affects(sign, frame, problem, splits)]
    # A column of subjects may fix the target too. Dropping it would only hide that.
    subjects = {sign.column for sign in signs if sign.role == "groups" and sign.strong}
    rows = _balanced_rows(problem)
    columns = {str(name): column for name, column in problem.X.items()}
    telling = {finding.column: finding for finding in _predictive_columns(problem, columns, rows)}
    telling |= {finding.column: finding for finding in _filled_by_outcome(problem, rows)}
    giveaways = [finding for name, finding in telling.items() if name not in {*subjects, time}]
    ids = [name for name, column in columns.items() if name != time and identifies_rows(column)]
    return [
        *related,
        *giveaways[:_MAX_OF_A_KIND],
        *_duplicates(frame, problem, problem.X.drop(columns=ids) if ids else problem.X, splits),
        *map(_id_finding, ids[:_MAX_OF_A_KIND]),
    ]


def _affects(sign: Dependence, frame: pd.DataFrame, problem: Problem, splits: Splits) -> bool:
    """Whether related rows fall on both sides of these folds."""
    if sign.role == "time":
        return True
    if problem.time is not None and not sign.strong:
        return False  # a forecast is usually for the same shops or towns
    return _seen_in_training(pd.factorize(frame[sign.column])[0], splits) >= 0.05


def _id_finding(name: str) -> Finding:
    message = (
        f"Column {name!r} looks like an id. A model can learn the order of the rows from it, "
        "which new data will not share. Drop it."
    )
    return Finding(kind="id", column=name, message=message)


def _chance_alike(codes: Rows) -> float:
    """The chance that two rows have the same code."""
    counts = np.bincount(codes)
    return float((counts * (counts - 1)).sum() / max(len(codes) * (len(codes) - 1), 1))


def _predictive_columns(
    problem: Problem, columns: dict[str, pd.Series], rows: Rows
) -> Iterator[Finding]:
    """Columns by which neighbouring rows almost always have the same target."""
    target: NDArray[Any]
    if problem.task == "regression":
        target = pd.Series(problem.y[rows]).rank().to_numpy()
        chance, limit = 2 * float(target.var()), 0.005 + 6 / len(rows) ** 2
    else:
        target = problem.codes[rows]
        chance, limit = 1 - _chance_alike(target), 0.03
    for name, column in columns.items():
        text = column_type(column) == "text"
        cells: Any = column.values
        # The sample is small enough for 16 bits, which numpy sorts several times faster.
        values = pd.factorize(cells[rows], sort=not text)[0].astype(np.int16)
        order = np.argsort(values, kind="stable")
        steps = np.diff(target[order])
        if text:
            steps = steps[np.diff(values[order]) == 0]
        if len(steps) < max(len(rows) / 2, _MIN_PAIRS) or len(steps) * chance < _MIN_PAIRS / 2:
            continue
        if problem.task == "regression":
            misses = float((steps**2).sum())
        else:
            # Even a copy of the target changes class between one value and the next.
            misses = int(np.count_nonzero(steps)) - (0 if text else len(problem.classes) - 1)
        if misses <= limit * chance * len(steps):
            yield Finding(
                kind="target",
                column=name,
                message=f"Column {name!r} alone predicts the target almost perfectly. If it is "
                "not known when a prediction is made, drop it.",
            )


def _filled_by_outcome(problem: Problem, rows: Rows) -> Iterator[Finding]:
    """Columns that are filled, empty or other than 0 for one outcome alone, as an exit survey is.

    An outcome is a class. In a regression, it is a target other than 0, where many are 0.
    """
    is_regression = problem.task == "regression"
    outcomes = (problem.y[rows] != 0).astype(np.intp) if is_regression else problem.codes[rows]
    outcome = "where the target is 0, or only where it is not" if is_regression else "for one class"
    sample = problem.X.iloc[rows].copy()  # A copy joins the columns of one type in one array.
    numbers = sample.select_dtypes(["number", "bool"])
    missing = sample.isna().to_numpy()
    states = [
        ("other than 0", numbers.columns, numbers.to_numpy(np.float64, na_value=0.0) != 0, 0.5),
        ("empty", sample.columns, missing, 0.15),
        ("filled", sample.columns, ~missing, 0.15),
    ]
    for state, names, marked, least in states if missing.any() else states[:1]:
        shares = _exclusive_shares(marked, outcomes)
        for index in np.flatnonzero(shares >= least):
            message = (
                f"Column {names[index]!r} is {state} almost only {outcome}, in {shares[index]:.0%} "
                "of those rows, so it may be recorded after the outcome. If it is not known when "
                "a prediction is made, drop it."
            )
            yield Finding(kind="target", column=str(names[index]), message=message)


def _exclusive_shares(marked: NDArray[np.bool_], outcomes: Rows) -> NDArray[np.float64]:
    """For each column whose marked rows have one outcome, beyond chance, their share of its rows.

    For any other column, 0.
    """
    present, totals = np.unique(outcomes, return_counts=True)
    counts = np.stack([marked[outcomes == each].sum(axis=0) for each in present])
    rates = counts / totals[:, np.newaxis]
    top, shares = rates.argmax(axis=0), rates.max(axis=0)
    everywhere, others = counts.sum(axis=0), len(outcomes) - totals[top]
    strays = everywhere - counts[top, np.arange(len(top))]
    is_exclusive = (others >= _MIN_PAIRS) & (strays <= 0.02 * shares * others)
    is_sure = special.bdtr(strays, everywhere, others / len(outcomes)) < 1e-8
    return np.where(is_exclusive & is_sure, shares, 0.0)


def _balanced_rows(problem: Problem) -> Rows:
    """A sample of rows in random order, with as many of a rare class as of a common one."""
    size = int(np.clip(_SAMPLE_CELLS // problem.X.shape[1], 200, 5_000))
    rows = np.random.default_rng(0).permutation(problem.rows)
    if len(rows) <= size:
        return rows
    turn = pd.Series(rows).groupby(problem.codes[rows]).cumcount().to_numpy()
    return rows[np.sort(np.argpartition(turn, size)[:size])]


def _seen_in_training(keys: Rows, splits: Splits) -> float:
    """The share of test rows whose key is also a training row's. A key below 0 matches nothing."""
    if splits.leave_one_out:
        tested = keys[splits.rows]
        return float(((np.bincount(tested + 1)[tested + 1] > 1) & (tested >= 0)).mean())
    found: list[NDArray[np.bool_]] = []
    for index in range(len(splits))[-_SPLITS:]:
        train, test = splits[index]
        trained = np.zeros(keys.max() + 2, dtype=bool)
        trained[keys[train]] = True
        found.append(trained[keys[test]] & (keys[test] >= 0))
    return float(np.concatenate(found).mean())


def _duplicates(
    frame: pd.DataFrame, problem: Problem, features: pd.DataFrame, splits: Splits
) -> list[Finding]:
    """Equal rows on both sides of a split, unless columns of few values make that natural."""
    if features.empty:
        return []
    rows, sampled = len(problem.rows), problem.rows[:_SAMPLE_ROWS]
    first = features.iloc[:, :_COMPARED_COLUMNS]
    keys = pd.factorize(_hashes(first) ^ pd.util.hash_array(problem.y))[0]
    twins = np.flatnonzero(np.bincount(keys)[keys] > 1)
    if len(twins) and features.shape[1] > _COMPARED_COLUMNS:
        # Wide tables are often sparse, and rows that agree at first may differ further on.
        whole = _hashes(features.iloc[twins]) ^ pd.util.hash_array(problem.y[twins])
        keys[twins] = len(keys) + pd.factorize(whole)[0]
    share = _seen_in_training(keys, splits)
    if share < max(0.01, 4 / rows):
        return []
    columns = [
        *(column for _, column in first.iloc[sampled].items()),
        pd.Series(problem.y[sampled]),
    ]
    codes = [pd.factorize(each, use_na_sentinel=False)[0] for each in columns]
    by_chance = rows * float(np.prod([_chance_alike(each) for each in codes]))
    if by_chance > 0.01 or all(each.max() + 1 < _MIN_VALUES for each in codes[:-1]):
        return []
    if share < 10 * by_chance or _features_explain(share, codes, rows):
        return []
    others = frame.drop(columns=features.columns).iloc[twins]
    return [Finding(kind="duplicates", message=_about_duplicates(share, others, keys[twins]))]


def _features_explain(share: float, codes: list[Rows], rows: int) -> bool:
    """Whether rows are equal only because coarse features coincide, and those decide the target.

    `codes` has the features and then the target. One feature cannot tell chance from copying.
    """
    by_chance = 1 - np.exp(-rows * np.prod([_chance_alike(each) for each in codes[:-1]]))
    if len(codes) < 3 or share > 1.25 * by_chance:
        return False
    table = pd.DataFrame(np.column_stack(codes))
    return len(table.drop_duplicates()) <= 1.25 * len(table.iloc[:, :-1].drop_duplicates())


def _hashes(frame: pd.DataFrame) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(frame, index=False), dtype=np.uint64)


def _about_duplicates(share: float, others: pd.DataFrame, keys: Rows) -> str:
    """The finding's words. `others` has the columns that were not compared, for the equal rows."""
    differing = [
        repr(name)
        for name, distinct in others.groupby(keys).nunique(dropna=False).max().items()
        if distinct > 1
    ]
    if not differing:
        return (
            f"About {share:.0%} of test rows have an exact duplicate among their training rows, so "
            "a model is scored on rows that it has seen. Remove the duplicates, or give them a "
            "group."
        )
    named = ", ".join(differing[:3]) + (" and other columns" if len(differing) > 3 else "")
    return (
        f"About {share:.0%} of test rows equal one of their training rows once {named} "
        f"{'is' if len(differing) == 1 else 'are'} left out. If such rows record the same case, a "
        "model is scored on cases that it has seen: keep one row of each, or give them a group."
    )
