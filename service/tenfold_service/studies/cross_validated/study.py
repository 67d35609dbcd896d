"""A cross-validated study: from the results so far to the next jobs, or to its end."""

import math
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from sqlalchemy import Connection

from tenfold.errors import Conflict
from tenfold.jobs import Evidence, KeptPredictions, Purpose, Unit, UnitKey
from tenfold.plan import FINAL, Plan
from tenfold.result import Result
from tenfold.spec import StudySpec
from tenfold.wire import Params
from tenfold_ml.axes import sharing_key
from tenfold_service.samplers import Sampler, grid_size, make_sampler
from tenfold_service.samplers.listed import ListedSampler
from tenfold_service.storage import jobs, units
from tenfold_service.storage.records import Trial, UnitOutcome
from tenfold_service.studies.cross_validated.bundling import Wanted
from tenfold_service.studies.cross_validated.costs import Costs
from tenfold_service.studies.cross_validated.dispatching import Jobs
from tenfold_service.studies.cross_validated.ending import Finale
from tenfold_service.studies.cross_validated.judging import Judge
from tenfold_service.studies.cross_validated.proposing import (
    Proposer,
    Question,
    least_lookahead,
    races_the_clock,
    trial_budget,
)
from tenfold_service.studies.cross_validated.space import from_joint, joint_space, to_joint
from tenfold_service.studies.cross_validated.stages import Stages
from tenfold_service.studies.live import Ending, LiveStudy, default_pruner
from tenfold_service.studies.search import Search

_SEARCHES_AT_ONCE = 16
_THINKING_SECONDS = 0.05
_TRIFLING_SECONDS = 0.05
_TRIAL_SECONDS = 0.015
"""Roughly what it costs to propose, hand out and store a trial."""


class CrossValidatedStudy(LiveStudy):
    """One search on all rows, and one more inside each outer fold."""

    def __init__(self, study_id: int, name: str, spec: StudySpec, plan: Plan) -> None:
        super().__init__(study_id, name, spec, searches=len(plan.units))
        self.plan = plan
        self.space = joint_space(plan)
        self.outcomes: dict[UnitKey, UnitOutcome] = {}
        self.jobs = Jobs(study_id, self.outcomes)
        self.finale = Finale(spec, plan, self.searches, self.outcomes)
        pruner = default_pruner(spec)
        self._stages = [Stages(plan, search.index, pruner, self.space) for search in self.searches]
        self._judges = [
            Judge(
                plan,
                search,
                stages,
                least_lookahead(spec),
                self.outcomes,
                self.save,
                self.save_step,
            )
            for search, stages in zip(self.searches, self._stages, strict=True)
        ]
        size = len(plan.listed or ()) or math.inf
        if spec.sampler.type == "grid" and not plan.listed:
            size = grid_size(spec.sampler, self.space)
        self._expected_trials = min(size, trial_budget(spec))
        self._proposers = [Proposer(spec, search, size) for search in self.searches]
        self._questions: list[tuple[Proposer, Question]] = []
        self._costs = Costs(plan)
        self._shares: dict[tuple[int, int], Hashable] = {}
        self._units_done: Counter[tuple[int, int]] = Counter()
        self._fits = 0
        self._fatal: str | None = None

    def make_sampler(self, search: int) -> Sampler:
        if self.plan.listed:
            return ListedSampler(
                self.spec.sampler.type, list(map(self.to_sampler, self.plan.listed))
            )
        seed, by_folds = (self.spec.seed, search), self._stages[search].by_folds
        return make_sampler(self.spec.sampler, self.space, seed, by_folds=by_folds)

    def to_sampler(self, params: Params) -> Params:
        return to_joint(self.plan, params)

    def price(self, trial: Trial) -> float | None:
        seconds = self._costs.of(trial, 0) if races_the_clock(self.spec) else None
        return seconds and _TRIAL_SECONDS + seconds * self.plan.units[trial.search]

    def _read_since(self, connection: Connection, revision: int) -> None:
        super()._read_since(connection, revision)
        self._read_outcomes(connection, revision)

    def _read_outcomes(self, connection: Connection, revision: int) -> None:
        self._take_in(units.recorded_since(connection, self.id, revision))

    def _take_in(self, outcomes: Iterable[UnitOutcome]) -> None:
        for outcome in outcomes:
            key = outcome.key
            if key in self.outcomes:
                continue
            self.outcomes[key] = outcome
            self._fits += outcome.fits
            if outcome.fatal and key.purpose == "search":
                self._fatal = outcome.error
            if key.purpose == "search" and key.search < len(self.searches):
                self._judges[key.search].unsettled.add(key.trial)
                self._units_done[key.search, key.trial] += 1
                trials = self.searches[key.search].trials
                if key.trial < len(trials):
                    self._costs.learn(trials[key.trial], outcome)

    def settle(self, connection: Connection, now: float) -> None:
        self.jobs.read(connection)
        if failures := self.jobs.isolate_losers(connection):
            units.record(
                connection, self.id, self.status.revision + 1, [(None, f) for f in failures]
            )
            self._read_outcomes(connection, self.status.revision)
            self.save_columns(fits=self._fits)  # makes the revision that the failures bear
        self._questions = []
        if self.status.state != "cancelled":
            self._judge(now)
        workers = jobs.count_alive(connection, now)
        final_units = self._go_on(workers, now) if self.status.state == "running" else []
        refits = [self.finale.refit(trial) for trial in self.status.refits]
        refits = [unit for unit in refits if unit.key not in self.outcomes]
        running = self.status.state == "running"
        if not running:
            # A pause lets the fits under way finish, so that their work is not lost.
            sparing = {unit.key for unit in refits}
            self.jobs.drop(connection, running_too=self.status.state != "paused", sparing=sparing)
        self._fill_queue(connection, [*refits, *final_units], workers, now)
        self.status.refits = [unit.key.trial for unit in refits]
        self.status.wake_at = 0.0 if running or refits or len(self.jobs) else None
        self.status.fits = self._fits
        self.status.progress = 1.0 if self.status.state == "complete" else self._progress(now)

    def think(self) -> bool:
        """Run slow samplers, with no database lock; whether there is then something to store."""
        started = time.monotonic()
        for proposer, question in self._questions:
            proposer.ask(question)
            if time.monotonic() - started > _THINKING_SECONDS:
                break
        return bool(self._questions)

    def result(self, now: float) -> Result:
        """The result, with as much as is known by now."""
        closed = {search.index for search in self.searches if self._has_winner(search, now)}
        return self.finale.result(self.name, self._fits, closed)

    def evidence(self, connection: Connection) -> Evidence:
        """What the estimate is made from."""
        purpose: Purpose = "outer" if self.plan.outer_cv else "search"
        return self._evidence(units.predictions(connection, self.id, purpose, self.plan.metric))

    def _evidence(self, stored: Iterator[KeptPredictions]) -> Evidence:
        stages = self._stages[FINAL]

        def was_judged(key: UnitKey) -> bool:
            reached = self.final.trials[key.trial].step or 0
            return (key.fold + 1 if stages.by_folds else key.step or stages.max_step) <= reached

        return self.finale.evidence(stored, was_judged)

    def _judge(self, now: float) -> None:
        for judge in self._judges:
            if judge.unsettled:
                judge.settle(self._open_trials(judge.search, now), now)

    def _open_trials(self, search: Search, now: float) -> list[Trial]:
        return self._proposers[search.index].open_trials(self.time_is_up(now))

    def _wants_more(self, search: Search, now: float) -> bool:
        return self._proposers[search.index].wants_more(self.time_is_up(now))

    def _is_closed(self, search: Search, now: float) -> bool:
        return not self._wants_more(search, now) and not self._open_trials(search, now)

    def _has_winner(self, search: Search, now: float) -> bool:
        return search.best is not None and self._is_closed(search, now)

    def _go_on(self, workers: int, now: float) -> list[Unit]:
        """Add trials, and end the study if it is time; the final units that are still to run."""
        unfinished = [search for search in self.searches if not self._is_closed(search, now)]
        at_once = len(unfinished) if self.spec.budget.seconds else max(_SEARCHES_AT_ONCE, workers)
        for search in unfinished[:at_once]:
            self._supply(search, math.ceil(workers / len(self.searches)), now)
        # The search that is furthest behind comes first.
        self._questions.sort(key=lambda asked: len(asked[0].search.trials))
        ending: Ending | None = ("failed", self._fatal) if self._fatal else None
        for search in self.searches:
            ending = ending or self.too_many_failures(search) or self._lacks_winner(search, now)
        closed = {search.index for search in self.searches if self._has_winner(search, now)}
        final_units = [] if ending else self.finale.units(closed)
        if obstacle := self.finale.obstacle(final_units):
            ending = "failed", obstacle
        to_run = [unit for unit in final_units if unit.key not in self.outcomes]
        if not ending and not to_run and len(closed) == len(self.searches):
            ending = "complete", self._why_complete(now)
            self.save_columns(result=self.result(now).model_dump(mode="json"))
        if ending:
            self.move_to(ending[0], now, ending[1])
            self._questions = []
        return [] if ending else to_run

    def _supply(self, search: Search, workers_each: int, now: float) -> None:
        proposer, stages = self._proposers[search.index], self._stages[search.index]
        while self._wants_more(search, now):
            if proposal := proposer.take_answer():
                for joint in proposal.params:
                    params = from_joint(joint) | stages.fixed_params()
                    # A family of one, such as the baseline, is always scored in full.
                    alone = not self.plan.models[params["model"]].space
                    self.save(Trial(search.index, len(search.trials), params, now, protected=alone))
                if search.index == FINAL:
                    self.status.sampler = search.sampler.describe(search.history(0))
            elif (question := proposer.question(workers_each)) is None:
                break
            elif search.sampler.quick:
                proposer.ask(question)
            else:
                self._questions.append((proposer, question))
                break

    def _lacks_winner(self, search: Search, now: float) -> Ending | None:
        if search.best is not None or not self._is_closed(search, now):
            return None
        if revived := search.most_promising_pruned():
            # Those that beat it have since failed, and a search must end with a full result.
            revived.state, revived.reason, revived.finished_at = "running", None, None
            revived.protected = True
            self.save(revived)
            judge = self._judges[search.index]
            judge.unsettled.add(revived.number)
            judge.settle([revived], now)
            return self._lacks_winner(search, now)
        where = "" if search.index == FINAL else f" in outer fold {search.index - 1}"
        cause = search.commonest_failure()
        return "failed", f"Every candidate failed{where}. The commonest cause: {cause}"

    def _why_complete(self, now: float) -> str:
        if self._proposers[FINAL].used_up and not self.final.queued:
            return "Every configuration has been tried."
        if self.time_is_up(now):
            return f"The budget of {self.spec.budget.seconds:g} seconds is spent."
        return f"The budget of {trial_budget(self.spec):.0f} trials is spent."

    def _fill_queue(
        self, connection: Connection, final_units: list[Unit], workers: int, now: float
    ) -> None:
        if not (vacancies := self.jobs.vacancies(workers)):
            return
        finals = {unit.key: unit for unit in final_units if unit.key not in self.jobs.in_flight}
        running = self.status.state == "running"
        trials = [t for s in self.searches for t in self._open_trials(s, now)] if running else []
        trials.sort(key=lambda trial: trial.number)

        def describe(key: UnitKey) -> Unit:
            return finals.get(key) or self._start(key, now)

        wanted = [Wanted(key, key, self._costs.of_final(unit)) for key, unit in finals.items()]
        wanted += self._wanted(trials, ahead=False)
        self.jobs.add(connection, wanted, vacancies, workers, describe)
        if (idle := workers - len(self.jobs)) > 0 and not self._questions:
            self.jobs.add(connection, self._wanted(trials, ahead=True), idle, workers, describe)

    def _wanted(self, trials: list[Trial], *, ahead: bool) -> Iterator[Wanted]:
        for trial in trials:
            judge, name = self._judges[trial.search], (trial.search, trial.number)
            if self._is_trifling(trial) or judge.opens_its_family(trial):
                keys = judge.missing_at(trial, judge.stages.max_step)
            else:
                keys = judge.likely_needed(trial) if ahead else judge.missing(trial)
            for key in keys:
                if key not in self.jobs.in_flight:
                    if name not in self._shares:
                        family = trial.params["model"]
                        shares = sharing_key(self.plan.models[family], trial.params)
                        self._shares[name] = family, shares
                    yield Wanted(key, self._shares[name], self._costs.to_bundle(trial, key.step))

    def _is_trifling(self, trial: Trial) -> bool:
        """Whether a sampler waits for it, and its folds cost less than waiting at its rungs."""
        stages = self._stages[trial.search]
        if not stages.by_folds or not self.searches[trial.search].sampler.adaptive:
            return False
        seconds = self._costs.of(trial, 0)
        return seconds is not None and seconds * stages.max_step < _TRIFLING_SECONDS

    def _start(self, key: UnitKey, now: float) -> Unit:
        trial = self.searches[key.search].trials[key.trial]
        if trial.state == "queued":
            trial.state, trial.attempt, trial.started_at = "running", 1, now
            self.save(trial)
        return self._stages[key.search].unit(key, trial.params, not self.plan.outer_cv)

    def _progress(self, now: float) -> float:
        done = 0.0
        for search, folds in zip(self.searches, self.plan.units, strict=True):
            ended = len(search.trials) - len(search.queued) - len(search.running)
            begun = sum(min(1, self._units_done[search.index, n] / folds) for n in search.running)
            done += 1.0 if self._is_closed(search, now) else (ended + begun) / self._expected_trials
        seconds = self.spec.budget.seconds
        share = max(done / len(self.searches), self.elapsed(now) / seconds if seconds else 0.0)
        return round(min(share, 0.99), 3)


def as_cross_validated(study: LiveStudy) -> CrossValidatedStudy:
    """The study, or Conflict if it is of the other kind."""
    if not isinstance(study, CrossValidatedStudy):
        raise not_cross_validated(study.name)
    return study


def not_cross_validated(name: str) -> Conflict:
    """The error for asking an ask/tell study what only the other kind has."""
    return Conflict(f"{name} is an ask/tell study, so it has no folds, families or fitted models.")
