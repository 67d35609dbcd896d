"""scikit-learn's scorers, computed from predictions that can be kept, pooled and resampled."""

from tenfold_ml.metrics.catalog import METRICS, Metric, find_metric
from tenfold_ml.metrics.predictions import kept_rows, pack, rows_to_keep, unpack
from tenfold_ml.metrics.scorer import Responses, Scorer

__all__ = [
    "METRICS",
    "Metric",
    "Responses",
    "Scorer",
    "find_metric",
    "kept_rows",
    "pack",
    "rows_to_keep",
    "unpack",
]
