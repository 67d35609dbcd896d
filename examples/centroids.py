"""An estimator of one's own. Workers started with `--allow centroids` may build it."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class TrimmedCentroids(ClassifierMixin, BaseEstimator):
    """Predicts the class with the nearest centre, after clipping each feature's tails."""

    def __init__(self, trim=0.1):
        self.trim = trim

    def fit(self, X, y):
        X, y = np.asarray(X, dtype=float), np.asarray(y)
        self.classes_ = np.unique(y)
        self.bounds_ = np.quantile(X, [self.trim, 1 - self.trim], axis=0)
        X = X.clip(*self.bounds_)
        self.centres_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        X = np.asarray(X, dtype=float).clip(*self.bounds_)
        distances = ((X[:, None] - self.centres_) ** 2).sum(axis=2)
        return self.classes_[distances.argmin(axis=1)]
