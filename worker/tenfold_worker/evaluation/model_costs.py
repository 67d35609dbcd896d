"""Times a fitted model's predictions."""

import time

from tenfold_worker.sharing.base import Estimator, Matrix

TIMED_ROWS = 1_000
_REPEATS = 5
_ENOUGH_SECONDS = 0.25


def predict_seconds(model: Estimator, X: Matrix) -> float:
    """The CPU time of one prediction: the least of a few, since the first ones warm caches."""
    spent: list[float] = []
    while len(spent) < _REPEATS and sum(spent) < _ENOUGH_SECONDS:
        began = time.process_time()
        model.predict(X)
        spent.append(time.process_time() - began)
    return round(min(spent), 6)
