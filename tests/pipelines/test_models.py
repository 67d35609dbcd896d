"""Saved models, and `tenfold predict`."""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
import typer
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from typer.testing import CliRunner

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold.spreadsheet import escape_formula
from tenfold_app.commands.predict import predict
from tenfold_ml.model_file import save_model
from tenfold_ml.models import load_model
from tenfold_ml.tables import read_table, save_table
from tests.pipelines.studies import (
    LOGISTIC,
    PREPARE,
    corner,
    family,
    fit,
    make_plan,
    make_table,
    node,
)

OWN = "tests.pipelines.own_estimators"
ROWS = 150

# StandardScaler warns of the column that has no values, and the imputer then fills it.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered in divide")


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """A file with every kind of column, and the table that is read from it."""
    rng, table = np.random.default_rng(0), make_table(ROWS)
    table["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D")
    table["smoker"] = pd.array(rng.random(ROWS) < 0.5, dtype="boolean")
    table["insured"] = rng.random(ROWS) < 0.5
    table["town"] = [f"t{number}" for number in rng.integers(60, size=ROWS)]
    table["room"] = rng.choice(["1", "2", "annex", "hall"], ROWS)
    for name in ("age", "ward", "seen", "smoker", "town"):
        table.loc[rng.random(ROWS) < 0.1, name] = None
    table["empty"] = np.nan
    path = tmp_path_factory.mktemp("messy") / "table.csv"
    table.to_csv(path, index=False)
    return path, read_table(path, path.name, ReadOptions(text=["room"])).frame


def saved(path, plan, table=None, params=None, allow=()):
    model = fit(plan, table, params, allow)
    save_table(make_table() if table is None else table, stored := path.with_name("stored"))
    save_model(model, plan, path, stored)
    return model


def run(*arguments):
    app = typer.Typer()
    app.command()(predict)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *(("outcome", name) for name in ("baseline", "linear", "svm", "forest", "boosting")),
        ("cost", "log_target"),
    ],
)
def test_a_default_model_predicts_from_raw_rows(messy, target, name, tmp_path):
    path, table = messy
    plan, file = make_plan(table, target), tmp_path / "model.skops"
    assert set(plan.feature_types.values()) == {"boolean", "date", "text"}
    assert plan.target_encoded == ["town"]
    expected = saved(file, plan, table, corner(plan, name, "high")).predict(table)
    raw = pd.read_csv(path)
    assert list(load_model(file).predict(raw)) == pytest.approx(list(expected))


def test_the_preprocessing_of_own_models_needs_no_tenfold(messy, tmp_path):
    path, table = messy
    plan, file = make_plan(table, models=family(p=PREPARE, c=LOGISTIC)), tmp_path / "model.skops"
    expected = saved(file, plan, table).predict(table)
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(load_model(file).pipeline))) as archive:
        assert b"tenfold" not in archive.read("schema.json")
    assert list(load_model(file).predict(pd.read_csv(path))) == list(expected)


def test_a_row_is_predicted_alone_as_among_the_others(messy, tmp_path):
    path, table = messy
    plan = make_plan(table)
    model = fit(plan, table, {"model": "linear"})
    header, *lines = path.read_text().splitlines()
    odd = [table[name].isna().idxmax() for name in ("ward", "seen", "smoker", "town")]
    for row in (*odd, (table.room == "1").idxmax()):
        alone = pd.read_csv(io.StringIO(f"{header}\n{lines[row]}"))
        assert model.predict_proba(alone) == pytest.approx(model.predict_proba(table.iloc[[row]]))


def test_the_prepared_columns_have_names(messy):
    model = fit(make_plan(messy[1]), messy[1], {"model": "linear"})
    names = model[0].get_feature_names_out()
    assert len(names) == model[-1].n_features_in_
    assert {"numbers__age", "categories__ward_east", "many_categories__town"} < set(names)


def test_unseen_values_and_infinities_are_no_obstacle(messy):
    table = messy[1].copy()
    table.loc[0, "dose"] = np.inf
    model = fit(make_plan(table), table, {"model": "linear"})
    new = table[:3].assign(ward="south", town="elsewhere", age=-np.inf, empty=1.0)
    assert model.predict_proba(new) == pytest.approx(model.predict_proba(new.assign(age=np.nan)))


@pytest.mark.parametrize(
    "steps",
    [
        {"b": node("lightgbm.LGBMClassifier", n_estimators=3)},
        {"b": node("xgboost.XGBClassifier", n_estimators=3)},
        {
            "s": node(".feature_selection.SelectKBest", score_func="mutual_info_classif", k=2),
            "t": node(".preprocessing.SplineTransformer"),
            "c": node(".calibration.CalibratedClassifierCV", estimator=node(".svm.SVC"), cv=2),
        },
        {"c": node(".ensemble.StackingClassifier", estimators=[["a", LOGISTIC]], cv=2)},
    ],
)
def test_users_pipelines_load_again(steps, tmp_path):
    pytest.importorskip(next(iter(steps.values()))["class"].partition(".")[0])
    plan, table = make_plan(models=family(p=PREPARE, **steps)), make_table()
    expected = saved(tmp_path / "model", plan).predict(table)
    assert np.array_equal(load_model(tmp_path / "model").predict(table), expected)


def test_a_users_own_class_loads_only_if_allowed(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    plan = make_plan(models=family(p=PREPARE, own=node(f"{OWN}.Doubler"), c=LOGISTIC))
    saved(tmp_path / "model", plan, allow=[OWN])
    make_table().to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InvalidInput, match=r"Doubler.*--allow"):
        load_model(tmp_path / "model")
    assert run(tmp_path / "model", tmp_path / "new.csv", "--allow", OWN).startswith("prediction,")
    assert sys.path[-1] == str(Path.cwd())


@pytest.mark.parametrize("function", [np.load, pd.read_pickle, dump_svmlight_file])
def test_a_file_with_an_untrusted_function_is_not_loaded(function, tmp_path):
    skops.io.dump(Pipeline([("f", FunctionTransformer(function))]), tmp_path / "model")
    with pytest.raises(InvalidInput, match=f"{function.__name__}, which Tenfold does not trust"):
        load_model(tmp_path / "model")


def test_other_files_get_a_clear_error(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    skops.io.dump([1, 2], tmp_path / "list.skops")
    for name, match in [("table.csv", "not a Ten"), ("list.skops", "not a Ten"), ("no", "be read")]:
        with pytest.raises(InvalidInput, match=match):
            load_model(tmp_path / name)


def test_predict_reads_the_table_as_people_save_it(messy, tmp_path):
    table = messy[1]
    model = saved(tmp_path / "model", make_plan(table), table, {"model": "linear"})
    new = table.drop(columns="outcome").assign(note="x").iloc[:, ::-1].rename(columns=str.upper)
    new.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    printed = pd.read_csv(io.StringIO(run(tmp_path / "model", tmp_path / "new.csv")))
    assert list(printed) == ["prediction", "probability_ill", "probability_well"]
    assert list(printed.prediction) == list(model.predict(table))
    assert printed.iloc[:, 1:].to_numpy() == pytest.approx(model.predict_proba(table))

    new.rename(columns={"DOSE": "DOSES"}).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InvalidInput, match=r"'dose'.*DOSES"):
        run(tmp_path / "model", tmp_path / "new.csv")


def test_predict_takes_na_for_a_value_where_training_did(tmp_path):
    table = make_table().replace({"ward": {"east": "NA"}})
    model = saved(tmp_path / "model", make_plan(table, "cost"), table, {"model": "linear"})
    table.to_csv(tmp_path / "new.csv", index=False)
    printed = pd.read_csv(io.StringIO(run(tmp_path / "model", tmp_path / "new.csv")))
    assert list(printed.prediction) == pytest.approx(list(model.predict(table)))


def test_predict_keeps_labels_as_text_and_numbers_as_numbers(tmp_path):
    table = make_table()
    table["outcome"] = table.outcome.map({"ill": "=1+1", "well": "süß, -1"})
    table["cost"] *= -1
    table.to_csv(tmp_path / "new.csv", index=False)
    printed = {}
    for target in ("outcome", "cost"):
        saved(tmp_path / "model", make_plan(table, target), table, {"model": "linear"})
        output = run(tmp_path / "model", tmp_path / "new.csv")
        printed[target] = pd.read_csv(io.StringIO(output)).prediction
    assert set(printed["outcome"]) == {"'=1+1", "süß, -1"}
    assert (printed["cost"] < 0).all()


@pytest.mark.parametrize(
    "cell", ["=A1", "+cmd", "-2+3", "@SUM(1)", " =1", "\tx", "-1\n=2", "\uff1d1"]
)
def test_formulas_are_escaped(cell):
    assert escape_formula(cell) == f"'{cell}"


@pytest.mark.parametrize(
    "cell", ["", "ill", "a=b", "-1", "+1", "-1.5e-3", "-5%", "-", "++", ">50K"]
)
def test_ordinary_cells_are_not(cell):
    assert escape_formula(cell) == cell


def test_a_table_of_predictions_holds_for_an_estimator_that_changes_its_input(tmp_path):
    plan, file = make_plan(models=family(p=PREPARE, c=LOGISTIC)), tmp_path / "model.skops"
    saved(file, plan)
    model, table = load_model(file), make_table()
    last = make_pipeline(FunctionTransformer(lambda X: np.negative(X, out=X)), model["c"])
    model.pipeline.steps[-1:] = [("skipped", "passthrough"), ("c", last)]
    found = model.predict_table(table)
    assert list(found["prediction"]) == list(model.predict(table))
    assert (found.iloc[:, 1:].to_numpy() == model.predict_proba(table)).all()
