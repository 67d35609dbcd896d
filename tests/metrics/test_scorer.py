"""Scores against scikit-learn's own scorers."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, get_scorer_names, log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from tenfold.plan import Plan
from tenfold_ml.metrics import METRICS, Scorer, kept_rows, pack, unpack
from tenfold_ml.pipelines.sklearn_versions import SKLEARN_VERSION

CLASSES = {"binary": ["ill", "well"], "multiclass": ["a", "b", "c", "d"], "regression": []}
CASES = [(name, task) for name, metric in METRICS.items() for task in metric.tasks]
BIT_FOR_BIT = {
    *("accuracy", "balanced_accuracy", "roc_auc", "roc_auc_ovr", "f1", "f1_macro"),
    *("neg_log_loss", "neg_brier_score", "r2", "neg_mean_absolute_error"),
    *("neg_mean_squared_error", "neg_root_mean_squared_error"),
}
NEWER_SCORERS = {"d2_brier_score": "neg_brier_score", "d2_log_loss_score": "neg_log_loss"}
"""scikit-learn 1.7 lacks these. Each is the share of a prior's loss that a model saves."""
if SKLEARN_VERSION < (1, 9):  # It takes logarithms with SciPy, and not with NumPy.
    BIT_FOR_BIT.remove("neg_log_loss")


def make_plan(task, metric, **rest):
    classes = CLASSES[task]
    fields = {"classes": classes, "positive": classes[-1] if task == "binary" else None}
    return Plan.model_construct(task=task, metric=metric, **fields | rest)


class Echo(RegressorMixin, BaseEstimator):
    """Predicts its input."""

    def predict(self, X):
        return X[:, 0]


class Probable(ClassifierMixin, BaseEstimator):
    """Takes its input for the classes' odds."""

    def __init__(self, classes):
        self.classes = classes
        self.classes_ = np.array(classes)

    def predict(self, X):
        return self.classes_[X.argmax(axis=1)]

    def predict_proba(self, X):
        return X / X.sum(axis=1, keepdims=True)


class Deciding(Probable):
    """Its scores rank rows otherwise than its probabilities do."""

    def decision_function(self, X):
        return X[:, 1] - X[:, 0] if len(self.classes) == 2 else X


def make_rows(task, seed, rows, ties):
    """Inputs, class indices or amounts, and whole-numbered weights of which some are 0."""
    rng, width = np.random.default_rng(seed), len(CLASSES[task])
    X = (
        rng.integers(1, 4, (rows, width or 1)) * 1.0
        if ties
        else rng.random((rows, width or 1)) + 0.01
    )
    y = rng.integers(width, size=rows) if width else rng.random(rows) + 0.01
    weights = rng.integers(0, 4, rows) * 1.0
    y[:width], weights[:4] = np.arange(width), 1
    return X, y, weights


def reference(name, model, X, y):
    if name not in get_scorer_names():
        prior = DummyClassifier().fit(X, y)
        ours, theirs = (reference(NEWER_SCORERS[name], each, X, y) for each in (model, prior))
        return 1 - ours / theirs
    with warnings.catch_warnings(action="ignore"):
        return get_scorer(name)(model, X, y)


def test_every_scorer_for_one_label_a_row_is_there():
    names = {*get_scorer_names(), *NEWER_SCORERS}
    assert set(METRICS) == {name for name in names if not name.endswith("_samples")}


@pytest.mark.parametrize(("name", "task"), CASES)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(6, 300),
    ties=st.booleans(),
    kind=st.sampled_from([Probable, Deciding]),
)
def test_scores_equal_scikit_learns_and_a_weight_is_a_count(name, task, seed, rows, ties, kind):
    X, y, weights = make_rows(task, seed, rows, ties)
    classes = CLASSES[task]
    ours, theirs = (kind(classes), kind(list(range(len(classes))))) if classes else (Echo(), Echo())
    labels = np.array(classes, dtype=object)[y] if classes else y
    scorer = Scorer(make_plan(task, name))
    responses = scorer.respond(ours, X)

    score, expected = scorer.score(labels, responses)[name], reference(name, theirs, X, y)
    assert score == (expected if name in BIT_FOR_BIT else pytest.approx(expected, abs=1e-12))
    low, high = METRICS[name].bounds
    assert low - 1e-9 <= score <= high + 1e-9
    if (per_row := scorer.score_rows(labels, responses)) is not None:
        assert per_row.mean() == pytest.approx(expected, abs=1e-12)

    repeated = np.arange(rows).repeat(weights.astype(int))
    expected = reference(name, theirs, X[repeated], y[repeated])
    assert scorer.score(labels, responses, weights)[name] == pytest.approx(expected, abs=1e-12)
    assert scorer.reweigh(labels, responses)(weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("kind", [Probable, Deciding])
def test_either_class_can_be_the_positive_one(kind):
    X, y, _ = make_rows("binary", 0, 80, ties=False)
    names = [name for name, task in CASES if task == "binary"]
    scorer = Scorer(make_plan("binary", names[0], metrics=names[1:], positive="ill"))
    labels = np.array(CLASSES["binary"])[y]
    scores = scorer.score(labels, scorer.respond(kind(CLASSES["binary"]), X))
    expected = {name: reference(name, kind([0, 1]), X[:, ::-1], 1 - y) for name in names}
    assert scores == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seen", [["a", "b", "d"], ["b", "d"]])
def test_columns_stay_aligned_when_training_rows_lack_a_class(seen):
    X, y, _ = make_rows("multiclass", 0, 60, ties=False)
    labels = np.array(CLASSES["multiclass"])[y]
    known = np.isin(labels, seen)
    model = LogisticRegression().fit(X[known], labels[known])
    scorer = Scorer(make_plan("multiclass", "neg_log_loss", metrics=["top_k_accuracy"]))
    responses = scorer.respond(model, X)
    expected = np.zeros((60, 4))
    expected[:, np.isin(CLASSES["multiclass"], seen)] = model.predict_proba(X)
    assert scorer.score(labels, responses)["neg_log_loss"] == -log_loss(labels, expected)
    assert np.array_equal(responses["decision_function"].argmax(axis=1), expected.argmax(axis=1))


@pytest.mark.parametrize("classes", [[0, 1, 2], [1, 2, 3], [-1, 0, 1], [0, 1, 5]])
def test_whole_numbers_as_labels_are_scored_and_strangers_refused(classes):
    scorer = Scorer(make_plan("multiclass", "accuracy", classes=classes))
    y = np.array(classes)[[0, 1, 2, 2]]
    responses = scorer.respond(Echo(), y[[0, 2, 2, 2], None])
    assert responses["predict"].tolist() == [0, 2, 2, 2]
    assert scorer.score(y, responses) == {"accuracy": 0.75}
    for stranger in (min(classes) - 1, max(classes) + 1):
        with pytest.raises(ValueError, match=f"{stranger} is not one of"):
            scorer.respond(Echo(), np.array([[stranger]]))


def test_pooled_leave_one_out_r2_is_one_minus_press_over_tss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25, 2))
    y = X[:, 0] + rng.normal(size=25)
    design = np.column_stack([np.ones(25), X])
    hat = design @ np.linalg.pinv(design)
    press = (((y - hat @ y) / (1 - np.diag(hat))) ** 2).sum()
    scorer = Scorer(make_plan("regression", "r2"))
    responses = {"predict": cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut())}
    assert scorer.score_rows(y, responses) is None
    assert scorer.score(y, responses)["r2"] == pytest.approx(1 - press / (25 * y.var()))


def test_what_is_undefined_is_nan_and_what_is_broken_says_why():
    scorer = Scorer(make_plan("binary", "roc_auc", metrics=["accuracy", "neg_log_loss"]))
    responses = {"decision_function": np.array([0.1, 0.2]), "predict": np.array([1, 1])}
    scores = scorer.score(np.array(["well", "well"]), responses)
    assert scores == pytest.approx(
        {"roc_auc": np.nan, "accuracy": 1, "neg_log_loss": np.nan}, nan_ok=True
    )
    scorer = Scorer(make_plan("regression", "neg_mean_poisson_deviance"))
    with pytest.raises(ValueError, match="NaN"):
        scorer.respond(Echo(), np.array([[np.nan]]))
    with pytest.raises(ValueError, match="predictions above 0"):
        scorer.score(np.ones(2), {"predict": np.array([1.0, -1.0])})


@pytest.mark.parametrize("rows", [0, 7])
def test_predictions_survive_packing(rows):
    rng = np.random.default_rng(0)
    responses = {"predict": np.arange(rows), "predict_proba": rng.random((3, rows), np.float32).T}
    numbers, unpacked = unpack(pack(np.arange(rows) * 10**6, responses))
    assert list(numbers) == list(np.arange(rows) * 10**6)
    assert list(unpacked) == list(responses)
    for method, values in responses.items():
        np.testing.assert_array_equal(unpacked[method], values, strict=True)


def test_the_kept_rows_are_a_fixed_sample():
    def kept(**fields):
        return kept_rows(make_plan("binary", "f1", rows=1000, **fields))

    assert kept(prediction_rows=1000).all()
    assert kept(prediction_rows=300).sum() == 300
    assert np.array_equal(kept(prediction_rows=300), kept(prediction_rows=300))
    assert 100 < kept(prediction_rows=300)[:500].sum() < 200


@pytest.mark.parametrize(("largest", "size"), [(255, 1), (256, 2), (65_536, 4)])
def test_rows_and_class_indices_are_packed_small_and_come_back_whole(largest, size):
    values = np.linspace(0, largest, 1_000).astype(np.intp)
    packed = pack(values, {"predict": values})
    assert len(packed.partition(b"\n")[2]) == 2 * size * len(values)
    rows, responses = unpack(packed)
    for restored in (rows, responses["predict"]):
        np.testing.assert_array_equal(restored, values, strict=True)


@pytest.mark.parametrize("name", ["roc_auc", "neg_brier_score", "average_precision"])
@pytest.mark.parametrize("decimals", [1, 9])
def test_a_score_without_each_block_is_that_of_the_other_rows(name, decimals):
    rng, model = np.random.default_rng(decimals), Probable(CLASSES["binary"])
    X, y = rng.uniform(0.1, 1, (200, 2)).round(decimals), rng.choice(model.classes_, 200)
    weights, blocks = rng.choice([0, 0.3, 2.5], 200), rng.integers(7, size=200)
    scorer = Scorer(make_plan("binary", name))
    responses = scorer.respond(model, X)
    expected = [
        scorer.score(y[rest], scorer.respond(model, X[rest]), weights[rest])[name]
        for rest in (blocks != at for at in range(7))
    ]
    found = scorer.score_without_blocks(y, responses, weights, blocks)
    assert found == pytest.approx(expected, rel=1e-12)
    alone = scorer.score_without_blocks(y, responses, weights * (blocks == 2), blocks)
    assert list(np.isnan(alone)) == [at == 2 for at in range(7)]


def test_labels_that_change_in_place_are_read_again():
    scorer, y = Scorer(make_plan("binary", "accuracy")), np.array(["ill", "well"], dtype=object)
    responses = {"predict": np.array([0, 1])}
    assert scorer.score(y, responses) == scorer.score(y, responses) == {"accuracy": 1.0}
    y[0] = "well"
    assert scorer.score(y, responses) == {"accuracy": 0.5}
