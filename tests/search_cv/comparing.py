"""Holds SearchCV to what scikit-learn's own searches give."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV

from tenfold import SearchCV


def classes(rows=60, count=2, seed=0):
    return make_classification(
        rows, 6, n_informative=3, n_classes=count, n_clusters_per_class=1, flip_y=0.1,
        random_state=seed,
    )  # fmt: skip


def amounts(rows=60, seed=0, targets=1):
    return make_regression(rows, 6, n_informative=3, n_targets=targets, noise=30, random_state=seed)


def fit_noting_warnings(search, *data, **params):
    with warnings.catch_warnings(record=True, action="always") as caught:
        search.fit(*data, **params)
    return {each.category for each in caught}


def assert_alike(ours, theirs):
    """The same columns in the same order, with the same types, scores and ranks."""
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, wanted in theirs.cv_results_.items():
        got = ours.cv_results_[key]
        if key == "params":
            assert repr(got) == repr(wanted)
            continue
        assert (type(got), got.dtype, got.shape) == (type(wanted), wanted.dtype, wanted.shape), key
        if key.startswith("param_"):
            assert repr(got.tolist()) == repr(wanted.tolist())
        elif key.startswith("rank_"):
            np.testing.assert_array_equal(got, wanted, err_msg=key)
        elif not key.endswith("_time"):
            np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-9, err_msg=key)
    for name in ("best_index_", "best_params_", "n_splits_", "multimetric_"):
        assert repr(getattr(ours, name, None)) == repr(getattr(theirs, name, None)), name
    assert hasattr(ours, "best_estimator_") == hasattr(theirs, "best_estimator_")
    np.testing.assert_allclose(getattr(ours, "best_score_", 0), getattr(theirs, "best_score_", 0))


def compare(estimator, grid, *data, fit=None, ours=None, peer=GridSearchCV, **options):
    """Fits both, asserts that they agree and warn alike, and gives both."""
    theirs = peer(estimator, grid, **options)
    search = clone(SearchCV(estimator, grid, **options, **(ours or {})))
    wanted = fit_noting_warnings(theirs, *data, **(fit or {}))
    warned = fit_noting_warnings(search, *data, **(fit or {}))
    assert warned == wanted, f"SearchCV warned of {warned}, and {peer.__name__} of {wanted}"
    assert_alike(search, theirs)
    return search, theirs
