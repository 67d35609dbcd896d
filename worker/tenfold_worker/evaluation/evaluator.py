"""The evaluator, which keeps tables, folds and fitted prefixes from one job to the next."""

from collections.abc import Iterator, Sequence

from tenfold.jobs import Unit, UnitResult
from tenfold.plan import Plan
from tenfold_worker.evaluation.cache import Cache
from tenfold_worker.evaluation.loop import Evaluation
from tenfold_worker.evaluation.meter import CostMeter
from tenfold_worker.evaluation.search_cv.workload import load_search_cv
from tenfold_worker.evaluation.table import TableWorkload
from tenfold_worker.evaluation.workload import Workload
from tenfold_worker.tasks import JobFiles, OnFit


class Evaluator:
    """Evaluates one job at a time.

    It keeps at most `cache_bytes` between jobs, besides the latest study's data and folds.
    """

    def __init__(self, allow: Sequence[str], cache_bytes: int) -> None:
        self._allow = tuple(allow)
        self._cache = Cache(cache_bytes)

    def run(
        self, plan: Plan, units: Sequence[Unit], inputs: JobFiles, on_fit: OnFit
    ) -> Iterator[UnitResult]:
        """Evaluate units of a stored study. Each gets one result, in any order, even if it fails.

        `on_fit` is called before every fit, with the units that depend on it.
        """
        # What would make scikit-learn's search raise must stop the whole study.
        load, fatal = (TableWorkload, False) if plan.has_table else (load_search_cv, True)
        meter, waiting = CostMeter(on_fit), {unit.key: unit for unit in units}
        try:
            workload = load(plan, inputs, self._allow, self._cache)
            for result in Evaluation(workload, self._cache, meter, inputs.evidence).results(units):
                del waiting[result.key]
                yield result
        except Exception as error:
            yield from (meter.failure(unit, error, fatal) for unit in waiting.values())

    def evaluate(
        self, workload: Workload, units: Sequence[Unit], on_fit: OnFit
    ) -> Iterator[UnitResult]:
        """Evaluate units of a workload that is in memory. What it raises reaches the caller."""
        return Evaluation(workload, self._cache, CostMeter(on_fit)).results(units)
