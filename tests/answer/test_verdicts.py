"""Studies whose reports are easy to get wrong, each with the verdict that is right."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from tenfold import SearchCV
from tenfold.result import Estimate, Result
from tenfold_ml.answer import StudyScores, build_result, curve_points
from tenfold_ml.answer.skew import find_skew
from tenfold_ml.problem import Problem
from tests.answer.making import MODELS, Bench, candidate, family, labels, make_plan
from tests.answer.test_report import printed

FOLDS = np.array([0.0, 0.02, -0.01, 0.01, -0.02])
REGRESSION = {"task": "regression", "classes": [], "positive": None, "metric": "r2"}


def build(found, plan=None, estimate=None, **rest):
    """`estimate` is a value with the ends of its interval."""
    if isinstance(estimate, tuple):
        estimate = Estimate(method="nested", value=estimate[0], low=estimate[1], high=estimate[2])
    return build_result("s", plan or make_plan(), StudyScores(found, estimate=estimate, **rest))


def test_a_skewed_target_is_uncertain_and_says_what_to_try():
    rng = np.random.default_rng(3)
    signal = rng.normal(size=300)
    y = np.exp(1.2 * signal + 0.9 * rng.normal(size=300))
    bench = Bench(Problem(None, y, "regression"), "r2")
    for values in (np.full(300, y.mean()), 1.5 * np.exp(1.2 * signal)):
        bench.add(values)
    scores = [[unit.score for unit in bench.units if unit.key.trial == trial] for trial in (0, 1)]
    found = [candidate(0, "baseline", scores[0]), candidate(1, "forest", scores[1])]
    result = build(found, bench.plan, bench.estimate(), training_score=0.4)
    assert result.estimate.low < 0 and result.estimate.value > 0.1
    assert result.estimate.skewness == pytest.approx(stats.skew(y))
    assert result.diagnosis.verdict == "uncertain" and "skewed" in result.diagnosis.message
    assert "neg_mean_absolute_error" in printed(result)


@pytest.mark.parametrize(("parameters", "notes"), [(7, 0), (8, 1)])
def test_the_bootstrap_says_when_it_may_correct_too_little(parameters, notes):
    wide = family("mine.Model", **{f"p{i}": [1, 2] for i in range(parameters)})
    bench = Bench(labels(60), "accuracy", models={"forest": wide})
    bench.add(np.random.default_rng(0).integers(2, size=60))
    assert sum("outer_cv" in note for note in bench.estimate().notes) == notes


@pytest.mark.parametrize(("metric", "is_empty"), [("recall", True), ("matthews_corrcoef", False)])
def test_a_lead_that_guessing_would_have_too_is_called_so(metric, is_empty):
    found = [candidate(0, "baseline", 0 * FOLDS), candidate(1, "forest", 0.2 + FOLDS)]
    check = build(found, make_plan(metric=metric), (0.2, 0.1, 0.3)).baseline
    assert check.beaten and ("random guesses" in check.message) == is_empty


@pytest.mark.parametrize(("cost", "verdict"), [(0.01, "balanced"), (0.3, "overfitting")])
def test_a_gap_in_cost_is_judged_beside_the_baselines_cost(cost, verdict):
    plan = make_plan(metric="neg_cost", costs=[[0, 1], [5, 0]])
    found = [candidate(0, "baseline", FOLDS - 0.8), candidate(1, "forest", FOLDS / 10 - cost)]
    result = build(found, plan, (-cost, -1.5 * cost, -0.5 * cost), training_score=0.0)
    assert result.diagnosis.verdict == verdict


def test_only_a_target_that_sways_the_metric_is_called_skewed():
    rng = np.random.default_rng(0)
    incomes = rng.lognormal(0, 1.5, 1_000)
    share = np.sort((incomes - incomes.mean()) ** 2)[-50:].sum() / (1_000 * incomes.var())
    assert f"50 of its 1,000 values hold {share:.0%}" in find_skew(incomes, "r2").note
    assert "log_error" in find_skew(incomes * 1e200, "r2").note
    assert "log_error" not in find_skew(incomes - 1, "r2").note
    assert find_skew(incomes, "neg_root_mean_squared_log_error") is None
    for plain in (rng.normal(size=1_000), rng.gamma(4, size=1_000), np.ones(50), incomes[:5]):
        assert find_skew(plain, "r2") is None


@pytest.mark.parametrize(
    ("estimate", "verdict"), [((0.3, -0.3, 0.6), "uncertain"), ((0.0, -0.1, 0.08), "no_signal")]
)
def test_a_wide_interval_is_not_an_absent_signal(estimate, verdict):
    swings = estimate[0] + 20 * FOLDS
    found = [
        candidate(0, "baseline", -0.02),
        candidate(1, "linear", swings),
        candidate(2, "forest", swings - 0.01),
    ]
    result = build(found, make_plan(**REGRESSION), estimate, training_score=estimate[0] + 0.05)
    assert result.diagnosis.verdict == verdict


def panel():
    """The baseline's score swings, as it does when each fold has other groups at later times."""
    found = [
        candidate(0, "baseline", [-0.1, -6.0, -0.2, -0.05, -1.0]),
        candidate(1, "forest", 0.8 + FOLDS),
    ]
    return build(found, make_plan(**REGRESSION), (0.79, 0.7, 0.85), training_score=0.85)


def test_a_baseline_that_is_beaten_is_not_too_close_to_call():
    result = panel()
    assert result.leaderboard[1].difference.high > 0
    assert (result.baseline.beaten, result.leaderboard[1].standing) == (True, "worse")
    assert "It beats the baseline" in printed(result) and "too close" not in printed(result)


def test_a_result_stored_with_two_verdicts_is_printed_with_one_and_with_its_doubts():
    stored = panel().model_dump(mode="json", exclude={"summary", "unscored", "best_is_overshrunk"})
    stored["leaderboard"][1]["standing"] = "tied"
    stored["findings"] = [{"kind": "groups", "message": "Column 'a' looks like a group."}]
    result = Result.model_validate(stored)
    text = " ".join(printed(result).split())
    assert "too close" not in text and "on new data" not in text
    assert f"{stored['diagnosis']['message']} The findings about the data put this in doubt" in text
    assert result.leaderboard[1].standing == "tied"


@pytest.mark.parametrize(
    ("estimate", "optimistic"), [(0.9408, False), (0.94012, False), (0.93, True)]
)
def test_the_cv_score_is_optimistic_only_above_the_estimate(estimate, optimistic):
    found = [candidate(0, "tree", 0.8), candidate(1, "forest", 0.94014)]
    assert ("optimistic" in printed(build(found, estimate=(estimate, 0.9, 0.97)))) is optimistic


@pytest.mark.parametrize("path", ["sklearn.model_selection.FixedThresholdClassifier", "mine.Model"])
def test_a_decision_threshold_neither_overfits_nor_underfits(path):
    plan = make_plan(models={"f": family(path, threshold=[0.1, 0.3, 0.5])}, metric="f1")
    chosen = candidate(0, "f", 0.8, threshold=0.3)
    points = curve_points(plan, chosen, "validation")
    scores = [(0.6, 0.7), (0.8, 0.9), (0.7, 1.0)]
    runs = [(p, [v] * 3, [t] * 3) for p, (v, t) in zip(points, scores, strict=True)]
    (curve,) = build([chosen], plan, curves=runs).curves
    assert curve.simpler is None and not any(point.side for point in curve.points)
    assert curve.message.endswith("scores lower at 0.1, and scores lower at 0.5.")


def test_the_baseline_is_not_chosen_before_the_others_have_run():
    text = printed(build([candidate(0, "baseline", 0.5)], failed={"tree": 2}))
    assert "chosen" not in text and "leading so far" in text
    assert "no score for linear, forest" in text and "after 2 trials failed: tree" in text


@pytest.mark.parametrize(
    ("complete", "estimate", "words"),
    [
        (
            True,
            (0.5, 0.45, 0.55),
            "was chosen: no other complete, feasible candidate scores higher",
        ),
        (False, (0.5, 0.45, 0.55), "was chosen: every other model was pruned or is infeasible"),
        (False, None, "leads so far, because no other feasible model has run in full"),
    ],
)
def test_why_a_baseline_leads_allows_for_a_better_infeasible_candidate(complete, estimate, words):
    found = [candidate(0, "baseline", 0.5), candidate(1, "tree", 0.4, complete)]
    found.append(replace(candidate(2, "forest", 0.9), feasible=False))
    result = build(found, make_plan(constraints={"model_bytes": {"max": 1e4}}), estimate)
    assert result.baseline.message == f"The baseline (0.5000) {words}."


def test_a_naive_forecast_wins_among_the_feasible_models_only():
    models = {"last": family("tenfold.Naive"), "tree": MODELS["tree"], "forest": MODELS["forest"]}
    plan = make_plan(models=models, constraints={"model_bytes": {"max": 1e4}})
    found = [candidate(0, "last", 0.7), candidate(1, "tree", 0.6)]
    found.append(replace(candidate(2, "forest", 0.9), feasible=False))
    result = build(found, plan, (0.7, 0.65, 0.75), training_score=0.7)
    assert "no single feasible model scores clearly higher" in result.diagnosis.message


def test_not_beating_a_strong_baseline_is_no_lack_of_signal():
    plan = make_plan(
        models={"baseline": MODELS["forest"], "tree": MODELS["tree"]}, metric="roc_auc"
    )
    found = [candidate(0, "baseline", 0.7 + FOLDS), candidate(1, "tree", 0.705 - FOLDS)]
    result = build(found, plan, (0.7, 0.65, 0.75), training_score=0.72)
    assert (result.baseline.beaten, result.diagnosis.verdict) == (False, "balanced")


@pytest.mark.parametrize(("classes", "task"), [([0, 1], "binary"), ([], None)])
def test_a_scorer_of_the_users_own_is_not_taken_for_a_regression(classes, task):
    plan = make_plan(metric="score", task=task or "regression", classes=classes, search_cv=True)
    result = build([candidate(0, "forest", 0.9)], plan)
    assert (result.task, result.positive) == (task, None)
    assert "regression" not in printed(result)


def test_an_estimate_from_fold_scores_names_its_own_cause():
    X = np.random.default_rng(0).normal(size=(60, 2))
    search = SearchCV(
        LogisticRegression(), {"tol": [1e-4, 1e-3]}, scoring=lambda model, X, y: model.score(X, y)
    )
    (note,) = search.fit(X, X[:, 0] > 0).estimate_.notes
    assert "for this scorer" in note and "fail" not in note
