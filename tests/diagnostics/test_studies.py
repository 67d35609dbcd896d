"""Whole studies: their diagnostics, captions, held-out predictions, intervals and scores."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid
from sklearn import metrics

from tenfold import load_model
from tenfold.errors import InvalidInput
from tenfold.result import Result
from tests.diagnostics import own_metrics
from tests.diagnostics.studies import OWN, SPECS, table
from tests.support.api import TOKEN, Api
from tests.support.commands import tenfold


@pytest.fixture(autouse=True)
def _connected(api, monkeypatch):
    monkeypatch.setenv("TENFOLD_URL", api.url)
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)


def printed_table(*arguments):
    return pd.read_csv(io.StringIO(tenfold(*arguments).out))


def held_out(finished, name):
    return Result(**finished(name)), printed_table("predictions", name)


def model_of(finished, name, folder):
    finished(name)
    tenfold("model", name, "--output", folder / "model.skops")
    return folder / "model.skops"


def test_a_classifiers_figures_are_those_of_its_held_out_predictions(finished):
    result, rows = held_out(finished, "costs")
    found, frame = result.diagnostics, table()
    assert list(rows) == [
        "row",
        "fold",
        "actual",
        "prediction",
        "probability_ill",
        "probability_well",
    ]
    assert rows["row"].tolist() == list(range(len(frame)))
    assert rows["actual"].tolist() == frame["state"].tolist()
    assert (rows.groupby(frame["patient"])["fold"].nunique() == 1).all()

    pair = rows["actual"], rows["prediction"]
    assert found.confusion.counts == metrics.confusion_matrix(*pair).tolist()
    figures = [(each.precision, each.recall, each.f1, each.rows) for each in found.classes]
    assert np.allclose(
        np.transpose(figures), metrics.precision_recall_fscore_support(*pair, average=None)
    )
    is_ill, wrong = rows["actual"] == "ill", rows["actual"] != rows["prediction"]
    costs = (wrong * np.where(is_ill, 6, 1)).groupby(rows["fold"]).mean()
    assert result.estimate.fold_scores == pytest.approx(-costs)

    (curves,), folds = found.curves, [rows[rows["fold"] == fold] for fold in range(3)]
    scored = [(fold["actual"] == "ill", fold["probability_ill"]) for fold in folds]
    assert curves.auc == pytest.approx(np.mean([metrics.roc_auc_score(*each) for each in scored]))
    precision = np.mean([metrics.average_precision_score(*each) for each in scored])
    assert curves.average_precision == pytest.approx(precision)
    assert trapezoid(curves.true_positive_rates, dx=0.01) == pytest.approx(curves.auc, abs=0.01)
    assert np.mean(curves.precisions) == pytest.approx(precision, abs=0.02)
    assert sum(each.rows for each in curves.calibration) == len(frame)
    ill = sum(each.rows * each.observed for each in curves.calibration)
    assert ill == pytest.approx(is_ill.sum(), abs=0.1)


@pytest.mark.parametrize("name", ["costs", "grades", "amounts", "series"])
def test_the_features_come_in_the_order_of_their_effect(finished, name):
    strong, weak, noise = Result(**finished(name)).diagnostics.features
    assert (strong.name, weak.name, noise.name) == ("strong", "weak", "noise")
    assert abs(noise.drop) < strong.drop / 5


def test_the_shipped_classifier_keeps_to_its_threshold_and_is_scored_by_its_costs(
    finished, tmp_path
):
    model, new = model_of(finished, "costs", tmp_path), table(3000, seed=1)
    new.to_csv(path := tmp_path / "new.csv", index=False)
    said = printed_table("predict", model, path)
    threshold = finished("costs")["diagnostics"]["decision"]["threshold"]
    assert list(said) == ["prediction", "probability_ill", "probability_well"]
    assert 0.05 < threshold < 0.3
    assert ((said["prediction"] == "ill") == (said["probability_ill"] >= threshold)).all()
    # Balanced class weights make the pipeline's own probabilities about twice too high.
    is_ill = new["state"] == "ill"
    assert said["probability_ill"].mean() == pytest.approx(is_ill.mean(), abs=0.04)

    score = json.loads(tenfold("score", model, path, "--json").out)
    costs = (said["prediction"] != new["state"]) * np.where(is_ill, 6, 1)
    assert (score["metric"], score["value"]) == ("neg_cost", pytest.approx(-costs.mean()))
    error = costs.groupby(new["patient"]).mean().sem()
    assert score["high"] - score["low"] == pytest.approx(2 * 1.96 * error, rel=0.2)
    auc = load_model(model).evaluate(new.drop(columns="patient"), "roc_auc")
    assert auc.value == pytest.approx(metrics.roc_auc_score(is_ill, said["probability_ill"]))
    assert "no column 'patient'" in auc.notes[0] and auc.metrics == {"neg_cost": score["value"]}


def test_score_leaves_out_unlabelled_rows_and_refuses_what_it_cannot_score(finished, tmp_path):
    model, new = load_model(model_of(finished, "costs", tmp_path)), table(90, seed=2)
    gaps = new.assign(state=new["state"].str.upper().mask(new.index < 30))
    assert model.evaluate(gaps).value == model.evaluate(new[30:]).value
    assert model.evaluate(new.rename(columns={"state": "truth"}), target="truth").rows == 90
    for rows, options, words in [
        (new.drop(columns="state"), {}, "no column 'state'"),
        (new.assign(state="dead"), {}, "has 'dead', and the model knows only 'ill', 'well'"),
        (new.assign(state="well"), {"metric": "roc_auc"}, "lack a class"),
        (new, {"metric": "r2"}, "cannot score a binary target"),
    ]:
        with pytest.raises(InvalidInput, match=words):
            model.evaluate(rows, **options)
    with pytest.raises(InvalidInput, match="no prediction intervals"):
        model.predict_interval(new)


@pytest.mark.parametrize(("name", "target"), [("costs", "state"), ("series", "amount")])
def test_score_recognises_the_training_table(finished, name, target, tmp_path):
    path, frame, words = model_of(finished, name, tmp_path), table(), "the model was trained on"
    frame.to_csv(tmp_path / "same.csv", index=False)
    assert words in tenfold("score", path, tmp_path / "same.csv").out
    model = load_model(path)
    assert words in model.evaluate(frame.rename(columns={target: "y"}), target="y").notes[0]
    assert model.evaluate(table(seed=1).assign(**{target: frame[target]})).notes == []


def test_a_file_that_does_not_describe_its_study_is_scored_once_told_how(finished, tmp_path):
    model, new = load_model(model_of(finished, "amounts", tmp_path)), table(50, seed=2)
    expected = model.evaluate(new).value
    del model.pipeline.study_
    with pytest.raises(InvalidInput, match="Give `--target COLUMN`"):
        model.evaluate(new)
    assert model.evaluate(new, target="amount").value == expected
    assert model.evaluate(new[["amount", *model.columns]]).value == expected


@pytest.mark.parametrize("name", ["amounts", "series"])
def test_intervals_cover_new_rows_as_the_study_measured(finished, name, tmp_path):
    model, new = model_of(finished, name, tmp_path), table(3000, seed=1)
    new.to_csv(path := tmp_path / "new.csv", index=False)
    assert list(printed_table("predict", model, path)) == ["prediction"]
    said = printed_table("predict", model, path, "--keep", "amount", "--interval", "0.9")
    assert list(said) == ["amount", "prediction", "prediction_low", "prediction_high"]
    assert np.allclose(load_model(model).predict_interval(path), said.iloc[:, 2:])
    covered = said["amount"].between(said["prediction_low"], said["prediction_high"]).mean()
    measured = {each["level"]: each for each in finished(name)["diagnostics"]["coverage"]}[90]
    assert 0.86 < covered < 0.96 and 0.85 < measured["covered"] < 0.96
    assert f"90% intervals held {covered:.1%} of 3,000" in tenfold("score", model, path).out
    assert "0.5, 0.8, 0.9" in tenfold("predict", model, path, "--interval", "0.7", code=1).err


def test_residuals_are_aggregates_of_the_held_out_rows(finished):
    result, rows = held_out(finished, "amounts")
    found, errors = result.diagnostics.residuals, rows["actual"] - rows["prediction"]
    assert (found.mean, found.mean_absolute) == pytest.approx((errors.mean(), errors.abs().mean()))
    inside = errors.clip(found.edges[0], found.edges[-1])
    assert found.counts == np.histogram(inside, found.edges)[0].tolist()
    assert min(each.rows for each in found.by_prediction) >= 10
    lowest = errors[rows["prediction"].argsort()[: found.by_prediction[0].rows]]
    assert found.by_prediction[0].median == pytest.approx(lowest.median(), abs=0.1)


def test_a_study_of_its_own_models_gets_diagnostics_from_no_further_fit(finished):
    result, rows = held_out(finished, "plain")
    assert result.fits == 2 * 3 * 2 + 1
    assert rows["row"].tolist() == list(range(len(table())))
    first_repeat = [
        metrics.accuracy_score(f["actual"], f["prediction"]) for _, f in rows.groupby("fold")
    ]
    assert first_repeat == pytest.approx(result.best.fold_scores[:3])
    assert np.trace(result.diagnostics.confusion.counts) == sum(rows.actual == rows.prediction)


def test_an_outer_folds_adjustments_are_blind_to_its_test_rows(api, finished):
    _, before = held_out(finished, "unstratified")
    frame, tested = table(), before["fold"] == 0
    frame.loc[tested, "state"] = frame.loc[tested, "state"].map({"ill": "well", "well": "ill"})
    spec = SPECS["unstratified"]
    api.result(name := api.create(**spec | {"data": spec["data"] | {"dataset": api.upload(frame)}}))
    after, said = printed_table("predictions", name), ["prediction", "probability_ill"]
    assert before.loc[tested, said].equals(after.loc[tested, said])
    assert not before.loc[~tested, said].equals(after.loc[~tested, said])


def test_a_viewer_gets_the_figures_but_neither_labels_nor_predictions(api, finished):
    token = api.ok("POST", "/tokens", {"name": "looker", "role": "viewer"})["token"]
    own = finished("grades")["diagnostics"]
    with Api(api.url, token) as viewer:
        assert viewer.get("/studies/grades/predictions").status_code == 403
        seen = viewer.result("grades")["diagnostics"]
        assert "zqx" not in json.dumps([seen, viewer.study("grades")])
    assert "zqx" in json.dumps(own) and "zqx" in json.dumps(api.study("grades")["spec"])
    assert [each["label"] for each in seen["classes"]] == ["class #1", "class #2", "class #3"]
    assert seen["confusion"] == own["confusion"]


def test_predictions_are_refused_where_there_are_none(api):
    assert "ask/tell" in tenfold("predictions", api.create(), code=1).err


def test_an_own_metric_scores_tunes_the_threshold_and_needs_allow(api, finished, tmp_path):
    result, rows = held_out(finished, "own")
    folds = [fold for _, fold in rows.groupby("fold")]
    profits = [own_metrics.profit(fold["actual"], fold["prediction"]) for fold in folds]
    assert result.estimate.fold_scores == pytest.approx(profits)
    assert -0.3 < result.best.metrics[f"{OWN}.sharpness:proba"] < -0.1
    assert 0.05 < result.diagnostics.decision.threshold < 0.25
    assert f"code {OWN}" in api.study("own")["versions"]

    model, new = model_of(finished, "own", tmp_path), table(200, seed=1)
    with pytest.raises(InvalidInput, match="--allow"):
        load_model(model).evaluate(new)
    assert load_model(model).evaluate(new, "f1").metrics == {}
    loaded = load_model(model, allow=[OWN])
    assert loaded.evaluate(new).value == own_metrics.profit(new["state"], loaded.predict(new))


def test_an_own_metric_that_cannot_work_says_why(api):
    spec = SPECS["plain"] | {"data": SPECS["plain"]["data"] | {"dataset": api.upload(table())}}
    for metric, words in [("os.system", "neither a scorer"), ("neg_cost", "needs `costs`")]:
        reply = api.post("/studies", json=spec | {"metric": metric})
        assert reply.status_code == 422 and words in reply.text
    for metric, words in [("broken", "must take (y_true, y_pred)"), ("profitt", "'profit'")]:
        assert words in api.ended(api.create(**spec | {"metric": f"{OWN}.{metric}"}))["reason"]


CAPTIONS = {
    "costs": {
        "source": "From 480 rows of the outer folds",
        "probabilities": "calibrated by Platt scaling",
        "decision": "predicts ill from a probability of 0.",
        "confusion": "Rows by their actual class",
        "curves": "For the class ill",
        "features": "its standard error over the outer folds",
    },
    "grades": {
        "source": "may be a little optimistic",
        "probabilities": "left as they are",
        "decision": "the least expected cost",
        "confusion": "A row counts by its weight",
        "curves": "For each class against all others",
        "features": "the held-out rows of one fold",
    },
    "plain": {
        "source": "out-of-fold predictions for 480 rows",
        "confusion": "Rows by their actual class",
        "curves": "There are no curves. They need scores",
        "features": "`feature_importance: true`",
    },
    "margins": {
        "source": "out-of-fold",
        "probabilities": "gives no probabilities",
        "confusion": "the class with the highest counts as predicted",
        "curves": "For the class well",
        "features": "Not measured",
    },
    "by-row": {
        "source": "for 480 rows",
        "probabilities": "Probabilities are",
        "decision": "No threshold is tuned for recall",
        "confusion": "Rows by",
        "curves": "under leave-one-out",
        "features": "under leave-one-out",
    },
    "amounts": {
        "source": "outer folds",
        "intervals": "of 480 held-out values",
        "residuals": "actual value minus the prediction",
        "features": "How far r2 falls",
    },
}


@pytest.mark.parametrize("name", CAPTIONS)
def test_each_study_has_the_captions_that_are_true_of_it_in_the_terminal_too(finished, name):
    captions, shown = finished(name)["diagnostics"]["captions"], tenfold("show", name).out
    assert captions.keys() == CAPTIONS[name].keys()
    for part, words in CAPTIONS[name].items():
        assert words in captions[part] and captions[part] in " ".join(shown.split())
