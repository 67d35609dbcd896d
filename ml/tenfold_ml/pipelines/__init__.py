"""Pipelines written as JSON: checking them, building them, and the default families."""

from tenfold_ml.pipelines.building import build_pipeline
from tenfold_ml.pipelines.classes import Unbuildable
from tenfold_ml.pipelines.weights import weighted

__all__ = ["Unbuildable", "build_pipeline", "weighted"]
