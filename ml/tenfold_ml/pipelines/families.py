"""The families that a study gets when it names none, and the configurations that it tries first.

docs/pipelines.md lists them. Nothing here depends on the target's values, which would let test rows
steer the search.
"""

import math
from dataclasses import dataclass, field
from typing import Any

from tenfold.plan import Plan
from tenfold.spec import ModelSpec
from tenfold.wire import Params
from tenfold_ml.estimators.gaussian_process import MAX_ROWS as _PROCESS_ROWS
from tenfold_ml.losses import ABSOLUTE_ERRORS, POSITIVE_PREDICTIONS
from tenfold_ml.pipelines.classes import LOG_TARGET, PREPROCESS
from tenfold_ml.pipelines.forecasting import forecasting_families
from tenfold_ml.pipelines.sklearn_versions import LOGISTIC_PENALTY

Fields = dict[str, Any]

_SMALL_ROWS = 20_000
_MEDIUM_ROWS = 200_000
_ROWS_A_TREE = 20_000
_WIDE_COLUMNS = 50


@dataclass
class DefaultFamily:
    """A default family, with its part of the portfolio. Parameters have their full names."""

    model: ModelSpec
    first: list[Params]
    """Tried in every search, the most promising first."""
    follow_ups: dict[int, list[Params]] = field(default_factory=dict)
    """By a place in `first`: costlier ones to try, if that one turns out to be promising."""


def default_families(plan: Plan, mean_weight: float) -> tuple[dict[str, DefaultFamily], list[str]]:
    """The families by name, the most needed first, and notes on what was left out."""
    table, rows = _Families(plan, mean_weight), plan.rows
    families = {
        "baseline": table.baseline(),
        "linear": table.linear(),
        **{name: DefaultFamily(*each) for name, each in forecasting_families(plan).items()},
        "boosting": table.boosting(),
        "gaussian_process": table.gaussian_process(),
        "network": table.network(),
        "forest": table.forest(),
        "svm": table.svm(),
        "additive": table.additive(),
    }
    if len(plan.features) > _WIDE_COLUMNS:
        families["screened"] = table.screened()
    if not plan.classes:
        families["log_target"] = table.log_target()
    most_rows = {"gaussian_process": _PROCESS_ROWS, "forest": _MEDIUM_ROWS}
    most_rows |= {"svm": _SMALL_ROWS, "additive": _SMALL_ROWS, "screened": _SMALL_ROWS}
    reasons = {
        f"too slow on {rows:,} rows": [
            name for name in families if rows > most_rows.get(name, rows)
        ],
        f"{plan.metric} needs positive predictions": ["gaussian_process", "network"]
        * table.positive,
    }
    reasons = {why: names for why, names in reasons.items() if names}
    notes = [f"Families left out: {', '.join(names)} ({why})." for why, names in reasons.items()]
    left_out = {name for names in reasons.values() for name in names}
    return {name: each for name, each in families.items() if name not in left_out}, notes


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _log(low: float, high: float, points: int = 3) -> Fields:
    limits = {"low": _rounded(low), "high": _rounded(high)}
    return {"type": "float", **limits, "log": True, "points": points}


def _count(low: int, high: int, points: int = 3) -> Fields:
    return {"type": "int", "low": low, "high": high, "log": True, "points": points}


def _step(name: str, path: str, **params: Any) -> Fields:
    return {"name": name, "class": path, "params": params}


def _bend(pieces: int) -> Fields:
    return _step("bend", "tenfold.PiecewiseLinear", pieces=pieces)


@dataclass(frozen=True)
class _Families:
    plan: Plan
    mean_weight: float
    """A penalty competes with the sum of the weights, so it moves with their size."""

    @property
    def positive(self) -> bool:
        return self.plan.metric in POSITIVE_PREDICTIONS

    @property
    def _kind(self) -> str:
        return "Classifier" if self.plan.classes else "Regressor"

    @property
    def _width(self) -> int:
        return len(self.plan.features)

    def _family(
        self,
        steps: list[Fields],
        space: Fields,
        first: list[Params],
        follow_ups: dict[int, list[Params]] | None = None,
    ) -> DefaultFamily:
        """A family that starts with the default preprocessing, and searches its last step."""

        def named(fields: Fields) -> Fields:
            return {f"{steps[-1]['name']}__{name}": value for name, value in fields.items()}

        steps = [{"name": "prepare", "class": PREPROCESS}, *steps]
        return DefaultFamily(
            ModelSpec.model_validate({"steps": steps, "space": named(space)}),
            list(map(named, first)),
            {place: list(map(named, more)) for place, more in (follow_ups or {}).items()},
        )

    def _penalized(
        self, name: str, before: list[Fields], limits: tuple[float, float], tried: list[float]
    ) -> DefaultFamily:
        """A linear model with these L2 penalties, against the sum of the rows' losses."""
        parameter, power, scale = "alpha", 1, self.mean_weight
        step = _step(name, "sklearn.linear_model.Ridge")
        if self.plan.classes:
            step = _step(name, "sklearn.linear_model.LogisticRegression", max_iter=300)
            parameter, power = ("alpha", 1) if LOGISTIC_PENALTY == "alpha" else ("C", -1)
        elif self.positive:
            step = _step(name, "sklearn.linear_model.PoissonRegressor", solver="newton-cholesky")
            scale, limits = 1 / self.plan.rows, (limits[0], 1e3 * limits[1])
            tried = [*tried, 100 * max(tried)]  # its loss grows with the target's size
        low, high = sorted((scale * end) ** power for end in limits)
        space = {parameter: _log(low, high, points=5)}
        first: list[Params] = [{parameter: _rounded((scale * each) ** power)} for each in tried]
        return self._family([*before, step], space, first)

    def baseline(self) -> DefaultFamily:
        params = {"strategy": "median"} if self.plan.metric in ABSOLUTE_ERRORS else {}
        step = _step("baseline", f"sklearn.dummy.Dummy{self._kind}", **params)
        return DefaultFamily(ModelSpec.model_validate({"steps": [step]}), [{}])

    def linear(self) -> DefaultFamily:
        tried = [1.0, 0.01, 30, 1_000] if self.plan.rows <= _SMALL_ROWS else [1.0]
        return self._penalized("linear", [], (1e-4, 1e5), tried)

    def additive(self) -> DefaultFamily:
        return self._penalized("additive", [_bend(6)], (0.01, 1e4), [2, 20])

    def screened(self) -> DefaultFamily:
        """For a wide table, in which a few columns may hold all the signal."""
        test = "f_classif" if self.plan.classes else "f_regression"
        screen = _step("screen", "sklearn.feature_selection.SelectKBest", score_func=test)
        linear = self._penalized("linear", [screen], (1e-3, 1e4), [3])
        fields = linear.model.model_dump(by_alias=True)
        fields["space"]["screen__k"] = _count(1, self._width)
        first = [linear.first[0] | {"screen__k": count} for count in (10, 3, 30)]
        return DefaultFamily(ModelSpec.model_validate(fields), first)

    def svm(self) -> DefaultFamily:
        landmarks = min(max(self.plan.rows // 3, 1), 200)
        kernel = _step("kernel", "sklearn.kernel_approximation.Nystroem", n_components=landmarks)
        return self._penalized("svm", [_bend(0), kernel], (1e-3, 100), [0.1, 1])

    def gaussian_process(self) -> DefaultFamily:
        steps = [_bend(12), _step("process", f"tenfold.GaussianProcess{self._kind}")]
        return self._family(
            steps, {"alpha": _log(0.1, 100)}, [{"alpha": 8.0}], {0: [{"alpha": 1.0}]}
        )

    def log_target(self) -> DefaultFamily:
        """For a skewed target. The cheap additive model shows whether the costly one may pay."""
        ridge = {
            "class": "sklearn.linear_model.Ridge",
            "params": {"alpha": _rounded(5 * self.mean_weight)},
        }
        choices: list[Any] = [ridge]
        if self.plan.rows <= _PROCESS_ROWS:
            choices.append({"class": "tenfold.GaussianProcessRegressor", "params": {}})
        wants_median = self.plan.metric in ABSOLUTE_ERRORS or self.plan.metric.endswith("log_error")
        steps = [_bend(6), _step("log", LOG_TARGET, mean=not wants_median)]
        space = {"regressor": {"type": "categorical", "choices": choices}}
        first, *rest = ({"regressor": choice} for choice in choices)
        return self._family(steps, space, [first], {0: rest})

    def network(self) -> DefaultFamily:
        space = {"epochs": _count(10, 300, 2), "alpha": _log(0.01, 5), "sparsity": _log(0.1, 50, 2)}
        first: list[Params] = [{"epochs": 30, "alpha": 0.2, "sparsity": 1.0}]
        longer: list[Params] = [{"epochs": 70, "alpha": 0.15, "sparsity": 2.0}]
        step = _step("network", f"tenfold.Network{self._kind}")
        return self._family([_bend(6), step], space, first, {0: longer})

    def forest(self) -> DefaultFamily:
        rows = self.plan.rows
        step = _step("forest", f"sklearn.ensemble.ExtraTrees{self._kind}", n_estimators=50)
        if rows > 2 * _ROWS_A_TREE:
            step["params"] |= {"bootstrap": True, "max_samples": _ROWS_A_TREE}
        share = _rounded(min(0.5, 3 / math.sqrt(self._width)))
        space = {"max_features": _log(share / 5, 2 * share), "min_samples_leaf": _count(1, 30)}
        first: list[Params] = [{"max_features": share, "min_samples_leaf": 2 + (rows > 5_000)}]
        return self._family([step], space, first)

    def boosting(self) -> DefaultFamily:
        """Trials that differ only in their rounds share a fit, and are compared on all folds."""
        rows = self.plan.rows
        # Each round grows a tree for each class, so many classes get fewer, longer steps.
        haste = min(math.sqrt(max(len(self.plan.classes) / 2, 1)), 3)
        penalty = _rounded(min(max(rows / 40, 1), 15) * self.mean_weight)

        def ladder(depth: int, rate: float, columns: float, *rounds: int) -> list[Params]:
            fixed = {"max_depth": depth, "learning_rate": _rounded(rate * haste)}
            fixed |= {"colsample_bynode": columns, "reg_lambda": penalty}
            return [{"n_estimators": round(count / haste), **fixed} for count in rounds]

        space = {
            "n_estimators": _count(10, 2_000, 4),
            "max_depth": _count(1, 12),
            "learning_rate": _log(0.01, 0.6, 2),
            "colsample_bynode": _log(0.1, 1, 2),
            "reg_lambda": _log(penalty / 30, penalty * 10, 2),
        }
        if rows > _MEDIUM_ROWS:
            return self._family([self._booster()], space, ladder(8, 0.15, 0.5, 200, 30, 80))
        first = ladder(6, 0.09, 0.3, 170, 30, 70) + ladder(3, 0.11, 0.5, 170, 30, 70)
        follow_ups = {0: ladder(6, 0.05, 0.25, 800, 400), 3: ladder(3, 0.08, 0.5, 700, 350)}
        return self._family([self._booster()], space, first, follow_ups)

    def _booster(self) -> Fields:
        """The boosting step. It is XGBoost's, whose small wheel brings its own OpenMP.

        Beside the other families, CatBoost and LightGBM gave no lower error on the development
        tables. CatBoost's wheel is far larger, and LightGBM needs the system's libgomp.
        """
        params: Fields = {"subsample": 0.7, "min_child_weight": _rounded(0.3 * self.mean_weight)}
        params["max_bin"] = (
            255 if self.plan.rows > 5_000 else 128 if self._width <= _WIDE_COLUMNS else 32
        )
        if self._width > 100:
            params["colsample_bytree"] = _rounded(max(100 / self._width, 0.05))
        if self.positive:
            params["objective"] = "reg:tweedie"
        elif self.plan.metric in ABSOLUTE_ERRORS:
            params["objective"] = "reg:absoluteerror"
        return _step("boosting", f"xgboost.XGB{self._kind}", **params)
