import numpy as np
import pandas as pd
import pytest
from sklearn.utils.validation import has_fit_parameter

from tenfold.errors import InvalidInput
from tenfold_ml.metrics import Scorer
from tenfold_ml.model_file import save_model
from tenfold_ml.models import load_model
from tenfold_ml.pipelines import build_pipeline, weighted
from tenfold_ml.pipelines.sklearn_versions import BAGGING_DRAWS_BY_WEIGHT
from tenfold_ml.tables import save_table
from tests.pipelines.studies import (
    LOGISTIC,
    PREPARE,
    SCALER,
    family,
    fit,
    make_plan,
    make_table,
    node,
)

RIDGE = node(".linear_model.Ridge", alpha=30)
SCALED_RIDGE = node(".pipeline.Pipeline", steps=[["s", SCALER], ["r", RIDGE]])
KNN = node(".neighbors.KNeighborsClassifier")
WEIGHTS = {"weights": "weight"}


@pytest.mark.parametrize(
    "steps",
    [
        {"s": SCALER, "r": RIDGE},
        {"p": PREPARE, "r": RIDGE},
        {"t": node(".compose.ColumnTransformer", transformers=[["s", SCALER, [0, 1]]]), "r": RIDGE},
        {"u": node(".pipeline.FeatureUnion", transformer_list=[["s", SCALER]]), "r": RIDGE},
        {"skip": node("passthrough"), "inner": SCALED_RIDGE},
        {"v": node(".ensemble.VotingRegressor", estimators=[["a", SCALED_RIDGE], ["b", RIDGE]])},
        {"t": node(".compose.TransformedTargetRegressor", regressor=SCALED_RIDGE)},
        {"f": node(".feature_selection.RFE", estimator=RIDGE, n_features_to_select=1)},
    ],
)
def test_a_weight_counts_as_that_many_rows(steps, tmp_path):
    table = make_table()
    repeated = table.loc[table.index.repeat(table.weight)].reset_index(drop=True)
    scores = []
    for rows, data in ((table, WEIGHTS), (repeated, {"groups": "none"})):
        plan = make_plan(rows, "cost", data, numbers_only=True, models=family(**steps))
        save_table(rows, tmp_path / "table")
        save_model(fit(plan, rows[rows.day < 40]), plan, tmp_path / "model", tmp_path / "table")
        scorer, test = Scorer(plan), rows[rows.day >= 40]
        responses = scorer.respond(load_model(tmp_path / "model"), test[plan.features])
        weights = test.weight.to_numpy() if plan.weights else None
        scores.append(scorer.score(test.cost.to_numpy(), responses, weights)["r2"])
    assert scores[0] == pytest.approx(scores[1], abs=1e-10)


BAGGED = KNN if BAGGING_DRAWS_BY_WEIGHT else LOGISTIC
SCALED_LOGISTIC = node(".pipeline.Pipeline", steps=[["s", SCALER], ["c", LOGISTIC]])


@pytest.mark.parametrize(
    "step",
    [
        node(".ensemble.AdaBoostClassifier", estimator=LOGISTIC, n_estimators=2),
        node(".ensemble.BaggingClassifier", estimator=BAGGED, n_estimators=2),
        node(".ensemble.StackingClassifier", estimators=[["a", SCALED_LOGISTIC]], cv=2),
        node(".calibration.CalibratedClassifierCV", cv=2),
        node(".calibration.CalibratedClassifierCV", estimator=SCALED_LOGISTIC, cv=2),
        node(".multiclass.OneVsRestClassifier", estimator=LOGISTIC),
    ],
)
def test_meta_estimators_pass_weights_on(step):
    table = make_table()
    table["weight"] = np.where(table.outcome == "ill", 30.0, 1.0)
    shares = [
        fit(make_plan(table, data=data, models=family(p=PREPARE, c=step)), table)
        .predict_proba(table)[:, 0]
        .mean()
        for data in ({}, WEIGHTS)
    ]
    assert shares[1] > shares[0] + 0.02


def test_a_whole_pipeline_takes_weights_too():
    table = make_table()
    plan = make_plan(table, "cost", WEIGHTS, models=family(p=PREPARE, r=RIDGE))
    model = build_pipeline(plan, {"model": "m"})
    with weighted(model, table.weight.to_numpy()) as keywords:
        model.fit(table[plan.features], table.cost, **keywords)
    pd.testing.assert_series_equal(pd.Series(model[-1].coef_), pd.Series(fit(plan)[-1].coef_))


@pytest.mark.parametrize(
    "step", [KNN, node(".ensemble.VotingClassifier", estimators=[["a", LOGISTIC], ["b", KNN]])]
)
def test_a_family_that_cannot_take_weights_is_refused(step):
    with pytest.raises(InvalidInput, match=r"steps\.1: KNeighborsClassifier cannot take sample"):
        make_plan(data=WEIGHTS, metric="accuracy", models=family(p=PREPARE, c=step))


def test_and_by_the_worker_if_only_it_has_the_class():
    own = "tests.pipelines.own_estimators"
    plan = make_plan(data=WEIGHTS, models=family(c=node(f"{own}.Neighbours")))
    with pytest.raises(InvalidInput, match="Neighbours cannot take sample weights"):
        build_pipeline(plan, {"model": "m"}, [own])


def test_every_default_family_takes_weights():
    plan = make_plan(data=WEIGHTS)
    assert list(plan.models) == list(make_plan().models)
    for params in plan.portfolio.first:
        assert has_fit_parameter(build_pipeline(plan, params)[-1], "sample_weight")
