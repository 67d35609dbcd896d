"""A study cannot run code or read files: refused at creation, and again by the worker."""

import sys

import pytest

from tenfold.errors import InvalidInput
from tenfold.spec import ModelSpec
from tenfold_ml.pipelines import Unbuildable, build_pipeline
from tests.pipelines.studies import LOGISTIC, PREPARE, SCALER, choices, family, fit, make_plan, node

OWN = "tests.pipelines.own_estimators"
PLAN = make_plan()


def on_worker(models, params=None, allow=()):
    """Builds a family that no server has checked."""
    plan = PLAN.model_copy(update={"models": {"m": ModelSpec.model_validate(models["m"])}})
    return build_pipeline(plan, {"model": "m", **(params or {})}, allow)


def assert_refused(step, match):
    """As a step, deep within one, and as a trial's choice."""
    union = node(".pipeline.FeatureUnion", transformer_list=[["inner", step]])
    for models, params in [
        (family(first=step, c=LOGISTIC), {}),
        (family(first=node(".feature_selection.RFE", estimator=union), c=LOGISTIC), {}),
        (family({"first": choices(SCALER, step)}, first=SCALER, c=LOGISTIC), {"first": step}),
    ]:
        with pytest.raises(InvalidInput, match=match):
            make_plan(models=models)
        with pytest.raises(Unbuildable, match=match):
            on_worker(models, params)


@pytest.mark.parametrize(
    "path",
    [
        "subprocess.Popen",
        "builtins.open",
        "numpy.memmap",
        "pandas.read_pickle",
        "sklearn.datasets.load_files",
        "sklearn.pipeline.make_pipeline",
        "sklearn.pipeline.np.memmap",
        "sklearn.pipeline.Parallel",
        "sklearn.pipeline.FunctionTransformer",
        "sklearn.model_selection.KFold",
        "sklearn.conftest.Anything",
        "sklearn.externals.array_api_compat.torch.Tensor",
        "lightgbm.DaskLGBMClassifier",
        "xgboost.DMatrix",
        "tenfold.Client",
        "tenfold_ml.pipelines.building.Builder",
        "mine.__main__.Thing",
    ],
)
def test_only_allowed_estimator_classes_are_built(path):
    assert_refused(node(path), r"\.class: .*(unknown estimator|not allowed|not an import path)")
    assert not {"sklearn.conftest", "sklearn.externals.array_api_compat.torch"} & set(sys.modules)


def test_a_search_cannot_carry_parameters_past_the_checks():
    search = node(".model_selection.GridSearchCV", estimator=LOGISTIC, param_grid={"memory": ["x"]})
    assert_refused(search, "search of its own")


@pytest.mark.parametrize(
    ("path", "fixed", "name", "value"),
    [
        (".pipeline.Pipeline", {"steps": [["s", SCALER]]}, "memory", "cache"),
        (".cluster.FeatureAgglomeration", {}, "memory", "cache"),
        (".feature_extraction.text.CountVectorizer", {}, "input", "filename"),
        (".feature_extraction.text.HashingVectorizer", {}, "input", "file"),
        (".feature_extraction.text.TfidfVectorizer", {}, "tokenizer", "str.split"),
        (".preprocessing.FunctionTransformer", {}, "func", "numpy.load"),
        (".feature_selection.SelectKBest", {}, "score_func", "os.getcwd"),
        (".feature_selection.RFE", {"estimator": LOGISTIC}, "importance_getter", "fit.__globals__"),
        (".compose.ColumnTransformer", {"transformers": []}, "verbose_feature_names_out", "{0.a}"),
        ("lightgbm.LGBMClassifier", {}, "forcedsplits_filename", "splits.json"),
        ("lightgbm.LGBMClassifier", {}, "fs", "splits.json"),
        ("lightgbm.LGBMClassifier", {}, "machines", "none"),
        ("lightgbm.LGBMClassifier", {}, "boosting_type", "gbdt fs=splits.json"),
        ("lightgbm.LGBMClassifier", {}, "metric", ["auc\nfs=splits.json"]),
        ("xgboost.XGBClassifier", {}, "callbacks", [SCALER]),
        ("xgboost.XGBClassifier", {}, "model_file", "model.json"),
        ("xgboost.XGBClassifier", {}, "kwargs", {"model_file": "model.json"}),
    ],
)
def test_paths_and_callables_are_closed_whether_fixed_or_searched(path, fixed, name, value):
    pytest.importorskip(path.partition(".")[0] or "sklearn")
    assert_refused(node(path, **fixed, **{name: value}), rf"\.params\.{name}: ")
    models = family({f"s__{name}": choices(value)}, s=node(path, **fixed), c=LOGISTIC)
    with pytest.raises(InvalidInput, match=rf"models\.m\.space\.s__{name}: "):
        make_plan(models=models)
    with pytest.raises(Unbuildable, match=rf"models\.m\.space\.s__{name}: "):
        on_worker(models, {f"s__{name}": value})


def test_the_pipelines_own_parameters_are_out_of_reach():
    with pytest.raises(Unbuildable, match="no step 'memory'"):
        on_worker(family(c=LOGISTIC), {"memory": "cache"})


def test_a_module_that_is_not_allowed_is_never_imported(tmp_path, monkeypatch):
    (tmp_path / "labkit_extra.py").write_text("class Model: ...")
    monkeypatch.syspath_prepend(tmp_path)
    plan = make_plan(models=family(c=node("labkit_extra.Model", anything=1)))
    with pytest.raises(Unbuildable, match="--allow labkit_extra"):
        build_pipeline(plan, {"model": "m"}, allow=["labkit"])
    assert "labkit_extra" not in sys.modules


def test_a_class_for_workers_alone_has_its_nested_classes_checked():
    with pytest.raises(InvalidInput, match=r"params\.inner\.class: subprocess"):
        make_plan(models=family(c=node("labkit.Model", inner=node("subprocess.Popen"))))


def test_allow_adds_classes_and_score_functions():
    select = node(".feature_selection.SelectKBest", score_func=f"{OWN}.spread", k=2)
    space = {"own__factor": choices(3)}
    plan = make_plan(
        models=family(space, p=PREPARE, own=node(f"{OWN}.Doubler"), s=select, c=LOGISTIC)
    )
    model = fit(plan, params={"own__factor": 3}, allow=["tests.pipelines"])
    assert model["s"].scores_[:2] == pytest.approx([3, 3])


@pytest.mark.parametrize(
    ("path", "match"),
    [
        (f"{OWN}.NoEstimator", "not an estimator"),
        (f"{OWN}.spread", "not an estimator"),
        (f"{OWN}.Ridge", "defined outside"),
        (f"{OWN}.Dubler", "Did you mean 'Doubler'"),
        (f"{OWN}.Ridge.fit", "cannot be imported"),
    ],
)
def test_allow_adds_nothing_else(path, match):
    with pytest.raises(Unbuildable, match=match):
        on_worker(family(c=node(path)), allow=[OWN])
