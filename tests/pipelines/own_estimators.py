"""A user's own module, for `--allow`."""

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier

__all__ = ["Doubler", "Neighbours", "NoEstimator", "Ridge", "spread"]


class Doubler(TransformerMixin, BaseEstimator):
    def __init__(self, factor=2):
        self.factor = factor

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return X * self.factor


class Neighbours(KNeighborsClassifier):
    pass


class NoEstimator:
    pass


def spread(X, y):
    return X.std(axis=0)
