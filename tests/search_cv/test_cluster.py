"""`url=`: a real server and real workers."""

import io
import json
import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GroupKFold, RandomizedSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from tenfold import Client, Preprocess, SearchCV
from tenfold.errors import Conflict, InvalidInput
from tenfold_app.search_cv.request import make_request
from tenfold_ml.search_cv.serialization import modules_to_import, save_setup
from tenfold_ml.search_cv.uploads import write_start
from tests.search_cv.comparing import amounts, assert_alike, classes, compare
from tests.search_cv.own import Shrunk, penalized, worst_error
from tests.support.api import TOKEN, served
from tests.support.servers import wait_for

ALPHAS = {"alpha": [0.1, 10.0, 1000.0]}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('cluster') / 'tenfold.db'}"
    with served(database, workers=2, allow=["tests.search_cv.own"]) as api:
        yield api


@pytest.fixture
def there(api, monkeypatch):
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)
    return {"url": api.url}


def test_a_frame_with_groups_several_metrics_and_estimators_as_values(api, there):
    X, y = classes()
    frame = pd.DataFrame({"a": np.float32(X[:, 0]), "b": X[:, 1]})
    frame["region"] = pd.Categorical(np.where(X[:, 2] > 0, "NA", "01"))
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category")),
        (FunctionTransformer(np.tanh), ["a"]),
        remainder=StandardScaler(),
    ).set_output(transform="pandas")
    grid = [
        {"model__C": [0.1, 1, 10, -1], "model__class_weight": [None, {"no": 1, "yes": 3}]},
        {"model": [SVC(C=np.inf, gamma=50), LogisticRegression(tol=0.1)]},
    ]
    scoring = {"auc": "roc_auc", "f2": make_scorer(fbeta_score, beta=2, pos_label="no")}
    options = {"scoring": scoring, "refit": "auc", "cv": GroupKFold(3), "return_train_score": True}
    pipeline, labels = (
        Pipeline([("columns", columns), ("model", SVC())]),
        np.array(["no", "yes"])[y],
    )
    fit = {"groups": np.arange(60) // 5}
    ours, theirs = compare(pipeline, grid, frame, labels, fit=fit, ours=there, **options)
    np.testing.assert_array_equal(ours.predict(frame), theirs.predict(frame))
    assert TOKEN.encode() not in pickle.dumps(ours)

    result = api.result(ours.study_)
    assert result["best"]["value"] == pytest.approx(ours.best_score_)
    assert result["estimate"]["value"] == ours.estimate_.value
    for page in ("folds", "importances", "splits", "sample", "export"):
        assert api.get(f"/studies/{ours.study_}/{page}").is_success, page
    pages = list(api.pages(f"/studies/{ours.study_}/units", page_size=7))
    keys = [tuple(unit["key"][2:4]) for page in pages for unit in page["units"]]
    assert keys == [(trial, fold) for trial in range(10) for fold in range(3)]
    with Client(api.url, TOKEN) as client:
        study = client.get_study(ours.study_)
        with pytest.raises(Conflict, match="made by SearchCV"):
            study.void_trial(0, "Wrong.")
        with pytest.raises(Conflict, match="made by SearchCV"):
            study.change(sampler="tpe")


def test_sparse_weighted_text_pairwise_and_unlabelled_data(there):
    X, y = amounts()
    options = {"cv": 2, "ours": there}
    random = {"peer": RandomizedSearchCV, "n_iter": 25, "random_state": 0}
    fit = {"sample_weight": np.arange(1, 61)}
    compare(Ridge(), {"alpha": stats.expon()}, sparse.csc_array(X), y, fit=fit, **random, **options)
    compare(SVC(kernel="precomputed"), {"C": [0.01, 1]}, X @ X.T, y > 0, **options)
    compare(KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, X, **options)
    texts = [f"w{i % 2} w{i % 3} NA" for i in range(20)]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    grid = {"countvectorizer__ngram_range": [(1, 1), (2, 2)]}
    compare(pipeline, grid, texts, [i % 2 for i in range(20)], scoring="neg_log_loss", **options)


def test_own_classes_and_scorers_travel_by_import_path(there):
    scoring = {
        "own": penalized,
        "worst": make_scorer(worst_error, greater_is_better=False, power=2),
    }
    grid = ALPHAS | {"act": [None, "sometimes"]}
    compare(Shrunk(), grid, *amounts(rows=61), scoring=scoring, refit="own", cv=3, ours=there)


def test_the_default_preprocessing_travels(there):
    X, y = amounts()
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0, "high", None)})
    grid = {"preprocess__columns": [None, ["x"]]}
    compare(make_pipeline(Preprocess(), Ridge()), grid, frame, y, cv=2, ours=there)


def test_a_sampled_nested_search_is_the_same_as_at_home(there):
    options = {"sampler": "tpe", "n_iter": 6, "random_state": 0, "cv": 2, "outer_cv": 2}
    X, y = amounts()
    space = {"alpha": stats.loguniform(0.1, 1000)}
    here, remote = (SearchCV(Shrunk(), space, **options, **at).fit(X, y) for at in ({}, there))
    assert_alike(remote, here)
    assert remote.estimate_.fold_scores == pytest.approx(here.estimate_.fold_scores)


@pytest.mark.parametrize(
    ("estimator", "grid", "options", "words"),
    [
        (Shrunk(), {"act": ["raise"]}, {}, "All the 2 fits failed"),
        (Shrunk(), {"act": [None, "raise"]}, {"error_score": "raise"}, "ZeroDivisionError: told"),
    ],
)
def test_what_fails_on_the_workers_is_raised(there, estimator, grid, options, words):
    with pytest.raises(InvalidInput, match=words):
        SearchCV(estimator, grid, cv=2, **options, **there).fit(*amounts())


def test_a_named_study_is_never_reused_and_lists_its_modules(api, there):
    search = SearchCV(
        Shrunk(), {"act": [None, "raise"]}, cv=2, error_score=0, study_name="mine", **there
    )
    names = []
    for _ in range(2):
        with pytest.warns(FitFailedWarning, match=r'(?s)Traceback.*own.py", line \d+, in fit'):
            names.append(search.fit(*amounts()).study_)
    assert names[0] == "mine"
    assert names[1].startswith("mine-")
    assert [api.study(name)["state"] for name in names] == ["complete"] * 2
    search.set_params(scoring=make_scorer(worst_error), param_grid={"note": [np.tanh]})
    setup = make_request(search, *amounts(), {}).setup
    assert modules_to_import(setup) == ["numpy", "tests.search_cv.own"]
    with pytest.raises(InvalidInput, match="study_name: expected a name"):
        search.set_params(study_name="a/b").fit(*amounts())


def nested_class():
    class Inner(Ridge):
        pass

    return Inner()


@pytest.mark.parametrize(
    ("options", "fit", "words"),
    [
        ({"estimator": nested_class()}, {}, "estimator: Inner has no import path.*--allow"),
        ({"scoring": lambda *_: 1}, {}, "scoring: <lambda> has no import path"),
        ({"param_grid": {"random_state": [np.random.RandomState(0)]}}, {}, "whole number"),
        ({"estimator": make_pipeline(Ridge(), memory="cache"), "param_grid": {}}, {}, "`memory`"),
        (
            {"estimator": make_pipeline(Ridge()), "param_grid": {"memory": [None, "x"]}},
            {},
            "memory",
        ),
        (
            {
                "estimator": make_pipeline(FunctionTransformer(json.dumps), Ridge()),
                "param_grid": {},
            },
            {},
            "json",
        ),
        ({}, {"init_model": "model.txt"}, "init_model: on a cluster"),
    ],
)
def test_what_cannot_travel_is_refused_before_anything_is_sent(api, there, options, fit, words):
    before = api.ok("GET", "/datasets")
    search = SearchCV(**{"estimator": Ridge(), "param_grid": ALPHAS} | options, **there)
    with pytest.raises(InvalidInput, match=f"(?s){words}.*leave out `url`"):
        search.fit(*amounts(), **fit)
    assert api.ok("GET", "/datasets") == before


def test_ctrl_c_cancels_the_study(api, there, tmp_path, request):
    # A shell starts background jobs with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt():
        wait_for((tmp_path / "began").exists, "the fit to start")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    search = SearchCV(Shrunk(note=str(tmp_path / "began")), {"act": ["hang"]}, cv=2, **there)
    (thread := threading.Thread(target=interrupt)).start()
    with pytest.raises(KeyboardInterrupt):
        search.fit(*amounts())
    thread.join()
    assert api.ok("GET", "/studies")["studies"][0]["state"] == "cancelled"


def packed(name, estimator, grid):
    """The head of a search's upload, and the rest."""
    request, file = make_request(SearchCV(estimator, grid, cv=2), *amounts(), {}), io.BytesIO()
    write_start(name, request.spec, request.folds, file)
    save_setup(request.setup, file)
    head, rest = file.getvalue().split(b"\n", 1)
    return json.loads(head), rest


def body(head, rest):
    return json.dumps(head).encode() + b"\n" + rest


def test_an_upload_is_checked_and_safe_to_repeat(api):
    head, rest = packed("sent", Ridge(), ALPHAS)

    def refused(status, head=head, rest=rest, **search):
        changed = head | {"search": head["search"] | search}
        return api.refused(status, "POST", "/searches", content=body(changed, rest))

    before = api.ok("GET", "/datasets")
    assert "not JSON" in api.refused(422, "POST", "/searches", content=b"\x80")
    assert "shorter" in refused(422, rest=rest[:100])
    assert "from 0 to 9" in refused(422, rows=10)
    assert "each outer fold" in refused(422, head=head | {"inner": head["inner"] * 2})
    assert "search.metric" in refused(422, metric="accuracy")
    assert "search.listed.0" in refused(422, listed=[{"model": "Ridge", "estimator__alpha": 7}])
    assert "may list" in refused(413, listed=[{}] * 10_001)
    assert "max_step" in refused(422, pruner={"type": "halving", "max_step": 7})
    assert api.ok("GET", "/datasets") == before

    assert [api.post("/searches", content=body(head, rest)).status_code for _ in "12"] == [201, 200]
    assert "Another study" in refused(409, seed=1)
    dataset = api.study("sent")["spec"]["data"]["dataset"]
    spec = {"data": {"dataset": dataset, "target": "y"}}
    assert "no table" in api.refused(422, "POST", "/studies", spec)
    assert api.result("sent")["best"]["params"]["estimator__alpha"] == 0.1


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"sklearn.linear_model.Ridge", b"subprocess.Popen", "subprocess has no estimators"),
        (b'["verbose"', b'["memory"', "`memory` is not allowed"),
        (b'"<f8"', b'"|O"', "cannot be read"),
    ],
)
def test_workers_check_for_themselves(api, old, new, words):
    head, rest = packed(f"odd-{len(new)}", make_pipeline(Ridge()), {"verbose": [True]})
    assert old in rest
    api.ok("POST", "/searches", content=body(head, rest.replace(old, new)))
    study = api.ended(head["name"])
    assert study["state"] == "failed"
    assert words in study["reason"]


def test_folds_that_ran_ahead_of_the_pruner_stay_out_of_the_results(there):
    space = {"alpha": stats.loguniform(1e-2, 1e5)}
    options = {"n_iter": 20, "cv": 9, "random_state": 0, "sampler": "bohb"}
    here, remote = (
        SearchCV(Ridge(), space, **options, **where).fit(*amounts(rows=90)).cv_results_
        for where in ({}, there)
    )
    assert np.isnan(here["mean_test_score"]).any()
    for column in ("split1_test_score", "split8_test_score", "rank_test_score"):
        np.testing.assert_allclose(remote[column], here[column])


def test_a_study_does_not_call_chosen_what_refit_passed_over(api, there):
    def worst(results):
        return int(results["mean_test_score"].argmin())

    search = SearchCV(Ridge(), {"alpha": [1, 1e6]}, cv=2, refit=worst, **there).fit(*amounts())
    result = api.result(search.study_)
    assert (search.best_index_, result["best"]["trial"]) == (1, 0)
    assert result["summary"]["heading"] == "Best-scoring candidate"
