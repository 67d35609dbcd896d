"""The estimate allows for folds that train on, and test, fewer rows than the table has."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tenfold.jobs import Evidence, KeptPredictions, UnitKey
from tenfold_ml import answer
from tenfold_ml.metrics import Scorer, pack
from tenfold_ml.problem import Problem
from tests.answer.making import Bench, labels

IN_TIME = {"type": "time", "folds": 5}
LOOPS = [{"outer": IN_TIME}, {"cv": IN_TIME}]
MAE, MSE = "neg_mean_absolute_error", "neg_mean_squared_error"


def series(y):
    return Problem(None, y, "regression", time=np.arange(len(y)))


def with_errors(errors, **options):
    """A study of 600 rows in time, whose folds have these mean absolute errors."""
    bench = Bench(series(np.zeros(600)), MAE, **options)
    predicted = np.zeros(600)
    for test, error in zip(bench.tests, errors, strict=True):
        predicted[test] = error
    bench.add(predicted)
    return bench.estimate()


@pytest.mark.parametrize("loop", LOOPS)
def test_time_folds_are_read_at_the_end_of_their_learning_curve(loop):
    errors = 1 + 0.1 * 6 / np.arange(1, 6)  # so 1.1 after training on all rows
    found = with_errors(errors, **loop)
    assert found.value == pytest.approx(-1.1, abs=0.021)
    assert found.value - found.adjustment == pytest.approx(-errors.mean())


def test_a_disastrous_first_fold_does_not_lift_the_estimate_above_every_fold():
    found = with_errors([500, 1.2, 1.0, 1.1, 1.3], outer=IN_TIME)
    assert found.value == -1.0
    assert found.low < -1.3


def test_a_weak_first_fold_does_not_stretch_the_interval_far_below_every_fold():
    found = with_errors([13, 1, 0.8, 0.7, 0.7], outer=IN_TIME)
    assert -26 < found.low < -1 < found.value


def test_folds_of_nearly_one_size_are_not_extrapolated():
    found = with_errors([5, 4, 3, 2, 1], outer=IN_TIME | {"horizon": 4})
    assert found.value == pytest.approx(-3, abs=0.01)


@pytest.mark.parametrize("loop", LOOPS)
def test_search_cv_keeps_the_plain_mean(loop):
    found = with_errors([5, 4, 3, 2, 1], search_cv=True, **loop)
    assert (found.value, found.adjustment) == (pytest.approx(-3), 0)


def test_r2_on_short_stretches_of_time_is_not_too_low():
    means, values = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        signal = lfilter([0.8], [1, -0.6], rng.normal(size=240))  # its variance is 1
        bench = Bench(series(signal + rng.normal(0, 0.5, 240)), "r2", outer=IN_TIME)
        means.append(bench.add(signal))
        values.append(bench.estimate().value)
    assert np.mean(means) < 0.775
    assert np.mean(values) == pytest.approx(1 / 1.25, abs=0.015)


def test_a_trend_is_not_counted_as_explained():
    """Knowing each fold's mean explains 96% of the whole series, and nothing within a fold."""
    y = np.arange(600.0)
    bench = Bench(series(y), "r2", outer=IN_TIME)
    assert bench.add(y // 100 * 100 + 49.5) == pytest.approx(0)
    assert bench.estimate().value == pytest.approx(0)


def nested(problem, metric, predict):
    """The estimate of a study that kept its searches' predictions; `predict(train, test)`."""
    bench = Bench(problem, metric, outer={"folds": 5})
    for fold, (train, test) in enumerate(bench.folds.outer):
        responses = {"predict": predict(train, test)}
        score = Scorer(bench.plan).score(problem.y[test], responses)[metric]
        key = UnitKey("outer", fold + 1, 0, fold)
        bench.units.append(KeptPredictions(key=key, score=score, predictions=pack(test, responses)))
    selections = []
    for search in range(1, 6):
        splits = list(bench.folds.inner(search))
        rows = np.concatenate([test for _, test in splits])
        packed = pack(rows, {"predict": np.concatenate([predict(*split) for split in splits])})
        key = UnitKey("select", search, 0, 0)
        selections.append(KeptPredictions(key=key, score=None, predictions=packed))
    evidence = Evidence(units=bench.units, params={}, complete=[], selections=selections)
    return answer.estimate(bench.plan, problem, bench.folds, evidence)


def test_the_gain_from_all_rows_is_that_of_least_squares():
    """With p normal features and n rows, its expected squared error is 1 + p / (n - p - 1)."""
    gains = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(400, 20)), rng.normal(size=400)

        def predict(train, test, X=X, y=y):
            return X[test] @ np.linalg.lstsq(X[train], y[train], rcond=None)[0]

        found = nested(Problem(None, y, "regression"), MSE, predict)
        assert found.value == pytest.approx(np.mean(found.fold_scores) + found.adjustment)
        gains.append(found.adjustment)
    assert np.mean(gains) == pytest.approx(20 / 299 - 20 / 379, rel=0.35)


def test_a_model_that_learns_nothing_gains_nothing():
    y = np.random.default_rng(0).normal(size=200)
    found = nested(Problem(None, y, "regression"), MSE, lambda train, test: y[test] / 2)
    assert found.adjustment == pytest.approx(0)


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_baseline_gains_nothing(seed):
    y = np.random.default_rng(seed).normal(size=200)
    found = nested(
        Problem(None, y, "regression"), MSE, lambda train, test: np.full(len(test), y[train].mean())
    )
    assert found.adjustment == 0


def test_wild_inner_models_cannot_gain_more_than_the_share_of_rows_that_was_held_out():
    rng = np.random.default_rng(0)

    def predict(train, test):
        return rng.normal(0, 1 if len(train) == 160 else 100, len(test))

    found = nested(Problem(None, np.zeros(200), "regression"), MSE, predict)
    assert found.value == pytest.approx(0.8 * np.mean(found.fold_scores))


def test_classes_are_averaged_by_vote():
    rng, problem = np.random.default_rng(0), labels(1000)
    found = nested(problem, "accuracy", lambda _, t: problem.y[t] ^ (rng.random(len(t)) < 0.3))
    assert 0.03 < found.adjustment <= 0.2 * (1 - np.mean(found.fold_scores)) + 1e-9


def test_the_bootstrap_adds_what_the_selection_gains_over_one_trial():
    bench = Bench(labels(200), "accuracy")
    own = bench.add(bench.problem.y ^ (np.arange(200) < 50))
    evidence = Evidence(units=bench.units, params=bench.params, complete=[0], lift=0.03)
    found = answer.estimate(bench.plan, bench.problem, bench.folds, evidence)
    assert (found.value, found.adjustment) == (pytest.approx(own + 0.03), 0)
