from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge

from tenfold_worker.sharing import shortcut_for
from tests.sharing.checks import Shared, compare, folds, make_fold

alphas = st.lists(st.sampled_from([0, 1e-9, 1e-3, 0.1, 1, 100]), min_size=2, max_size=4)
QUIRKS = ["none", "repeated column", "constant column", "lone row", "far row", "zero weights"]


def with_quirk(fold, quirk):
    def extended(column):
        return replace(
            fold,
            X=np.column_stack([fold.X, column(fold.X)]),
            X_test=np.column_stack([fold.X_test, column(fold.X_test)]),
        )

    match quirk:
        case "repeated column":
            return extended(lambda X: 3 * X[:, 0] + 1)
        case "constant column":
            return extended(lambda X: np.full(len(X), 0.7))
        case "lone row":
            return extended(lambda X: np.arange(len(X)) == 4)
        case "far row":
            return extended(lambda X: np.cos(np.arange(len(X))) + 1e4 * (np.arange(len(X)) == 4))
        case "zero weights":
            return replace(fold, fit_params={"sample_weight": np.arange(len(fold.y)) % 3.0})
    return fold


@settings(max_examples=80)
@given(folds([0], columns=(1, 3, 20, 70)), st.sampled_from(QUIRKS), alphas, st.booleans())
def test_ridge_for_every_alpha(fold, quirk, alphas, intercept):
    estimators = [Ridge(alpha, fit_intercept=intercept) for alpha in alphas]
    shared = compare(estimators, with_quirk(fold, quirk), tolerance=1e-9)
    assert shared.fits == 1
    if quirk != "far row":
        assert shared.members >= {member for member, alpha in enumerate(alphas) if alpha >= 0.1}


@pytest.mark.parametrize(
    "params",
    [{"solver": "lsqr"}, {"positive": True}, {"tol": -1}, {"max_iter": 0}, {"fit_intercept": "no"}],
)
def test_ridge_declines_inexact_solvers_and_invalid_settings(params):
    assert not compare([Ridge(1, **params), Ridge(2, **params)], make_fold()).members


@pytest.mark.parametrize(
    "convert", [sparse.csr_array, np.float32, lambda X: np.where(X > 1, np.nan, X)]
)
def test_ridge_declines_what_it_cannot_solve_in_doubles(convert):
    fold = make_fold()
    assert not compare([Ridge(1), Ridge(2)], replace(fold, X=convert(fold.X))).members


@settings(max_examples=40)
@given(
    folds([0], columns=(1, 3, 20, 70)),
    st.sampled_from(QUIRKS),
    st.sampled_from([Lasso(), Lasso(tol=0.01), ElasticNet(l1_ratio=0.2), ElasticNet(max_iter=3)]),
    st.booleans(),
)
def test_lasso_stops_where_each_fit_would(fold, quirk, model, intercept):
    estimators = [
        clone(model).set_params(alpha=alpha, fit_intercept=intercept)
        for alpha in (1e-4, 0.01, 0, 0.1, -1, 100)
    ]
    assert compare(estimators, with_quirk(fold, quirk), tolerance=1e-8) == Shared({0, 1, 3, 5}, 4)


@pytest.mark.parametrize(
    "params",
    [
        {"selection": "random"},
        {"positive": True},
        {"l1_ratio": 0},
        {"l1_ratio": 2},
        {"max_iter": 0},
    ],
)
def test_lasso_declines_chance_and_invalid_settings(params):
    assert not compare([ElasticNet(1, **params), ElasticNet(2, **params)], make_fold()).members


def left_out(estimators, fold, tolerance=1e-8):
    """Asserts that each closed-form prediction is that of a fit without the row."""
    fits, members = [], set()
    fold = replace(fold, X_test=fold.X, begin=lambda members: fits.append(1))
    for member, stand_in in shortcut_for(type(estimators[0]), leave_one_out=True)(estimators, fold):
        members.add(member)
        model, wanted = clone(estimators[member]), []
        for others in ~np.eye(len(fold.y), dtype=bool):
            params = {name: value[others] for name, value in fold.fit_params.items()}
            wanted.extend(
                model.fit(fold.X[others], fold.y[others], **params).predict(fold.X[~others])
            )
        np.testing.assert_allclose(stand_in.predict(fold.X), wanted, rtol=tolerance, atol=tolerance)
    return Shared(members, sum(fits))


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning", "ignore:Singular matrix")
@settings(max_examples=60)
@given(
    fold=folds([0], columns=(1, 3, 20, 70)),
    quirk=st.sampled_from(QUIRKS),
    alpha=st.sampled_from([None, None, None, 0, 1e-9, 1e-3, 1, 100]),
    intercept=st.booleans(),
)
def test_press_equals_refitting_without_each_row(fold, quirk, alpha, intercept):
    estimator = LinearRegression() if alpha is None else Ridge(alpha)
    shared = left_out([estimator.set_params(fit_intercept=intercept)], with_quirk(fold, quirk))
    if quirk != "far row" and (alpha is None or alpha >= 1):
        assert shared.members == {0}


@pytest.mark.parametrize(
    ("quirk", "fits"),
    [("none", 1), ("repeated column", 1), ("zero weights", 1), ("lone row", 2), ("far row", 2)],
)
def test_press_refits_only_rows_of_leverage_one(quirk, fits):
    assert left_out([LinearRegression()], with_quirk(make_fold(), quirk)) == Shared({0}, fits)


def test_press_shares_one_fit_among_valid_alphas():
    estimators = [Ridge(alpha) for alpha in (0.01, -1, 1, "big", 100)]
    assert left_out(estimators, make_fold(weighted=True)) == Shared({0, 2, 4}, fits=1)


def test_press_declines_a_direction_that_scikit_learn_would_drop():
    fold = make_fold()
    assert not left_out([LinearRegression()], replace(fold, X=fold.X * [1, 1, 1, 1e-7])).members
