"""Support vector machines: one kernel matrix serves every C.

libsvm stops at a tolerance, so a kernel that differs in its last bits can end at a visibly
different solution. The matrices here are built with libsvm's own operations in its own order: a
BLAS dot product for each pair of rows, and the C library's `exp`. A probe confirms, to the bit,
that this machine's libraries agree before any matrix is used.
"""

import warnings
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import inv_boxcox
from sklearn import config_context
from sklearn.svm import SVR

from tenfold_worker.sharing.base import (
    METHODS,
    Answers,
    Estimator,
    Floats,
    FoldData,
    Matrix,
    dense_doubles,
    is_size,
    stand_in,
    with_params,
)

_MAX_ENTRIES = 2**24
"""The largest kernel, for training and test rows: 128 MiB, and as much again for its input."""
_MIN_MEMBERS = 3
_ALWAYS_PAYS = 1_000
"""Up to this many rows, libsvm computes most of the matrix in every fit anyway."""
_BLOCK = 2**15
"""Distances are worked out this many numbers at a time, to stay in the CPU's cache."""


def kernel_matrix(estimators: Sequence[Estimator], fold: FoldData) -> Answers:
    """Shares the kernel among the values of `C` of SVC, and of `C` and `epsilon` of SVR."""
    members = [
        member
        for member, each in enumerate(estimators)
        if is_size(each.C) and each.C > 0 and is_size(each.epsilon)
    ]
    X, X_test = dense_doubles(fold.X), dense_doubles(fold.X_test)
    if len(members) < _MIN_MEMBERS or X is None or X_test is None:
        return
    first = estimators[0]
    X, X_test = np.ascontiguousarray(X), np.ascontiguousarray(X_test)
    if not _applies(first, fold, X, X_test):
        return
    if len(X) > _ALWAYS_PAYS:
        # libsvm computes little more than the support vectors' columns; a large C has the fewest.
        members.sort(key=lambda member: estimators[member].C)
        middle = members.pop(len(members) // 2)
        fold.begin([middle])
        model = with_params(estimators[middle]).fit(fold.X, fold.y, **fold.fit_params)
        yield middle, model
        if len(model.support_) * len(members) < len(X):
            return

    fold.begin(members, fits=0)
    products = _distances if first.kernel == "rbf" else _products
    pairs = fold.cached(products.__name__, partial(products, X, X_test))
    train, test = np.split(_kernel(first, X, pairs), [len(X)])
    if not np.isfinite(test).all():
        return
    yield from _fit_on_kernel(estimators, members, fold, train, test)


def _fit_on_kernel(
    estimators: Sequence[Estimator], members: list[int], fold: FoldData, train: Floats, test: Floats
) -> Answers:
    """Fit each member. The first fit checks all that they have in common, so the rest need not."""
    y, first, settings = fold.y, None, dict[str, Any](kernel="precomputed")
    for at, member in enumerate(members):
        # A quick fit is announced for all that are left, which need not wake the worker.
        fold.begin([member] if len(y) > _ALWAYS_PAYS else members[at:])
        model = with_params(estimators[member], **settings)
        with config_context(assume_finite=at > 0, skip_parameter_validation=at > 0):
            model.fit(train, y, **fold.fit_params)
        methods = [method for method in METHODS if hasattr(model, method)]
        if first is None:
            first, classes = model, getattr(model, "classes_", None)
            # Each fit sorts its labels three times, which is slow for strings.
            if classes is not None and not isinstance(model.class_weight, dict):
                y = np.searchsorted(classes, y)
            # Each fit seeds a generator, which is slow too, and which only probabilities use.
            if isinstance(model.random_state, int) and "predict_proba" not in methods:
                settings["random_state"] = np.random.RandomState(0)
        outputs = {method: partial(_output, model, method, test, classes) for method in methods}
        yield member, stand_in(first, **outputs)


def _output(
    model: Estimator, method: str, kernel: Floats, classes: NDArray[Any] | None, _: Matrix
) -> NDArray[Any]:
    """What a method gives for the test rows' kernel. The model may know `classes` by position."""
    is_one_sum = classes is None or (len(classes) == 2 and method == "decision_function")
    if is_one_sum and len(kernel) > 1 and _sums_like_libsvm():
        return _decision(model, kernel)
    with config_context(assume_finite=True):
        output: NDArray[Any] = getattr(model, method)(kernel)
    if method == "predict" and classes is not None:
        return classes[np.searchsorted(model.classes_, output)]
    return output


def _decision(model: Estimator, kernel: Floats) -> Floats:
    """The decision function of a model that has only one, without scikit-learn's slow checks.

    For two or more test rows, numpy adds one support vector after another, as libsvm does.
    """
    terms = np.multiply(kernel.T[model.support_], model.dual_coef_.T, order="C")
    decision: Floats = terms.sum(axis=0) + model.intercept_
    return decision


def _applies(estimator: Estimator, fold: FoldData, X: Floats, X_test: Floats) -> bool:
    weights = fold.fit_params.get("sample_weight")
    return (
        estimator.kernel in ("linear", "poly", "rbf")
        and (estimator.gamma in ("scale", "auto") or is_size(estimator.gamma))
        and X.ndim == 2
        and X.size > 0
        and len(X) * (len(X) + len(X_test)) <= _MAX_ENTRIES
        # libsvm drops rows of weight zero, and then misnumbers a precomputed kernel's columns.
        and (weights is None or bool(np.min(weights) > 0))
        and _agrees_with_libsvm(estimator.kernel, X.shape[1])
    )


def _kernel(estimator: Estimator, X: Floats, pairs: Floats) -> Floats:
    """The estimator's kernel, from the squared distances (for `rbf`) or products of the rows."""
    gamma = estimator.gamma
    if gamma == "scale":
        variance = X.var()
        gamma = 1.0 / (X.shape[1] * variance) if variance else 1.0
    elif gamma == "auto":
        gamma = 1.0 / X.shape[1]
    if estimator.kernel == "linear":
        return pairs
    kernel: Floats = float(gamma) * pairs
    if estimator.kernel == "rbf":
        return _exp(np.negative(kernel, out=kernel))
    for row in kernel:
        row[:] = _power(row + estimator.coef0, estimator.degree)
    return kernel


def _dot(a: Floats, b: Floats) -> Floats:
    """The dot products along the last axis, each by one call of BLAS."""
    # NumPy 1 has no `vecdot`, and the matrix product makes the same calls more slowly.
    products: Floats = (
        np.vecdot(a, b) if hasattr(np, "vecdot") else (a[..., None, :] @ b[..., None])[..., 0, 0]
    )
    return products


def _products(X: Floats, X_test: Floats) -> Floats:
    """The dot product of each training row, and then each test row, with each training row."""
    return _dot(np.vstack([X, X_test])[:, None], X)


def _distances(X: Floats, X_test: Floats) -> Floats:
    """Squared distances, laid out as `_products`.

    libsvm expands the square when it trains, and subtracts the rows when it predicts.
    """
    distances = np.empty((len(X) + len(X_test), len(X)))
    train, test = np.split(distances, [len(X)])
    squares, step = _dot(X, X), max(1, _BLOCK // len(X))
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        train[rows] = squares[rows, None] + squares - 2 * _dot(X[rows, None], X)
    step = max(1, _BLOCK // X.size)
    for start in range(0, len(X_test), step):
        differences = X_test[start : start + step, None] - X
        test[start : start + step] = _dot(differences, differences)
    return distances


def _exp(values: Floats) -> Floats:
    """`exp` in place. numpy has its own `exp` on some CPUs; this inverse calls C's."""
    inv_boxcox(values, 0.0, out=values)
    return values


def _power(base: Floats, degree: int) -> Floats:
    """A power by repeated squaring, which rounds differently from `**`."""
    result = np.ones_like(base)
    while degree > 0:
        if degree % 2:
            result *= base
        base, degree = base * base, degree // 2
    return result


@cache
def _agrees_with_libsvm(kernel: str, columns: int) -> bool:
    """Whether these matrices give libsvm's own predictions, to the bit, on a small sample."""
    rng = np.random.default_rng(0)
    (X, X_test), y = rng.normal(size=(2, 24, columns)), rng.normal(size=24)
    model = SVR(kernel=kernel, gamma="auto", coef0=0.3, epsilon=0.0, max_iter=200)
    pairs = (_distances if kernel == "rbf" else _products)(X, X_test)
    train, test = np.split(_kernel(model, X, pairs), [len(X)])
    with warnings.catch_warnings(action="ignore"):  # that this sample does not converge
        shared = with_params(model, kernel="precomputed").fit(train, y).predict(test)
        return np.array_equal(shared, model.fit(X, y).predict(X_test))


@cache
def _sums_like_libsvm() -> bool:
    """Whether `_decision` gives libsvm's own predictions, to the bit, on a small sample."""
    rng = np.random.default_rng(0)
    test, y = rng.normal(size=(24, 24)), rng.normal(size=24)
    model = SVR(kernel="precomputed", epsilon=0.0).fit(np.eye(24), y)
    return np.array_equal(_decision(model, test), model.predict(test))
