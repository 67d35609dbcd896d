"""scikit-learn's scorers, computed from predictions that can be kept, pooled and resampled."""

from tenfold_ml.metrics.catalog import (
    COST,
    METRICS,
    OWN_METRIC,
    Metric,
    bound_metric,
    find_metric,
    metric_of,
)
from tenfold_ml.metrics.predictions import at, joined, kept_rows, pack, rows_to_keep, unpack
from tenfold_ml.metrics.scorer import Responses, Scorer

__all__ = [
    "COST",
    "METRICS",
    "OWN_METRIC",
    "Metric",
    "Responses",
    "Scorer",
    "at",
    "bound_metric",
    "find_metric",
    "joined",
    "kept_rows",
    "metric_of",
    "pack",
    "rows_to_keep",
    "unpack",
]
