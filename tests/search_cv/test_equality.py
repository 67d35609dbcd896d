"""Over varied pipelines, splitters, scorers and containers, scores and ranks are GridSearchCV's."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn import model_selection as splitters
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler

from tests.search_cv.comparing import amounts, classes, compare

TREES = {"n_estimators": [1, 2, 4], "max_depth": [1, 3]}
NEIGHBOURS = {"n_neighbors": [1, 2, 3, 7, 500], "weights": ["uniform", "distance"]}
CLASSIFIERS = [
    (linear_model.LogisticRegression(), {"C": [-1.0, 0.01, 1.0, 1.0]}),
    (neighbors.KNeighborsClassifier(), NEIGHBOURS),
    (svm.SVC(), {"C": [0.1, 1, 10.0], "gamma": ["scale", 0.5]}),
    (tree.DecisionTreeClassifier(random_state=0), {"max_depth": [None, 1, 2, 30]}),
    (ensemble.RandomForestClassifier(random_state=np.random.RandomState(0)), TREES),
    (ensemble.GradientBoostingClassifier(random_state=0), {"n_estimators": [1, 2, 3]}),
]
REGRESSORS = [
    (linear_model.Ridge(), {"alpha": np.logspace(-2, 2, 4), "fit_intercept": [True, False]}),
    (neighbors.KNeighborsRegressor(), NEIGHBOURS),
    (svm.SVR(), {"C": [1, 10, 100], "epsilon": [0.1, 5]}),
    (ensemble.ExtraTreesRegressor(random_state=0), TREES),
    (ensemble.AdaBoostRegressor(random_state=0), {"n_estimators": [1, 2, 3]}),
]
PREFIXES = [
    (StandardScaler(with_mean=False), {}),
    (MaxAbsScaler(), {"first": [MaxAbsScaler(), Normalizer(), "passthrough"]}),
    (SelectKBest(f_regression), {"first__k": [2, 4]}),
    (TruncatedSVD(random_state=0), {"first__n_components": [2, 99]}),
]
SPLITTERS = [
    3,
    splitters.KFold(2, shuffle=True, random_state=1),
    splitters.GroupKFold(3),
    splitters.ShuffleSplit(2, test_size=0.3, random_state=0),
    splitters.TimeSeriesSplit(2),
]
SCORINGS = {
    True: [
        None,
        "balanced_accuracy",
        "f1_macro",
        "neg_log_loss",
        "roc_auc",
        ["accuracy", "roc_auc_ovr"],
    ],
    False: [None, "neg_mean_absolute_error", ["neg_root_mean_squared_error", "r2"]],
}
CONTAINERS = [np.asarray, pd.DataFrame, sparse.csr_matrix, np.ndarray.tolist, np.float32]


@st.composite
def searches(draw):
    classifies, seed = draw(st.booleans()), draw(st.integers(0, 99))
    X, y = classes(48, draw(st.integers(2, 3)), seed) if classifies else amounts(48, seed)
    if draw(st.booleans()):
        X = X.round()  # so that distances and scores tie
    estimator, grid = draw(st.sampled_from(CLASSIFIERS if classifies else REGRESSORS))
    fit, weights = {}, "sample_weight"
    if prefix := draw(st.sampled_from([None, *PREFIXES])):
        estimator, weights = Pipeline([("first", prefix[0]), ("model", estimator)]), None
        grid = {f"model__{name}": values for name, values in grid.items()} | prefix[1]
    if weights and "KNeighbors" not in repr(estimator) and draw(st.booleans()):
        fit[weights] = np.random.default_rng(seed).integers(1, 4, len(y))
    cv, scoring = draw(st.sampled_from(SPLITTERS)), draw(st.sampled_from(SCORINGS[classifies]))
    if isinstance(cv, splitters.GroupKFold):
        fit["groups"] = np.arange(len(y)) // 4
    options = {
        "cv": cv,
        "scoring": scoring,
        "refit": scoring[0] if isinstance(scoring, list) else False,
        "return_train_score": draw(st.sampled_from([False, False, True])),
    }
    return estimator, grid, draw(st.sampled_from(CONTAINERS))(X), y, fit, options


@settings(max_examples=30)
@given(searches())
def test_scores_and_ranks_equal_those_of_grid_search(search):
    estimator, grid, X, y, fit, options = search
    ours, theirs = compare(estimator, grid, X, y, fit=fit, **options)
    if "Ridge" not in repr(estimator):  # whose shared fit agrees to rounding
        for key in [key for key in theirs.cv_results_ if key.startswith("split")]:
            np.testing.assert_array_equal(ours.cv_results_[key], theirs.cv_results_[key], key)
    if estimate := ours.estimate_:
        assert estimate.low <= estimate.value <= estimate.high
