"""Turns units into results: fits candidates, scores them, and shares work among them.

`evaluator` loads a job's `workload`, which is a `table` or a `search_cv`, and `loop` gives each
unit to the handler for its kind. `fitting` fits candidates on one of the `splits`.
"""

from tenfold_worker.evaluation.evaluator import Evaluator
from tenfold_worker.tasks import JobFiles

__all__ = ["Evaluator", "JobFiles"]
