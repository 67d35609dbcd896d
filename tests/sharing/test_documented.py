"""Every shortcut in the manual's table is taken, by a study and by SearchCV."""

import pkgutil
import re
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

from tenfold import SearchCV
from tenfold_ml.pipelines import build_pipeline
from tenfold_worker.evaluation import fitting
from tenfold_worker.evaluation.meter import CostMeter
from tests.evaluation.studies import make_study, table
from tests.search_cv.comparing import assert_alike

TREES = {"n_estimators": [2, 3, 5]}
PENALTIES = {"alpha": [0.01, 0.1, 1.0]}
FAMILIES = {
    "sklearn.ensemble.GradientBoosting": TREES,
    "sklearn.ensemble.AdaBoost": TREES,
    "sklearn.ensemble.HistGradientBoosting": {"max_iter": [2, 3, 5]},
    "sklearn.ensemble.RandomForest": TREES,
    "sklearn.ensemble.ExtraTrees": TREES,
    "lightgbm.LGBM": TREES,
    "xgboost.XGB": TREES,
    "sklearn.neighbors.KNeighbors": {"n_neighbors": [1, 3], "weights": ["uniform", "distance"]},
    "sklearn.tree.DecisionTree": {"max_depth": [30, 40, None]},
}
CASES = [
    # The class, its grid, the labels, the fits on a fold, and whether rows are left out one by one.
    *((f"{name}Regressor", grid, None, 1, False) for name, grid in FAMILIES.items()),
    *((f"{name}Classifier", grid, [0, 1], 1, False) for name, grid in FAMILIES.items()),
    *(
        (path, TREES, labels, 1, False)
        for path in ("lightgbm.LGBMClassifier", "xgboost.XGBClassifier")
        for labels in (["no", "yes"], [1, 2], [False, True], [0, 1, 2], ["a", "b", "c"])
    ),
    ("sklearn.linear_model.Ridge", PENALTIES, None, 1, False),
    ("sklearn.linear_model.Lasso", PENALTIES, None, 3, False),
    ("sklearn.linear_model.ElasticNet", PENALTIES, None, 3, False),
    ("sklearn.svm.SVC", {"C": [0.1, 1.0, 10.0]}, [0, 1], 3, False),
    ("sklearn.svm.SVR", {"C": [0.1, 1.0], "epsilon": [0.1, 0.2]}, None, 4, False),
    ("sklearn.linear_model.Ridge", PENALTIES, None, 1, True),
    ("sklearn.linear_model.LinearRegression", {"fit_intercept": [True]}, None, 1, True),
]


def labelled(labels, rows):
    frame = table(rows)
    if labels:
        frame["y"] = np.array(labels)[pd.qcut(frame["y"], len(labels), labels=False)]
    return frame


def cases(wanted=lambda *case: True):
    kept = [case for case in CASES if wanted(*case)]
    names = [f"{path.rpartition('.')[2]}-{labels}-{loo}" for path, _, labels, _, loo in kept]
    return pytest.mark.parametrize(("path", "grid", "labels", "fits", "loo"), kept, ids=names)


@pytest.fixture
def counted(monkeypatch):
    """The fits that are announced. A candidate that no shortcut answers fails the test."""
    counts, begin = [], CostMeter.begin

    def counting(meter, units, fits=1):
        counts.append(fits)
        begin(meter, units, fits)

    def one_by_one(split, features, meter, group):
        if group:
            pytest.fail(f"{len(group)} candidates were fitted alone")
        return iter(())

    monkeypatch.setattr(CostMeter, "begin", counting)
    monkeypatch.setattr(fitting, "_one_by_one", one_by_one)
    return counts


def test_the_cases_are_the_classes_of_the_manual():
    manual = (Path(__file__).parents[2] / "docs/sharing.md").read_text()
    rows = manual.partition("| Last step |")[2].partition("\n\n")[0]
    cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", rows))
    patterns = re.findall(r"`([A-Z][\w*]+)`", cells)
    names = {path.rpartition(".")[2] for path, *_ in CASES}
    matched = [{name for name in names if fnmatch(name, pattern)} for pattern in patterns]
    assert all(matched)
    assert set().union(*matched) == names


@cases()
def test_in_a_study(tmp_path, counted, path, grid, labels, fits, loo):
    frame, metric = labelled(labels, 12 if loo else 90), "neg_mean_squared_error"
    metric = "accuracy" if labels else metric
    cv = {"type": "loo"} if loo else {"folds": 2}
    study = make_study(tmp_path, frame, [{"name": "last", "class": path}], metric=metric, cv=cv)
    grid = {f"last__{name}": values for name, values in grid.items()}
    scores = study.scores(study.grid(grid)).mean(axis=1)
    assert sum(counted) == fits * (1 if loo else 2)

    pipeline, splits = build_pipeline(study.plan, {"model": "m"}), list(study.folds.inner(0))
    peer = GridSearchCV(pipeline, grid, scoring=metric, cv=splits, refit=False)
    peer.fit(frame.drop(columns="y"), frame["y"])
    # XGBoost predicts in single precision, and scikit-learn 1.10's error is only that exact.
    tolerance = 1e-6 if path.endswith("XGBRegressor") else 1e-9
    np.testing.assert_allclose(scores, peer.cv_results_["mean_test_score"], rtol=tolerance)


def suits_search_cv(path, grid, labels, fits, loo):
    """It has no `cv: loo`, and XGBoost's own classifier takes no labels but 0, 1, 2 and so on."""
    return not loo and ("XGB" not in path or not labels or labels[0] == 0)


@cases(suits_search_cv)
def test_in_search_cv(counted, path, grid, labels, fits, loo):
    frame, estimator = labelled(labels, 90), pkgutil.resolve_name(path)()
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    if "LGBM" in path:
        estimator.set_params(verbose=-1, n_jobs=1, min_child_samples=3)
    options = {"cv": 2, "refit": False}
    options["scoring"] = None if labels else "neg_mean_squared_error"
    data = frame.drop(columns="y"), frame["y"]
    search = SearchCV(estimator, grid, **options).fit(*data)
    assert sum(counted) == fits * 2
    assert_alike(search, GridSearchCV(estimator, grid, **options).fit(*data))
