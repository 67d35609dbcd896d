"""A search over the pipelines for a table, whose folds workers run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tenfold.jobs import Evidence, KeptPredictions, Unit, UnitKey
from tenfold.objectives import MODEL_COSTS, breaches
from tenfold.plan import FINAL, Plan
from tenfold.space import Space
from tenfold.spec import StudySpec
from tenfold.wire import Params
from tenfold_service.engine.cross_validation import window
from tenfold_service.engine.cross_validation.costs import Costs
from tenfold_service.engine.cross_validation.portfolio import (
    ends_with_portfolio,
    most_open,
    still_to_add,
)
from tenfold_service.engine.cross_validation.pruning import EarlierTrials
from tenfold_service.engine.cross_validation.space import from_joint, to_joint
from tenfold_service.engine.defaults import pruner_spec
from tenfold_service.engine.fidelity import Fidelity
from tenfold_service.engine.fold_search import FoldSearch
from tenfold_service.engine.pruners import Pruner, make_pruner
from tenfold_service.engine.pruners.sparing import Sparing
from tenfold_service.engine.records import Trial, UnitRecord
from tenfold_service.engine.samplers import Sampler, make_sampler
from tenfold_service.engine.samplers.listed import ListedSampler
from tenfold_service.engine.stopping import StoppingInOrder

_HOPELESS_TRIALS = 20
_TRIAL_SECONDS = 0.015
"""Roughly what it costs to propose, hand out and store a trial."""


class TableSearch(FoldSearch):
    """A search that keeps a window of trials open for workers.

    At each rung, trials are judged in the order of their numbers, against all earlier ones and no
    later one. So which are pruned does not depend on the order in which results arrive.
    """

    def __init__(
        self, index: int, spec: StudySpec, plan: Plan, space: Space, size: float, costs: Costs
    ) -> None:
        """`size` is the number of configurations, where that is known beforehand."""
        fidelity = Fidelity(plan.units[index], pruner_spec(spec), plan.rows)
        self._earlier = EarlierTrials(self, lambda: window.lookahead(self.spec, self.workers))
        self.workers = 0
        """Its share of the study's workers."""
        super().__init__(index, spec, space, fidelity, plan.metric)
        self.stopping = StoppingInOrder(self)
        self.waits_for_every_fold = plan.runs_every_fold
        self._plan = plan
        self._size = size
        self._costs = costs
        self._results: dict[UnitKey, UnitRecord] = {}
        self._cost_limits = {n: c for n, c in plan.constraints.items() if n in MODEL_COSTS}
        self._model_costs: dict[int, dict[str, float]] = {}
        """By trial, the constrained costs of its model on all the search's rows."""
        self._units_done: Counter[int] = Counter()
        self._to_judge: set[int] = set()
        """Trials that have a new result, or await their turn at a rung."""
        self._passed_by_all: dict[tuple[int, ...], int] = {}
        """While judging: for each bracket, the step that all earlier open trials have reached."""
        self.owed = 0
        """How many first trials it runs even past the deadline. The study keeps this up to date."""
        self._last_was_from_portfolio = plan.portfolio is not None
        """Of the trial that `add_trials` added last or, before that, of the first."""
        self._stalled_at: int | None = None
        """The trial number for which the sampler wanted to see every result first."""

    # Proposing

    def make_sampler(self) -> Sampler:
        sampler, seed = self.spec.sampler, (self.spec.seed, self.index)
        if self._plan.listed:
            return ListedSampler(sampler.type, list(map(self.in_space, self._plan.listed)))
        return make_sampler(
            sampler,
            self.space,
            seed,
            by_folds=self.fidelity.by_folds,
            criteria=self.objective.criteria,
        )

    def describe_sampler(self) -> str:
        method = self.sampler.describe(self.history(0))  # refuses a sampler that cannot be made
        return "portfolio" if self._last_was_from_portfolio else method

    def in_space(self, params: Params) -> Params:
        return to_joint(self._plan, params)

    def expected_seconds(self, trial: Trial) -> float | None:
        seconds = self._costs.of(trial) if window.limited_by_time_alone(self.spec) else None
        return seconds and _TRIAL_SECONDS + seconds * self.fidelity.folds

    def add_trials(self, late: bool, now: float) -> window.SamplerCall | None:
        """Fill the window. If that needs a slow sampler, it returns the call for the driver."""
        while self._wants_more(late):
            if (listed := self._from_portfolio()) != []:
                if not listed or len(self.trials) - self.ended >= most_open(self.spec):
                    return None
                self.save(Trial(self.index, len(self.trials), dict(listed[0]), now, protected=True))
                self._last_was_from_portfolio = True
                continue
            if (proposed := self.take_proposal()) is not None:
                self._stalled_at = None if proposed else len(self.trials)
                for params in map(from_joint, proposed):
                    # A family of one, such as the baseline, is always scored in full.
                    alone = not self._plan.models[params["model"]].space
                    params |= self.fidelity.fixed_params
                    self.save(Trial(self.index, len(self.trials), params, now, protected=alone))
                    self._last_was_from_portfolio = False
                continue
            call = window.next_call(self, self.workers, self._stalled_at == len(self.trials))
            if call is None or not self.sampler.quick:
                return call
            self.propose(*call)
        return None

    def _from_portfolio(self) -> list[Params] | None:
        """What the portfolio has yet to add; None while that depends on trials that are open."""
        portfolio = self._plan.portfolio
        return still_to_add(portfolio, self.spec, self.trials) if portfolio else []

    @property
    def stops_at_portfolio(self) -> bool:
        """Whether it has added the whole portfolio, and has no budget for more."""
        ends = self._plan.portfolio is not None and ends_with_portfolio(self.spec)
        return ends and self._from_portfolio() == []

    def _still_new(self, proposed: list[Params], since: list[Trial]) -> list[Params]:
        return []  # trial n must be the proposal that was made for number n

    def open_trials(self, late: bool) -> list[Trial]:
        """The trials to work on, in order. Others stay queued, in case a budget is raised."""
        limit = self.trial_limit
        queued = sorted(number for number in self.queued if number < limit)
        if late:
            owed = [number for number in queued if number < self.owed]
            queued = owed or (queued[:1] if self._needs_a_winner() else [])
        return [self.trials[number] for number in sorted([*self.running, *queued])]

    def is_closed(self, late: bool) -> bool:
        return not self.running and not self._wants_more(late) and not self.open_trials(late)

    @property
    def drew_everything(self) -> bool:
        if self.exhausted or len(self.trials) < self._size:
            return self.exhausted
        # Trials from before a change of space or sampler may be none of the grid's points.
        return not self.sampler.propose(self.history(0), 1).params

    def progress(self) -> float:
        begun = sum(min(1, self._units_done[n] / self.fidelity.folds) for n in self.running)
        planned = min(self._size, self.max_trials)
        if (portfolio := self._plan.portfolio) and ends_with_portfolio(self.spec):
            planned = len(portfolio.first) + sum(map(len, portfolio.follow_ups.values()))
        return (self.ended + begun) / planned

    def _wants_more(self, late: bool) -> bool:
        is_behind = len(self.trials) < self.owed
        if late and not is_behind and (self.queued or not self._needs_a_winner()):
            return False
        has_more = not (self.drew_everything or self.stops_at_portfolio)
        return has_more and len(self.trials) < self.trial_limit

    def _needs_a_winner(self) -> bool:
        """Past the deadline, a search goes on one trial at a time until it has a winner."""
        return not (self.best or self.running or self.ended >= _HOPELESS_TRIALS)

    # Units

    def needed(self, trial: Trial, *, in_full: bool, ahead: bool) -> list[UnitKey]:
        """The units that a trial lacks for its next rung, or to be complete.

        `ahead` looks past the rungs at which it awaits its turn, and would pass as things stand.
        """
        step = self.next_step(trial, trial.step)
        if in_full or (self._spares and self._earlier.is_first_of_family(trial)):
            step = self.fidelity.max_step
        elif ahead:
            step = self._likely_step(trial, step)
        return self.results_at(trial, step)[1]

    def start(self, key: UnitKey, now: float) -> Unit:
        """The unit for a key that `needed` gave. Its trial is running from now on."""
        trial = self.trials[key.trial]
        if trial.state == "queued":
            trial.start(now)
            self.save(trial)
        feeds_bootstrap = self.index == FINAL and not self._plan.outer_cv
        keep = feeds_bootstrap or self._plan.learns_selection
        unit = self.fidelity.unit(key, trial.params, keep_predictions=keep)
        if self._cost_limits and key.fold == 0 and key.trial not in self._model_costs:
            unit.measure_costs_of = trial.params
        return unit

    def record(self, unit: UnitRecord) -> None:
        """Take in the result of one of its units, for `judge` to act on."""
        self._results[unit.key] = unit
        self._to_judge.add(number := unit.key.trial)
        self._units_done[number] += 1
        if costs := {name: unit.scores[name] for name in self._cost_limits if name in unit.scores}:
            self._model_costs.setdefault(number, costs)
        if number < len(self.trials):
            self._costs.record(self.trials[number], unit)

    def evidence(self, kept: Iterable[KeptPredictions]) -> Evidence:
        """Its scored, feasible trials, with those of their units' predictions that count."""
        scored = [t for t in self.trials if t.state in ("complete", "pruned")]
        scored = [t for t in scored if not self.objective.breaches(t.metrics)]
        params = {trial.number: trial.params for trial in scored}
        units = [unit for unit in kept if unit.key.trial in params and self._was_judged(unit.key)]
        complete = [trial.number for trial in scored if trial.state == "complete"]
        metrics = {n: self.trials[n].metrics or {} for n in complete if self._cost_limits}
        return Evidence(units=units, params=params, complete=complete, metrics=metrics)

    def _was_judged(self, key: UnitKey) -> bool:
        """Whether a unit counted towards its trial's value, and did not merely run ahead."""
        return self.fidelity.step_of(key) <= (self.trials[key.trial].step or 0)

    # Judging

    def make_pruner(self) -> Pruner:
        pruner, earlier = make_pruner(self.fidelity.pruner_spec), self._earlier
        if not self._spares:
            return pruner
        return Sparing(pruner, [earlier.is_first_of_family, self.keeps_up_with_leader])

    @property
    def _spares(self) -> bool:
        # Hyperband has its brackets to make up for a misleading first fold.
        halves_folds = self.fidelity.by_folds and self.fidelity.pruner_spec.type == "halving"
        return halves_folds and self.sampler.adaptive

    def peers(self, number: int, rung: int) -> Sequence[float]:
        return self._earlier.peers(number, rung)

    def judge(self, late: bool, now: float) -> None:
        """Take each open trial as far as its results, and the trials before it, allow."""
        if not self._to_judge:
            return
        due, self._to_judge, self._passed_by_all = self._to_judge, set(), {}
        for trial in self.open_trials(late):
            while trial.number in due and trial.is_open and self.take_step(trial, now):
                pass
            if trial.is_open:
                bracket, step = tuple(self.rungs_of(trial)), trial.step or 0
                self._passed_by_all[bracket] = min(self._passed_by_all.get(bracket, step), step)

    def revive(self, late: bool, now: float) -> Trial | None:
        if trial := super().revive(late, now):
            trial.resume()  # with the folds that it has
            self.save(trial)
            self._to_judge.add(trial.number)
            self.judge(late, now)
        return trial

    def results_at(self, trial: Trial, step: int) -> tuple[list[UnitRecord], list[UnitKey]]:
        keys, results = self.fidelity.keys(trial, step), self._results
        return [results[k] for k in keys if k in results], [k for k in keys if k not in results]

    def is_its_turn(self, trial: Trial, rung: int) -> bool:
        """Whether every earlier trial of its bracket has passed the rung, or ended."""
        if self._passed_by_all.get(tuple(self.rungs_of(trial)), rung) >= rung:
            return True
        self._to_judge.add(trial.number)
        return False

    def note_scores(self, trial: Trial, step: int, value: float, done: list[UnitRecord]) -> None:
        super().note_scores(trial, step, value, done)
        if self._plan.cv.type == "loo":
            trial.fold_scores = done[0].row_scores

    def further_metrics(self, done: list[UnitRecord]) -> list[str]:
        plan = self._plan
        return [*plan.metrics, plan.metric] if plan.metric in plan.constraints else plan.metrics

    def metrics_of(self, trial: Trial, done: list[UnitRecord]) -> dict[str, float | None]:
        return super().metrics_of(trial, done) | self._model_costs.get(trial.number, {})

    def prune_if_behind(self, trial: Trial, after: int, now: float) -> None:
        """A model that is too large or slow stops at its first rung: no fold can change that."""
        if broken := breaches(self._cost_limits, trial.metrics or {}):
            trial.prune(now, f"It is infeasible: {'; '.join(broken)}.")
            trial.protected = True  # so that it is never revived
            self.save(trial)
        else:
            super().prune_if_behind(trial, after, now)

    def leader_for(self, number: int) -> Trial | None:
        return self._earlier.leader_before(number)

    def _likely_step(self, trial: Trial, step: int) -> int:
        """The first step from this one on that lacks results, or would stop the trial."""
        while step < self.fidelity.max_step:
            done, missing = self.results_at(trial, step)
            if missing or any(unit.error for unit in done):
                break
            seen = self.observe(trial)
            seen = replace(seen, curve=(*seen.curve, (step, self.objective.loss(self.mean(done)))))
            peers = self._earlier.peers(trial.number, step, in_turn=False)
            if self.pruner.decide(seen, step, peers):
                break
            step = self.next_step(trial, step)
        return step
