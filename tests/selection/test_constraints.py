"""Cross-validated studies under constraints, with the real engine and evaluator in one process."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

import tenfold
from tenfold.errors import InvalidInput
from tenfold.jobs import UnitResult
from tenfold.spec import StudySpec
from tenfold_service.in_memory import InMemoryStudy
from tests.evaluation.studies import make_study
from tests.selection.test_default_study import run, table
from tests.support.studies import RIDGE, choices, classification_table, family, step

FOREST = step("forest", "sklearn.ensemble.ExtraTreesRegressor", random_state=0, n_estimators=5)
LEAVES = {"forest": family(FOREST, forest__min_samples_leaf=choices(1, 2, 30))}
LOGISTIC = step("logistic", "sklearn.linear_model.LogisticRegression")
WEIGHTS = {"logistic": family(LOGISTIC, logistic__class_weight=choices(None, "balanced"))}


def rare_class(rows):
    return classification_table(rows, weights=[0.85], class_sep=0.7, flip_y=0)


def test_a_further_metric_limits_the_choice_in_every_search(tmp_path):
    fields = {
        "models": WEIGHTS,
        "sampler": "grid",
        "metric": "accuracy",
        "outer_cv": {"type": "auto", "folds": 2},
    }
    _, free, _ = run(tmp_path, rare_class(1500), metrics=["recall"], **fields)
    assert free.best.params["logistic__class_weight"] is None and free.best.metrics["recall"] < 0.6
    _, result, _ = run(tmp_path, rare_class(1500), constraints={"recall": {"min": 0.6}}, **fields)
    for pick in (result.best, result.simplest, *(fold.winner for fold in result.outer_folds)):
        assert pick.params["logistic__class_weight"] == "balanced" and pick.metrics["recall"] >= 0.6
    assert result.estimate.value < free.estimate.value
    assert "The constraints rule out 1 of 2 candidates." in result.notes
    assert any("test rows, the mean of recall is 0." in note for note in result.notes)


def test_the_bootstrap_and_the_threshold_keep_to_the_constraint(tmp_path):
    frame, limit = rare_class(1500), {"recall": {"min": 0.6}}
    fields = {"models": WEIGHTS, "sampler": "grid", "metric": "accuracy", "adjust": True}
    _, result, done = run(tmp_path, frame, constraints=limit, **fields)
    model = tenfold.load_model(tmp_path / done["refit", 0].model_file)
    assert recall_score(frame.y, model.predict(frame)) > 0.6
    assert result.estimate.value == pytest.approx(result.best.value, abs=0.005)
    assert any("adjusted best single model was not chosen" in note for note in result.notes)


@pytest.mark.parametrize("select", ["single", "ensemble"])
def test_the_saved_model_is_within_its_size(tmp_path, select):
    frame, models = table(400), LEAVES | {"ridge": family(RIDGE)}
    fields = {"models": models, "sampler": "grid", "select": select, "feature_importance": False}
    _, free, done = run(tmp_path, frame, **fields)
    # A model of two thirds of the rows, as on a fold, would be within this limit.
    most = 0.9 * (tmp_path / done["refit", 0].model_file).stat().st_size
    _, result, done = run(tmp_path, frame, constraints={"model_bytes": {"max": most}}, **fields)
    size = (tmp_path / done["refit", 0].model_file).stat().st_size
    assert size <= most and result.members != free.members
    if select == "single":
        assert size <= result.best.metrics["model_bytes"] <= 1.02 * size + 512
    else:
        assert len(result.members) > 1


def drive(study, fields, scores):
    """Run the searches on made-up scores. It gives the engine and the units that it handed out."""
    driver = InMemoryStudy(StudySpec(data={"dataset": "t", "target": "y"}, **fields), study.plan)
    units = []
    while jobs := driver.next_jobs():
        units += (job := [unit for unit in jobs[0] if unit.key.purpose == "search"])
        if not job:
            break
        driver.record([UnitResult(key=unit.key, scores=scores(unit)) for unit in job])
    return driver.engine, units


def constraint_notes(engine):
    return [note for note in engine.result().notes if "constraint" in note]


def test_a_slow_model_is_measured_once_stops_at_once_and_sets_no_bar(tmp_path):
    alphas = {"ridge": family(RIDGE, ridge__alpha=choices(*range(1, 13)))}
    fields = {"models": alphas, "sampler": "grid", "pruner": "halving", "cv": {"folds": 9}}
    fields |= {"constraints": {"predict_seconds": {"max": 0.5}}}

    def scores(unit):
        is_slow = unit.key.trial < 9
        timed = {"predict_seconds": float(is_slow)} if unit.measure_costs_of else {}
        return {"r2": 0.9 if is_slow else unit.key.trial / 100} | timed

    engine, units = drive(make_study(tmp_path, table(90), None, **fields), fields, scores)
    assert [trial.state for trial in engine.final.trials] == ["pruned"] * 9 + ["complete"] * 3
    assert [unit.key.trial for unit in units if unit.measure_costs_of] == list(range(12))
    assert len(units) == 9 + 3 * 9
    assert engine.result().best.trial == 11
    assert constraint_notes(engine) == [
        "On partial results, 9 of 9 pruned candidates broke a constraint."
    ]


def test_only_complete_candidates_count_as_ruled_out(tmp_path):
    models = {"ridge": family(RIDGE, ridge__alpha=choices(*range(1, 10)))} | LEAVES
    fields = {"models": models, "sampler": "grid", "pruner": "halving", "cv": {"folds": 9}}
    fields |= {"constraints": {"explained_variance": {"min": 0.5}}}

    def scores(unit):
        alpha = unit.params.get("ridge__alpha")
        if alpha is None:  # A forest is far behind, and below the limit on its first fold alone.
            return {"r2": 0.0, "explained_variance": 0.9 if unit.key.fold else 0.0}
        return {"r2": 1 - alpha / 100, "explained_variance": 0.0 if alpha == 1 else 0.9}

    engine, _ = drive(make_study(tmp_path, table(90), None, **fields), fields, scores)
    assert [trial.feasible for trial in engine.final.trials] == [False, True] + [None] * 10
    assert constraint_notes(engine) == [
        "The constraints rule out 1 of 2 complete candidates.",
        "On partial results, 3 of 10 pruned candidates broke a constraint, which leaves no "
        "candidate of forest.",
    ]


def test_a_family_whose_every_candidate_is_infeasible_is_named(tmp_path):
    models = {"ridge": family(RIDGE)} | LEAVES
    fields = {"models": models, "sampler": "grid", "constraints": {"r2": {"min": 0.5}}}
    study = make_study(tmp_path, table(90), None, **fields)
    engine, _ = drive(study, fields, lambda unit: {"r2": 0.1 if unit.key.trial else 0.9})
    assert constraint_notes(engine) == [
        "The constraints rule out 3 of 4 candidates, among them all of forest."
    ]


def test_a_study_with_no_feasible_candidate_fails_and_says_why(tmp_path):
    fields = {"models": LEAVES, "sampler": "grid", "constraints": {"r2": {"min": 0.99}}}
    study = make_study(tmp_path, table(90), None, **fields)
    engine, _ = drive(study, fields, lambda unit: {"r2": (0.5, 0.75, 0.25)[unit.key.trial]})
    why = "No trial meets the constraints. Trial 1 is closest: r2 is 0.75, below its min of 0.99."
    assert (engine.status.state, engine.status.reason) == ("failed", why)
    assert engine.result().best is None and why in engine.result().notes


def test_prediction_time_is_measured_and_a_baseline_stays_the_yardstick(tmp_path):
    models = {"baseline": family(step("dummy", "sklearn.dummy.DummyRegressor"))}
    limits = {"predict_seconds": {"max": 60}, "r2": {"min": 0.2}}
    fields = {"models": models | {"ridge": family(RIDGE)}, "sampler": "grid"}
    _, result, _ = run(tmp_path, table(90), constraints=limits, **fields)
    assert 0 < result.best.metrics["predict_seconds"] < 60
    assert [row.model for row in result.leaderboard] == ["ridge"] and not result.unscored
    assert result.baseline.beaten and np.isclose(result.baseline.value, 0, atol=0.2)


def test_a_constraint_on_an_unknown_metric_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match=r"constraints\.size: unknown metric .* model_bytes"):
        make_study(tmp_path, table(90), None, models=LEAVES, constraints={"size": {"max": 1}})
