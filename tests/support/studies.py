"""Building blocks of cross-validated studies, and estimators that tell on themselves."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.datasets import make_classification, make_regression


def step(name, path, **params):
    return {"name": name, "class": path, "params": params}


def choices(*values):
    return {"type": "categorical", "choices": list(values)}


def family(*steps, **space):
    return {"steps": list(steps), "space": space}


SCALER = step("scaler", "sklearn.preprocessing.StandardScaler")
RIDGE = step("ridge", "sklearn.linear_model.Ridge")
TREE = step("tree", "sklearn.tree.DecisionTreeClassifier", random_state=0)
ALPHAS = {"type": "float", "low": 1e-2, "high": 1e4, "log": True}


def as_table(X, y):
    return pd.DataFrame(X, columns=[f"x{n}" for n in range(X.shape[1])]).assign(y=y)


def regression_table(rows=90):
    return as_table(*make_regression(rows, 8, n_informative=4, noise=30, random_state=0))


def classification_table(rows=120, **options):
    return as_table(*make_classification(rows, 6, random_state=0, **options))


class _Spy(BaseEstimator):
    """Appends to `log` how many of the rows that it is used on it was also fitted on."""

    def __init__(self, log=None, setting=0):
        self.log = log
        self.setting = setting

    def fit(self, X, y=None):
        self.seen_ = np.unique(np.asarray(X)[:, 0])
        return self

    def _note(self, X):
        keys = np.unique(np.asarray(X)[:, 0])
        with Path(self.log).open("a") as log:
            shared = np.isin(keys, self.seen_).sum()
            log.write(f"{type(self).__name__} {len(self.seen_)} {len(keys)} {shared}\n")


class SpyTransformer(TransformerMixin, _Spy):
    def fit_transform(self, X, y=None):
        self.fit(X)
        return np.asarray(X)

    def transform(self, X):
        self._note(X)
        return np.asarray(X)


class SpyRegressor(RegressorMixin, _Spy):
    def predict(self, X):
        self._note(X)
        return np.full(len(X), float(self.setting))


class Guess(RegressorMixin, BaseEstimator):
    """Predicts `value`. Below `fails_below`, it fails if no training row has x0 = `needs`."""

    def __init__(self, value=0.0, fails_below=-np.inf, needs=None):
        self.value = value
        self.fails_below = fails_below
        self.needs = needs

    def fit(self, X, y):
        if self.value < self.fails_below and self.needs not in np.asarray(X)[:, 0]:
            raise ValueError("this fold does not suit me")
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.full(len(X), float(self.value))


class NeedsFile(Guess):
    """Fails while `file` is missing, unless its `value` is 0."""

    def __init__(self, value=0.0, file=""):
        super().__init__(value)
        self.file = file

    def fit(self, X, y):
        if self.value:
            Path(self.file).read_bytes()
        return super().fit(X, y)
