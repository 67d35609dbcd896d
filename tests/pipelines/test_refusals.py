"""What is refused when a study is created, with the field and the fix."""

import re

import numpy as np
import pytest

from tenfold.errors import InvalidInput
from tenfold_ml.pipelines import build_pipeline
from tests.pipelines.studies import (
    LOGISTIC,
    PREPARE,
    SCALER,
    choices,
    family,
    fit,
    make_plan,
    make_table,
    node,
)

SVC = node(".svm.SVC")
TREE = node(".tree.DecisionTreeClassifier")


def columns(*transformers):
    return node(".compose.ColumnTransformer", transformers=list(transformers))


def assert_refused(field, words, **study):
    with pytest.raises(InvalidInput, match=f"^{re.escape(field)}: .*{re.escape(words)}"):
        make_plan(**study)


@pytest.mark.parametrize(
    ("models", "field", "words"),
    [
        (family(c=node(".svm.SVCC")), "steps.0.class", "'sklearn.svm.SVC'"),
        (family(c=node(".svn.SVC")), "steps.0.class", "'sklearn.svm.SVC'"),
        (family(c=node("sklaern.svm.SVC")), "steps.0.class", "'sklearn.svm.SVC'"),
        (family(c=node("scikit-learn.svm.SVC")), "steps.0.class", "'sklearn.svm.SVC'"),
        (family(c=node("SVC")), "steps.0.class", "'sklearn.svm.SVC'"),
        (family(p=node("tenfold.Preproces"), c=SVC), "steps.0.class", "'tenfold.Preprocess'"),
        (family(c=node(".svm.SVC", gama=1)), "steps.0.params.gama", "'gamma'"),
        (family({"c__gama": choices(1)}, c=SVC), "space.c__gama", "'gamma'"),
        (family({"svn__C": choices(1)}, s=SCALER, svm=SVC), "space.svn__C", "'svm__C'"),
        (family({"C": choices(1)}, svm=SVC), "space.C", "'svm__C'"),
        (family({"p__colums": choices(["age"])}, p=PREPARE, c=SVC), "space.p__colums", "'columns'"),
        (family({"model": choices(SVC)}, model=SVC), "space.model", "rename"),
        (family({"c": choices(SVC, TREE), "c__C": choices(1)}, c=SVC), "space.c__C", "no param"),
        (
            family(
                {"s": choices(SCALER, "passthrough"), "s__copy": choices(True)}, s=SCALER, c=SVC
            ),
            "space.s__copy",
            "`when`",
        ),
        (
            family({"c__C": choices(1, 2), "c__x": choices(1, when={"c__C": [2]})}, c=SVC),
            "space.c__x",
            "no parameter 'x'",
        ),
        (
            family({"c__estimator__C": choices(1)}, c=node(".ensemble.AdaBoostClassifier")),
            "space.c__estimator__C",
            "`estimator` first",
        ),
        (family(c=node(".ensemble.VotingClassifier")), "steps.0.params", "needs `estimators`"),
        (
            family(c=node(".ensemble.BaggingClassifier", estimator={**SVC, "parms": {}})),
            "steps.0.params.estimator",
            "'params'",
        ),
        (
            family(t=columns(["s", SCALER, ["agee"]]), c=SVC),
            "steps.0.params.transformers.0.2",
            "'age'",
        ),
        (
            family(t=columns(["s", SCALER, ["outcome"]]), c=SVC),
            "steps.0.params.transformers.0.2",
            "Only features",
        ),
        (family(t=columns(["s", SCALER]), c=SVC), "steps.0.params.transformers", "columns]"),
        (family(s=SCALER, p=PREPARE, c=SVC), "steps.1", "Put it first"),
        (
            family(c=node(".multiclass.OneVsRestClassifier", estimator="sklearn.svm.SVC")),
            "steps.0",
            "{class: ..., params: ...}",
        ),
        (family(a__b=SVC), "steps", "rename"),
        (family(c=node(".linear_model.Ridge")), "steps.0", "must be a classifier"),
        (family(s=SCALER), "steps.0", "must be a classifier"),
        (family({"c": choices(SVC, "passthrough")}, c=SVC), "space.c", "must be a classifier"),
        (family(first=SVC, c=SVC), "steps.0", "does not transform"),
    ],
)
def test_a_bad_family_names_the_field_and_the_near_miss(models, field, words):
    assert_refused(f"models.m.{field}", words, models=models)


def test_a_model_must_have_the_method_that_the_metrics_need():
    models = family(c=SVC)
    assert_refused("models.m.steps.0", "predict_proba", models=models, metric="neg_log_loss")
    assert_refused("models.m.steps.0", "predict_proba", models=models, metrics=["neg_brier_score"])
    some = family({"c__loss": choices("hinge", "log_loss")}, c=node(".linear_model.SGDClassifier"))
    assert list(make_plan(models=some, metric="neg_log_loss").models) == ["m"]


def test_a_class_that_only_workers_have_passes():
    inside = node(
        ".ensemble.VotingClassifier", estimators=[["a", node("imblearn.x.Y")]], voting="soft"
    )
    for step in (node("catboost.CatBoostClassifier", depth=3), inside):
        models = family({"c__n_jobs": choices(1)}, s=node("skrub.TableVectorizer"), c=step)
        assert list(make_plan(models=models, data={"weights": "weight"}).models) == ["m"]


@pytest.mark.parametrize("data", [{"groups": "patient"}, {"time": "day"}])
@pytest.mark.parametrize(
    ("path", "params"),
    [
        (".ensemble.HistGradientBoostingClassifier", {"early_stopping": True}),
        (".ensemble.GradientBoostingClassifier", {"n_iter_no_change": 5}),
        (".neural_network.MLPClassifier", {"early_stopping": True}),
        (".linear_model.SGDClassifier", {"early_stopping": True}),
        (".svm.SVC", {"probability": True}),
        (".linear_model.LogisticRegressionCV", {}),
        (".calibration.CalibratedClassifierCV", {}),
        (".ensemble.StackingClassifier", {"estimators": [["a", LOGISTIC]]}),
        (
            ".pipeline.Pipeline",
            {"steps": [["e", node(".preprocessing.TargetEncoder")], ["c", SVC]]},
        ),
    ],
)
def test_no_estimator_splits_across_groups_or_time(path, params, data):
    models = family(c=node(path, **params))
    assert list(make_plan(models=models).models) == ["m"]
    with pytest.raises(
        InvalidInput, match=f"split the rows itself, ignoring `data.{next(iter(data))}`"
    ):
        make_plan(models=models, data=data)


def test_early_stopping_cannot_be_searched_with_groups():
    step = node(".ensemble.GradientBoostingClassifier")
    models = family({"c__n_iter_no_change": choices(None, 5)}, c=step)
    field = "models.m.space.c__n_iter_no_change"
    assert_refused(field, "split the rows", models=models, data={"groups": "patient"})


def test_automatic_early_stopping_is_off_for_many_grouped_rows():
    table = make_table(12_000)
    models = family(c=node(".ensemble.HistGradientBoostingClassifier", max_iter=2))
    plain, grouped = (
        fit(make_plan(table, models=models, data=data, numbers_only=True), table)[-1]
        for data in ({}, {"groups": "patient"})
    )
    assert plain.do_early_stopping_
    assert not grouped.do_early_stopping_


def test_default_families_never_split_grouped_rows():
    table = make_table(400).assign(town=[f"t{i % 90}" for i in np.arange(400)])
    assert make_plan(table).target_encoded == ["town"]
    plan = make_plan(table, data={"groups": "patient"}, metric="neg_log_loss")
    for name in plan.models:
        settings = build_pipeline(plan, {"model": name}).get_params()
        assert not [key for key, on in settings.items() if key.endswith(("cv", "_stopping")) and on]
