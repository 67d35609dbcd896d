"""The splitters. Each takes the rows to split, ascending, and a spec with no open choices.

They import scikit-learn when they are called, so that reading stored folds does not load it.
"""

import warnings
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tenfold.spec import CvSpec
from tenfold_ml.folds.splits import LeaveOneOut, RangeSplits, Rows, Split
from tenfold_ml.problem import Problem

Labels = NDArray[np.integer]

# scikit-learn's search for balanced groups runs in Python, for each group and fold.
_MAX_SEARCHED = 5_000


class CannotSplit(Exception):
    """The rows cannot be split as asked. `most` bounds the number of folds that might work."""

    def __init__(self, cause: str, most: int, other_way: str = "") -> None:
        super().__init__(cause)
        self.most = most
        self.other_way = other_way


def split(problem: Problem, rows: Rows, cv: CvSpec) -> RangeSplits | LeaveOneOut:
    """The splits of `rows`. None of them has an empty side."""
    if cv.type == "loo" and problem.groups is None:
        _require_enough(2, len(rows), "rows")
        return LeaveOneOut(rows)
    if cv.type == "loo":
        groups = _recode(problem.groups, rows)
        _require_enough(2, groups.max() + 1, "groups")
        return RangeSplits.partitions(rows, [groups], int(groups.max()) + 1)
    assert cv.folds is not None
    if cv.type == "time":
        return _by_time(problem, rows, cv, cv.folds)
    # One generator for all repeats is what RepeatedKFold does, and its first draw is KFold's.
    random = np.random.RandomState(cv.seed)
    layers = [_DEALERS[cv.type](problem, rows, cv.folds, random) for _ in range(cv.repeats)]
    return RangeSplits.partitions(rows, layers, cv.folds)


def _require_enough(folds: int, there: int, what: str) -> None:
    if there < folds:
        raise CannotSplit(f"{folds} folds need {folds} {what}, and there are only {there}", there)


def _recode(codes: Labels | None, rows: Rows) -> Rows:
    """The codes of `rows`, renumbered from 0 in the same order."""
    assert codes is not None
    present = np.bincount(codes[rows]) > 0
    return (np.cumsum(present) - 1)[codes[rows]]


def _labels(splits: Iterable[Split], size: int) -> Labels:
    labels = np.empty(size, dtype=np.uint16)
    for fold, (_, test) in enumerate(splits):
        labels[test] = fold
    return labels


def _kfold(problem: Problem, rows: Rows, folds: int, random: np.random.RandomState) -> Labels:
    from sklearn.model_selection import KFold

    _require_enough(folds, len(rows), "rows")
    return _labels(KFold(folds, shuffle=True, random_state=random).split(rows), len(rows))


def _stratified(problem: Problem, rows: Rows, folds: int, random: np.random.RandomState) -> Labels:
    from sklearn.model_selection import StratifiedKFold

    classes = problem.codes[rows]
    _require_enough(folds, np.bincount(classes).max(), "rows of the largest class")
    with warnings.catch_warnings():
        # Rare classes are judged afterwards, against what the metric needs.
        warnings.simplefilter("ignore", UserWarning)
        splitter = StratifiedKFold(folds, shuffle=True, random_state=random)
        return _labels(splitter.split(rows, classes), len(rows))


def _group(problem: Problem, rows: Rows, folds: int, random: np.random.RandomState) -> Labels:
    from sklearn.model_selection import GroupKFold

    groups = _recode(problem.groups, rows)
    each = np.arange(groups.max() + 1)
    _require_enough(folds, len(each), "groups")
    splitter = GroupKFold(folds, shuffle=True, random_state=random)
    return _labels(splitter.split(each, groups=each), len(each))[groups]


def _stratified_group(
    problem: Problem, rows: Rows, folds: int, random: np.random.RandomState
) -> Labels:
    """Stratified folds of whole groups.

    They are StratifiedGroupKFold's, unless that is too slow, or `_deal_groups` leaves fewer folds
    without a class.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    groups, classes = _recode(problem.groups, rows), _recode(problem.codes, rows)
    count, kinds = int(groups.max()) + 1, int(classes.max()) + 1
    _require_enough(folds, count, "groups")
    if count * folds > _MAX_SEARCHED or np.bincount(classes).max() < folds:
        return _deal_groups(groups, classes, folds, random)

    def holes(labels: Labels) -> tuple[int, int]:
        filled = np.zeros((folds, kinds), dtype=bool)
        filled[labels, classes] = True
        return int((~filled.any(axis=1)).sum()), int((~filled).sum())

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=random)
        searched = _labels(splitter.split(rows, classes, groups), len(rows))
    if holes(searched) == (0, 0):
        return searched
    return min(searched, _deal_groups(groups, classes, folds, random), key=holes)


def _deal_groups(groups: Rows, classes: Rows, folds: int, random: np.random.RandomState) -> Labels:
    """Sort the groups by their classes and sizes, and assign them to the folds in turn.

    With two classes, those that hold a class form one run, so it reaches every fold that it can.
    """
    count, kinds = int(groups.max()) + 1, int(classes.max()) + 1
    group_of, class_of = np.divmod(pd.unique(groups * kinds + classes), kinds)
    rarity = np.argsort(np.argsort(np.bincount(class_of), kind="stable"))
    rarest = np.full(count, kinds)
    np.minimum.at(rarest, group_of, rarity[class_of])
    mixed = np.bincount(group_of) > 1
    rare_rows = np.bincount(groups, weights=rarity[classes] == rarest[groups])
    line = np.lexsort((random.permutation(count), np.bincount(groups), rare_rows, mixed, rarest))
    fold_of = np.empty(count, dtype=np.uint16)
    fold_of[line] = np.arange(count) % folds
    return fold_of[groups]


_DEALERS: dict[str, Callable[[Problem, Rows, int, np.random.RandomState], Labels]] = {
    "kfold": _kfold,
    "stratified": _stratified,
    "group": _group,
    "stratified_group": _stratified_group,
}


def _by_time(problem: Problem, rows: Rows, cv: CvSpec, folds: int) -> RangeSplits:
    """TimeSeriesSplit's windows, counted in distinct times instead of rows."""
    time = _recode(problem.time, rows)
    times = int(time.max()) + 1
    horizon = cv.horizon or max(times // (folds + 1), 1)
    if times - cv.gap - folds * horizon < 1:
        raise CannotSplit(
            f"{folds} folds with a horizon of {horizon} and a gap of {cv.gap} need "
            f"{folds * horizon + cv.gap + 1} distinct times, and there are only {times}",
            (times - cv.gap - 1) // (cv.horizon or 1),
            "shorten `horizon` or `gap`" if cv.horizon or cv.gap else "",
        )
    test_from = times - horizon * np.arange(folds, 0, -1)
    train_to = test_from - cv.gap
    train_from = np.maximum(train_to - (cv.window or times), 0)
    windows = np.column_stack([train_from, train_to, test_from, test_from + horizon])
    if problem.groups is not None:
        return _with_groups_apart(rows, time, windows, _recode(problem.groups, rows), cv.seed)
    edges = np.unique(np.append(windows, 0))
    stretch = np.searchsorted(edges, time, side="right") - 1
    bounds = np.column_stack([np.zeros(folds, np.intp), np.searchsorted(edges, windows)])
    return RangeSplits(rows, stretch[np.newaxis], bounds)


def _with_groups_apart(
    rows: Rows, time: Rows, windows: Rows, groups: Rows, seed: int | None
) -> RangeSplits:
    """Time splits in which a group with rows in both windows keeps those of one window only.

    Such groups go to the test side, in random order, while half of the training rows remain.
    """
    random = np.random.default_rng(seed)
    count = int(groups.max()) + 1
    layers = np.zeros((len(windows), len(rows)), dtype=np.uint8)
    for fold, (train_from, train_to, test_from, test_to) in enumerate(windows):
        train = (time >= train_from) & (time < train_to)
        test = (time >= test_from) & (time < test_to)
        earlier = np.bincount(groups[train], minlength=count)
        tested = np.bincount(groups[test], minlength=count) > 0
        both = random.permutation(np.flatnonzero(tested & (earlier > 0)))
        tested[both] = np.cumsum(earlier[both]) <= earlier.sum() / 2
        if not tested.any():
            tested[both[np.argmin(earlier[both])]] = True
        layers[fold, train & ~tested[groups]] = 1
        layers[fold, test & tested[groups]] = 2
        if not earlier[~tested].any():
            raise CannotSplit(
                f"time fold {fold} has a single group, which cannot be on both sides",
                len(windows) - 1,
                "leave out `groups` if the model will predict later rows of the same groups",
            )
    return RangeSplits(rows, layers, np.array([(fold, 1, 2, 2, 3) for fold in range(len(windows))]))
