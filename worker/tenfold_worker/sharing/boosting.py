"""Boosting: a model of n rounds is the first n rounds of a longer one."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from tenfold_worker.sharing.base import (
    METHODS,
    Answers,
    Estimator,
    FoldData,
    Matrix,
    counts,
    stand_in,
    with_params,
    writable_copy,
)

_LIGHTGBM_EXTRAS = frozenset(
    {"verbose", "verbosity", "deterministic", "force_row_wise", "force_col_wise"}
)
"""Of LightGBM's free keywords, which can rename or override the rounds, these are harmless."""


def gradient_boosting(estimators: Sequence[Estimator], fold: FoldData) -> Answers:
    """Shares `n_estimators` of GradientBoostingClassifier and GradientBoostingRegressor."""
    return _staged(estimators, fold, "n_estimators")


def histogram_boosting(estimators: Sequence[Estimator], fold: FoldData) -> Answers:
    """Shares `max_iter` of HistGradientBoostingClassifier and HistGradientBoostingRegressor."""
    return _staged(estimators, fold, "max_iter")


def ada_boost(estimators: Sequence[Estimator], fold: FoldData) -> Answers:
    """Shares `n_estimators` of AdaBoost."""
    for member, rounds, model in _fit_longest(estimators, fold, "n_estimators"):
        # The staged methods add up the weights in another order, which moves the last bits.
        shorter = copy.copy(model)
        shorter.n_estimators = rounds
        shorter.estimators_ = model.estimators_[:rounds]
        shorter.estimator_weights_ = model.estimator_weights_[:rounds]
        yield member, shorter


def lightgbm(estimators: Sequence[Estimator], fold: FoldData) -> Answers:
    """Shares `n_estimators` of LightGBM's `gbdt`. Dropout rescales the earlier trees."""
    first = estimators[0]
    extras = first.get_params().keys() - type(first)().get_params().keys()
    if first.boosting_type == "gbdt" and extras <= _LIGHTGBM_EXTRAS:
        for member, rounds, model in _fit_longest(estimators, fold, "n_estimators"):
            yield member, _cut(model, num_iteration=rounds)


def xgboost(estimators: Sequence[Estimator], fold: FoldData) -> Answers:
    """Shares `n_estimators` of XGBoost's `gbtree`, if no callback or keyword can interfere."""
    first = estimators[0]
    if first.booster in (None, "gbtree") and not (first.callbacks or getattr(first, "kwargs", {})):
        for member, rounds, model in _fit_longest(estimators, fold, "n_estimators"):
            yield member, _cut(model, iteration_range=(0, rounds))


def _fit_longest(
    estimators: Sequence[Estimator], fold: FoldData, axis: str
) -> Iterator[tuple[int, int, Estimator]]:
    """Each member with its rounds, fewest first, and the one model that has them all."""
    rounds = counts(estimators, axis)
    if len(rounds) > 1:
        fold.begin(list(rounds))
        # LightGBM keeps a second copy of its settings, which only `set_params` changes.
        model = with_params(estimators[0]).set_params(**{axis: max(rounds.values())})
        model.fit(writable_copy(fold.X), fold.y, **fold.fit_params)
        for member, count in rounds.items():
            yield member, count, model


def _cut(model: Estimator, **limit: Any) -> Estimator:
    names = [name for name in METHODS if hasattr(model, name)]
    return stand_in(model, **{name: partial(getattr(model, name), **limit) for name in names})


def _staged(estimators: Sequence[Estimator], fold: FoldData, axis: str) -> Answers:
    stages: dict[str, _StagedOutputs] = {}
    for member, rounds, model in _fit_longest(estimators, fold, axis):
        stages = stages or {
            name: _StagedOutputs(getattr(model, f"staged_{name}")(writable_copy(fold.X_test)))
            for name in METHODS
            if hasattr(model, name)
        }
        methods = {name: partial(stage.after, rounds) for name, stage in stages.items()}
        yield member, stand_in(model, **methods)


class _StagedOutputs:
    """One method's outputs round by round, read forwards only."""

    def __init__(self, outputs: Iterator[Any]) -> None:
        self._outputs = outputs
        self._rounds = 0
        self._latest: Any = None

    def after(self, rounds: int, _: Matrix) -> Any:
        """The output after `rounds`, or after the last round if training stopped early."""
        for output in islice(self._outputs, rounds - self._rounds):
            self._latest = output
        self._rounds = rounds
        # With two classes, GradientBoosting's staged scores are a column; its own are flat.
        return self._latest[:, 0] if self._latest.shape[1:] == (1,) else self._latest
