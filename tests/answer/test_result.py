import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from tenfold.result import Estimate, Result
from tenfold.space import check_params
from tenfold_ml.answer import Candidate, StudyScores, build_result, curve_points
from tests.answer.making import MODELS, candidate, family, make_plan

FOLDS = np.array([0.0, 0.02, -0.01, 0.01, -0.02])


def build(candidates, plan=None, **rest):
    result = build_result("s", plan or make_plan(), StudyScores(candidates, **rest))
    assert Result.model_validate_json(result.model_dump_json()) == result
    return result


def estimate(value, reach):
    return Estimate(method="bootstrap", value=value, low=value - reach, high=value + reach)


def diagnosis(found, training, plan=None):
    """The diagnosis of a study whose estimate is its best score, with a narrow interval."""
    narrow = estimate(max(each.value for each in found), 0.05)
    return build(found, plan, training_score=training, estimate=narrow).diagnosis


def test_a_study_without_a_complete_trial_has_no_best():
    result = build([candidate(0, "forest", [0.9], complete=False)])
    assert (result.best, result.leaderboard, result.metric) == (None, [], "accuracy")


def test_the_leaderboard_pairs_each_familys_leader_with_the_best():
    board = build(
        [
            candidate(0, "baseline", 0.5),
            candidate(1, "forest", 0.9 + FOLDS),
            candidate(2, "linear", 0.89 - FOLDS),
            candidate(3, "linear", [0.99], complete=False),
            candidate(4, "tree", [0.95], complete=False),
            candidate(5, "tree", [0.8, 0.82, 0.79], complete=False),
        ]
    ).leaderboard
    assert [(row.trial, row.standing, row.complete, row.baseline) for row in board] == [
        (1, "best", True, False),
        (2, "tied", True, False),
        (0, "worse", True, True),
        (5, "worse", False, False),
    ]
    reach = stats.t.ppf(0.975, 4) * np.sqrt(np.var(2 * FOLDS, ddof=1) * (1 / 5 + 1 / 4))
    assert board[1].difference.high == pytest.approx(-0.01 + reach)
    assert (board[3].difference.folds, board[3].difference.value) == (3, pytest.approx(-0.1))


def test_a_family_pruned_at_a_smaller_budget_is_not_called_worse():
    board = build(
        [candidate(0, "forest", 0.9), candidate(1, "tree", 0.5, complete=False)]
    ).leaderboard
    assert (board[1].difference.value, board[1].standing) == (pytest.approx(-0.4), "unknown")


@pytest.mark.parametrize(("corrected", "beaten"), [(0.59, True), (0.51, False)])
def test_a_lead_over_the_baseline_must_survive_the_correction(corrected, beaten):
    found = [candidate(0, "baseline", 0.5), candidate(1, "forest", 0.6 + FOLDS)]
    assert build(found, estimate=estimate(corrected, 0.1)).baseline.beaten is beaten


def test_a_dummy_under_any_name_is_the_baseline_and_a_study_may_have_none():
    plan = make_plan(models={"guess": MODELS["baseline"], "forest": MODELS["forest"]})
    found = [candidate(0, "forest", 0.9 + FOLDS), candidate(1, "guess", 0.5)]
    assert build(found, plan).baseline.model == "guess"
    assert build(found[:1], plan).baseline is None


def test_without_row_scores_the_estimate_decides_whether_the_baseline_is_beaten():
    plan = make_plan(cv={"type": "loo"}, units=[1], metric="f1")
    found = [
        Candidate(0, {"model": "baseline"}, True, 0.5),
        Candidate(1, {"model": "forest"}, True, 0.8),
    ]
    result = build(found, plan, estimate=estimate(0.78, 0.1), training_score=0.8)
    assert result.baseline.beaten
    assert result.leaderboard[1].standing == "worse"
    assert build(found, plan, estimate=estimate(0.55, 0.1)).leaderboard[1].standing == "unknown"


def test_agreement_counts_families_and_parameters():
    final = candidate(0, "linear", 0.9, C=1.0)
    winners = [final, candidate(4, "linear", 0.9, C=100.0), candidate(2, "forest", 0.9)]
    result = build([final], outer=[(winner, 0.8) for winner in winners])
    assert (result.agreement.same_family, result.agreement.same_params) == (2, 1)
    assert [fold.winner.trial for fold in result.outer_folds] == [0, 4, 2]


LOG = {"type": "float", "low": 1e-3, "high": 1e3, "log": True}


@pytest.mark.parametrize(
    ("name", "values", "best", "side"),
    [
        ("C", LOG, 900.0, "high"),
        ("C", LOG, 0.5, None),
        ("C", [100, 1, 10], 1, "low"),
        ("C", [100, 1, 10], 10, None),
        ("C", [1, 10], 10, None),
        ("n_neighbors", {"type": "int", "low": 1, "high": 30}, 1, None),
        ("n_neighbors", {"type": "int", "low": 3, "high": 30}, 3, "low"),
        ("n_estimators", {"type": "int", "low": 10, "high": 105, "step": 10}, 100, "high"),
        ("max_depth", [2, 4, None], None, None),
        ("max_depth", [2, 4, 8, None], 8, None),
        ("subsample", {"type": "float", "low": 0.5, "high": 1}, 1.0, None),
        ("alpha", [0, 0.1, 1], 0, None),
        ("random_state", [1, 2, 3], 3, None),
        ("kernel", ["a", "b", "c"], "c", None),
    ],
)
def test_a_best_value_on_an_edge_that_is_no_natural_limit(name, values, best, side):
    plan = make_plan(models={"f": family("sklearn.svm.SVC", **{name: values})})
    edges = build([candidate(0, "f", 0.9, **{name: best})], plan).edges
    assert [(edge.parameter, edge.side) for edge in edges] == (
        [(f"m__{name}", side)] if side else []
    )


def test_an_edge_that_ties_with_a_value_further_in_is_not_reported():
    found = [candidate(0, "linear", 0.9, C=100.0), candidate(1, "linear", 0.9, C=1.0)]
    assert build(found[:1]).edges
    assert not build(found).edges


def depths(*scores):
    values = [1, 2, 4, 8, None]
    return [candidate(i, "tree", s + FOLDS, max_depth=values[i]) for i, s in enumerate(scores)]


def test_a_grid_gives_its_curve_for_free_with_both_sides_marked():
    (curve,) = build(depths(0.7, 0.8, 0.9, 0.9, 0.8)[::-1]).curves
    assert [(point.x, point.side, point.chosen) for point in curve.points] == [
        (1, "underfitting", False),
        (2, "underfitting", False),
        (4, None, True),
        (8, None, False),
        (None, "overfitting", False),
    ]
    assert curve.simpler == "low"
    assert "underfits at 2 and below" in curve.message


def test_curve_points_are_few_valid_and_pass_through_the_chosen_one():
    space = {"tol": LOG, "gamma": LOG, "C": LOG, "kernel": ["rbf", "poly"]}
    plan = make_plan(models={"f": family("sklearn.svm.SVC", **space)})
    chosen = candidate(0, "f", 0.9, tol=1.0, gamma=0.02, C=700.0, kernel="rbf")
    points = curve_points(plan, chosen, "validation")
    assert [point.parameter for point in points] == ["m__C"] * 5 + ["m__gamma"] * 5
    assert sum(point.params == chosen.params for point in points) == 2
    for point in points:
        searched = {name: value for name, value in point.params.items() if name != "model"}
        assert check_params(plan.models["f"].space, searched)[point.parameter] == point.x
        assert point.folds == 3
    assert curve_points(make_plan(), candidate(0, "baseline", 0.5), "validation") == []


def test_a_curve_on_few_folds_never_calls_the_chosen_value_wrong():
    plan, chosen = make_plan(), candidate(0, "linear", 0.9, C=0.01)
    points = curve_points(plan, chosen, "validation")
    runs = [(p, [s] * 3, []) for p, s in zip(points, (0.7, 0.9, 0.89, 0.95), strict=True)]
    (curve,) = build([chosen], plan, curves=runs).curves
    assert [point.side for point in curve.points] == ["underfitting", None, None, None]
    better = "On the curve's folds alone, m__C = 100 scores higher than 0.01."
    assert curve.message.startswith("Compared with") and curve.message.endswith(better)
    runs = [(p, [s] * 3, []) for p, s in zip(points, (0.9, 0.9, 0.9, 0.95), strict=True)]
    assert build([chosen], plan, curves=runs).curves[0].message == better


def test_training_scores_tell_which_end_of_an_unknown_parameter_overfits():
    plan = make_plan(models={"f": family("mine.Model", smooth=[1, 2, 3])})
    chosen = candidate(0, "f", 0.9, smooth=2)
    scores = [(0.8, 1.0), (0.9, 0.93), (0.7, 0.7)]
    runs = [
        (point, [validation] * 3, [training] * 3)
        for point, (validation, training) in zip(
            curve_points(plan, chosen, "validation"), scores, strict=True
        )
    ]
    (curve,) = build([chosen], plan, curves=runs).curves
    assert [point.side for point in curve.points] == ["overfitting", None, "underfitting"]


@pytest.mark.parametrize(("slope", "words"), [(0.2, "should help"), (0.0, "may not help")])
def test_the_learning_curve_says_whether_more_rows_would_help(slope, words):
    chosen = candidate(0, "forest", 0.9)
    points = curve_points(make_plan(), chosen, "learning")
    runs = [(point, 0.7 + slope * point.fraction + FOLDS[:3], [1.0] * 3) for point in points]
    (curve,) = build([chosen], curves=runs).curves
    assert curve.kind == "learning" and words in curve.message


@pytest.mark.parametrize(
    ("scores", "training", "verdict"),
    [
        ({"tree": 0.75}, 1.0, "overfitting"),
        ({"linear": 0.62}, 0.63, "underfitting"),
        ({"linear": 0.62, "forest": 0.6}, 0.63, "balanced"),
        ({"linear": 0.93}, 0.95, "balanced"),
        ({"linear": 0.51, "forest": 0.49}, 0.54, "no_signal"),
        ({"forest": 0.45}, 0.5, "no_signal"),
    ],
)
def test_the_diagnosis(scores, training, verdict):
    found = [candidate(i + 1, name, s + FOLDS) for i, (name, s) in enumerate(scores.items())]
    assert diagnosis([candidate(0, "baseline", 0.5), *found], training).verdict == verdict


def test_a_score_that_still_climbs_at_the_flexible_end_is_underfitting():
    assert diagnosis(depths(0.7, 0.8, 0.9), 0.91).verdict == "underfitting"
    assert diagnosis(depths(0.7, 0.9, 0.8), 0.91).verdict == "balanced"


def test_a_loss_without_a_baseline_is_judged_by_its_ratio():
    plan = make_plan(task="regression", classes=[], metric="neg_mean_squared_error")
    found = [candidate(0, "tree", -4000.0)]
    assert diagnosis(found, -100.0, plan).verdict == "overfitting"
    assert diagnosis(found, -3700.0, plan).verdict == "balanced"


def test_a_result_is_built_without_scikit_learn():
    program = f"""
import sys
sys.modules["sklearn"] = sys.modules["pandas"] = None
from tenfold.plan import Plan
from tenfold_ml import answer
plan = Plan.model_validate_json({make_plan(metric="matthews_corrcoef").model_dump_json()!r})
found = [answer.Candidate(0, {{"model": "linear", "m__C": 1.0}}, True, 0.5, [0.4, 0.6])]
assert answer.curve_points(plan, answer.choose(plan, found).chosen, "validation")
print(answer.build_result("s", plan, answer.StudyScores(found)).best.value)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0.5\n"
