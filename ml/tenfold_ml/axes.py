"""The parameters of a final estimator along which candidates can share their work."""

from collections.abc import Hashable

from tenfold.spec import ModelSpec
from tenfold.wire import Params, canonical

_TREES = frozenset({"n_estimators"})
_AXES: dict[tuple[str, str], frozenset[str]] = {
    **{("sklearn", name): frozenset({"alpha"}) for name in ("ElasticNet", "Lasso", "Ridge")},
    ("sklearn", "SVC"): frozenset({"C"}),
    ("sklearn", "SVR"): frozenset({"C", "epsilon"}),
    **{
        (package, family + task): axes
        for package, family, axes in [
            ("sklearn", "AdaBoost", _TREES),
            ("sklearn", "DecisionTree", frozenset({"max_depth"})),
            ("sklearn", "ExtraTrees", _TREES),
            ("sklearn", "GradientBoosting", _TREES),
            ("sklearn", "HistGradientBoosting", frozenset({"max_iter"})),
            ("sklearn", "KNeighbors", frozenset({"n_neighbors", "weights"})),
            ("sklearn", "RandomForest", _TREES),
            ("lightgbm", "LGBM", _TREES),
            ("xgboost", "XGB", _TREES),
        ]
        for task in ("Classifier", "Regressor")
    },
}
_OFTEN_A_FIT_EACH = {"DecisionTreeClassifier", "DecisionTreeRegressor", "ElasticNet", "Lasso"}
"""Their candidates share work if they meet in a job, but too little to keep other workers idle."""


def shared_axes(class_path: str) -> frozenset[str]:
    """The parameters of this class whose values can be answered together, with less work."""
    return _AXES.get((class_path.partition(".")[0], class_path.rpartition(".")[2]), frozenset())


def sharing_key(model: ModelSpec, params: Params) -> Hashable:
    """A key that is equal for candidates that differ only along shared axes, and so share a job."""
    final = model.steps[-1]
    axes = () if final.class_.rpartition(".")[2] in _OFTEN_A_FIT_EACH else shared_axes(final.class_)
    shared = {f"{final.name}__{axis}" for axis in axes}
    return canonical({name: value for name, value in params.items() if name not in shared})
