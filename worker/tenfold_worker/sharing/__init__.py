"""Shortcuts that answer several candidates, or every left-out row, with the work of one fit."""

import sys
from functools import cache

from tenfold_ml.axes import shared_axes
from tenfold_worker.sharing import boosting
from tenfold_worker.sharing.base import FoldData, Shortcut
from tenfold_worker.sharing.forests import forest
from tenfold_worker.sharing.kernels import kernel_matrix
from tenfold_worker.sharing.lasso import lasso
from tenfold_worker.sharing.neighbors import neighbors
from tenfold_worker.sharing.press import press
from tenfold_worker.sharing.ridge import ridge
from tenfold_worker.sharing.trees import tree

__all__ = ["FoldData", "Shortcut", "axes_of", "shortcut_for"]

_ON_A_FOLD: dict[str, Shortcut] = {
    "sklearn.linear_model.ElasticNet": lasso,
    "sklearn.linear_model.Lasso": lasso,
    "sklearn.linear_model.Ridge": ridge,
    "sklearn.svm.SVC": kernel_matrix,
    "sklearn.svm.SVR": kernel_matrix,
    **{
        family + task: shortcut
        for family, shortcut in [
            ("sklearn.ensemble.AdaBoost", boosting.ada_boost),
            ("sklearn.ensemble.ExtraTrees", forest),
            ("sklearn.ensemble.GradientBoosting", boosting.gradient_boosting),
            ("sklearn.ensemble.HistGradientBoosting", boosting.histogram_boosting),
            ("sklearn.ensemble.RandomForest", forest),
            ("sklearn.neighbors.KNeighbors", neighbors),
            ("sklearn.tree.DecisionTree", tree),
            ("lightgbm.LGBM", boosting.lightgbm),
            ("xgboost.XGB", boosting.xgboost),
        ]
        for task in ("Classifier", "Regressor")
    },
}
_XGBOOST_SUBCLASSES = "tenfold_ml.pipelines.xgboost_labels"
_ON_EVERY_ROW: dict[str, Shortcut] = {
    "sklearn.linear_model.LinearRegression": press,
    "sklearn.linear_model.Ridge": press,
}


def shortcut_for(cls: type, leave_one_out: bool = False) -> Shortcut | None:
    """The shortcut for exactly this class, if any. A subclass may fit in its own way."""
    return (_ON_EVERY_ROW if leave_one_out else _ON_A_FOLD).get(_known_path(cls))


def axes_of(cls: type) -> frozenset[str]:
    """The parameters in which the estimators handed to this class's shortcut may differ."""
    return shared_axes(_known_path(cls))


@cache
def _known_path(cls: type) -> str:
    # A class's own module is loaded by now, so the others need not be imported to compare.
    for path in _ON_A_FOLD | _ON_EVERY_ROW:
        module, _, name = path.rpartition(".")
        if getattr(sys.modules.get(module), name, None) is cls:
            return path
    # These subclasses only translate the target.
    return f"xgboost.{cls.__name__}" if cls.__module__ == _XGBOOST_SUBCLASSES else ""
