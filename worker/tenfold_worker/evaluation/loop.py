"""The evaluation loop, with one handler for each kind of unit."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tenfold.jobs import (
    EstimateUnit,
    Evidence,
    FoldUnit,
    OuterUnit,
    RefitUnit,
    SelectUnit,
    Unit,
    UnitResult,
)
from tenfold_ml.folds import Splits, subsample
from tenfold_ml.metrics import joined
from tenfold_ml.selection import select_feasible
from tenfold_worker.evaluation.cache import Cache
from tenfold_worker.evaluation.candidates import UnfittedCandidate, fingerprint
from tenfold_worker.evaluation.fitting import Fits, fit_on_split, grouped, with_shortcut
from tenfold_worker.evaluation.meter import CostMeter
from tenfold_worker.evaluation.splits import Split
from tenfold_worker.evaluation.table import TableWorkload
from tenfold_worker.evaluation.workload import Predictions, Workload

_TRAINING_SCORES = 20
"""Under leave-one-out, the training score is the mean over at most this many of the fits."""


@dataclass(frozen=True)
class Evaluation:
    """The evaluation of one job's units."""

    workload: Workload
    cache: Cache
    meter: CostMeter
    evidence: Evidence | None = None

    def results(self, units: Sequence[Unit]) -> Iterator[UnitResult]:
        """One result for each unit, in any order."""
        results = self._results(units)
        while True:
            # Not around the yield, where the caller's own code runs.
            with self.workload.settings():
                result = next(results, None)
            if result is None:
                return
            yield result

    def _results(self, units: Sequence[Unit]) -> Iterator[UnitResult]:
        for batch in grouped(units, _batch_key):
            waiting = {unit.key: unit for unit in batch}
            try:
                for result in _HANDLERS[type(batch[0])](self, batch):
                    del waiting[result.key]
                    yield result
            except Exception as error:
                yield from (self._failure(unit, error) for unit in waiting.values())

    def _failure(self, unit: Unit, error: Exception) -> UnitResult:
        if self.workload.raises_errors:
            raise error
        return self.meter.failure(unit, error)

    def refit(self, units: list[RefitUnit]) -> Iterator[UnitResult]:
        """Fit the final model."""
        yield self.workload.refit(units[0], self.meter)

    def select(self, units: list[SelectUnit]) -> Iterator[UnitResult]:
        """Choose a search's model from its predictions."""
        if self.evidence is None:
            raise ValueError("a selection needs its search's evidence")
        plan, problem, unit = self.workload.plan, self.workload.problem, units[0]
        assert isinstance(self.workload, TableWorkload)  # SearchCV learns no selection
        measure = partial(self.workload.measure_costs, unit, meter=self.meter)
        fields = select_feasible(plan, problem, self.evidence, unit.key.trial, measure)
        yield self.meter.result(unit, **fields)

    def outer(self, units: list[OuterUnit]) -> Iterator[UnitResult]:
        """Score a search's selection on its outer fold."""
        assert isinstance(self.workload, TableWorkload)  # SearchCV learns no selection
        yield self.workload.score_selection(units[0], self.meter)

    def estimate(self, units: list[EstimateUnit]) -> Iterator[UnitResult]:
        """Work out the estimate, and the diagnostics that rest on the same predictions."""
        if self.evidence is None:
            raise ValueError("an estimate needs the study's evidence")
        found = self.workload.estimate(self.evidence)
        details = None
        if isinstance(self.workload, TableWorkload):
            details = self.workload.diagnostics(self.evidence, units[0].key.trial)
        estimate = found and found.model_dump(mode="json")
        yield self.meter.result(units[0], estimate=estimate, details=details)

    def score(self, units: list[FoldUnit]) -> Iterator[UnitResult]:
        """Handle units that fit on the training rows of one fold, and score on its test rows."""
        first, candidates = units[0], []
        for unit in units:
            try:
                candidates.append(self._candidate(unit))
            except Exception as error:
                yield self._failure(unit, error)
        splits = self.workload.splits(first)
        if splits.leave_one_out and first.key.purpose != "outer":
            fits = self._leave_one_out(first, splits, candidates)
        else:
            fits = fit_on_split(self._split(first, splits, first.key.fold), candidates, self.meter)
        for candidate, output in fits:
            try:
                yield self.workload.result(candidate.unit, output, self.meter)
            except Exception as error:
                yield self._failure(candidate.unit, error)

    def _candidate(self, unit: FoldUnit) -> UnfittedCandidate:
        """Built once for all folds: beside a shared fit, building is much of a unit's cost."""
        key = self.workload.key, "candidate", fingerprint(unit.params)
        built = self.cache.get(key, partial(self.workload.candidate, unit), UnfittedCandidate.size)
        return replace(built, unit=unit)

    def _split(self, unit: FoldUnit, splits: Splits, fold: int) -> Split:
        workload = self.workload
        train, test = splits[fold]
        if unit.fraction < 1:
            train = subsample(workload.problem, train, unit.fraction, workload.plan.seed)
        training = workload.training_rows(unit, train)
        scored = (test,) if training is None else (test, training)
        return Split(workload, self.cache, (_batch_key(unit), fold), train, scored)

    def _leave_one_out(
        self, unit: FoldUnit, splits: Splits, candidates: list[UnfittedCandidate]
    ) -> Fits:
        row_by_row = partial(self._row_by_row, unit, splits)
        if unit.fraction < 1 or unit.score_training:
            yield from row_by_row(candidates)
            return
        key = _batch_key(unit), "every row"
        every_row = Split(self.workload, self.cache, key, splits.rows, (splits.rows,))
        others = []
        for group in grouped(candidates, lambda c: (c.prefix_key, c.final_key)):
            if shortcut := group[0].shortcut(leave_one_out=True):
                features = every_row.features(group[0], before_fit=lambda: None)
                yield from with_shortcut(
                    shortcut, every_row, features, group, self.meter, row_by_row
                )
            else:
                others += group
        yield from row_by_row(others)

    def _row_by_row(
        self, unit: FoldUnit, splits: Splits, candidates: list[UnfittedCandidate]
    ) -> Fits:
        """Fit once for each left-out row, and pool the predictions."""
        outputs: dict[UnfittedCandidate, list[list[Predictions]]] = {
            each: [] for each in candidates
        }
        scoring_training = set(np.linspace(0, len(splits) - 1, _TRAINING_SCORES).astype(int))
        plain = unit.model_copy(update={"score_training": False})
        for fold in range(len(splits)):
            if not outputs:
                return
            split = self._split(unit if fold in scoring_training else plain, splits, fold)
            for candidate, output in fit_on_split(split, list(outputs), self.meter):
                if isinstance(output, Exception):
                    del outputs[candidate]
                    yield candidate, output
                else:
                    outputs[candidate].append(output)
        for candidate, by_fold in outputs.items():
            training = [each for output in by_fold for each in output[1:]]
            yield candidate, [_pooled([output[0] for output in by_fold]), *training]


_HANDLERS: dict[type[Unit], Callable[[Evaluation, list[Any]], Iterator[UnitResult]]] = {
    FoldUnit: Evaluation.score,
    SelectUnit: Evaluation.select,
    OuterUnit: Evaluation.outer,
    RefitUnit: Evaluation.refit,
    EstimateUnit: Evaluation.estimate,
}


def _batch_key(unit: Unit) -> Hashable:
    """Equal for units that go to their handler together: those that are scored on one split."""
    if type(unit) is not FoldUnit:
        return unit.key
    search = None if unit.key.purpose == "outer" else unit.key.search
    return search, unit.key.fold, unit.fraction, unit.score_training


def _pooled(parts: list[Predictions]) -> Predictions:
    responses = joined([part.responses for part in parts])
    return Predictions(np.concatenate([part.rows for part in parts]), responses)
