"""What follows the searches: outer scores, the refit, curves, the estimate, and the result."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from tenfold.jobs import Evidence, KeptPredictions, Purpose, Unit, UnitKey
from tenfold.plan import FINAL, Plan
from tenfold.result import Estimate, Result
from tenfold.spec import StudySpec
from tenfold.wire import canonical
from tenfold_ml import answer
from tenfold_ml.answer import Candidate, CurvePoint
from tenfold_service.storage.records import Trial, UnitOutcome
from tenfold_service.studies.search import Search

_TASKS: dict[Purpose, str] = {
    "outer": "Scoring the winner of outer fold {fold}",
    "refit": "Fitting trial {trial} on all rows",
    "estimate": "Working out the estimate",
}


def refit_key(trial: int) -> UnitKey:
    """The unit that fits a trial of the final search on all rows."""
    return UnitKey("refit", FINAL, trial, 0, 0)


@dataclass
class Finale:
    """Keys name the trials that they follow from, so a reopened study redoes only what changed."""

    spec: StudySpec
    plan: Plan
    searches: list[Search]
    outcomes: Mapping[UnitKey, UnitOutcome]
    _choices: dict[int, tuple[int, Candidate]] = field(default_factory=dict)

    def chosen(self, search: Search) -> Candidate:
        """The candidate that a search with a complete trial selects."""
        changes, candidate = self._choices.get(search.index, (-1, None))
        if candidate is None or changes != search.changes:
            assert search.best is not None
            if self.plan.select == "best":
                candidate = _candidate(search.best)
            else:
                candidate = answer.choose(self.plan, _candidates(search)).chosen
            self._choices[search.index] = search.changes, candidate
        return candidate

    def units(self, closed: set[int]) -> list[Unit]:
        """Every unit that follows from the searches that have ended, done or not."""
        units = [self._outer(self.searches[index]) for index in sorted(closed - {FINAL})]
        scored = all(unit.key in self.outcomes for unit in units)
        if FINAL in closed:
            chosen = self.chosen(self.searches[FINAL])
            if not self.plan.search_cv:
                units.append(self.refit(chosen.trial))
            if len(closed) == len(self.searches) and scored:
                units.append(Unit(key=self._estimate_key(), params=chosen.params))
            units += [unit for _, point in self._curve_units(chosen) for unit in point]
        return units

    def refit(self, trial: int) -> Unit:
        """The unit that fits a trial on all rows."""
        return Unit(key=refit_key(trial), params=self.searches[FINAL].trials[trial].params)

    def obstacle(self, units: list[Unit]) -> str | None:
        """Why the study cannot be finished, if one of these has failed. A curve may fail."""
        for unit in units:
            outcome = self.outcomes.get(unit.key)
            if outcome and outcome.error and unit.key.purpose in _TASKS:
                task = _TASKS[unit.key.purpose].format(**unit.key._asdict())
                return f"{task} failed: {outcome.error}"
        return None

    def result(self, name: str, fits: int, closed: set[int]) -> Result:
        """The result, with as much as is known by now."""
        final = self.searches[FINAL]
        outer = [self._outer_score(self.searches[index]) for index in sorted(closed - {FINAL})]
        estimate = refit = None
        curves = []
        if FINAL in closed:
            estimate = self.outcomes.get(self._estimate_key())
            refit = self.outcomes.get(refit_key(self.chosen(final).trial))
            curves = list(self._curves(self.chosen(final)))
        outcome = answer.Outcome(
            candidates=_candidates(final),
            outer=outer if len(closed) == len(self.searches) else [],
            estimate=Estimate(**estimate.estimate) if estimate and estimate.estimate else None,
            training_score=refit.training_score if refit else None,
            curves=curves,
            fits=fits,
        )
        return answer.build_result(name, self.plan, outcome)

    def evidence(
        self, stored: Iterator[KeptPredictions], counts: Callable[[UnitKey], bool]
    ) -> Evidence:
        """What the estimate is made from. `counts` says whether a search's unit was judged."""
        trials = [t for t in self.searches[FINAL].trials if t.state in ("complete", "pruned")]
        params = {trial.number: trial.params for trial in trials}
        if self.plan.outer_cv:
            current = {self._outer(search).key for search in self.searches[1:] if search.best}
            units = [unit for unit in stored if unit.key in current]
        else:
            units = [unit for unit in stored if unit.key.trial in params and counts(unit.key)]
        complete = [trial.number for trial in trials if trial.state == "complete"]
        return Evidence(units=units, params=params, complete=complete)

    def _outer(self, search: Search) -> Unit:
        winner = self.chosen(search)
        key = UnitKey("outer", search.index, winner.trial, search.index - 1, 0)
        return Unit(key=key, params=winner.params, keep_predictions=True)

    def _outer_score(self, search: Search) -> tuple[Candidate, float | None]:
        outcome = self.outcomes.get(self._outer(search).key)
        return self.chosen(search), outcome.scores.get(self.plan.metric) if outcome else None

    def _estimate_key(self) -> UnitKey:
        ended = sum(s.counts["complete"] + s.counts["pruned"] for s in self.searches)
        return UnitKey("estimate", FINAL, self.chosen(self.searches[FINAL]).trial, 0, ended)

    def _curve_units(self, chosen: Candidate) -> Iterator[tuple[CurvePoint, list[Unit]]]:
        kinds = self.spec.curves
        if kinds is None:
            kinds = [] if self.spec.sampler.type == "grid" else ["validation"]
        for kind in dict.fromkeys(kinds):
            purpose: Purpose = "curve" if kind == "validation" else "learning"
            for point in answer.curve_points(self.plan, chosen, kind):
                # Named by content, because the points move when a range is widened.
                step = zlib.crc32(canonical([point.params, point.fraction]).encode()) >> 1
                yield (
                    point,
                    [
                        Unit(
                            key=UnitKey(purpose, FINAL, chosen.trial, fold, step),
                            params=point.params,
                            fraction=point.fraction,
                            score_training=True,
                        )
                        for fold in range(point.folds)
                    ],
                )

    def _curves(self, chosen: Candidate) -> Iterator[tuple[CurvePoint, list[float], list[float]]]:
        for point, units in self._curve_units(chosen):
            done = [self.outcomes[unit.key] for unit in units if unit.key in self.outcomes]
            if len(done) == len(units) and not any(outcome.error for outcome in done):
                validation = [outcome.scores[self.plan.metric] for outcome in done]
                training = [o.training_score for o in done if o.training_score is not None]
                yield point, validation, training


def _candidates(search: Search) -> list[Candidate]:
    ended = (trial for trial in search.trials if trial.state in ("complete", "pruned"))
    return [_candidate(trial) for trial in ended if trial.partial_value is not None]


def _candidate(trial: Trial) -> Candidate:
    assert trial.partial_value is not None
    return Candidate(
        trial=trial.number,
        params=trial.params,
        complete=trial.state == "complete",
        value=trial.partial_value,
        fold_scores=trial.fold_scores or [],
        metrics={name: v for name, v in (trial.metrics or {}).items() if v is not None},
    )
