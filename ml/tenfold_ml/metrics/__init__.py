"""scikit-learn's scorers, computed from predictions that can be kept, pooled and resampled."""

from tenfold_ml.metrics.catalog import METRICS, OWN_METRIC, Metric, find_metric, metric_of
from tenfold_ml.metrics.predictions import kept_rows, pack, rows_to_keep, unpack
from tenfold_ml.metrics.scorer import Responses, Scorer

__all__ = [
    "METRICS",
    "OWN_METRIC",
    "Metric",
    "Responses",
    "Scorer",
    "find_metric",
    "kept_rows",
    "metric_of",
    "pack",
    "rows_to_keep",
    "unpack",
]
