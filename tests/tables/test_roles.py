import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

from tenfold.errors import InvalidInput
from tenfold.spec import CvSpec, DataSpec
from tenfold_ml.folds import draw_folds
from tenfold_ml.problem import assign_roles, make_problem

ROWS = 24


def table(**columns):
    base = {"x": np.linspace(0, 1, ROWS), "y": ["no", "yes"]}
    return pd.DataFrame({k: (list(v) * ROWS)[:ROWS] for k, v in (base | columns).items()})


def roles_of(frame, metric=None, **data):
    return assign_roles(frame, DataSpec(**{"dataset": "d", "target": "y"} | data), metric)[0]


@pytest.mark.parametrize(
    ("y", "metric", "data", "task", "classes"),
    [
        (["b", "a"], None, {}, "binary", ["a", "b"]),
        ([True, False], None, {}, "binary", [False, True]),
        ([10, 9, 2], None, {}, "multiclass", [2, 9, 10]),
        ([0.5, 1.5], None, {}, "binary", ["0.5", "1.5"]),
        ([0.5, 1.5, 2.5], None, {}, "regression", []),
        (range(12), None, {}, "regression", []),
        (range(12), "accuracy", {}, "multiclass", list(range(12))),
        (range(12), "d2_brier_score", {}, "multiclass", list(range(12))),
        ([1, 2, 3], "neg_mean_absolute_error", {}, "regression", []),
        ([0, 1], None, {"task": "regression"}, "regression", []),
    ],
)
def test_the_task(y, metric, data, task, classes):
    frame = table(y=y)
    roles = roles_of(frame, metric, **data)
    assert (roles.task, roles.classes) == (task, classes)
    problem = make_problem(frame, roles)
    if classes:
        assert [classes[code] for code in problem.codes] == problem.y.tolist()


def test_whole_numbers_with_many_values_are_a_regression():
    assert roles_of(load_diabetes(as_frame=True).frame, target="target").task == "regression"


@pytest.mark.parametrize(
    ("y", "given", "positive"),
    [
        (["no", "yes"], None, "yes"),
        (["no", "yes"], "No", "no"),
        ([0, 1], "0", 0),
        ([False, True], "false", False),
        (["01", "1"], 1, "1"),
    ],
)
def test_the_positive_class(y, given, positive):
    assert repr(roles_of(table(y=y), positive=given).positive) == repr(positive)


def test_columns_with_a_role_are_not_features():
    days = pd.to_datetime(["2024-03-01", "2023-01-01", "2024-03-01"])
    frame = table(Patient="ba", when=days, born=days, w=[1, 2], junk=[0])
    roles = roles_of(frame, groups=" patient", time="WHEN", weights="w", drop=["Junk"])
    problem = make_problem(frame, roles)
    assert list(problem.X) == ["x", "born"]
    assert problem.X["born"].dtype.kind == "M"
    assert problem.groups[:2].tolist() == [1, 0]
    assert problem.time[:3].tolist() == [1, 0, 1]
    assert problem.weights[:2].tolist() == [1, 2]


def test_rows_without_a_target_keep_their_numbers_and_are_in_no_fold():
    frame = table(y=[0, 1, None, 1, 0, 1], g=[1, 2, None, 3, 4, 5])
    roles, notes = assign_roles(frame, DataSpec(dataset="d", target="y", weights="g"), None)
    assert notes == ["4 of 24 rows have no 'y' and are left out."]
    assert repr(roles.classes) == "[0, 1]"
    folds = draw_folds(make_problem(frame, roles), CvSpec(), CvSpec(), 0, True)
    loops = [folds.outer, *map(folds.inner, range(folds.searches))]
    used = {row for loop in loops for split in loop for side in split for row in side}
    assert used == set(folds.inner(0).rows) == set(np.flatnonzero(frame["y"].notna()))


def test_ids_are_left_out_on_request():
    shuffled = np.random.default_rng(0).permutation(1_000)[:ROWS]
    names = [f"n{n}" for n in shuffled]
    frame = table(n=range(ROWS), OrderID=shuffled, name=names, price=shuffled, shop_id=[1, 2])
    roles, notes = assign_roles(frame, DataSpec(dataset="d", target="y"), None, drop_ids=True)
    assert roles.features == ["x", "price", "shop_id"]
    assert len(notes) == 3
    assert len(roles_of(frame).features) == 6


@pytest.mark.parametrize(
    ("columns", "data", "message"),
    [
        ({}, {"target": "yy"}, r"data.target: there is no column 'yy'\. Did you mean 'y'"),
        ({"y": ["a"]}, {}, "is 'a' in every row"),
        ({"y": [None]}, {}, "has no values"),
        ({"y": map(str, range(ROWS))}, {}, "too many to be classes"),
        ({}, {"metric": "r2"}, "the metric r2 is for regression"),
        ({}, {"positive": "yess"}, "Did you mean 'yes'"),
        ({"y": "abc"}, {"positive": "a"}, "has 3 classes"),
        ({}, {"drop": ["x"]}, "no column is left"),
        ({}, {"drop": ["y"]}, "is the target"),
        ({}, {"groups": "y"}, "already `data.target`"),
        ({"g": [1, 2, None]}, {"groups": "g"}, "empty in 8 of 24 rows, first in data row 3"),
        ({"t": ["spring", "autumn"]}, {"time": "t"}, "no order in time"),
        ({"w": [1, -2]}, {"weights": "w"}, "weight -2 in data row 2"),
        ({"w": [0]}, {"weights": "w"}, "0 in every row"),
    ],
)
def test_refusals(columns, data, message):
    with pytest.raises(InvalidInput, match=message):
        roles_of(table(**columns), **data)
