"""A trained model: a fitted pipeline that reads new rows as its training rows were read."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from tenfold.datasets import ReadOptions
from tenfold.diagnostics import HoldoutScore
from tenfold.errors import InvalidInput
from tenfold.wire import parse
from tenfold_ml.adjustments.classifier import AdjustedClassifier
from tenfold_ml.adjustments.conformal import bounds, conformal_of
from tenfold_ml.diagnostics.table import probability_columns
from tenfold_ml.model_file import SavedModel, read_model_file
from tenfold_ml.tables import NewRows, read_new_rows
from tenfold_ml.tables.new_rows import log_notes

Rows = pd.DataFrame | str | os.PathLike[str]


def load_model(path: str | os.PathLike[str], allow: Sequence[str] = ()) -> "Model":
    """Load a model that `tenfold model` saved.

    Args:
        path: The model's file.
        allow: Your own modules, if the model holds estimators or a metric from them.

    Raises:
        InvalidInput: The file holds a type that is not trusted, or needs other library versions.

    Example:
        >>> model = tenfold.load_model("model.skops")
        >>> model.predict("new.csv")
    """
    allow = [allow] if isinstance(allow, str) else allow
    saved = read_model_file(Path(path), allow)
    log_notes(saved.notes)
    return Model(saved, allow)


def _source(rows: Rows) -> pd.DataFrame | Path:
    if not isinstance(rows, pd.DataFrame | str | os.PathLike):
        raise InvalidInput(
            f"Give a pandas DataFrame or the path of a table, not a {type(rows).__name__}."
        )
    return rows if isinstance(rows, pd.DataFrame) else Path(rows)


def _pipeline_has(method: str) -> Callable[["Model"], bool]:
    return lambda model: hasattr(model.pipeline, method)


class Model:
    """A trained model, as `load_model` returns it.

    Its methods take a data frame or the path of a table, and give one result for each row, in
    order. Keywords are read options, such as `encoding="utf-16"`, and override those of training.
    Values that training never saw are counted in a warning on the logger `tenfold.model`.

    Attributes:
        pipeline: The fitted scikit-learn Pipeline, which takes the frames that `read` returns.
            `model["name"]` is one of its steps.
        columns: The type of each column that the model needs.
        versions: The versions of the libraries that it was fitted with.
    """

    def __init__(self, saved: SavedModel, allow: Sequence[str] = ()) -> None:
        self._saved, self._allow = saved, allow
        self.pipeline: Pipeline = saved.pipeline
        self.columns: dict[str, str] = {
            name: "text" if kind == "verbatim" else kind
            for name, kind in saved.training.types.items()
        }
        self.versions: dict[str, str] = saved.versions

    @property
    def classes_(self) -> NDArray[Any]:
        """A classifier's labels, in the order of the columns of `predict_proba`."""
        classes: NDArray[Any] = self.pipeline.classes_
        return classes

    def read(self, rows: Rows, **options: Any) -> pd.DataFrame:
        """The rows as the pipeline takes them: with the types and spellings of training."""
        return self._saved.inputs(self._read(rows, parse(ReadOptions, options)).frame)

    def predict(self, rows: Rows, **options: Any) -> NDArray[Any]:
        """The predicted label or number for each row."""
        return self._call("predict", self.read(rows, **options)).ravel()

    @available_if(_pipeline_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, rows: Rows, **options: Any) -> NDArray[Any]:
        """For each row, the probability of each of `classes_`. Only some classifiers have it."""
        return self._call("predict_proba", self.read(rows, **options))

    @available_if(_pipeline_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, rows: Rows, **options: Any) -> NDArray[Any]:
        """For each row, a classifier's raw score. Only some classifiers have it."""
        return self._call("decision_function", self.read(rows, **options))

    def predict_interval(self, rows: Rows, level: float = 0.9, **options: Any) -> NDArray[Any]:
        """For each row, the low and high end of an interval that should hold its true value.

        `level` is the share of new rows for which it does: 0.5, 0.8, 0.9, 0.95 or 0.99.
        """
        ends = self._interval(level)
        return ends(self.predict(rows, **options))

    def evaluate(
        self, rows: Rows, metric: str | None = None, target: str | None = None, **options: Any
    ) -> HoldoutScore:
        """What `tenfold score` prints: the score on labelled rows, with a 95% interval.

        `metric` and `target` are by default those of the study.
        """
        from tenfold_ml.diagnostics.holdout import score_holdout

        source, read = _source(rows), parse(ReadOptions, options)
        return score_holdout(self._saved, source, read, metric, target, self._allow)

    def predict_table(
        self, rows: Rows, keep: Sequence[str] = (), interval: float | None = None, **options: Any
    ) -> pd.DataFrame:
        """What `tenfold predict` prints: `keep`, `prediction` and each `probability_LABEL`.

        A level for `interval` adds `prediction_low` and `prediction_high`.
        """
        ends = None if interval is None else self._interval(interval)
        new = self._read(rows, parse(ReadOptions, options), keep)
        with self._explaining_errors():
            predicted, shares = _predict_with_shares(self.pipeline, self._saved.inputs(new.frame))
        columns: dict[str, Any] = {"prediction": predicted}
        if shares is not None:
            columns |= probability_columns(list(self.classes_), shares)
        if ends:
            columns |= zip(("prediction_low", "prediction_high"), ends(predicted).T, strict=True)
        if taken := columns.keys() & set(new.kept.columns):
            raise InvalidInput(
                f"`--keep`: the output has its own {min(taken)!r}. Rename that column."
            )
        return pd.concat([new.kept, pd.DataFrame(columns)], axis=1)

    def __getitem__(self, step: str | int) -> Any:
        return self.pipeline[step]

    def __sklearn_tags__(self) -> Any:
        """Lets scikit-learn's scorers take the model."""
        return self.pipeline.__sklearn_tags__()

    def _interval(self, level: float) -> Callable[[NDArray[Any]], NDArray[Any]]:
        """The function from predictions to the ends of their intervals."""
        if (conformal := conformal_of(self.pipeline)) is None:
            raise InvalidInput(
                "This model has no prediction intervals. The chosen model of a regression has "
                "them, if its study has the default families or `adjust: true`."
            )
        levels = {int(percent) / 100: int(percent) for percent in conformal.quantiles}
        if level not in levels:
            raise InvalidInput(
                f"This model has no interval at the level {level}. Its rows were enough for "
                f"{', '.join(map(str, levels))}."
            )
        return partial(bounds, conformal, level=levels[level])

    def _read(self, rows: Rows, options: ReadOptions, keep: Sequence[str] = ()) -> NewRows:
        new = read_new_rows(_source(rows), self._saved.training, options, keep)
        log_notes(new.notes)
        return new

    def _call(self, method: str, inputs: pd.DataFrame) -> NDArray[Any]:
        with self._explaining_errors():
            result: NDArray[Any] = getattr(self.pipeline, method)(inputs)
        return result

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, AttributeError) as error:
            advice = self._saved.version_advice
            raise InvalidInput(
                f"The model cannot predict for these rows: {error} {advice}".strip()
            ) from None


def _predict_with_shares(pipeline: Pipeline, X: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """The predictions and any class probabilities, from one pass through the transformers."""
    if not hasattr(pipeline, "predict_proba"):
        return pipeline.predict(X).ravel(), None
    *transformers, last = (step for _, step in pipeline.steps)
    for step in transformers:
        if step not in (None, "passthrough"):
            X = step.transform(X)
    if isinstance(last, AdjustedClassifier):
        shares = last.predict_proba(X)
        return last.labels_for(shares), shares  # `predict` would work them out a second time
    # An estimator with `copy=False` may change its input.
    shares = last.predict_proba(deepcopy(X))
    return last.predict(X).ravel(), shares
