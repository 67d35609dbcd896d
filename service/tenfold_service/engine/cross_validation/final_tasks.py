"""What follows the searches: selections, outer scores, the refit, curves, estimate and result."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tenfold.diagnostics import Diagnostics
from tenfold.errors import Conflict
from tenfold.jobs import (
    EstimateUnit,
    Evidence,
    FoldUnit,
    KeptPredictions,
    OuterUnit,
    Purpose,
    RefitUnit,
    Selection,
    Unit,
    UnitKey,
)
from tenfold.plan import FINAL, Plan
from tenfold.result import Estimate, ModelCost, Result
from tenfold.spec import StudySpec
from tenfold.studies import SELECTION
from tenfold.wire import canonical
from tenfold_ml import answer
from tenfold_ml.answer import Candidate, CurveConfiguration
from tenfold_ml.diagnostics import assemble_diagnostics
from tenfold_service.engine.cross_validation.search import TableSearch
from tenfold_service.engine.cross_validation.selection import Selections, candidates
from tenfold_service.engine.records import UnitRecord, refit_key

_ESSENTIAL: dict[Purpose, str] = {
    "select": "Choosing the model of search {search}",
    "outer": "Scoring the winner of outer fold {fold}",
    "refit": "Fitting trial {trial} on all rows",
    "estimate": "Working out the estimate",
}


def _checksum(inputs: object) -> int:
    return zlib.crc32(canonical(inputs).encode()) >> 1


class FinalTasks:
    """The units that run once a search has closed with a winner, and their results.

    A unit's key names what it follows from, so a reopened study redoes only what has changed.
    Methods take `closed`: the searches that have closed with a winner, in order.
    """

    def __init__(self, spec: StudySpec, plan: Plan, searches: Sequence[TableSearch]) -> None:
        self.spec = spec
        self._plan = plan
        self._searches = searches
        self._final = searches[FINAL]
        self._results: dict[UnitKey, UnitRecord] = {}
        self._selections = Selections(plan)

    def record(self, unit: UnitRecord) -> None:
        """Take in the result of one of its units."""
        self._results[unit.key] = unit
        if unit.key.purpose == "select":
            self._selections.record(unit)

    def units(self, closed: list[TableSearch]) -> list[Unit]:
        """Every unit that follows from these searches by now, done or not."""
        units: list[Unit] = [unit for search in closed for unit in self._selections.units(search)]
        selected = [search for search in closed if self._selections.of(search)]
        units += [self._outer(search) for search in selected if search is not self._final]
        all_scored = len(selected) == len(self._searches) and not self.lacking(units)
        if self._final in selected:
            single = self._selections.single(self._final)
            if self._plan.refits:
                units.append(self.refit(self.chosen_model()))
            if all_scored:
                units.append(EstimateUnit(key=self._estimate_key(), params=single.params))
            units += self._importance_units()
            units += [unit for _, point in self._curve_units(single) for unit in point]
        return units

    def lacking(self, units: Iterable[Unit]) -> list[Unit]:
        """Those of its units that have no result."""
        return [unit for unit in units if unit.key not in self._results]

    def chosen_model(self) -> int:
        """The trial whose pipeline is the study's model, or SELECTION if it is more than that."""
        latest = self._selections.latest(self._final)
        if latest and not latest[1].is_plain:
            return SELECTION
        return self._selections.single(self._final).trial

    def refit(self, trial: int) -> Unit:
        """The unit that fits a trial, or the final search's SELECTION, on all rows."""
        if trial != SELECTION:
            return RefitUnit(key=refit_key(trial), params=self._final.trials[trial].params)
        if (latest := self._selections.latest(self._final)) is None:
            raise Conflict("The study has not chosen an ensemble or an adjusted model.")
        key, selection = latest
        params = self._final.trials[key.trial].params
        return RefitUnit(key=key._replace(purpose="refit"), params=params, selection=selection)

    def failure(self, units: list[Unit]) -> str | None:
        """Why the study cannot be finished, if one of these has failed. A chart's may fail."""
        for unit in units:
            done = self._results.get(unit.key)
            if done and done.error and unit.key.purpose in _ESSENTIAL:
                task = _ESSENTIAL[unit.key.purpose].format(**unit.key._asdict())
                return f"{task} failed: {done.error}"
        return None

    def result(self, name: str, fits: int, closed: list[TableSearch]) -> Result:
        """The result, with as much as is known by now."""
        final = self._final
        failed = Counter(
            t.params["model"] for t in final.trials if t.state == "failed" and not t.voided
        )
        scores = answer.StudyScores(list(candidates(final)), fits=fits, failed=failed)
        selected = {s: selection for s in closed if (selection := self._selections.of(s))}
        if len(selected) == len(self._searches):
            scores.outer = [self._outer_score(search) for search in closed[1:]]
            outer = (self._results.get(self._outer(search).key) for search in closed[1:])
            scores.outer_metrics = [done.scores for done in outer if done]
            scores.outer_members = [selected[search].members for search in closed[1:]]
        details: dict[str, Any] = {}
        if final in selected:
            scores.selection = selected[final]
            scores.curves = list(self._curves(self._selections.single(final)))
            if (done := self._results.get(self._estimate_key())) and done.estimate:
                scores.estimate = Estimate(**done.estimate)
            if refit := self._results.get(self.refit(self.chosen_model()).key):
                scores.training_score, details = refit.training_score, refit.details or {}
                scores.shipped = refit.scores
                scores.costs = [ModelCost(**cost) for cost in details.get("costs", [])]
        result = answer.build_result(name, self._plan, scores)
        if scores.estimate and scores.selection:
            result.diagnostics = self._diagnostics(scores.selection)
        if why := final.why_none_is_feasible():
            result.notes = [*result.notes, why]
        if "no_model" in details:
            result.notes = [*result.notes, details["no_model"]]
        return result

    def evidence(self, kept: Iterable[KeptPredictions]) -> Evidence:
        """What the estimate is made from, given the predictions that were kept."""
        selected = [s for s in self._searches if s.best and self._selections.of(s)]
        kept = list(kept)
        evidence = self._final.evidence(unit for unit in kept if unit.key.purpose == "search")
        if self._plan.outer_cv:
            current = {self._outer(search).key for search in selected if search is not self._final}
            evidence.units = [unit for unit in kept if unit.key in current]
        latest = {unit.key for search in selected for unit in self._selections.units(search)}
        evidence.selections = [unit for unit in kept if unit.key in latest]
        if self._final.best and (final := self._selections.of(self._final)):
            evidence.lift = final.lift
        return evidence

    def _outer(self, search: TableSearch) -> Unit:
        """The unit that scores a search's selection, once that is known."""
        single, selection = self._selections.single(search), self._selections.of(search)
        key = UnitKey("outer", search.index, single.trial, fold=search.index - 1)
        plan = self._plan
        # These have no diagnostics that need the fitted model, so they may share jobs and fits.
        is_plain = not plan.has_table or (
            plan.outer_cv and plan.outer_cv.type == "loo" and not plan.groups
        )
        if selection is None or (is_plain and not plan.learns_selection):
            return FoldUnit(key=key, params=single.params, keep_predictions=True)
        if plan.learns_selection:
            key = key._replace(checksum=search.version("complete"))
        return OuterUnit(key=key, params=single.params, selection=selection, keep_predictions=True)

    def _importance_units(self) -> list[Unit]:
        """Without outer folds, the model is fitted on the final search's last fold as well."""
        selection = self._selections.of(self._final)
        if self._plan.outer_cv or not self._plan.feature_importance or selection is None:
            return []
        single, fold = self._selections.single(self._final), self._plan.units[FINAL] - 1
        checksum = _checksum(selection.model_dump(mode="json"))
        key = UnitKey("importance", FINAL, single.trial, fold, checksum=checksum)
        return [OuterUnit(key=key, params=single.params, selection=selection)]

    def _diagnostics(self, selection: Selection) -> Diagnostics | None:
        measured = [*map(self._outer, self._searches[1:]), *self._importance_units()]
        keys = [self._estimate_key(), *(unit.key for unit in measured)]
        details = [self._results[key].details or {} for key in keys if key in self._results]
        return assemble_diagnostics(self._plan, details, selection.adjustments)

    def _outer_score(self, search: TableSearch) -> tuple[Candidate, float | None]:
        done = self._results.get(self._outer(search).key)
        return self._selections.single(search), done.scores.get(self._plan.metric) if done else None

    def _estimate_key(self) -> UnitKey:
        ended = sum(s.version("complete", "pruned") for s in self._searches)
        single = self._selections.single(self._final)
        return UnitKey("estimate", FINAL, single.trial, fold=0, checksum=_checksum(ended))

    def _curve_units(
        self, chosen: Candidate
    ) -> Iterator[tuple[CurveConfiguration, list[FoldUnit]]]:
        kinds = self.spec.curves
        if kinds is None:
            # A grid has its curves already, and those of one trial say little of an ensemble.
            selection = self._selections.of(self._final)
            is_mixed = selection is not None and len(selection.members) > 1
            kinds = [] if self.spec.sampler.type == "grid" or is_mixed else ["validation"]
        for kind in dict.fromkeys(kinds):
            purpose: Purpose = "curve" if kind == "validation" else "learning"
            for point in answer.curve_points(self._plan, chosen, kind):
                # Named by content, because the points move when a range is widened.
                checksum = _checksum([point.params, point.fraction])
                units = [
                    FoldUnit(
                        key=UnitKey(purpose, FINAL, chosen.trial, fold, checksum=checksum),
                        params=point.params,
                        fraction=point.fraction,
                        score_training=True,
                    )
                    for fold in range(point.folds)
                ]
                yield point, units

    def _curves(
        self, chosen: Candidate
    ) -> Iterator[tuple[CurveConfiguration, list[float], list[float]]]:
        for point, units in self._curve_units(chosen):
            done = [self._results[unit.key] for unit in units if unit.key in self._results]
            if len(done) == len(units) and not any(unit.error for unit in done):
                validation = [unit.scores[self._plan.metric] for unit in done]
                training = [unit.training_score for unit in done if unit.training_score is not None]
                yield point, validation, training
