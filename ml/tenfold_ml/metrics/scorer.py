"""From a fitted model to responses, and from responses to scores."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from tenfold.plan import Plan
from tenfold_ml.metrics import forms, jackknife
from tenfold_ml.metrics.catalog import SCORES, Metric, bound_metric
from tenfold_ml.metrics.forms import Array, Weighed, Weights

Responses = dict[str, Array]
"""What a model says of some rows, by method. `predict` holds numbers or class indices. The others
have a column for each of the plan's classes, but a binary `decision_function` is one-dimensional
and rises with the second class."""

_MAX_EXTRA_CELLS = 5_000_000


class Scorer:
    """Scores a plan's metrics. `y` always holds the original labels."""

    def __init__(self, plan: Plan) -> None:
        self._name = plan.metric
        self._metrics = {name: bound_metric(plan, name) for name in (plan.metric, *plan.metrics)}
        self._indices: dict[Any, int] = {label: i for i, label in enumerate(plan.classes)}
        self._are_indices = all(type(k) is int and k == i for k, i in self._indices.items())
        self._binary = plan.task == "binary"
        self._first_is_positive = self._binary and plan.positive == plan.classes[0]
        self.metric = self._metrics[plan.metric]
        """The main metric."""
        self._wants_probabilities = plan.learns_selection and bool(plan.classes)
        methods = [method for metric in self._metrics.values() for method in metric.methods]
        self.methods = tuple(dict.fromkeys(methods + ["predict_proba"] * self._wants_probabilities))
        """Every estimator method that `respond` may call."""
        self._last_encoded: tuple[Array, Array] = np.empty(0), np.empty(0, np.intp)

    def respond(self, fitted: Any, X: Any) -> Responses:
        """What the metrics and the selection need of `fitted`. ValueError if it is not finite."""
        responses: Responses = {}
        for metric in self._metrics.values():
            method = next((name for name in metric.methods if hasattr(fitted, name)), None)
            if method is None and metric is self.metric:
                raise ValueError(f"{self._name} needs a model with {' or '.join(metric.methods)}")
            if method is not None and method not in responses:
                responses[method] = self._response(fitted, method, X)
        lacks_them = self._wants_probabilities and "predict_proba" not in responses
        if lacks_them and hasattr(fitted, "predict_proba"):
            responses["predict_proba"] = self._response(fitted, "predict_proba", X)
        return responses

    def respond_fully(self, fitted: Any, X: Any) -> Responses:
        """As `respond`, with a classifier's classes and its probabilities or scores besides."""
        responses = self.respond(fitted, X)
        if len(X) * len(self._indices) > _MAX_EXTRA_CELLS or not self._indices:
            return responses
        scores = "predict_proba" if hasattr(fitted, "predict_proba") else "decision_function"
        for method in ("predict", scores):
            if method not in responses:
                with suppress(Exception):  # No metric needs it, so it fails no unit.
                    responses[method] = self._response(fitted, method, X)
        return responses

    def score(self, y: Array, responses: Responses, weights: Weights = None) -> dict[str, float]:
        """Every metric; NaN where these rows leave it undefined.

        Predictions outside the main metric's domain raise ValueError, which says why.
        """
        truth, scores = self._truth(y), {}
        for name, metric in self._metrics.items():
            try:
                scores[name] = metric.form(truth, self._input(metric, responses))(weights)
            except ValueError:
                if metric is self.metric:
                    raise
                scores[name] = math.nan
        return scores

    def score_rows(self, y: Array, responses: Responses) -> Array | None:
        """The main metric for each row, if it is the mean of such scores."""
        if self.metric.per_row is None:
            return None
        return self.metric.per_row(self._truth(y), self._input(self.metric, responses))

    def reweigh(self, y: Array, responses: Responses) -> Weighed:
        """The main metric as a function of the rows' weights, cheap to call many times."""
        return self.metric.form(self._truth(y), self._input(self.metric, responses))

    def score_without_blocks(
        self, y: Array, responses: Responses, weights: Array, blocks: Array
    ) -> Array:
        """The main metric without each block of rows in turn. `blocks` numbers them from 0."""
        truth, values = self._truth(y), self._input(self.metric, responses)
        if self.metric.per_row:
            return jackknife.means(self.metric.per_row(truth, values), weights, blocks)
        if self.metric.form is forms.roc_auc:
            return jackknife.aucs(truth, values, weights, blocks)
        score = self.metric.form(truth, values)
        return np.array([score(weights * (blocks != at)) for at in range(blocks.max() + 1)])

    def _encode(self, labels: Array) -> Array:
        labels = np.ravel(labels)
        numbered = self._are_indices and labels.dtype == np.intp
        # Seen as unsigned, a negative label is too large as well.
        if numbered and labels.view(np.uintp).max(initial=0) < len(self._indices):
            return labels.copy()
        try:
            return np.fromiter(map(self._indices.__getitem__, labels.tolist()), np.intp)
        except KeyError as error:
            raise ValueError(f"{error.args[0]!r} is not one of the target's classes") from None

    def _truth(self, y: Array) -> Array:
        if not self._indices:
            return np.asarray(y, dtype=float)
        # Many candidates in a row are scored on the same labels, and strings are slow to look up.
        labels, (last, indices) = np.ravel(y), self._last_encoded
        if labels.dtype != last.dtype or labels.tobytes() != last.tobytes():
            indices = self._encode(labels)
            self._last_encoded = labels.copy(), indices
        return 1 - indices if self._first_is_positive else indices.copy()

    def _response(self, fitted: Any, method: str, X: Any) -> Array:
        raw = getattr(fitted, method)(X)
        if method == "predict" and self._indices:
            return self._encode(raw)
        values = np.asarray(raw)
        if values.dtype != np.float32 or method == "predict":
            values = values.astype(float, copy=False)
        if method == "decision_function":
            # Discriminant analysis gives an impossible class a score of minus infinity.
            largest = np.finfo(values.dtype).max / 4
            values = values.clip(-largest, largest)
        if not np.isfinite(values).all():
            raise ValueError(f"{method} gave NaN or infinity")
        if method == "predict":
            return values.reshape(len(values))
        return self._aligned(values, self._encode(fitted.classes_), method)

    def _aligned(self, values: Array, seen: Array, method: str) -> Array:
        """A class that the training rows lacked gets probability 0, or the lowest score."""
        if values.ndim == 1:
            if self._binary:
                return values if seen[-1] == 1 else -values
            values = np.column_stack([-values, values])
        lowest = 0 if method == "predict_proba" else np.finfo(values.dtype).min / 2
        aligned = np.full((len(values), len(self._indices)), lowest, dtype=values.dtype)
        aligned[:, seen] = values
        if self._binary and method == "decision_function":
            return np.asarray(aligned[:, 1] - aligned[:, 0])
        return aligned

    def _input(self, metric: Metric, responses: Responses) -> Array:
        """The response as forms take it: in a binary task, the positive class is class 1."""
        method = next((name for name in metric.methods if name in responses), None)
        if method is None:
            raise ValueError(f"the model has no {' or '.join(metric.methods)}")
        values = responses[method]
        if not self._binary:
            return values
        if method == "predict":
            return 1 - values if self._first_is_positive else values
        if method == "decision_function":
            return -values if self._first_is_positive else values
        positive = values[:, 0 if self._first_is_positive else 1]
        return positive if metric.methods == SCORES else np.column_stack([1 - positive, positive])
