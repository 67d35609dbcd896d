import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.svm import SVC, SVR

from tenfold_worker.sharing import kernels
from tests.sharing.checks import Shared, classifies, compare, folds, make_fold

CS = (0.1, 1, 30)


@pytest.fixture(autouse=True)
def fresh_probe():
    yield
    kernels._agrees_with_libsvm.cache_clear()
    kernels._sums_like_libsvm.cache_clear()


@settings(max_examples=80)
@given(
    fold=folds(columns=(1, 3, 20, 70)),
    kernel=st.sampled_from(["rbf", "rbf", "linear", "poly"]),
    gamma=st.sampled_from(["scale", "auto", 0.01, 10]),
    degree=st.integers(0, 5),
    balanced=st.booleans(),
)
def test_every_c_comes_out_to_the_bit(fold, kernel, gamma, degree, balanced):
    params = {"kernel": kernel, "gamma": gamma, "degree": degree, "coef0": 0.5, "max_iter": 2000}
    if classifies(fold):
        estimators = [SVC(C=C, class_weight="balanced" if balanced else None, **params) for C in CS]
    else:
        estimators = [SVR(C=C, epsilon=0.1 / C, **params) for C in CS]
    shared = compare(estimators, fold)
    if kernels._agrees_with_libsvm(kernel, fold.X.shape[1]):
        assert shared == Shared({0, 1, 2}, fits=3)


def test_declines_if_this_machine_rounds_differently(monkeypatch):
    monkeypatch.setattr(kernels, "_exp", lambda x: np.nextafter(np.exp(x), 0))
    assert not compare([SVR(C=C) for C in CS], make_fold()).members


def test_asks_libsvm_for_predictions_if_this_machine_adds_differently(monkeypatch):
    exact = kernels._decision
    monkeypatch.setattr(kernels, "_decision", lambda *given: np.nextafter(exact(*given), 0))
    assert compare([SVR(C=C) for C in CS], make_fold()).members == {0, 1, 2}


@pytest.mark.parametrize("test_rows", [1, 2, 15])
@pytest.mark.parametrize(
    ("classes", "estimator"),
    [(0, SVR()), (0, SVR(epsilon=100)), (2, SVC()), (2, SVC(class_weight={"c": 3})), (3, SVC())],
)
def test_any_number_of_test_rows_and_support_vectors(classes, estimator, test_rows):
    fold = make_fold(rows=300, classes=classes)
    estimators = [clone(estimator).set_params(C=C) for C in CS]
    assert compare(estimators, replace(fold, X_test=fold.X_test[:test_rows])).members == {0, 1, 2}


def test_the_probe_warns_of_nothing():
    with warnings.catch_warnings(record=True, action="always") as caught:
        kernels._agrees_with_libsvm("linear", 10)
        kernels._sums_like_libsvm()
    assert not caught


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("more", [{}, {"probability": True}])
def test_a_seed_has_the_effect_that_it_has_alone(classes, more):
    estimators = [SVC(C=C, random_state=5, **more) for C in CS]
    # libsvm calibrates on held-out training rows, whose distances it rounds as it does test rows'.
    tolerance = 1e-12 if more else 0.0
    assert compare(estimators, make_fold(classes=classes), tolerance).members == {0, 1, 2}


def test_declines_rows_of_no_weight():
    fold = replace(make_fold(classes=2), fit_params={"sample_weight": np.arange(40.0) % 3})
    assert not compare([SVC(C=C) for C in CS], fold).members


def test_declines_a_matrix_that_is_too_large():
    assert not compare([SVC(C=C) for C in CS], make_fold(rows=6000, classes=2)).members


@pytest.mark.parametrize("params", [{"gamma": -1}, {"gamma": "wide"}, {"kernel": "sigmoid"}])
def test_declines_other_kernels_and_invalid_ones(params):
    assert not compare([SVR(C=C, **params) for C in CS], make_fold()).members


def test_a_large_matrix_is_built_only_for_many_support_vectors():
    noisy = make_fold(rows=1100, classes=2)
    assert compare([SVC(C=C) for C in (0.1, 0.3, 1)], noisy).members == {0, 1, 2}
    separable = replace(noisy, y=noisy.X[:, 0] > 0)
    assert compare([SVC(C=C) for C in (1, 10, 100)], separable).members == {1}
