"""Evaluates a SearchCV's units as scikit-learn's own searches would, sharing what work it can."""

from tenfold_worker.evaluation.searches.batch import SearchBatch
from tenfold_worker.evaluation.searches.stored import StoredSearches
from tenfold_worker.evaluation.searches.workload import SearchWorkload, fit_whole

__all__ = ["SearchBatch", "SearchWorkload", "StoredSearches", "fit_whole"]
