"""The last step of a model whose probabilities are calibrated, or whose threshold is tuned."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from tenfold.diagnostics import Adjustments
from tenfold_ml.adjustments.calibration import calibrate
from tenfold_ml.adjustments.decisions import decide


class AdjustedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier with a fixed calibration and decision rule.

    Args:
        estimator: A classifier that has `predict_proba`. It may be fitted already.
        classes: The study's labels, in sorted order.
        adjustments: The fields of `tenfold.diagnostics.Adjustments`.
    """

    def __init__(self, estimator: Any, classes: list[Any], adjustments: dict[str, Any]) -> None:
        self.estimator = estimator
        self.classes = classes
        self.adjustments = adjustments

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        return np.array(self.classes, dtype=self.estimator.classes_.dtype)

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit `estimator` again, in place, as a Pipeline does. The adjustments stay as they are."""
        self.estimator.fit(X, y, **params)
        return self

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The calibrated probabilities."""
        own = self.estimator.predict_proba(X)
        aligned = np.zeros((len(own), len(self.classes)))
        aligned[:, [self.classes.index(label) for label in self.estimator.classes_.tolist()]] = own
        calibration = Adjustments(**self.adjustments).calibration
        return calibrate(calibration, aligned) if calibration else aligned

    def predict(self, X: Any) -> NDArray[Any]:
        """The label that the decision rule gives, which need not be the likeliest one."""
        return self.labels_for(self.predict_proba(X))

    def labels_for(self, probabilities: NDArray[Any]) -> NDArray[Any]:
        """What `predict` gives for rows that have these calibrated probabilities."""
        indices = decide(Adjustments(**self.adjustments).decision, probabilities)
        return np.asarray(self.classes_[indices])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self.estimator, "classes_")
