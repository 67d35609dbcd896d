"""Calibration, decision rules and conformal intervals, on predictions whose truth is known."""

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline

from tenfold.diagnostics import Adjustments
from tenfold.errors import InvalidInput
from tenfold.plan import Plan
from tenfold_ml.adjustments import (
    adjust_model,
    adjust_responses,
    fair_predictions,
    learn_adjustments,
)
from tenfold_ml.adjustments.conformal import bounds, learn_conformal
from tenfold_ml.adjustments.held_out import learn_and_test_masks
from tenfold_ml.metrics import Scorer
from tenfold_ml.metrics.costs import cost_matrix
from tenfold_ml.problem import Problem


def plan_for(classes=2, metric="roc_auc", positive=1, **fields):
    task = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    known = {"classes": list(range(classes)), "positive": positive, "adjusts": True}
    return Plan.model_construct(task=task, metric=metric, **known | fields)


def learned(plan, y, probabilities, rows=None, **roles):
    rows = np.arange(len(y)) if rows is None else rows
    problem = Problem(None, y, plan.task, plan.classes, plan.positive, **roles)
    return Adjustments(**learn_adjustments(plan, problem, rows, {"predict_proba": probabilities}))


def two_classes(rows=4000, shift=0.0, seed=0):
    """Labels, and the true log odds of class 1."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(shift, 1.5, rows)
    return (rng.random(rows) < expit(odds)).astype(int), odds


def columns(odds):
    return np.column_stack([expit(-odds), expit(odds)])


def test_calibration_undoes_a_known_distortion_and_keeps_the_order():
    y, odds = two_classes()
    found = learned(plan_for(), y, given := columns(2 * odds + 1))
    assert found.calibration.slope == pytest.approx(0.5, abs=0.04)
    assert found.calibration.shift == pytest.approx(-0.5, abs=0.1)
    adjusted = adjust_responses(plan_for(), found.model_dump(), {"predict_proba": given})
    assert np.abs(adjusted["predict_proba"][:, 1] - expit(odds)).max() < 0.03
    assert (np.diff(adjusted["predict_proba"][np.argsort(odds), 1]) > 0).all()


def test_more_classes_get_a_temperature():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 1.5, (3000, 4))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    found = learned(plan_for(4, "accuracy"), y, softmax(scores / 2, axis=1))
    assert found.calibration.slope == pytest.approx(2, abs=0.15) and found.decision is None


def test_true_probabilities_are_left_alone_even_if_each_row_is_listed_ten_times():
    for seed in range(20):
        y, odds = two_classes(300, seed=seed)
        rows = np.tile(np.arange(300), 10)
        assert learned(plan_for(), y, columns(odds)[rows], rows).calibration is None


def test_an_error_that_a_few_groups_share_is_not_taken_for_a_bias():
    rng, groups = np.random.default_rng(0), np.arange(2000) // 500
    odds = rng.normal(size=2000)
    y = (rng.random(2000) < expit(odds + np.array([2.5, -0.5, 0.3, -0.6])[groups])).astype(int)
    assert learned(plan_for(), y, columns(odds)).calibration is not None
    assert learned(plan_for(), y, columns(odds), groups=groups).calibration is None


def test_an_adjustment_is_checked_on_other_groups_or_on_later_rows():
    codes, rows = np.random.default_rng(0).integers(30, size=200), np.arange(200)
    by_group = list(learn_and_test_masks(Problem(None, rows, "regression", groups=codes), rows))
    by_time = list(learn_and_test_masks(Problem(None, rows, "regression", time=codes), rows))
    assert [set(codes[learn]) & set(codes[test]) for learn, test in by_group] == [set()] * 4
    assert [codes[learn].max() < codes[test].min() for learn, test in by_time] == [True] * 3


@pytest.mark.parametrize("positive", [0, 1])
def test_the_threshold_for_costs_is_the_bayes_one(positive):
    y, odds = two_classes(20_000)
    costs = cost_matrix({"false_negative": 9}, [0, 1], positive)
    plan = plan_for(metric="neg_cost", positive=positive, costs=costs)
    decision = learned(plan, y, columns(odds)).decision
    assert (decision.positive, decision.threshold) == (positive, pytest.approx(0.1, abs=0.02))
    missed = {"predict": np.array([1 - positive] * 2)}
    assert Scorer(plan).score(np.array([0, 1]), missed) == {"neg_cost": -4.5}


@pytest.mark.parametrize(
    ("error", "share", "later", "best"),
    [("false_negative", 0.35, 0.28, 1), ("false_positive", 0.65, 0.72, 0)],
)
def test_a_class_that_is_best_for_all_rows_stays_so_when_the_probabilities_shift(
    error, share, later, best
):
    """A model without signal gives the classes' shares, which differ a little between folds."""
    y = (np.arange(600) % 100 < 100 * share).astype(int)
    odds = logit(share + np.repeat([0.01, 0.0, -0.01], 200))
    plan = plan_for(metric="neg_cost", costs=cost_matrix({error: 5}, [0, 1], 1))
    found = learned(plan, y, columns(odds)).model_dump()
    said = adjust_responses(plan, found, {"predict_proba": columns(logit(np.array([later])))})
    assert said["predict"].tolist() == [best]


def test_weights_move_the_threshold_as_repeated_rows_would():
    y, odds = two_classes(20_000)
    plan, weights = plan_for(metric="accuracy"), np.where(y, 4.0, 1.0)
    found = learned(plan, y, columns(odds), weights=weights)
    said = adjust_responses(plan, found.model_dump(), {"predict_proba": columns(odds)})
    assert odds[said["predict"] == 1].min() == pytest.approx(logit(0.2), abs=0.25)


@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy", "matthews_corrcoef", "jaccard"])
def test_a_tuned_threshold_is_near_the_best_on_new_rows(metric):
    (y, odds), (new_y, new_odds) = two_classes(2000, -4), two_classes(30_000, -4, seed=1)
    plan, new = plan_for(metric=metric), {"predict_proba": columns(new_odds)}

    def score(predicted):
        return Scorer(plan).score(new_y, {"predict": predicted.astype(int)})[metric]

    best = max(score(new_odds > cut) for cut in np.arange(-5, 0, 0.25))
    tuned = adjust_responses(plan, learned(plan, y, columns(odds)).model_dump(), new)
    for responses in (tuned, fair_predictions(plan, new)):
        assert score(responses["predict"]) > best - 0.02 > score(new_odds > 0) + 0.04


@pytest.mark.parametrize("metric", ["recall", "precision", "roc_auc", "neg_log_loss"])
def test_no_threshold_is_tuned_where_an_extreme_would_win_or_none_is_read(metric):
    y, odds = two_classes(500, -2)
    assert learned(plan_for(metric=metric), y, columns(odds)).decision is None


def test_rare_classes_are_favoured_for_a_macro_metric_and_by_costs():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 3)) + np.array([3, 1, 0])
    y, chances = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), softmax(scores, axis=1)
    weights = learned(plan_for(3, "balanced_accuracy"), y, chances).decision.class_weights
    assert weights == pytest.approx(len(y) / np.bincount(y), rel=0.1)

    plan = plan_for(3, "neg_cost", costs=cost_matrix({"2": 10, "0": {"1": 3}}, [0, 1, 2], None))
    assert plan.costs == [[0, 3, 1], [1, 0, 1], [10, 10, 0]]
    given = {"predict_proba": np.array([[0.8, 0.1, 0.1], [0.9, 0.05, 0.05], [0.35, 0.64, 0.01]])}
    said = adjust_responses(plan, learned(plan, y, chances).model_dump(), given)
    assert said["predict"].tolist() == [2, 0, 0]


@pytest.mark.parametrize(
    ("costs", "classes", "words"),
    [
        ({"false_negativ": 2}, ["a", "b"], "Did you mean 'false_negative'"),
        ({"false_negative": 2}, ["a", "b", "c"], "no class 'false_negative'"),
        ({"a": {"z": 2}}, ["a", "b"], "no class 'z'"),
        ({"false_positive": 0}, ["a", "b"], "always predicting one class"),
        ({"false_positive": 2}, [], "is a regression"),
    ],
)
def test_costs_that_cannot_be_used_are_refused(costs, classes, words):
    with pytest.raises(InvalidInput, match=words):
        cost_matrix(costs, classes, "b")


def test_the_adjusted_model_says_what_was_scored_even_if_it_never_saw_a_class():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), np.array(["a", "c"] * 30, dtype=object)
    plan, fitted = plan_for(3, "accuracy"), make_pipeline(LogisticRegression()).fit(X, y)
    plan.classes, plan.learns_selection = ["a", "b", "c"], True
    adjustments = {
        "calibration": {"slope": 2.0},
        "decision": {"metric": "f1_macro", "class_weights": [1.0, 1.0, 1.2]},
    }
    model, scorer = adjust_model(plan, adjustments, fitted), Scorer(plan)
    expected = adjust_responses(plan, adjustments, scorer.respond(fitted, X))
    assert np.allclose(model.predict_proba(X), expected["predict_proba"])
    assert model.predict(X).tolist() == [plan.classes[at] for at in expected["predict"]]
    assert (model.predict(X) != fitted.predict(X)).any()
    assert get_scorer("accuracy")(model, X, y) == (model.predict(X) == y).mean()


def skewed(rows, seed):
    rng = np.random.default_rng(seed)
    predicted = np.exp(rng.normal(size=rows))
    return predicted * rng.gamma(4, 1 / 4, rows), predicted


def test_intervals_cover_small_and_large_predictions_alike():
    y, predicted = skewed(3000, 0)
    conformal = learn_conformal(Problem(None, y, "regression"), np.arange(3000), predicted)
    y, predicted = skewed(30_000, 1)
    for level in (50, 90, 99):
        low, high = bounds(conformal, predicted, level).T
        inside = (low <= y) & (y <= high)
        assert inside.mean() == pytest.approx(level / 100, abs=0.02)
        for half in (predicted < 1, predicted >= 1):
            assert inside[half].mean() == pytest.approx(level / 100, abs=0.04)


@pytest.mark.parametrize(("rows", "levels"), [(2, []), (18, [50, 80]), (19, [50, 80, 90])])
def test_a_level_needs_enough_rows(rows, levels):
    y, predicted = skewed(rows, 0)
    conformal = learn_conformal(Problem(None, y, "regression"), np.arange(rows), predicted)
    assert [int(level) for level in getattr(conformal, "quantiles", [])] == levels


@pytest.mark.parametrize("role", ["groups", "time"])
def test_intervals_allow_for_errors_that_rows_share(role):
    rng, codes = np.random.default_rng(0), np.arange(400) // 20
    new, covered = rng.normal(size=5000) * np.hypot(1, 0.3), {False: [], True: []}
    roles = {"groups": codes} if role == "groups" else {"time": np.arange(400)}
    for _ in range(150):
        y = rng.normal(size=20)[codes] + rng.normal(0, 0.3, 400)
        for told in covered:
            problem = Problem(None, y, "regression", **roles if told else {})
            conformal = learn_conformal(problem, np.arange(400), np.zeros(400))
            (low, high), *_ = bounds(conformal, np.zeros(1), 80)
            covered[told].append(((low <= new) & (new <= high)).mean())
    assert np.mean(covered[False]) < 0.79 < np.mean(covered[True]) < 0.88
