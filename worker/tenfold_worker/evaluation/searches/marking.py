"""Scores fitted candidates with the user's own scorers."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.utils import get_tags

from tenfold.errors import InvalidInput
from tenfold.plan import Plan
from tenfold_ml.folds import Rows
from tenfold_ml.metrics import OWN_METRIC, Responses, Scorer
from tenfold_ml.searches.code import SCORER
from tenfold_ml.searches.setup import Setup, has_usual_score, take_rows
from tenfold_worker.sharing.base import METHODS, Estimator, Matrix


class NotAScore(InvalidInput):
    """A scorer gave something else than numbers, which no `error_score` covers up."""


@dataclass(eq=False)
class Marked(Responses):
    """The scores on one set of rows. As a mapping, it has the responses that an estimate needs."""

    scores: dict[str, float] = field(default_factory=dict)
    gave_dict: bool = False
    errors: list[Exception] = field(default_factory=list)
    seconds: float = 0.0


class _Answers:
    """A fitted model or a stand-in for one, as scorers see it. Each method is worked out once."""

    def __init__(self, fitted: Estimator) -> None:
        self._fitted = fitted
        self._outputs: dict[str, Any] = {}
        self._is_real = hasattr(fitted, "fit")
        self._classifies = hasattr(fitted, "classes_")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that scikit-learn's errors name the user's class."""
        return type(self._fitted)

    def __sklearn_tags__(self) -> Any:
        like = DummyClassifier if self._classifies else DummyRegressor
        return get_tags(self._fitted if self._is_real else like())

    def __getattr__(self, name: str) -> Any:
        if name not in (*METHODS, "predict_log_proba", "classes_"):
            raise AttributeError(name)
        found = getattr(self._fitted, name)
        if name == "classes_":
            return found

        def method(X: Matrix) -> Any:
            if name not in self._outputs:
                self._outputs[name] = found(X)
            return self._outputs[name]

        method.__name__ = name
        return method

    @property
    def scores_as_usual(self) -> bool:
        """Shortcuts exist only for classes that do."""
        return not self._is_real or has_usual_score(self._fitted)

    def score(self, *data: Any, **params: Any) -> Any:
        """The model's own score."""
        if not self.scores_as_usual:
            return self._fitted.score(*data, **params)
        classifies = get_tags(self).estimator_type == "classifier"
        return (ClassifierMixin if classifies else RegressorMixin).score(self, *data, **params)


class Marker:
    """Scores on any rows of one search."""

    def __init__(self, setup: Setup, plan: Plan, target: Any) -> None:
        self._setup = setup
        self._target = target
        self._scorers = {name: _callable(each) for name, each in setup.scoring.items()}
        self._named = None if plan.metric == OWN_METRIC else Scorer(plan)
        self._counts_hits = plan.metric == "accuracy"
        self.needs_whole_model = not all(map(_reads_responses, setup.scoring.values()))
        """Whether some scorer may look at more than a model's predictions."""

    def mark(self, fitted: Estimator, X: Matrix, rows: Rows) -> Marked:
        """A scorer's fault is recorded. A stand-in's is raised, to try the real model instead."""
        started, marked, answers = time.perf_counter(), Marked(), _Answers(fitted)
        setup = self._setup
        data = (X,) if setup.y is None else (X, take_rows(setup.y, rows))
        if self._named:
            with suppress(Exception):  # the estimate can do without
                marked.update(self._named.respond(answers, X))
        for name, scorer in self._scorers.items():
            params = setup.of_rows(setup.score_params.get(name, {}), rows)
            try:
                if not params and self._is_accuracy(name, answers, marked):
                    # The same number as scikit-learn's, whose checks cost more than a shared fit.
                    value = np.mean(answers.predict(X) == self._target[rows])
                else:
                    model = answers if _reads_responses(setup.scoring[name]) else fitted
                    value = scorer(model, *data, **params)
                marked.gave_dict = isinstance(value, dict) and len(self._scorers) == 1
                values = value if marked.gave_dict else {name: value}
                marked.scores |= {str(key): _number(each, key) for key, each in values.items()}
            except Exception as error:
                if not hasattr(fitted, "fit"):
                    raise
                marked.errors.append(error)
        marked.seconds = time.perf_counter() - started
        return marked

    def _is_accuracy(self, name: str, answers: _Answers, marked: Marked) -> bool:
        scoring = self._setup.scoring[name]
        asked = scoring == "accuracy" or (scoring is None and answers.scores_as_usual)
        checked = self._counts_hits and "predict" in marked  # every prediction is a known label
        return asked and checked and np.ndim(answers.predict(None)) == 1


def _reads_responses(scoring: Any) -> bool:
    return scoring is None or isinstance(scoring, str) or type(scoring) is SCORER


def _callable(scoring: Any) -> Callable[..., Any]:
    if scoring is None:
        return lambda model, *data, **params: model.score(*data, **params)
    scorer: Callable[..., Any] = get_scorer(scoring)
    return scorer


def _number(value: Any, name: object) -> float:
    if getattr(value, "size", None) == 1:
        value = value.item()
    if not isinstance(value, Real):
        raise NotAScore(f"scoring: {name} must give a number, and gave {repr(value)[:200]}")
    return float(value)
