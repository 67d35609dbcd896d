"""A search: one sampler's trials, compared by one pruner, under one budget."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

from tenfold.space import Space
from tenfold.spec import StudySpec
from tenfold.trials import TrialState
from tenfold.wire import Params, canonical
from tenfold_service.engine.curves import Curve
from tenfold_service.engine.defaults import trial_budget
from tenfold_service.engine.objective import Leaders, Metrics, Objective
from tenfold_service.engine.pruners import Pruner, Rungs
from tenfold_service.engine.records import Changes, StepValue, Trial
from tenfold_service.engine.samplers import History, Observation, Proposal, Sampler
from tenfold_service.engine.samplers.base import PLAIN, ObservedState
from tenfold_service.engine.samplers.warm_start import Source, warm_started
from tenfold_service.engine.stopping import Stopping


class _Proposed(NamedTuple):
    """A sampler's proposal, and how the search stood when it was made."""

    proposal: Proposal
    first_number: int
    saw_every_result: bool


class Search(ABC):
    """A list of trials, with indexes that make an operation's cost independent of their number.

    `FoldSearch` adds how the results of folds move a trial on. Methods that take `late` are told
    whether the budget of seconds is spent.
    """

    stopping: Stopping

    def __init__(self, index: int, spec: StudySpec, space: Space, rungs: Rungs) -> None:
        self.index = index
        self.spec = spec
        self.space = space
        self.rungs = rungs
        self.objective = Objective(spec)
        self.max_trials = trial_budget(spec)
        self.trials: list[Trial] = []
        self.counts: Counter[str] = Counter()
        self.queued: set[int] = set()
        self.running: set[int] = set()
        self.voided: set[int] = set()
        self.sources: Sequence[Source] = ()
        """The earlier searches that guide its sampler."""
        self.leaders = Leaders(self.objective)
        self.exhausted = False
        """The sampler has no configuration left."""
        self.changes = Changes()
        self._states: list[TrialState] = []
        self._curves: dict[tuple[int, int | None], list[Curve]] = {}
        """By trial and fold, a curve for each objective."""
        self._history = History()
        self._not_in_history: set[int] = set()
        self._proposed: _Proposed | None = None

    # Trials and their curves

    def load(self, trial: Trial) -> None:
        """Take in a stored trial: the next one, or the new state of a known one."""
        number = trial.number
        if number == len(self.trials):
            self.trials.append(trial)
            self._states.append(trial.state)
        else:
            self.counts[self._states[number]] -= 1
            self.trials[number], self._states[number] = trial, trial.state
        self.counts[trial.state] += 1
        for state, numbers in (("queued", self.queued), ("running", self.running)):
            (numbers.add if trial.state == state else numbers.discard)(number)
        self.leaders.record(trial)
        self.stopping.record(trial)
        if trial.voided:
            self.voided.add(number)
        self._not_in_history.add(number)

    @property
    def best(self) -> Trial | None:
        """The best feasible trial. With several objectives there is none, and `leaders` counts."""
        numbers = [] if self.objective.signs else self.leaders.numbers
        return self.trials[numbers[0]] if numbers else None

    def load_step(self, point: StepValue) -> None:
        """Take in a stored point of a curve. A voided trial's is no peer of any other."""
        if point.number in self.voided:
            return
        if (key := (point.number, point.fold)) not in self._curves:
            self._curves[key] = self._new_curves()
        for curve in self._curves[key]:
            curve.add(point)
        if point.number < len(self.trials):
            self._not_in_history.add(point.number)

    def save(self, trial: Trial) -> None:
        """Take in a new or changed trial, and add it to `changes`."""
        self.objective.assess(trial)
        changes = self.changes
        is_new = trial.number in changes.added or trial.number == len(self.trials)
        (changes.added if is_new else changes.changed)[trial.number] = trial
        self.load(trial)

    def save_step(self, point: StepValue) -> None:
        """Take in a new point of a curve, and add it to `changes`."""
        self.changes.steps.append(point)
        self.load_step(point)

    def curve(self, number: int, fold: int | None = None, objective: int = 0) -> Curve:
        """A trial's curve, or that of its run on a fold."""
        return (self._curves.get((number, fold)) or self._new_curves())[objective]

    def loss_curve(self, trial: Trial, objective: int = 0) -> tuple[tuple[int, float], ...]:
        """A trial's steps and losses, as samplers and pruners see them."""
        return tuple(self.curve(trial.number, None, objective).losses)

    def _new_curves(self) -> list[Curve]:
        count = self.objective.criteria.objectives
        return [Curve(partial(self._loss_at, objective)) for objective in range(count)]

    def _loss_at(self, objective: int, point: StepValue) -> float:
        return self.objective.losses(point.value, point.metrics)[objective]

    def latest_metrics(self, trial: Trial) -> Metrics | None:
        """What is known of a trial's metrics so far."""
        return trial.metrics

    @property
    def ended(self) -> int:
        """How many trials are neither queued nor running."""
        return len(self.trials) - len(self.queued) - len(self.running)

    @property
    def failures(self) -> int:
        """How many trials have failed, other than by being voided."""
        return self.counts["failed"] - len(self.voided)

    def version(self, *states: TrialState) -> int:
        """A number that rises whenever a trial enters one of these states, or is voided."""
        return sum(self.counts[state] for state in states) + 2 * len(self.voided)

    @property
    def trial_limit(self) -> float:
        """How many trials its budget allows as things stand, a plateau or a target included."""
        return min(self.max_trials, self.stopping.trial_limit())

    # Sampling

    @cached_property
    def sampler(self) -> Sampler:
        """The sampler, made on first use: a leave-one-out outer loop has hundreds of searches."""
        seed, one_loss = (self.spec.seed, self.index), self.objective.criteria == PLAIN
        return warm_started(self.make_sampler(), self.space, seed, self.sources, one_loss)

    def describe_sampler(self) -> str:
        """The name of the method that proposes its trials at present."""
        return self.sampler.describe(self.history())

    @abstractmethod
    def make_sampler(self) -> Sampler:
        """A new sampler."""

    def in_space(self, params: Params) -> Params:
        """A trial's parameters as a configuration of `space`."""
        return params

    def expected_seconds(self, trial: Trial) -> float | None:
        """What an ended trial takes to run in full, if the sampler should weigh that."""
        return None

    def observe(self, trial: Trial) -> Observation:
        """A trial as samplers and pruners see it."""
        state: ObservedState = "lost"
        if trial.state == "queued" or trial.state == "running":
            state = "pending"
        elif not trial.abandoned:
            state = trial.state
        objective, metrics = self.objective, self.latest_metrics(trial)
        losses = None if trial.value is None else objective.losses(trial.value, metrics)
        first, *further = (
            (losses[index] if losses else None, self.loss_curve(trial, index))
            for index in range(objective.criteria.objectives)
        )
        return Observation(
            trial.number,
            self.in_space(trial.params),
            state,
            *first,
            self.expected_seconds(trial) if state in ("complete", "pruned") else None,
            tuple(further),
            objective.bounded(metrics),
            objective.excess(metrics, complete=losses is not None),
        )

    def history(self, horizon: int | None = None) -> History:
        """What the sampler knows. Trials from number `horizon` on still look pending."""
        for number in sorted(self._not_in_history):
            trial = self.trials[number]
            if horizon is None or number < horizon:
                self._history.record(self.observe(trial))
                self._not_in_history.remove(number)
            elif number == len(self._history.trials):
                self._history.record(Observation(number, self.in_space(trial.params), "pending"))
        return self._history

    def propose(self, count: int, horizon: int | None = None) -> None:
        """Run the sampler, and keep its proposal for `take_proposal`.

        It changes nothing that is stored, so a driver may run a slow sampler without a lock.
        """
        proposal, number = self.sampler.propose(self.history(horizon), count), len(self.trials)
        saw_every_result = horizon in (None, number) and self.ended == number
        self._proposed = _Proposed(proposal, number, saw_every_result)

    def take_proposal(self, most: int | None = None) -> list[Params] | None:
        """Up to `most` of the proposed configurations; None if the sampler must run first."""
        proposed, self._proposed = self._proposed, None
        if proposed is None:
            return None
        proposal, new = proposed.proposal, proposed.proposal.params
        since = self.trials[proposed.first_number :]
        if since and not (new := self._still_new(new, since)):
            return None
        nothing_left = proposal.exhausted or (proposed.saw_every_result and not new)
        self.exhausted = nothing_left and len(new[:most]) == len(new)
        return new[:most]

    def _still_new(self, proposed: list[Params], since: list[Trial]) -> list[Params]:
        """What can be used of a proposal, after another server has added these trials."""
        taken = {canonical(self.in_space(trial.params)) for trial in since}
        return [params for params in proposed if canonical(params) not in taken]

    @property
    def drew_everything(self) -> bool:
        """Whether every configuration of the space is among its trials."""
        return self.exhausted

    # Pruning

    @cached_property
    def pruner(self) -> Pruner:
        """The pruner, made on first use."""
        return self.make_pruner()

    @abstractmethod
    def make_pruner(self) -> Pruner:
        """The study's pruner, inside the rules that spare trials from it."""

    @abstractmethod
    def peers(self, number: int, rung: int) -> Sequence[float]:
        """The sorted losses with which a trial is compared at a rung."""

    def prune_if_behind(self, trial: Trial, after: int, now: float) -> None:
        """Ask the pruner about a saved, open trial, if it has passed a rung since step `after`."""
        rung = None if trial.step is None else self.rungs.last_reached(trial.step)
        if rung is None or rung <= after or rung not in self.rungs_of(trial):
            return
        if reason := self.pruner.decide(self.observe(trial), rung, self.peers(trial.number, rung)):
            trial.prune(now, self.explain_pruning(trial, reason))
            self.save(trial)

    def explain_pruning(self, trial: Trial, reason: str) -> str:
        """A pruner's reason, as the trial keeps it."""
        return reason

    def rungs_of(self, trial: Trial) -> Sequence[int]:
        """The steps at which this trial may be pruned."""
        return () if trial.protected else self.rungs.of(trial.number)

    def revive(self, late: bool, now: float) -> Trial | None:
        """Queue again the best of the pruned trials that got furthest, if there is one.

        A search must end with a feasible result, even if all that beat that trial have since failed
        or broken a constraint.
        """
        pruned = [
            (self.observe(trial).excess, -step, loss, trial.number)
            for trial in self.trials
            if trial.state == "pruned" and not trial.protected
            for step, loss in self.loss_curve(trial)[-1:]
        ]
        if not pruned:
            return None
        (trial := self.trials[min(pruned)[-1]]).revive()
        self.save(trial)
        return trial

    def retry_failed(self) -> None:
        """Queue every failed trial again."""
        for trial in self.trials:
            if trial.state == "failed" and not trial.voided:
                trial.requeue()
                self.save(trial)

    # Ending

    @abstractmethod
    def is_closed(self, late: bool) -> bool:
        """Whether it has nothing more to run."""

    def progress(self) -> float | None:
        """The share of its trials that are done, if their number is limited."""
        return self.ended / self.spec.budget.trials if self.spec.budget.trials else None

    def commonest_failure(self) -> str:
        """The reason that most failed trials share."""
        reasons = Counter(trial.reason for trial in self.trials if trial.state == "failed")
        return str(reasons.most_common(1)[0][0])

    def why_none_is_feasible(self, where: str = "") -> str | None:
        """Sentences on the trial that came closest, if some have a result and none is feasible."""
        if self.leaders.numbers or not self.objective.constraints:
            return None
        seen = (self.observe(trial) for trial in self.trials if not trial.is_open)
        if not (misses := [(each.excess, each.number) for each in seen if each.excess]):
            return None
        closest = self.trials[min(misses)[1]]
        broken = "; ".join(self.objective.breaches(self.latest_metrics(closest)))
        return (
            f"No trial meets the constraints{where}. Trial {closest.number} is closest: {broken}."
        )

    def abandon_open_trials(self, now: float, reason: str) -> None:
        """End every trial that is queued or running."""
        for number in sorted(self.queued | self.running):
            self.trials[number].prune(now, reason, abandoned=True)
            self.save(self.trials[number])
