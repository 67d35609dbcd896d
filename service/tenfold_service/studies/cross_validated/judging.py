"""Turns the results of units into the fates of trials."""

import math
from bisect import insort
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tenfold.jobs import UnitKey
from tenfold.plan import Plan
from tenfold_service.pruners import contends
from tenfold_service.storage.records import StepValue, Trial, UnitOutcome
from tenfold_service.studies.cross_validated.stages import Stages
from tenfold_service.studies.search import Search


@dataclass
class _Peers:
    """The sorted losses, at one rung of one bracket, of the trials before number `upto`."""

    losses: list[float] = field(default_factory=list)
    upto: int = 0


@dataclass
class Judge:
    """Judges one search's trials at each rung in the order of their numbers.

    A trial is compared with all earlier ones and no later one, so which trials are pruned depends
    neither on how many workers there are nor on their speed. Workers do not wait for the order:
    they run other trials, or go ahead with one that would pass as things stand.
    """

    plan: Plan
    search: Search
    stages: Stages
    lookahead: int
    """Trial n was proposed once trials 0 to n - lookahead had ended, if the sampler learns."""
    outcomes: Mapping[UnitKey, UnitOutcome]
    save: Callable[[Trial], None]
    save_step: Callable[[StepValue], None]
    unsettled: set[int] = field(default_factory=set)
    """Trials that have a new result, or await their turn at a rung."""
    _peers: dict[tuple[tuple[int, ...], int], _Peers] = field(default_factory=dict)
    _leaders: list[Trial | None] = field(default_factory=lambda: [None])
    """The best complete trial among the first 0, 1, 2, ... trials."""
    _firsts: dict[str, int] = field(default_factory=dict)
    """The number of each family's first trial, once it has been looked up."""

    def settle(self, open_trials: Sequence[Trial], now: float) -> None:
        """Take each trial as far as its results allow. `open_trials` are in order."""
        if not self.unsettled:
            return
        unsettled, self.unsettled = self.unsettled, set()
        passed_by_all: dict[tuple[int, ...], int] = {}
        for trial in open_trials:
            bracket = tuple(self.stages.rungs(trial))
            passed = passed_by_all.get(bracket, self.stages.max_step)
            if trial.number in unsettled:
                while trial.is_open and self._advance(trial, passed, now):
                    self.save(trial)
            if trial.is_open:
                passed_by_all[bracket] = min(passed, trial.step or 0)

    def missing(self, trial: Trial) -> list[UnitKey]:
        """The units that the trial needs for its next step."""
        return self.missing_at(trial, self.stages.step_after(trial, trial.step))

    def missing_at(self, trial: Trial, step: int) -> list[UnitKey]:
        """The units that the trial needs for this step."""
        return [key for key in self.stages.keys(trial, step) if key not in self.outcomes]

    def likely_needed(self, trial: Trial) -> list[UnitKey]:
        """For a trial that awaits its turn at a rung that it would pass now, the units after it."""
        step = self.stages.step_after(trial, trial.step)
        while step < self.stages.max_step:
            done = [self.outcomes[k] for k in self.stages.keys(trial, step) if k in self.outcomes]
            if len(done) < len(self.stages.keys(trial, step)) or any(unit.error for unit in done):
                break
            if self._verdict(trial, step, self._mean(done), self._peers_at(trial, step).losses):
                break
            step = self.stages.step_after(trial, step)
        return self.missing_at(trial, step)

    def opens_its_family(self, trial: Trial) -> bool:
        """Whether it is its family's first trial, and runs every fold for that reason.

        A fold can suit one family and not another. Without a full result from each, the sampler
        would take a family's bad luck on the first fold for its worth, and never come back to it.
        """
        if not self._spares:
            return False
        if (family := trial.params["model"]) not in self._firsts:
            kin = (each for each in self.search.trials if each.params["model"] == family)
            self._firsts[family] = next(kin).number
        return self._firsts[family] == trial.number

    @property
    def _spares(self) -> bool:
        return self.stages.spares_contenders and self.search.sampler.adaptive

    def _advance(self, trial: Trial, passed_by_earlier: int, now: float) -> bool:
        """Take a trial through one step; whether it could be."""
        step = self.stages.step_after(trial, trial.step)
        keys = self.stages.keys(trial, step)
        done = [self.outcomes[key] for key in keys if key in self.outcomes]
        if any(unit.fatal for unit in done):
            return False  # the worker's fault, not the candidate's: it stops the whole study
        if self.plan.search_cv and len(done) < len(keys):
            return False  # scikit-learn reports every fold, also of a candidate that fails on one
        if failure := next((unit for unit in done if unit.error), None):
            trial.end("failed", now, failure.error)
            trial.worker = failure.worker
            return True
        if len(done) < len(keys):
            return False
        if step < self.stages.max_step and passed_by_earlier < step:
            self.unsettled.add(trial.number)
            return False
        value = self._mean(done)
        if not math.isfinite(value):
            trial.end("failed", now, f"Its mean {self.plan.metric} is not a finite number.")
            return True
        self._record(trial, step, value, done)
        if step == self.stages.max_step:
            trial.end("complete", now)
            trial.value = value
        elif reason := self._verdict(trial, step, value, self._earlier_losses(trial, step)):
            trial.end("pruned", now, reason)
        return True

    def _record(self, trial: Trial, step: int, value: float, done: Sequence[UnitOutcome]) -> None:
        trial.step, trial.partial_value, trial.worker = step, value, done[-1].worker
        if self.plan.cv.type == "loo":
            trial.fold_scores = done[0].row_scores
        else:
            trial.fold_scores = [unit.scores[self.plan.metric] for unit in done]
        trial.metrics = {}
        for metric in self.plan.metrics:
            mean = self._mean(done, metric)
            trial.metrics[metric] = mean if math.isfinite(mean) else None
        if self.stages.pruner is not None:
            self.save_step(StepValue(trial.search, trial.number, trial.attempt, step, value))

    def _mean(self, done: Sequence[UnitOutcome], metric: str | None = None) -> float:
        # NumPy's sum, as in GridSearchCV: the last bit decides ties.
        with np.errstate(over="ignore"):
            return float(np.mean([u.scores.get(metric or self.plan.metric, np.nan) for u in done]))

    def _verdict(self, trial: Trial, step: int, value: float, peers: Sequence[float]) -> str | None:
        assert self.stages.pruner is not None
        if self.opens_its_family(trial):
            return None
        reason = self.stages.pruner.judge(-value, peers)
        if reason and self._spares:
            leader = self._leader_before(trial)
            if leader and leader.fold_scores and contends(value, step, leader.fold_scores):
                return None
        return reason

    def _leader_before(self, trial: Trial) -> Trial | None:
        """The best trial that the sampler knew of. Later ones may or may not have ended."""
        leaders, known = self._leaders, max(0, trial.number - self.lookahead + 1)
        while len(leaders) <= known and not (last := self.search.trials[len(leaders) - 1]).is_open:
            leader = leaders[-1]
            leaders.append(last if self.search.outranks(last, leader) else leader)
        return leaders[min(known, len(leaders) - 1)]

    def _peers_at(self, trial: Trial, step: int) -> _Peers:
        return self._peers.setdefault((tuple(self.stages.rungs(trial)), step), _Peers())

    def _earlier_losses(self, trial: Trial, step: int) -> Sequence[float]:
        peers, rungs = self._peers_at(trial, step), self.stages.rungs(trial)
        for earlier in self.search.trials[peers.upto : trial.number]:
            value = self.search.curve(earlier.number, earlier.attempt).get(step)
            if value is not None and self.stages.rungs(earlier) == rungs:
                insort(peers.losses, -value)
        peers.upto = max(peers.upto, trial.number)
        return peers.losses
