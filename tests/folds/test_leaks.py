import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from tenfold.spec import CvSpec, DataSpec
from tenfold_ml.dependence import find_dependence
from tenfold_ml.folds import draw_folds
from tenfold_ml.leaks import find_leaks
from tenfold_ml.problem import assign_roles, make_problem


def findings(frame, cv="auto", **data):
    roles, _ = assign_roles(frame, DataSpec(dataset="d", target="target", **data), None)
    problem = make_problem(frame, roles)
    folds = draw_folds(problem, CvSpec(type=cv), None, 0, False)
    return find_leaks(frame, problem, folds, find_dependence(frame, roles, problem))


def leaks(frame, cv="auto", **data):
    return [(finding.kind, finding.column) for finding in findings(frame, cv, **data)]


def bundled(name):
    return getattr(datasets, f"load_{name}")(as_frame=True).frame


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "diabetes", "breast_cancer"])
def test_sound_tables_have_no_findings(name):
    assert leaks(bundled(name)) == []


def test_an_id():
    frame = bundled("diabetes")
    assert leaks(frame.assign(row=range(len(frame)))) == [("id", "row")]
    assert leaks(frame[["target"]].assign(row=range(len(frame)))) == [("id", "row")]


@pytest.mark.parametrize(
    ("name", "leak"),
    [
        ("diabetes", np.log),
        ("wine", lambda y: y.map({0: "b", 1: "c", 2: "a"})),
        ("breast_cancer", lambda y: y + np.linspace(0, 0.9, len(y))),
        ("breast_cancer", lambda y: pd.Series(np.sin(y.index)).where(y == 1)),
    ],
    ids=["transformed", "relabelled", "threshold", "filled for one class"],
)
def test_a_column_that_gives_the_target_away(name, leak):
    frame = bundled(name)
    assert leaks(frame.assign(leak=leak(frame["target"]))) == [("target", "leak")]


def test_a_giveaway_of_a_rare_class_in_a_large_table():
    random = np.random.default_rng(0)
    target = np.arange(50_000) % 1_000 == 0
    frame = pd.DataFrame({"x": random.random(50_000), "refund": target * 1, "target": target})
    assert leaks(frame) == [("target", "refund")]


@pytest.mark.parametrize("cv", ["auto", "loo"])
def test_duplicates_across_folds(cv):
    frame = bundled("diabetes")
    assert leaks(pd.concat([frame, frame[:40]], ignore_index=True), cv) == [("duplicates", None)]


def test_duplicates_that_share_a_group_or_come_by_chance_are_no_leak():
    frame = bundled("diabetes").reset_index(names="source")
    assert leaks(pd.concat([frame, frame[:40]], ignore_index=True), groups="source") == []
    coarse = np.random.default_rng(0).integers(0, 9, (500, 3))
    assert leaks(pd.DataFrame(coarse, columns=["a", "b", "target"])) == []


def test_coarse_features_that_decide_the_target_make_no_duplicates():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.integers(0, 150, 300), "b": random.integers(0, 3, 300)})
    assert leaks(frame.assign(target=frame["a"] + 70.5 * frame["b"])) == []
    noisy = frame.assign(a=frame["a"] // 3, target=random.normal(size=300))
    assert leaks(pd.concat([noisy, noisy], ignore_index=True)) == [("duplicates", None)]


def test_rows_of_a_wide_table_that_agree_only_at_first_are_not_duplicates():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60, 110))).add_prefix("x").assign(target=[0, 1] * 30)
    twice = pd.concat([frame, frame], ignore_index=True)
    assert leaks(twice) == [("duplicates", None)]
    assert leaks(twice.assign(last=random.normal(size=120))) == []


def test_an_undeclared_group():
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(60), 5)
    frame = pd.DataFrame(
        {
            "case": who,
            "age": random.integers(30, 45, 60)[who],
            "level": random.normal(size=300),
            "target": random.integers(0, 2, 60)[who],
        }
    )
    assert leaks(frame) == [("groups", "case")]
    assert leaks(frame, groups="case") == []
    named = frame.rename(columns={"case": "PatientID"}).drop(columns="age")
    assert leaks(named) == [("groups", "PatientID")]


@pytest.mark.parametrize(
    ("state", "column"),
    [
        ("filled", lambda told, x: pd.Series(np.where(x > 0, "cost", "moved")).where(told)),
        ("empty", lambda told, x: pd.Series(x).mask(told)),
        ("other than 0", lambda told, x: told * np.exp(x)),
    ],
)
@pytest.mark.parametrize("target", [lambda left, x: left, lambda left, x: left * np.exp(x)])
def test_a_column_that_is_recorded_for_one_outcome_alone(state, column, target):
    random = np.random.default_rng(1)
    left, asked = random.random(500) < 0.3, random.random(500) < 0.7
    x, other = random.normal(size=(2, 500))
    frame = pd.DataFrame({"age": random.normal(size=500), "target": target(left, other)})
    (finding,) = findings(frame.assign(after=column(left & asked, x)))
    assert (finding.kind, finding.column) == ("target", "after")
    assert f"is {state} almost only" in finding.message and "cost" not in finding.message
    assert leaks(frame.assign(after=column(asked & (left | (other > 0)), x))) == []


def test_rows_that_differ_only_in_an_id_are_not_called_exact_duplicates():
    frame = bundled("diabetes")
    frame = pd.concat([frame, frame[:40]], ignore_index=True)
    assert "an exact duplicate" in findings(frame)[0].message
    frame["order"] = [f"A{i}" for i in range(len(frame))]
    for drop in ([], ["order"]):
        message = findings(frame, drop=drop)[0].message
        assert "once 'order' is left out" in message and "duplicate" not in message
