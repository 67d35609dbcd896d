"""A user's own estimators and scorers, in a module that workers can be allowed."""

import ctypes
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin


class Shrunk(RegressorMixin, BaseEstimator):
    """Ridge regression that can be told to misbehave."""

    def __init__(self, alpha=1.0, act=None, note=None):
        self.alpha = alpha
        self.act = act
        self.note = note

    def fit(self, X, y):
        if self.note:
            Path(self.note).touch()
        if self.act == "crash":
            ctypes.string_at(0)
        if self.act == "hang":
            time.sleep(600)
        if self.act == "raise" or (self.act == "sometimes" and len(y) % 2):
            raise ZeroDivisionError("told to")
        X = np.asarray(X, float)
        self.coef_ = np.linalg.solve(X.T @ X + self.alpha * np.eye(X.shape[1]), X.T @ y)
        return self

    def predict(self, X):
        return np.asarray(X, float) @ self.coef_


class Counted(TransformerMixin, BaseEstimator):
    """Passes its input on, and counts its fits."""

    fits = 0

    def fit(self, X, y=None):
        type(self).fits += 1
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


def penalized(model, X, y):
    return model.score(X, y) - 1e-3 * np.abs(model.coef_).sum()


def worst_error(y, predicted, power=1):
    return np.abs(y - predicted).max() ** power
