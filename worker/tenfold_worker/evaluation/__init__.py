"""Turns units into results: fits, scores, and shares what work it can among them."""

from tenfold_worker.evaluation.evaluator import Evaluator, Inputs

__all__ = ["Evaluator", "Inputs"]
