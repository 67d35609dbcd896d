"""A search whose runs clients lease."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tenfold import limits
from tenfold.jobs import UnitKey
from tenfold.plan import FINAL
from tenfold.spec import StudySpec
from tenfold.wire import Params
from tenfold_service.engine.ask_tell.outages import Outages
from tenfold_service.engine.ask_tell.pruning import RungTable, StepPruning
from tenfold_service.engine.defaults import fold_pruner_spec, pruner_spec
from tenfold_service.engine.fidelity import Fidelity
from tenfold_service.engine.fold_search import FoldSearch
from tenfold_service.engine.objective import Losses, Metrics
from tenfold_service.engine.pruners import Pruner, Rungs, make_pruner
from tenfold_service.engine.pruners.pareto import ByParetoRank
from tenfold_service.engine.pruners.sparing import Sparing
from tenfold_service.engine.records import Run, Trial, UnitRecord
from tenfold_service.engine.samplers import History, Observation, Sampler, make_sampler
from tenfold_service.engine.samplers.open_ended import OpenEndedSampler
from tenfold_service.engine.samplers.random import RandomSampler
from tenfold_service.engine.samplers.tracking import IncrementalView
from tenfold_service.engine.stopping import StoppingAsTrialsEnd

_VALUE = ""
"""The value's name among a run's scores, which no metric can have."""

DueRun = tuple[Trial, int | None]
"""A trial, and the fold of a run that can be handed out."""


class AskTellSearch(FoldSearch):
    """A search whose trials are proposed when clients ask, and judged as soon as they report."""

    def __init__(self, spec: StudySpec, index: int = FINAL) -> None:
        fidelity = Fidelity(spec.folds or 1, fold_pruner_spec(spec))
        super().__init__(index, spec, spec.space or {}, fidelity, _VALUE)
        self.stopping = StoppingAsTrialsEnd(self)
        self.folds: Sequence[int | None] = range(spec.folds) if spec.folds else [None]
        """The folds of a trial's runs."""
        after = (spec.confirm or 0) if index == FINAL else 1
        self.winner_folds = range(fidelity.folds, fidelity.folds + after)
        """The folds of the winner's runs after the search: confirming ones, or the outer one."""
        self.asked: dict[str, set[int]] = {}
        """The trials of which a run was handed out under each idempotency key."""
        self.added: dict[str, int] = {}
        """The trial that was added under each key."""
        self.leased: set[int] = set()
        """The trials that have a running run."""
        self._outages = Outages()
        self._unleased: set[int] = set()
        """Running trials that have a fold which is neither running nor complete."""
        self._steps = StepPruning(pruner_spec(spec))
        # In what samplers see, the steps that count folds follow those of the first fold.
        self._offset = limits.COUNT if spec.folds and self._steps.rungs.steps else 0
        shifted = [self._offset + rung for rung in self.rungs.steps]
        fold_rungs = Rungs(shifted, self._offset + fidelity.folds)
        self._fold_table = IncrementalView(lambda: RungTable(fold_rungs))

    def load(self, trial: Trial) -> None:
        super().load(trial)
        seen = self._history.trials[trial.number : trial.number + 1]
        if seen and not seen[0].params.keys() >= {*trial.params, *(trial.proposed or ())}:
            # It has gained a parameter, and a history's views read a trial's parameters only once.
            self._history, self._not_in_history = History(), set(range(len(self.trials)))
        number, runs = trial.number, trial.runs or ()
        for run in runs:
            if run.asked_key:
                self.asked.setdefault(run.asked_key, set()).add(number)
        if trial.added_key:
            self.added[trial.added_key] = number
        states = [run.state for run in runs]
        (self.leased.add if "running" in states else self.leased.discard)(number)
        lacks = trial.state == "running" and len(states) - states.count("queued") < len(self.folds)
        (self._unleased.add if lacks else self._unleased.discard)(number)
        self._outages.record(trial)

    # Sampling

    def make_sampler(self) -> Sampler:
        seed, by_folds = (self.spec.seed, self.index), bool(self.spec.folds)
        if not self.space:
            return OpenEndedSampler(RandomSampler({}, seed), {}, seed)
        sampler = make_sampler(
            self.spec.sampler, self.space, seed, by_folds=by_folds, criteria=self.objective.criteria
        )
        return OpenEndedSampler(sampler, self.space, seed) if self.spec.grows else sampler

    def grow(self, spec: StudySpec) -> None:
        """Take in a spec whose space the objective's calls have changed, with a new sampler."""
        self.spec, self.space, self.exhausted, self._proposed = spec, spec.space or {}, False, None
        vars(self).pop("sampler", None)

    def propose(self, count: int, horizon: int | None = None) -> None:
        self.had_outage()
        super().propose(count, horizon)

    def in_space(self, params: Params) -> Params:
        """A past value beyond its range, such as 0 on a log scale, counts as the nearest end."""
        for name, past in self.spec.past_values.items():
            axis, value = self.space.get(name), params.get(name)
            if (
                axis
                and axis.type != "categorical"
                and value == past
                and isinstance(value, int | float)
            ):
                params = params | {name: min(max(value, axis.low), axis.high)}
        return params

    def had_outage(self) -> bool:
        """Whether some failures were no fault of their parameters. The sampler forgets those."""
        self._not_in_history |= self._outages.update(self.trials)
        return bool(self._outages.numbers)

    def observe(self, trial: Trial) -> Observation:
        seen = super().observe(trial)
        if trial.proposed:
            seen = replace(seen, params=seen.params | trial.proposed)
        is_excused = trial.state == "failed" and trial.number in self._outages.numbers
        return replace(seen, state="lost") if is_excused else seen

    def loss_curve(self, trial: Trial, objective: int = 0) -> tuple[tuple[int, float], ...]:
        curve = super().loss_curve(trial, objective)
        if not self._offset:
            return curve
        by_fold = ((self._offset + step, loss) for step, loss in curve)
        return (*self.curve(trial.number, 0, objective).losses, *by_fold)

    def latest_metrics(self, trial: Trial) -> Metrics | None:
        first = trial.run(0) if trial.step is None and trial.value is None else None
        return first.metrics if first else trial.metrics

    def room_to_run(self) -> float:
        """How many more trials may run at once."""
        return (self.spec.budget.parallel or math.inf) - len(self.running)

    def room_to_add(self) -> float:
        """How many more trials the budget allows."""
        return max(0, self.trial_limit - len(self.trials))

    # Handing out runs

    def due_runs(self, most: int, late: bool) -> Iterator[DueRun]:
        """The runs that its trials need next: begun trials' first, then `most` queued trials'."""
        trials = [self.trials[number] for number in sorted(self._unleased)]
        if not late and self.trial_limit and (room := int(min(most, self.room_to_run()))) > 0:
            trials += [self.trials[number] for number in heapq.nsmallest(room, self.queued)]
        for trial in trials:
            yield from self.runs_for_next_rung(trial)
        if self.winner_folds and self.best and self.is_closed(late):
            yield from _not_started(self.best, self.winner_folds)

    def runs_for_next_rung(self, trial: Trial) -> Iterator[DueRun]:
        """What an open trial needs before it can be judged again."""
        return _not_started(trial, self.folds[: self.next_step(trial, trial.step)])

    def likely_runs(self) -> Iterator[DueRun]:
        """Work for clients that would be idle: the folds that follow running trials' next rung."""
        for number in sorted(self._unleased):
            yield from _not_started(self.trials[number], self.folds)

    def winner_runs(self) -> list[Run]:
        """The best trial's runs after the search. One not yet handed out is queued."""
        best = self.best
        return [best.run(fold) or Run(fold) for fold in self.winner_folds] if best else []

    def may_need_clients(self, late: bool) -> bool:
        """Whether it will hand out a run even if every running one ends well."""
        if self._unleased or (not late and self._wants_more()):
            return True
        if not self.is_closed(late):
            return bool(self.winner_folds)
        return any(run.state == "queued" for run in self.winner_runs())

    def is_closed(self, late: bool) -> bool:
        return not self.running and (late or not self._wants_more())

    def _wants_more(self) -> bool:
        if self.queued:
            return self.trial_limit > 0
        return self.room_to_add() > 0 and not self.exhausted

    # Judging

    def judge(self, trial: Trial, now: float) -> None:
        """Bring a trial into line with its runs, one of which has changed, and save it."""
        if trial.voided:
            self.save(trial)
            return
        runs = self._search_runs(trial)
        if runs:
            self._describe(trial, runs)
        states = {run.state for run in runs}
        if trial.state in ("pruned", "failed") and self._has_late_result(trial, runs):
            trial.requeue()
        if trial.is_open:
            if stopped := next((run for run in runs if run.state == "pruned"), None):
                trial.prune(now, stopped.reason or "", abandoned=stopped.abandoned)
            elif states <= {"queued"}:
                trial.requeue()
            elif trial.state == "queued":
                trial.resume()
        self._take_steps(trial, now)

    def judge_waiting(self, now: float) -> None:
        """Move on the trials that already have their next rung's runs, and would wait for ever.

        A retry leaves such trials, and so does a pruner with other rungs.
        """
        for trial in [self.trials[number] for number in sorted(self.queued | self._unleased)]:
            if trial.runs and not self.results_at(trial, self.next_step(trial, trial.step))[1]:
                self._take_steps(trial, now)

    def _take_steps(self, trial: Trial, now: float) -> None:
        runs = self._search_runs(trial)
        states = {run.state for run in runs}
        while trial.is_open and states & {"complete", "failed"} and self.take_step(trial, now):
            trial.abandoned = any(run.state == "failed" and run.abandoned for run in runs)
        for run in runs:
            if run.is_open and not trial.is_open:
                run.prune(now, trial.reason or "", abandoned=True)
        self.save(trial)

    def index_history(self) -> None:
        """Do now what the next request would do with newly loaded trials, under a lock."""
        self._steps.index(self.history())

    def judge_steps(self, trial: Trial, run: Run, after: int, now: float) -> None:
        """Stop a trial if its run has passed a rung since step `after`, and is behind there.

        Only the first fold is judged so. Were each fold to meet the same quota, few would finish.
        """
        if run.fold or run.step is None or trial.protected or not self._steps.rungs.steps:
            return
        if reason := self._steps.decide(self.history(), trial.number, run.step, after):
            run.prune(now, f"at step {run.step}, {reason}")
            self.judge(trial, now)

    def _search_runs(self, trial: Trial) -> list[Run]:
        return [run for run in trial.runs or () if (run.fold or 0) < self.fidelity.folds]

    def _describe(self, trial: Trial, runs: list[Run]) -> None:
        """Give a trial what history shows of its runs."""
        trial.attempt = max(run.attempt for run in runs)
        if self.spec.folds:
            trial.started_at = trial.started_at or runs[0].started_at
            trial.worker = runs[-1].worker if trial.is_open else trial.worker
            if trial.state == "complete":  # a metric may follow its run's value
                trial.metrics = self.metrics_of(trial, self.results_at(trial, len(self.folds))[0])
        else:
            for name in ("worker", "started_at", "step", "partial_value", "metrics"):
                setattr(trial, name, getattr(runs[0], name))

    def _has_late_result(self, trial: Trial, runs: list[Run]) -> bool:
        """Whether a trial that has ended now has every fold's value, or its failure's cause."""
        failed = [run for run in runs if run.state == "failed"]
        if trial.state == "failed" and trial.abandoned and failed:
            return not any(run.abandoned for run in failed)
        return sum(run.state == "complete" for run in runs) == len(self.folds)

    def results_at(self, trial: Trial, step: int) -> tuple[list[UnitRecord], list[UnitKey]]:
        done, missing = [], []
        for key, fold in zip(self.fidelity.keys(trial, step), self.folds, strict=False):
            if (run := trial.run(fold)) and run.state in ("complete", "failed"):
                given = (run.metrics or {}) | {_VALUE: run.value}
                scores = {name: score for name, score in given.items() if score is not None}
                done.append(UnitRecord(key, run.worker, scores, error=run.reason))
            else:
                missing.append(key)
        return done, missing

    def next_step(self, trial: Trial, step: int | None) -> int:
        """The next rung, unless the runs have already settled how the trial ends."""
        states = [run.state for run in trial.runs or ()]
        if "failed" in states or states.count("complete") == len(self.folds):
            return self.fidelity.max_step
        return super().next_step(trial, step)

    def note_scores(self, trial: Trial, step: int, value: float, done: list[UnitRecord]) -> None:
        if self.spec.folds:  # otherwise a trial's steps are those that its run reports
            super().note_scores(trial, step, value, done)

    def further_metrics(self, done: list[UnitRecord]) -> list[str]:
        return [name for name in dict.fromkeys(n for u in done for n in u.scores) if name != _VALUE]

    def make_pruner(self) -> Pruner:
        pruner = make_pruner(self.fidelity.pruner_spec)
        if self.objective.signs:
            return ByParetoRank(pruner, self._points)
        return Sparing(pruner, [self.keeps_up_with_leader])

    def _points(self, number: int, rung: int) -> list[Losses]:
        return self._fold_table.of(self.history()).points(number, self._offset + rung)

    def peers(self, number: int, rung: int) -> Sequence[float]:
        """The sorted losses of all other trials that have finished so many folds by now."""
        return self._fold_table.of(self.history()).peers(number, self._offset + rung)

    def explain_pruning(self, trial: Trial, reason: str) -> str:
        return f"after {trial.step} of {len(self.folds)} folds, {reason}"

    # Running again, and ending

    def revive(self, late: bool, now: float) -> Trial | None:
        if trial := None if late else super().revive(late, now):
            self._release_ended_runs(trial)
        return trial

    def retry_failed(self) -> None:
        """Queue the failed trials that the space still allows, and the winner's failed runs."""
        for trial in self.trials:
            if trial.state == "failed" and not trial.voided and self._is_allowed(trial):
                trial.requeue()
                self.save(trial)
                self._release_ended_runs(trial)
        if self.best:
            self._release_ended_runs(self.best)

    def _is_allowed(self, trial: Trial) -> bool:
        """Whether no change has narrowed a declared parameter to leave out the trial's value."""
        params = self.in_space(trial.params)
        try:
            for name in (self.space.keys() - self.spec.inferred) & params.keys():
                self.space[name].checked(params[name])
        except ValueError:
            return False
        return True

    def _release_ended_runs(self, trial: Trial) -> None:
        for run in trial.runs or ():
            if run.state in ("pruned", "failed"):
                run.release()
                run.losses = 0
                self.save(trial)

    def abandon_open_trials(self, now: float, reason: str) -> None:
        for number in sorted(self.leased | self.running | self.queued):
            for run in self.trials[number].runs or ():
                if run.is_open:
                    run.prune(now, reason, abandoned=True)
            self.save(self.trials[number])
        super().abandon_open_trials(now, reason)


def _not_started(trial: Trial, folds: Sequence[int | None]) -> Iterator[DueRun]:
    started = {run.fold for run in trial.runs or () if run.state != "queued"}
    return ((trial, fold) for fold in folds if fold not in started)
