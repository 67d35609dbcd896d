"""Signs, before any fit, that scores on these folds will be better than scores on new data.

Each check works on a bounded sample where it can, since all run whenever a study is created.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tenfold.plan import Finding
from tenfold_ml.folds import FoldSet, Rows, Splits
from tenfold_ml.problem import Problem
from tenfold_ml.tables import column_type, identifies_rows
from tenfold_ml.tables.columns import name_words, named_like_id

_SAMPLE_CELLS = 2_000_000
_SAMPLE_ROWS = 20_000
_COMPARED_COLUMNS = 100
_SPLITS = 3
_MOST_OF_A_KIND = 5
_FEWEST_PAIRS = 20
_FEWEST_GROUPS = 8
_FEWEST_UNNAMED_GROUPS = 20
_GROUP_WORDS = {
    *("patient", "subject", "participant", "person", "individual", "donor", "animal", "student"),
    *("customer", "client", "user", "account", "household", "speaker", "device", "session"),
}


def find_leaks(problem: Problem, folds: FoldSet) -> list[Finding]:
    """Findings of the kinds `id`, `target`, `duplicates` and `groups`."""
    if not isinstance(problem.X, pd.DataFrame):
        return []
    splits = folds.outer or folds.inner(0)
    ids = [name for name, column in problem.X.items() if identifies_rows(column)]
    compared = problem.X[
        [name for name in problem.X.columns if name not in ids][:_COMPARED_COLUMNS]
    ]
    sample = _Sample(problem, compared)
    findings = [
        Finding(
            kind="id",
            column=str(name),
            message=f"Column {name!r} looks like an id. A model can learn the order of the rows "
            "from it, which new data will not share. Drop it.",
        )
        for name in ids[:_MOST_OF_A_KIND]
    ]
    groups = _group_like(sample, compared, splits)
    explained = {finding.column for finding in groups}
    telling = [finding for finding in _giveaways(problem) if finding.column not in explained]
    return (
        findings
        + telling[:_MOST_OF_A_KIND]
        + _duplicates(problem, sample, compared, splits)
        + groups
    )


class _Sample:
    """The first rows, as a code for each distinct value. The last line is the target."""

    def __init__(self, problem: Problem, features: pd.DataFrame) -> None:
        rows = problem.rows[:_SAMPLE_ROWS]
        columns = [column for _, column in features.iloc[rows].items()]
        columns.append(pd.Series(problem.y[rows]))
        self.codes = np.stack([pd.factorize(each, use_na_sentinel=False)[0] for each in columns])
        self.levels = self.codes.max(axis=1) + 1
        self.alike = np.array([_chance_alike(codes) for codes in self.codes])
        """For each column, the chance that two rows have the same value."""


def _chance_alike(codes: Rows) -> float:
    counts = np.bincount(codes)
    return float((counts * (counts - 1)).sum() / max(len(codes) * (len(codes) - 1), 1))


def _giveaways(problem: Problem) -> Iterator[Finding]:
    """Columns by which neighbouring rows almost always have the same target."""
    rows = _balanced_rows(problem, int(np.clip(_SAMPLE_CELLS // problem.X.shape[1], 200, 5_000)))
    target: NDArray[Any]
    if problem.task == "regression":
        target = pd.Series(problem.y[rows]).rank().to_numpy()
        chance, limit = 2 * float(target.var()), 0.005 + 6 / len(rows) ** 2
    else:
        target = problem.codes[rows]
        chance, limit = 1 - _chance_alike(target), 0.03
    for name, column in problem.X.iloc[rows].items():
        text = column_type(column) == "text"
        values = pd.factorize(column, sort=not text)[0]
        order = np.argsort(values, kind="stable")
        steps = np.diff(target[order])
        if text:
            steps = steps[np.diff(values[order]) == 0]
        if (
            len(steps) < max(len(rows) / 2, _FEWEST_PAIRS)
            or len(steps) * chance < _FEWEST_PAIRS / 2
        ):
            continue
        if problem.task == "regression":
            misses = float((steps**2).sum())
        else:
            # Even a copy of the target changes class between one value and the next.
            misses = int(np.count_nonzero(steps)) - (0 if text else len(problem.classes) - 1)
        if misses <= limit * chance * len(steps):
            yield Finding(
                kind="target",
                column=str(name),
                message=f"Column {name!r} alone predicts the target almost perfectly. If it is "
                "not known when a prediction is made, drop it.",
            )


def _balanced_rows(problem: Problem, size: int) -> Rows:
    """At most `size` rows in random order, with as many of a rare class as of a common one."""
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
    problem: Problem, sample: _Sample, features: pd.DataFrame, splits: Splits
) -> list[Finding]:
    """Whole rows on both sides of a split, unless columns of few values make that natural."""
    rows = len(problem.rows)
    by_chance = rows * float(sample.alike.prod())
    if by_chance > 0.01 or sample.levels[:-1].max(initial=0) < _FEWEST_GROUPS:
        return []
    hashes = pd.util.hash_pandas_object(features, index=False).to_numpy()
    keys = pd.factorize(hashes ^ pd.util.hash_array(problem.y))[0]
    share = _seen_in_training(keys, splits)
    if share < max(0.01, 4 / rows, 10 * by_chance):
        return []
    if problem.X.shape[1] > _COMPARED_COLUMNS:
        # Wide tables are often sparse, and rows that agree at first may differ further on.
        twins = problem.X[np.bincount(keys)[keys] > 1].iloc[:1_000]
        varying = [name for name in twins.columns if not named_like_id(str(name))]
        if not pd.util.hash_pandas_object(twins[varying], index=False).duplicated().any():
            return []
    message = (
        f"About {share:.0%} of test rows have an exact duplicate among their training rows, so a "
        "model is scored on rows that it has seen. Remove the duplicates, or give them a group."
    )
    return [Finding(kind="duplicates", message=message)]


def _group_like(sample: _Sample, features: pd.DataFrame, splits: Splits) -> list[Finding]:
    """The likeliest column to mark groups: by its name, or because it fixes other columns."""
    candidates = []
    for index, name in enumerate(features.columns):
        words = name_words(str(name))
        entity = bool(words) and words[0] in _GROUP_WORDS
        named = named_like_id(str(name)) or (
            entity and set(words[1:]) <= {"no", "nr", "number", "name", "code"}
        )
        if sample.levels[index] < (_FEWEST_GROUPS if named else _FEWEST_UNNAMED_GROUPS):
            continue
        fixed = _fixed_by(sample, index)
        if fixed is not None and (named or fixed >= 2):
            candidates.append((named, fixed, -index, str(name)))
    for *_, name in sorted(candidates, reverse=True)[:_SPLITS]:
        keys, values = pd.factorize(features[name])
        if _seen_in_training(keys, splits) >= 0.4:
            message = (
                f"Column {name!r} looks like a group: its {len(values):,} values each mark related "
                f"rows, which fall on both sides of a split. If the model is for new ones, name it "
                "as `groups`; the scores here may be far too good."
            )
            return [Finding(kind="groups", column=name, message=message)]
    return []


def _fixed_by(sample: _Sample, index: int) -> int | None:
    """How many other columns vary, but not among rows that share this column's value.

    None if hardly any rows share a value, or if one value (a gap, say) has most of the rows.
    """
    codes = sample.codes[index]
    order = np.argsort(codes, kind="stable")
    pairs = np.flatnonzero(np.diff(codes[order]) == 0)
    if len(pairs) < _FEWEST_PAIRS or sample.alike[index] > 0.2:
        return None
    pairs = pairs[:: len(pairs) // 1_000 + 1]
    differ = (sample.codes[:, order[pairs]] != sample.codes[:, order[pairs + 1]]).mean(axis=1)
    varies = 1 - sample.alike
    fixed = (varies > 0.15) & (differ <= 0.02 * varies)
    # If every column is fixed, the rows are duplicates, which have a finding of their own.
    return 0 if (differ <= 0.02).all() else int(fixed.sum()) - 1
