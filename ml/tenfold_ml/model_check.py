"""A check that a saved model predicts under other library versions as it did when it was fitted.

The model's file holds its predictions for a few made-up rows. The rows are drawn from the ranges
and categories of training, so that the file need hold no row of the table.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from sklearn.pipeline import Pipeline

from tenfold.wire import Reply
from tenfold_ml.tables import KnownType
from tenfold_ml.tables.columns import TEXT

_ROWS = 24
_SAMPLE_ROWS = 500


class ModelCheck(Reply):
    """What the made-up rows are drawn from, and what the model gave for them."""

    ranges: dict[str, tuple[float, float]]
    """The quartiles of each column of numbers, or of dates in microseconds."""
    with_gaps: list[str]
    expected: list[float]


def make_check(
    pipeline: Pipeline,
    types: Mapping[str, KnownType],
    categories: Mapping[str, Sequence[str]],
    table: pq.ParquetFile,
) -> ModelCheck | None:
    """The check for a pipeline that was fitted on a stored table; None if it takes no such rows."""
    batch = next(table.iter_batches(_SAMPLE_ROWS, use_threads=False))
    sample = dict(zip(batch.schema.names, batch.columns, strict=True))
    ranges = {}
    for name, kind in types.items():
        if kind in ("number", "date") and len(values := sample[name].drop_null()):
            ordered = np.sort(values.to_numpy().astype(np.float64))
            ranges[name] = (ordered[len(ordered) // 4], ordered[3 * len(ordered) // 4])
    gaps = [name for name in types if sample[name].null_count]
    check = ModelCheck(ranges=ranges, with_gaps=gaps, expected=[])
    outputs = _outputs(pipeline, _made_up_rows(types, categories, check))
    return None if outputs is None else check.model_copy(update={"expected": outputs})


def passes_check(
    pipeline: Pipeline,
    types: Mapping[str, KnownType],
    categories: Mapping[str, Sequence[str]],
    check: ModelCheck,
) -> bool:
    """Whether the pipeline gives the expected outputs, up to rounding."""
    outputs = _outputs(pipeline, _made_up_rows(types, categories, check))
    if outputs is None or len(outputs) != len(check.expected):
        return False
    return bool(np.allclose(outputs, check.expected, rtol=1e-5, atol=1e-5 * np.ptp(check.expected)))


def _made_up_rows(
    types: Mapping[str, KnownType], categories: Mapping[str, Sequence[str]], check: ModelCheck
) -> pd.DataFrame:
    # Unlike Generator's, the stream of RandomState is the same in every version of numpy.
    draws = np.random.RandomState(0).random_sample((len(types), _ROWS))
    with_gaps, columns = set(check.with_gaps), {}
    for number, (name, kind) in enumerate(types.items()):
        values: Any
        if kind == "boolean":
            values = pd.array(draws[number] < 0.5, "boolean" if name in with_gaps else bool)
        elif kind in ("number", "date"):
            low, high = check.ranges.get(name, (0, 1))
            values = low * (1 - draws[number]) + high * draws[number]
            values = values.astype(np.int64).astype("datetime64[us]") if kind == "date" else values
        else:
            known = categories.get(name) or ["text"]
            values = pd.array([known[int(draw * len(known))] for draw in draws[number]], TEXT)
        if name in with_gaps:
            values[number % 4 :: 4] = None
        columns[name] = values
    return pd.DataFrame(columns)


def _outputs(pipeline: Pipeline, rows: pd.DataFrame) -> list[float] | None:
    methods = ("predict_proba", "decision_function", "predict")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            method = next(name for name in methods if hasattr(pipeline, name))
            outputs = np.ravel(getattr(pipeline, method)(rows))
            if method == "predict" and hasattr(pipeline, "classes_"):
                outputs = pd.Index(pipeline.classes_).get_indexer(pd.Index(outputs))
            numbers = outputs.astype(np.float64)
    except Exception:  # A user's own estimator may raise anything for made-up rows.
        return None
    return list(numbers.tolist()) if np.isfinite(numbers).all() else None
