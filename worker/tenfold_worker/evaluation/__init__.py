"""Turns units into results: fits, scores, and shares what work it can among them."""

from tenfold_worker.evaluation.evaluator import Evaluator, Inputs
from tenfold_worker.evaluation.workload import Scoring, Workload

__all__ = ["Evaluator", "Inputs", "Scoring", "Workload"]
