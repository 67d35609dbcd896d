"""XGBoost's classifier, which takes only the labels 0 to K-1, made to take any."""

from typing import Any, Self

import numpy as np
import xgboost
from numpy.typing import NDArray


class XGBClassifier(xgboost.XGBClassifier):
    """`xgboost.XGBClassifier`, fitted on label indices and predicting the labels."""

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, **options: Any) -> Self:
        # While it fits, XGBoost expects `classes_` to be the indices.
        self.__dict__.pop("labels_", None)
        labels, indices = np.unique(y, return_inverse=True)
        super().fit(X, indices, sample_weight=sample_weight, **options)
        self.labels_ = labels
        return self

    def predict(self, X: Any, **options: Any) -> NDArray[Any]:
        return np.asarray(self.labels_[super().predict(X, **options).astype(int)])

    @property
    def classes_(self) -> NDArray[Any]:
        return self.labels_ if "labels_" in vars(self) else super().classes_
