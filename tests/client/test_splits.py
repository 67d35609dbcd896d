"""The rows of a run: nested, whole groups, forward in time, and the same everywhere."""

import math
import random
from collections import Counter
from datetime import date, timedelta

import pytest

import tenfold
from tenfold.agent.command import variables
from tenfold.errors import InvalidInput
from tenfold.splits import RunPosition

ROWS = 240
_random = random.Random(5)
CLASSES = _random.choices("abc", [16, 3, 1], k=ROWS)
GROUPS = [f"patient {_random.randrange(40)}" for _ in range(ROWS)]
DAYS = [date(2024, 1, 1) + timedelta(_random.randrange(90)) for _ in range(ROWS)]
SHUFFLED = [{}, {"stratify": CLASSES}, {"groups": GROUPS}, {"stratify": CLASSES, "groups": GROUPS}]


def rows_of(fold, outer=None, purpose="search", seed=0, folds=4, **columns):
    train, test = RunPosition(fold, outer, purpose, folds, 3, seed).split(ROWS, **columns)
    assert train and test and not {*train} & {*test}
    return set(train), set(test)


@pytest.mark.parametrize("columns", SHUFFLED)
def test_every_row_is_tested_once_in_the_folds_and_once_in_the_outer_folds(columns):
    inner = [rows_of(fold, **columns) for fold in range(4)]
    outer = [rows_of(4, k, "outer", **columns) for k in range(3)]
    for splits in (inner, outer):
        assert sorted(row for _, test in splits for row in test) == list(range(ROWS))
        assert all(len(train | test) == ROWS for train, test in splits)
        assert all(0.7 < len(test) * len(splits) / ROWS < 1.3 for _, test in splits)


@pytest.mark.parametrize("folds", [4, None])
@pytest.mark.parametrize("columns", [*SHUFFLED, {"time": DAYS}, {"time": DAYS, "gap": 3}])
def test_a_search_sees_only_the_training_rows_of_its_outer_fold(columns, folds):
    for outer in range(3):
        allowed, _ = rows_of(folds or 1, outer, "outer", folds=folds, **columns)
        inner = [rows_of(f, outer, folds=folds, **columns) for f in (range(4) if folds else [None])]
        seen = set().union(*(train | test for train, test in inner))
        assert seen <= allowed
        assert len({DAYS[row] for row in allowed - seen}) <= columns.get("gap", 0)


@pytest.mark.parametrize("folds", [4, None])
@pytest.mark.parametrize("columns", [*SHUFFLED, {"time": DAYS}])
def test_a_confirming_run_repeats_no_split(columns, folds):
    search = [rows_of(fold, folds=folds, **columns) for fold in range(folds or 1)]
    fresh = [rows_of((folds or 1) + k, None, "confirm", folds=folds, **columns) for k in range(6)]
    assert len({frozenset(test) for _, test in search + fresh}) == len(search) + 6


def test_each_fold_has_its_share_of_each_class():
    for fold in range(4):
        counts = Counter(CLASSES[row] for row in rows_of(fold, stratify=CLASSES)[1])
        assert all(abs(counts[label] - CLASSES.count(label) / 4) < 1 for label in "abc")


def test_groups_stay_whole_and_rare_ones_are_spread():
    rare = [group in sorted(set(GROUPS))[:4] for group in GROUPS]
    for fold in range(4):
        train, test = rows_of(fold, groups=GROUPS, stratify=rare)
        assert not {GROUPS[row] for row in train} & {GROUPS[row] for row in test}
        assert len({GROUPS[row] for row in test if rare[row]}) == 1


@pytest.mark.parametrize("run", [(0,), (3,), (1, 0), (4, 0, "outer"), (4, None, "confirm")])
def test_training_rows_come_before_the_gap_and_the_test_rows(run):
    train, test = rows_of(*run, time=DAYS, gap=2)
    last, first = max(DAYS[row] for row in train), min(DAYS[row] for row in test)
    assert len({day for day in DAYS if last < day < first}) == 2
    assert rows_of(*run, time=[day.isoformat() for day in DAYS], gap=2) == (train, test)


def test_a_split_depends_on_the_seed_and_on_no_version():
    assert RunPosition(1, folds=3).split(12).test == [1, 2, 3, 6]
    assert rows_of(0, seed=1) != rows_of(0)
    renamed = [hash(group) for group in GROUPS]
    assert rows_of(0, groups=renamed) == rows_of(0, groups=GROUPS)


def test_a_program_finds_its_position_in_the_environment(monkeypatch):
    position = RunPosition(2, 0, "search", 4, 3, 7)
    for name, value in variables(vars(position)).items():
        monkeypatch.setenv(name, value)
    assert tenfold.split(CLASSES, groups=GROUPS) == position.split(ROWS, groups=GROUPS)


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        ("data.csv", {}, "rows: expected the data"),
        (3, {}, "at least 5 rows"),
        (6, {"groups": "patient"}, "one value for each row"),
        (6, {"groups": [1, 2]}, "2 values for 6 rows"),
        (6, {"groups": [1, 1, 2, 2, 3, 3]}, "at least 5 groups, and has 3"),
        (2, {"groups": [1, math.nan]}, "row 1 has no value"),
        (2, {"stratify": [[0, 1], [1, 0]]}, "not a single value"),
        (2, {"time": ["2/1/2024", "10/1/2024"]}, "ISO 8601"),
        (2, {"time": [1, 2], "groups": [1, 2]}, "leave out"),
        (9, {"gap": 1}, "with `time`"),
    ],
)
def test_bad_input_is_named(rows, columns, message):
    with pytest.raises(InvalidInput, match=message):
        tenfold.split(rows, **columns)
