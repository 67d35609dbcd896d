"""Cross-validated studies from upload to result, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from tenfold_app.study_file import load_study_file
from tests.support.cluster import ROOT
from tests.support.servers import wait_for
from tests.support.studies import (
    RIDGE,
    SCALER,
    TREE,
    choices,
    classification_table,
    family,
    regression_table,
    step,
)

SPY = "tests.support.studies.Spy"
RIDGES = {"ridge": family(SCALER, RIDGE, ridge__alpha=choices(0.1, 10, 1000))}


def start(api, table, models, data=None, **spec):
    data = {"dataset": api.upload(table), "target": "y"} | (data or {})
    defaults = {"sampler": "grid", "cv": {"folds": 3}}
    return api.create(data=data, models=models, **defaults | spec)


def assert_matches(result, search, X, y, outer):
    expected = cross_val_score(search, X, y, cv=outer, scoring=search.scoring)
    assert result["estimate"]["method"] == "nested"
    np.testing.assert_allclose(result["estimate"]["fold_scores"], expected, rtol=0, atol=1e-9)
    assert result["estimate"]["value"] == pytest.approx(expected.mean(), abs=1e-9)
    search.fit(X, y)
    assert result["best"]["trial"] == search.best_index_
    assert result["best"]["value"] == pytest.approx(search.best_score_, abs=1e-9)
    assert {
        k: v for k, v in result["best"]["params"].items() if k != "model"
    } == search.best_params_


def test_the_example_matches_scikit_learn(cluster):
    spec = load_study_file(ROOT / "examples/breast_cancer.yaml").model_dump(mode="json")
    spec["data"]["dataset"] = cluster.upload(pd.read_csv(spec["data"]["dataset"]))
    name = cluster.create(**spec)
    search = GridSearchCV(
        Pipeline([("scaler", StandardScaler()), ("svm", SVC())]),
        {"svm__C": np.logspace(-2, 3, 6), "svm__gamma": np.logspace(-3, 1, 5)},
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
        scoring="roc_auc",
    )
    X, y = load_breast_cancer(return_X_y=True)
    assert_matches(
        cluster.result(name), search, X, y, StratifiedKFold(5, shuffle=True, random_state=1)
    )


def test_a_regression_with_two_families_matches_scikit_learn(cluster):
    table = load_diabetes(as_frame=True).frame.rename(columns={"target": "y"})[:200]
    svr = family(
        SCALER, step("m", "sklearn.svm.SVR"), m__epsilon=choices(1, 20), m__C=choices(30, 100)
    )
    ridge = family(SCALER, RIDGE | {"name": "m"}, m__alpha=choices(0.1, 30, 300))
    loops = {
        "cv": {"type": "kfold", "folds": 3},
        "outer_cv": {"type": "kfold", "folds": 3, "seed": 1},
    }
    name = start(cluster, table, {"svr": svr, "ridge": ridge}, metric="r2", **loops)

    search = GridSearchCV(
        Pipeline([("scaler", StandardScaler()), ("m", SVR())]),
        [
            {"m__epsilon": [1, 20], "m__C": [30, 100]},
            {"m": [Ridge()], "m__alpha": [0.1, 30, 300]},
        ],
        cv=KFold(3, shuffle=True, random_state=0),
        scoring="r2",
    )
    X, y = table.drop(columns="y"), table["y"]
    expected = cross_val_score(search, X, y, cv=KFold(3, shuffle=True, random_state=1))
    scores = cluster.result(name)["estimate"]["fold_scores"]
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9)
    values = [trial["value"] for trial in cluster.trials(name)]
    np.testing.assert_allclose(values, search.fit(X, y).cv_results_["mean_test_score"], atol=1e-9)


def test_ties_are_broken_as_grid_search_breaks_them(cluster):
    table = classification_table(60)
    grid = {"tree__min_samples_leaf": [2, 1], "tree__max_depth": [30, 1, 20, 2]}
    models = {"tree": family(TREE, **{name: choices(*values) for name, values in grid.items()})}
    name = start(cluster, table, models, metric="accuracy", outer_cv={"folds": 3, "seed": 1})
    search = GridSearchCV(
        Pipeline([("tree", DecisionTreeClassifier(random_state=0))]),
        grid,
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
        scoring="accuracy",
    )
    outer = StratifiedKFold(3, shuffle=True, random_state=1)
    assert_matches(cluster.result(name), search, table.drop(columns="y"), table["y"], outer)
    assert (search.cv_results_["rank_test_score"] == 1).sum() > 1


@pytest.mark.parametrize("grouped", [False, True])
def test_no_step_is_scored_on_a_row_or_patient_that_it_was_fitted_on(cluster, tmp_path, grouped):
    keys = np.arange(36) // (3 if grouped else 1)
    table = pd.DataFrame({"key": keys + 0.5, "patient": keys, "y": np.sin(np.arange(36))})
    log = tmp_path / "log"
    spies = (step(kind, f"{SPY}{kind}", log=str(log)) for kind in ("Transformer", "Regressor"))
    models = {"spy": family(*spies, Regressor__setting=choices(0, 1))}
    data = {"groups": "patient"} if grouped else {"drop": ["patient"]}
    cluster.result(start(cluster, table, models, data, cv={"folds": 2}, outer_cv={"folds": 3}))

    uses = pd.read_csv(log, sep=" ", names=["step", "fitted", "scored", "shared"])
    # The shipped model is fitted on everything, and its training score is labelled as such.
    uses = uses[uses["fitted"] < len(set(keys))]
    assert (uses["shared"] == 0).all()
    # Each outer fold's model predicts twice: for its score, and for the features' importance.
    assert (uses["step"] == "SpyRegressor").sum() == 4 * 2 * 2 + 3 * 2
    assert (uses["step"] == "SpyTransformer").sum() >= 4 * 2 + 3


def folds_of(api, name, **query):
    pages = list(api.pages(f"/studies/{name}/folds", **query))
    return [[fold for page in pages for fold in page[kind]] for kind in ("outer_folds", "folds")]


def test_an_outer_folds_search_is_blind_to_its_test_rows(cluster):
    table = regression_table()
    spec = {"outer_cv": {"type": "kfold", "folds": 3}, "sampler": "tpe", "budget": {"trials": 14}}
    alphas = {"type": "float", "low": 0.01, "high": 1e3, "log": True}
    models = {"ridge": family(RIDGE, ridge__alpha=alphas)}
    before = start(cluster, table, models, curves=[], **spec)
    table.loc[folds_of(cluster, before)[0][0]["test"], "y"] *= -3
    after = start(cluster, table, models, curves=[], **spec)

    first, second = (
        [f["winner"] for f in cluster.result(n)["outer_folds"]] for n in (before, after)
    )
    assert first[0] == second[0]
    assert first[1] != second[1]


def test_folds_are_paged_and_are_scikit_learns(cluster):
    name = start(cluster, regression_table(30), RIDGES, outer_cv={"folds": 2, "seed": 5})
    outer, inner = folds_of(cluster, name, page_size=4)
    expected = KFold(2, shuffle=True, random_state=5).split(range(30))
    assert [fold["test"] for fold in outer] == [list(test) for _, test in expected]
    assert [(f["outer"], f["index"]) for f in inner] == [
        (o, i) for o in (None, 0, 1) for i in range(3)
    ]
    for fold in inner[3:]:
        assert sorted(fold["train"] + fold["test"]) == outer[fold["outer"]]["train"]


def test_a_candidate_that_raises_fails_alone_and_never_wins(cluster):
    models = {"tree": family(TREE, tree__max_depth=choices(-10, 3, 10, 20))}
    name = start(cluster, classification_table(), models, cv={"folds": 5})
    result, trials = cluster.result(name), cluster.trials(name)
    assert [trial["state"] for trial in trials] == ["failed", "complete", "complete", "complete"]
    assert "max_depth" in trials[0]["error"]
    assert result["best"]["trial"] != 0 and result["estimate"]["method"] == "bootstrap"
    assert trials[1]["value"] == np.mean(trials[1]["fold_scores"])
    assert len(trials[1]["fold_scores"]) == 5


def test_failed_candidates_can_be_retried_and_then_win(cluster, tmp_path):
    table = regression_table().assign(y=lambda table: table["y"] + 1000)
    needy = step("g", "tests.support.studies.NeedsFile", file=str(tmp_path / "mount"))
    name = start(cluster, table, {"g": family(needy, g__value=choices(0, 1000))})
    assert cluster.result(name)["best"]["trial"] == 0
    (tmp_path / "mount").touch()
    cluster.ok("POST", f"/studies/{name}/resume", {"retry_failed": True})
    assert cluster.result(name)["best"]["trial"] == 1
    assert [trial["state"] for trial in cluster.trials(name)] == ["complete", "complete"]


def test_nan_never_wins_and_if_all_fail_the_study_shows_why(cluster):
    def guesses(*values):
        return {"g": family(step("g", "tests.support.studies.Guess"), g__value=choices(*values))}

    name = start(cluster, regression_table(), guesses("nan", 1))
    assert cluster.result(name)["best"]["trial"] == 1
    study = cluster.ended(start(cluster, regression_table(), guesses("nan", "inf")))
    assert study["state"] == "failed"
    assert study["reason"].startswith("Every candidate failed. The commonest cause: ")


def test_a_class_that_its_module_lacks_stops_the_study_with_the_way_out(cluster):
    models = {"own": family(step("m", "tests.support.studies.Gues"))}
    name = start(cluster, regression_table(), models)
    study = cluster.ended(name)
    assert study["state"] == "failed" and "Did you mean 'Guess'" in study["reason"]
    assert cluster.ok("POST", f"/studies/{name}/resume")["counts"]["failed"] == 0
    assert cluster.ended(name)["state"] == "failed"


def test_leave_one_out_r2_is_pooled_in_either_loop(cluster):
    table = regression_table(20)
    X, y = table.drop(columns="y"), table["y"]
    expected = r2_score(y, cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut()))
    models = {"ols": family(step("ols", "sklearn.linear_model.LinearRegression"))}
    result = cluster.result(start(cluster, table, models, metric="r2", cv="loo", outer_cv="loo"))
    assert result["best"]["value"] == pytest.approx(expected, abs=1e-9)
    assert result["estimate"]["value"] == pytest.approx(expected, abs=1e-9)


def download(api, name, **query):
    reply = api.get(f"/studies/{name}/model", params=query)
    assert reply.status_code == 200, reply.text
    return skops.io.loads(reply.content)


def test_the_chosen_model_and_any_named_trial_are_fitted_on_all_rows(cluster):
    table = regression_table()
    X, y = table.drop(columns="y"), table["y"]
    name = start(cluster, table, RIDGES)
    alpha = cluster.result(name)["best"]["params"]["ridge__alpha"]
    plain = Pipeline([("scaler", StandardScaler()), ("ridge", Ridge(alpha))]).fit(X, y)
    np.testing.assert_allclose(download(cluster, name).predict(X), plain.predict(X))

    path = f"/studies/{name}/model"
    assert "POST" in cluster.refused(409, "GET", path, params={"trial": 2})
    wait_for(lambda: cluster.ok("POST", path, {"trial": 2})["state"] == "ready", "the refit")
    assert download(cluster, name, trial=2)["ridge"].alpha == 1000
    assert cluster.study(name)["state"] == "complete"
    cluster.refused(404, "POST", path, {"trial": 3})


def test_a_new_family_and_a_wider_grid_reuse_what_is_done(cluster):
    table = regression_table()
    name = start(cluster, table, RIDGES, outer_cv={"folds": 2})
    cluster.result(name)
    before = cluster.trials(name)
    more = {
        "ridge": family(SCALER, RIDGE, ridge__alpha=choices(0.1, 10, 1000, 1)),
        "lasso": family(step("lasso", "sklearn.linear_model.Lasso"), lasso__alpha=choices(1, 3)),
    }
    assert cluster.ok("PATCH", f"/studies/{name}", {"models": more})["state"] == "running"
    grown = cluster.result(name)
    assert cluster.trials(name)[:3] == before and len(cluster.trials(name)) == 6

    afresh = cluster.result(start(cluster, table, more, outer_cv={"folds": 2}))
    assert grown["estimate"]["fold_scores"] == pytest.approx(afresh["estimate"]["fold_scores"])
    other_steps = {"models": {"ridge": family(RIDGE)}}
    assert "new name" in cluster.refused(422, "PATCH", f"/studies/{name}", other_steps)


def test_a_learning_curve_is_drawn_on_request(cluster):
    name = start(cluster, regression_table(200), RIDGES)
    assert "learning" not in [curve["kind"] for curve in cluster.result(name)["curves"]]
    cluster.ok("PATCH", f"/studies/{name}", {"curves": ["learning"]})
    (curve,) = [curve for curve in cluster.result(name)["curves"] if curve["kind"] == "learning"]
    assert all(point["training"] is not None for point in curve["points"])


def test_deleting_a_study_frees_its_files_but_not_those_that_another_needs(cluster):
    def files():
        return {path.name for path in cluster.service.files.folder.iterdir()}

    table, before = regression_table(47), files()
    names = [start(cluster, table, RIDGES) for _ in range(2)]
    for name in names:
        cluster.result(name)
    dataset = cluster.study(names[0])["spec"]["data"]["dataset"]
    cluster.refused(409, "DELETE", f"/datasets/{dataset}")
    cluster.ok("DELETE", f"/studies/{names[0]}")
    assert download(cluster, names[1]) and folds_of(cluster, names[1])
    assert len(files() - before) >= 3
    cluster.ok("DELETE", f"/studies/{names[1]}")
    assert files() - before == set()


def huge_grid():
    return {
        f"ridge__{name}": {"type": "int", "low": 1, "high": 10**4}
        for name in ("alpha", "max_iter", "random_state")
    }


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"sampeler": "grid"}, ["unknown key 'sampeler'", "'sampler'"]),
        ({"models": {"m": family(step("m", "sklearn.svm.SVRR"))}}, ["models.m.steps", "SVR"]),
        (
            {"models": {"m": family(RIDGE, ridge__alpah=choices(1))}},
            ["models.m.space.ridge__alpah", "'alpha'"],
        ),
        ({"data": {"target": "yy"}}, ["data.target", "'y'"]),
        ({"data": {"dataset": "nope"}}, ["data.dataset", "POST /v1/datasets"]),
        ({"metric": "r22"}, ["metric", "'r2'"]),
        ({"cv": {"type": "kfolds"}}, ["cv.type", "'kfold'"]),
        ({"direction": "minimize"}, ["direction", "neg_"]),
        ({"pruner": {"type": "halving", "max_step": 50}}, ["pruner.max_step", "fold"]),
        ({"pruner": {"type": "halving", "resource": "ridge__max_iter"}}, ["pruner.max_step"]),
        (
            {"models": {"m": family(RIDGE, ridge__alpha={"type": "float", "low": 2, "high": 1})}},
            ["models.m.space.ridge__alpha: low (2.0) is above high (1.0)"],
        ),
        (
            {
                "models": {
                    "m": family(
                        RIDGE, ridge__alpha={"type": "float", "low": 0, "high": 1, "log": True}
                    )
                }
            },
            ["models.m.space.ridge__alpha", "above 0 on a log scale"],
        ),
        ({"models": {"m": family(RIDGE, **huge_grid())}}, ["grid", "more than 100,000 points"]),
    ],
)
def test_a_bad_study_is_refused_at_creation(cluster, change, expected):
    data = {"dataset": cluster.upload(regression_table()), "target": "y"} | change.get("data", {})
    spec = {"name": "bad", "models": RIDGES, "sampler": "grid"} | change | {"data": data}
    detail = cluster.refused(422, "POST", "/studies", spec)
    assert all(words in detail for words in expected), detail
    cluster.refused(404, "GET", "/studies/bad")


def test_each_kind_of_study_refuses_what_belongs_to_the_other(cluster):
    name = start(cluster, regression_table(), RIDGES)
    assert "cross-validated" in cluster.refused(409, "POST", f"/studies/{name}/suggest")
    assert "ask/tell" in cluster.refused(409, "GET", f"/studies/{cluster.create()}/folds")
