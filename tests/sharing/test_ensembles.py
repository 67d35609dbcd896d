from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble
from xgboost import XGBClassifier, XGBRegressor

from tests.sharing.checks import Shared, classifies, compare, folds, make_fold

sizes = st.lists(st.integers(1, 9), min_size=2, max_size=3)
seeds = st.integers(0, 99)

FAMILIES = {
    "GradientBoosting": [
        {"max_depth": 2},
        {"subsample": 0.6, "max_features": 1},
        {"n_iter_no_change": 1, "validation_fraction": 0.3, "learning_rate": 1.0},
    ],
    "HistGradientBoosting": [
        {"min_samples_leaf": 3, "max_leaf_nodes": 4, "max_features": 0.5},
        {"early_stopping": True, "n_iter_no_change": 1, "validation_fraction": 0.3},
    ],
    "AdaBoost": [{}, {"learning_rate": 2.0}],
    "RandomForest": [{}, {"min_samples_leaf": 3, "max_samples": 0.7}],
    "ExtraTrees": [{}, {"max_depth": 2, "bootstrap": True}],
}


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=15)
@given(fold=folds(), sizes=sizes, seed=seeds, data=st.data())
def test_one_fit_gives_every_size_to_the_bit(family, fold, sizes, seed, data):
    cls = getattr(ensemble, family + ("Classifier" if classifies(fold) else "Regressor"))
    params = data.draw(st.sampled_from(FAMILIES[family]))
    axis = "max_iter" if family == "HistGradientBoosting" else "n_estimators"
    estimators = [cls(**params, **{axis: size}, random_state=seed) for size in sizes]
    try:
        shared = compare(estimators, fold)
    except ValueError as error:
        assert "worse than random" in str(error)
        with pytest.raises(ValueError, match="worse than random"):
            estimators[0].fit(fold.X, fold.y, **fold.fit_params)
    else:
        assert shared == Shared(set(range(len(sizes))), fits=1)


@settings(max_examples=15)
@given(fold=folds(), sizes=sizes, seed=seeds, share=st.sampled_from([1.0, 0.6]))
def test_lightgbm(fold, sizes, seed, share):
    cls = LGBMClassifier if classifies(fold) else LGBMRegressor
    params = {"subsample": share, "subsample_freq": 1, "colsample_bytree": share, "n_jobs": 1}
    estimators = [
        cls(n_estimators=size, min_child_samples=3, random_state=seed, verbose=-1, **params)
        for size in sizes
    ]
    assert compare(estimators, fold) == Shared(set(range(len(sizes))), fits=1)


@settings(max_examples=15)
@given(fold=folds(), sizes=sizes, seed=seeds, share=st.sampled_from([1.0, 0.6]))
def test_xgboost(fold, sizes, seed, share):
    cls = XGBClassifier if classifies(fold) else XGBRegressor
    if classifies(fold):
        fold = replace(fold, y=np.unique(fold.y, return_inverse=True)[1])
    params = {"subsample": share, "colsample_bytree": share, "n_jobs": 1}
    estimators = [cls(n_estimators=size, random_state=seed, **params) for size in sizes]
    assert compare(estimators, fold) == Shared(set(range(len(sizes))), fits=1)


@pytest.mark.parametrize(
    ("cls", "params"),
    [
        (LGBMRegressor, {"boosting_type": "dart"}),
        (LGBMRegressor, {"num_iterations": 4}),
        (XGBRegressor, {"booster": "dart"}),
        (XGBRegressor, {"booster": "gblinear"}),
        (ensemble.RandomForestRegressor, {"oob_score": True}),
    ],
)
def test_declines_where_a_longer_model_does_not_hold_the_shorter(cls, params):
    assert compare([cls(n_estimators=n, **params) for n in (2, 5)], make_fold()).fits == 0


def test_invalid_sizes_are_left_to_fail_alone():
    estimators = [
        ensemble.GradientBoostingRegressor(n_estimators=size, random_state=0)
        for size in (3, 0, 5.0, "many", None, 6)
    ]
    assert compare(estimators, make_fold()).members == {0, 5}


@pytest.mark.parametrize("container", [sparse.csr_array, pd.DataFrame, "gaps"])
def test_forests_take_what_scikit_learn_takes(container):
    fold = make_fold(classes=3)
    convert = (lambda X: np.where(X > 1, np.nan, X)) if container == "gaps" else container
    fold = replace(fold, X=convert(fold.X), X_test=convert(fold.X_test))
    estimators = [ensemble.RandomForestClassifier(n, random_state=0) for n in (2, 5)]
    assert compare(estimators, fold).members == {0, 1}
