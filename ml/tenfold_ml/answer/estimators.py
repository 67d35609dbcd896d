"""What is known about the estimators of scikit-learn, LightGBM and XGBoost, by name alone."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cache


class Kind(IntEnum):
    """Kinds of model, from the simplest."""

    CONSTANT = 0
    LINEAR = 1
    TREE = 2
    CURVED = 3
    """Linear in features that a step expands, or quadratic."""
    NEIGHBOURS = 4
    KERNEL = 5
    FOREST = 6
    BOOSTING = 7
    NETWORK = 8
    OTHER = 9


_KINDS = (
    (Kind.CONSTANT, r"sklearn\.dummy\."),
    (Kind.LINEAR, r"sklearn\.(linear_model|naive_bayes)\.|\.(LinearSV[CR]|PLSRegression)$"),
    (Kind.LINEAR, r"\.(LinearDiscriminantAnalysis|NearestCentroid)$"),
    (Kind.TREE, r"sklearn\.tree\."),
    (Kind.CURVED, r"\.(PolynomialFeatures|SplineTransformer|QuadraticDiscriminantAnalysis)$"),
    (Kind.NEIGHBOURS, r"Neighbors(Classifier|Regressor)$"),
    (Kind.KERNEL, r"\.((Nu)?SV[CR]|KernelRidge|Nystroem|RBFSampler|GaussianProcess\w+)$"),
    (Kind.FOREST, r"\.(RandomForest|ExtraTrees|Bagging|XGBRF)(Classifier|Regressor)$"),
    (Kind.BOOSTING, r"(GradientBoosting|AdaBoost|LGBM|XGB)(Classifier|Regressor)$"),
    (Kind.NETWORK, r"\.MLP(Classifier|Regressor)$"),
    (Kind.OTHER, r"\.(Stacking|Voting)(Classifier|Regressor)$"),
)


@cache
def kind_of(path: str) -> Kind | None:
    """None for a class that is unknown, or that only prepares columns or wraps another."""
    return next((kind for kind, pattern in _KINDS if re.search(pattern, path)), None)


@dataclass(frozen=True, slots=True)
class Knob:
    """A parameter that sets a model's flexibility."""

    sign: int
    """1 if larger values are more flexible, -1 if smaller ones are."""
    usual: float
    """Stands in for a value that is unset or not a number."""


UNLIMITED = 1e6
"""Stands in for a depth or size that has no limit."""

KNOBS = {
    "C": Knob(1, 1),
    "alpha": Knob(-1, 1),
    "n_neighbors": Knob(-1, 5),
    "gamma": Knob(1, 0.1),
    "degree": Knob(1, 2),
    "max_depth": Knob(1, UNLIMITED),
    "min_samples_leaf": Knob(-1, 1),
    "max_leaf_nodes": Knob(1, UNLIMITED),
    "num_leaves": Knob(1, 31),
    "max_leaves": Knob(1, UNLIMITED),
    "learning_rate": Knob(1, 0.1),
    "n_estimators": Knob(1, 100),
    "max_iter": Knob(1, 100),
    "hidden_layer_sizes": Knob(1, 100),
    "n_components": Knob(1, UNLIMITED),
    "k": Knob(1, UNLIMITED),
    "n_features_to_select": Knob(1, UNLIMITED),
    "percentile": Knob(1, 100),
    "n_knots": Knob(1, 5),
    "ccp_alpha": Knob(-1, 0),
    "max_features": Knob(1, 1),
    "min_samples_split": Knob(-1, 2),
    "min_child_samples": Knob(-1, 20),
    "min_child_weight": Knob(-1, 1),
    "min_impurity_decrease": Knob(-1, 0),
    "min_split_gain": Knob(-1, 0),
    "min_split_loss": Knob(-1, 0),
    "l2_regularization": Knob(-1, 0),
    "reg_lambda": Knob(-1, 0),
    "reg_alpha": Knob(-1, 0),
    "reg_param": Knob(-1, 0),
    "shrinkage": Knob(-1, 0),
    "var_smoothing": Knob(-1, 1e-9),
    "epsilon": Knob(-1, 0.1),
    "radius": Knob(-1, 1),
    "nu": Knob(-1, 0.5),
}
"""In the order in which they tend to matter."""


def knob_of(path: str, name: str) -> Knob | None:
    """What the parameter `name` of the class at `path` does to flexibility, if that is known."""
    kind = kind_of(path)
    if not path.startswith(("sklearn.", "lightgbm.", "xgboost.")):
        return None
    if name == "gamma" and path.startswith("xgboost."):
        return KNOBS["min_split_loss"]
    # Elsewhere these are a solver's settings or a loss's quantile.
    if name in ("max_iter", "learning_rate") and kind != Kind.BOOSTING:
        return None
    if (name == "alpha" and kind == Kind.BOOSTING) or (name == "epsilon" and kind == Kind.LINEAR):
        return None
    return KNOBS.get(name)
