"""What SearchCV adds: samplers that learn, pruning, the outer loop and the estimate."""

import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from tenfold import SearchCV
from tenfold.errors import InvalidInput
from tenfold_app.search_cv.ranges import range_of
from tests.search_cv.comparing import amounts, classes
from tests.search_cv.own import Shrunk, penalized, worst_error


@pytest.mark.parametrize(
    ("distribution", "wanted"),
    [
        (stats.uniform(1, 3), ("float", 1, 4, False)),
        (stats.uniform(), ("float", 0, 1, False)),
        (stats.loguniform(1e-4, 10), ("float", 1e-4, 10, True)),
        (stats.randint(2, 10), ("int", 2, 9, False)),
        (stats.randint(1, 3), ("int", 1, 2, False)),
        (stats.norm(), ("float", -3.09, 3.09, False)),
        (stats.lognorm(2), ("float", 0.00207, 483.2, True)),
        (stats.expon(scale=100), ("float", 0.1, 690.8, True)),
        (stats.poisson(3), ("int", 0, 10, False)),
    ],
)
def test_a_distribution_becomes_a_range(distribution, wanted):
    found = range_of("x", distribution)
    assert (found.type, found.log) == wanted[::3]
    assert (found.low, found.high) == pytest.approx(wanted[1:3], rel=1e-3)


def test_a_sampler_that_learns_refuses_what_has_no_range():
    class Coin:
        def rvs(self, random_state):
            return random_state.randint(2)

    with pytest.raises(InvalidInput, match=r"alpha: .*sampler='random'"):
        SearchCV(Ridge(), {"alpha": Coin()}, sampler="tpe").fit(*amounts())


@pytest.mark.parametrize("sampler", ["auto", "tpe", "gp", "forest", "coarse_to_fine"])
def test_samplers_close_in_on_the_best(sampler):
    def closeness(model, X, y):
        return -abs(np.log10(model.alpha) - 1)

    space = {"alpha": stats.loguniform(1e-6, 1e6)}
    options = {"sampler": sampler, "n_iter": 30, "scoring": closeness, "cv": 2, "random_state": 0}
    scores = SearchCV(Shrunk(), space, **options).fit(*amounts()).cv_results_["mean_test_score"]
    assert len(scores) == 30
    assert np.median(scores[20:]) > -1.5  # at random, -3


def test_a_sampled_search_repeats_itself_and_reports_the_users_own_objects():
    X, y = classes()
    models = [SVC(), KNeighborsClassifier()]
    space = [
        {"model": models[:1], "model__C": stats.loguniform(0.01, 100)},
        {"model": models[1:], "model__n_neighbors": range(1, 20, 2)},
    ]
    pipeline = Pipeline([("model", DummyClassifier())])
    search = SearchCV(pipeline, space, sampler="tpe", n_iter=12, cv=2, random_state=1)
    results = search.fit(X, y).cv_results_
    assert search.fit(X, y).cv_results_["params"] == results["params"]
    assert {id(each["model"]) for each in results["params"]} == set(map(id, models))
    again = [{name: [value] for name, value in each.items()} for each in results["params"]]
    theirs = GridSearchCV(pipeline, again, cv=2).fit(X, y).cv_results_
    np.testing.assert_array_equal(results["mean_test_score"], theirs["mean_test_score"])


@pytest.mark.parametrize("options", [{"pruner": "halving"}, {"sampler": "bohb"}])
def test_pruned_candidates_lack_their_later_folds_and_never_win(options):
    space = {"alpha": stats.loguniform(1e-2, 1e5)}
    search = SearchCV(Ridge(), space, n_iter=20, cv=9, random_state=0, **options)
    results = search.fit(*amounts(rows=90)).cv_results_
    pruned = np.isnan(results["split8_test_score"])
    assert 3 < pruned.sum() < 20
    assert np.isfinite(results["split0_test_score"]).all()
    assert np.isfinite(results["mean_fit_time"]).all()
    assert results["rank_test_score"][pruned].min() > results["rank_test_score"][~pruned].max()


@pytest.mark.parametrize("scoring", ["r2", make_scorer(worst_error, greater_is_better=False)])
def test_the_outer_loop_is_cross_val_score_of_a_grid_search(scoring):
    X, y = amounts()
    options = {"param_grid": {"alpha": [0.1, 3, 30, 300]}, "cv": 3, "scoring": scoring}
    outer = ShuffleSplit(4, test_size=0.25, random_state=0)
    estimate = SearchCV(Ridge(), outer_cv=outer, **options).fit(X, y).estimate_
    wanted = cross_val_score(GridSearchCV(Ridge(), **options), X, y, cv=outer, scoring=scoring)
    np.testing.assert_allclose(estimate.fold_scores, wanted)
    assert estimate.method == "nested"
    assert estimate.low < estimate.value == pytest.approx(wanted.mean())
    assert estimate.value < estimate.high


def test_no_group_is_on_both_sides_of_any_split():
    class Stranger(DummyClassifier):
        def fit(self, X, y):
            self.met_ = set(X[:, 0])
            return super().fit(X, y)

        def predict(self, X):
            assert self.met_.isdisjoint(X[:, 0])
            return super().predict(X)

    patients = np.arange(36) % 12
    options = {"cv": GroupKFold(2), "outer_cv": GroupKFold(3), "error_score": "raise"}
    search = SearchCV(Stranger(), {"strategy": ["prior", "most_frequent"]}, **options)
    search.fit(patients[:, None], np.arange(36) % 2, groups=[f"p{each}" for each in patients])
    assert len(search.estimate_.fold_scores) == 3


def test_the_estimate_takes_back_the_luck_of_the_best_score():
    rng, best, estimates = np.random.default_rng(0), [], []
    for _ in range(4):
        search = SearchCV(DummyClassifier(strategy="uniform"), {"random_state": range(30)}, cv=2)
        search.fit(np.zeros((80, 1)), rng.permutation(80) % 2)
        best.append(search.best_score_)
        estimates.append(search.estimate_.value)
        assert (search.estimate_.method, search.estimate_.notes) == ("bootstrap", [])
    assert np.mean(best) > 0.59
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.05)


def test_the_estimate_says_when_it_is_rough_or_for_another_choice():
    X, y = amounts()
    grid = {"alpha": [1, 100]}
    own = SearchCV(Ridge(), grid, scoring=penalized, refit=lambda results: 1).fit(X, y).estimate_
    assert "folds' scores alone" in own.notes[0]
    assert "not for what `refit` chose" in own.notes[1]
    holdout = [(range(40), range(40, 60))]
    assert SearchCV(Ridge(), grid, scoring=penalized, cv=holdout).fit(X, y).estimate_ is None
    assert SearchCV(Ridge(), grid, cv=holdout).fit(X, y).estimate_.low < 1
