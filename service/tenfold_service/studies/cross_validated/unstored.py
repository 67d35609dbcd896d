"""A SearchCV's study that lives in one process for one call, and is never stored."""

import time
from collections.abc import Sequence

from tenfold.jobs import Evidence, KeptPredictions, Unit, UnitKey, UnitResult
from tenfold.plan import Plan
from tenfold.spec import StudySpec
from tenfold_service.storage.records import Trial, UnitOutcome
from tenfold_service.studies.cross_validated.bundling import Wanted, bundle
from tenfold_service.studies.cross_validated.study import CrossValidatedStudy


class UnstoredStudy(CrossValidatedStudy):
    """Proposes, judges and ends as a stored study does, but hands its jobs to the caller.

    It stops short of the estimate, which the caller can make from `gathered` if it is wanted.
    """

    def __init__(self, spec: StudySpec, plan: Plan) -> None:
        super().__init__(0, "search", spec, plan)
        self.scored = False
        """Every search has its winner, and every outer fold its score."""
        self._kept: list[KeptPredictions] = []

    def record(self, results: Sequence[UnitResult]) -> None:
        """Take in the results of units that were handed out."""
        self.jobs.in_flight.difference_update(result.key for result in results)
        self._take_in(
            UnitOutcome(result.key, None, *(getattr(result, n) for n in UnitOutcome._fields[2:]))
            for result in results
        )
        purpose = "outer" if self.plan.outer_cv else "search"
        for result in results:
            if result.key.purpose == purpose and result.error is None:
                score, kept = result.scores.get(self.plan.metric), result.predictions
                self._kept.append(KeptPredictions(key=result.key, score=score, predictions=kept))

    def next_jobs(self, workers: int) -> list[list[Unit]]:
        """A job for each worker, or fewer; for a single worker, all that can be done now."""
        now = time.time()
        self._judge(now)
        while True:
            self._questions = []
            final_units = self._go_on(workers, now)
            if not self.think():
                break
        self.scored = any(unit.key.purpose == "estimate" for unit in final_units)
        if self.scored or self.status.state != "running":
            return []
        finals = {unit.key: unit for unit in final_units if unit.key not in self.jobs.in_flight}
        trials = [trial for search in self.searches for trial in self._open_trials(search, now)]
        trials.sort(key=lambda trial: trial.number)
        wanted = [Wanted(key, key, self._costs.of_final(unit)) for key, unit in finals.items()]
        wanted += self._wanted(trials, ahead=False)
        bundles: list[list[UnitKey]] = [[unit.key for unit in wanted]]
        if workers > 1:
            bundles = bundle(wanted, workers, workers)
        self.jobs.in_flight.update(key for keys in bundles for key in keys)
        return [[finals.get(k) or self._start(k, now) for k in keys] for keys in bundles if keys]

    def gathered(self) -> Evidence:
        """What the estimate is made from."""
        return self._evidence(iter(sorted(self._kept, key=lambda unit: unit.key)))

    def _is_trifling(self, trial: Trial) -> bool:
        return False  # a rung costs no round trip here
