"""An ask/tell study: it leases runs to clients, and takes their reports."""

import logging
import math
from collections.abc import Iterable
from itertools import islice

from tenfold.errors import Conflict
from tenfold.formatting import count_text
from tenfold.plan import FINAL, Plan
from tenfold.result import Result
from tenfold.spec import StudySpec
from tenfold.trials import NewTrials, Report, Suggestion, Suggestions, SuggestRequest, Verdicts
from tenfold.wire import canonical
from tenfold_service.engine.ask_tell import answer, leases
from tenfold_service.engine.ask_tell.additions import filled_in, trials_to_add
from tenfold_service.engine.ask_tell.reports import Reported, ReportEffects
from tenfold_service.engine.ask_tell.search import AskTellSearch, DueRun
from tenfold_service.engine.records import Run, StepValue, Trial
from tenfold_service.engine.study import Ending, Study

log = logging.getLogger(__name__)

_QUICK_BATCH = 16
_CLOCK_SECONDS = 5.0
"""Under a budget of seconds, the time spent is stored at least this often."""


class AskTellStudy(Study[AskTellSearch]):
    """A study whose trials the user's own code runs, with one more search in each outer fold."""

    needs_a_feasible_trial = False

    def __init__(self, name: str, spec: StudySpec) -> None:
        indices = range(1 + (spec.outer_folds or 0))
        super().__init__(name, spec, [AskTellSearch(spec, index) for index in indices])
        self._sampling = self.final

    def amend(self, spec: StudySpec, plan: Plan | None) -> bool:
        """A wider space needs only a new sampler, which learns from the trials in memory."""
        space = {"space": spec.space, "inferred": spec.inferred}
        old, new = (each.model_dump(mode="json", include=set(space)) for each in (self.spec, spec))
        if canonical(old) != canonical(new):
            self.spec = self.spec.model_copy(update=space)
            for search in self.searches:
                search.grow(self.spec)
        return super().amend(spec, plan)

    # Handing out runs

    def suggest(self, request: SuggestRequest, key: str | None = None) -> Suggestions | int:
        """Lease up to `request.count` runs: those that trials wait for, then new trials'.

        If that needs a slow sampler, it returns a count instead. The driver then calls
        `propose(count)`, and asks again. A repeated `key` gets the same runs again.
        """
        if key and (again := self._handed_out_under(key)):
            return Suggestions(status="ok", trials=again)
        self.advance()
        handed: list[Suggestion] = []
        if self.status.state == "running":
            count, late = request.count, self.late
            waiting = (run for search in self.searches for run in search.due_runs(count, late))
            due = _wanted(waiting, request, count)
            if isinstance(new := self._new_trials(count - len(due), request), int):
                return new
            due += [run for trial in new for run in self._sampling.runs_for_next_rung(trial)]
            handed = self._lease(due[:count], request, key)
            likely = (run for search in self.searches for run in search.likely_runs())
            handed += self._lease(_wanted(likely, request, count - len(handed)), request, key)
            self.advance()
        return Suggestions(status="ok", trials=handed) if handed else self._no_run_for(request)

    def propose(self, count: int) -> None:
        """Run the slow sampler that `suggest` asked for. It changes nothing that is stored."""
        self._sampling.propose(count)

    def _new_trials(self, runs: int, request: SuggestRequest) -> list[Trial] | int:
        """Trials for so many runs, from the search that has fewest; or a count to propose."""
        if not runs or self.late:
            return []
        for search in sorted(self._open_to(request), key=lambda search: len(search.trials)):
            runs_of_each = next(iter(search.rungs.steps), len(search.folds))
            room = min(search.room_to_run() - len(search.queued), search.room_to_add())
            if search.exhausted or (wanted := int(min(math.ceil(runs / runs_of_each), room))) <= 0:
                continue
            self._sampling, sampler = search, search.sampler
            if sampler.quick and (wanted <= _QUICK_BATCH or not sampler.adaptive):
                search.propose(wanted)
            if (new := search.take_proposal(wanted)) is None:
                return wanted
            self.status.sampler = search.describe_sampler()
            if new:
                numbered = enumerate(new, len(search.trials))
                return [Trial(search.index, n, params, self.now) for n, params in numbered]
        return []

    def _open_to(self, request: SuggestRequest) -> list[AskTellSearch]:
        """The searches in which a client takes any trial."""
        return [search for search in self.searches if _last_trial(request, search.index) is None]

    def _lease(
        self, due: Iterable[DueRun], request: SuggestRequest, key: str | None
    ) -> list[Suggestion]:
        handed = []
        for trial, fold in due:
            search, run = self.searches[trial.search], leases.own_run(trial, fold)
            leases.grant(run, request, key, self.now)
            self._renew(run)
            search.judge(trial, self.now)
            handed.append(leases.suggestion(search, trial, run))
        return handed

    def _handed_out_under(self, key: str) -> list[Suggestion]:
        return [
            leases.suggestion(search, search.trials[number], run)
            for search in self.searches
            for number in sorted(search.asked.get(key, ()))
            for run in search.trials[number].runs or ()
            if run.asked_key == key and run.state != "queued"
        ]

    def _no_run_for(self, request: SuggestRequest) -> Suggestions:
        if self.status.state == "paused":
            return Suggestions(status="wait", reason="The study is paused.")
        if self.status.state != "running":
            return Suggestions(status="finished", reason=self.status.reason)
        running = sum(len(search.leased) for search in self.searches)
        return Suggestions(
            status="wait",
            reason=f"Waiting for {count_text(running, 'running trial')}.",
            nothing_left=not any(
                each.may_need_clients(self.late) for each in self._open_to(request)
            ),
        )

    # Taking reports and results

    def report(self, batch: Report) -> Verdicts:
        """Take in a batch whole, or refuse it and name the entry at fault."""
        effects = ReportEffects(self.searches, batch, self.now)
        if effects.space.spec is not self.spec:
            self.spec, self.has_new_spec = effects.space.spec, True
            for search in self.searches:
                search.grow(self.spec)
        for point in effects.steps.values():
            self.searches[point.search].save_step(point)
        for tail in effects.logs:
            self.searches[tail.search].changes.logs.append(tail)
        touched = {key[:2] for key in (*effects.steps, *effects.logs)}
        by_trial: dict[tuple[int, int], list[Reported]] = {}
        for each in effects.entries:
            by_trial.setdefault((each.trial.search, each.trial.number), []).append(each)
        for key, entries in by_trial.items():
            self._take(effects.trials[key], entries, key in touched)
        verdicts = [each.verdict() for each in effects.entries]
        for (entry, trial, run, attempt, _), verdict in zip(effects.entries, verdicts, strict=True):
            told_now = verdict.state == "pruned" and attempt not in (run.stopped or ())
            if told_now and (entry.step is not None or entry.pruned):
                run.stopped = [*(run.stopped or ()), attempt]
                self.searches[trial.search].save(trial)
        for index, verdict in effects.lost.items():
            verdicts.insert(index, verdict)
        self.advance()
        return Verdicts(results=verdicts)

    def _take(self, trial: Trial, entries: list[Reported], has_new_rows: bool) -> None:
        """Put a reported copy of a trial in the place of the known one."""
        search = self.searches[trial.search]
        changed = has_new_rows or trial != search.trials[trial.number]
        advanced: dict[int | None, tuple[Run, int]] = {}
        for entry, _, run, attempt, _ in entries:
            if entry.step is not None and (points := search.curve(trial.number, run.fold).points):
                if (last := points[-1]).step != run.step:
                    earlier = (p.step for p in reversed(points) if p.step < entry.step)
                    advanced.setdefault(run.fold, (run, next(earlier, -1)))
                if run.is_open or run.step != last.step:
                    run.step, run.partial_value = last.step, last.value
            if attempt != run.attempt or run.lease_seconds is None:
                continue
            if run.state == "queued" and (trial.state != "queued" or search.room_to_run() > 0):
                run.resume()  # its lease ran out, but nobody else has taken it
                changed = True
            if run.state == "running":
                self._renew(run)
                # Two servers could undo each other's renewals of runs that share a row.
                changed |= run.fold is not None
        if changed:
            search.judge(trial, self.now)
        else:
            search.load(trial)
            if trial.state == "running":
                search.changes.renewed[trial.number] = trial
        for run, after in advanced.values():
            if run.is_open and trial.is_open:
                search.judge_steps(trial, run, after, self.now)

    def add(self, batch: NewTrials, key: str | None = None) -> list[Trial]:
        """Add a batch to the final search whole, or refuse it. Results need no budget."""
        search = self.final
        numbers, new = trials_to_add(search, filled_in(search, batch), key, self.now)
        if any(trial.is_open for trial, _ in new):
            if self.status.state == "cancelled":
                raise Conflict(f"{self.name} was cancelled, so a queued trial would never run.")
            further = sum(trial.number >= len(search.trials) for trial, _ in new)
            if further > search.room_to_add() or self.late:
                raise Conflict(f"{self.name} has no budget left for these trials. Raise it first.")
        for trial, curve in new:
            search.save(trial)
            for step, value in curve.items():
                point = StepValue(FINAL, trial.number, trial.attempt, step, value, search.folds[0])
                search.save_step(point)
        self.advance()
        return [search.trials[number] for number in numbers]

    def result(self) -> Result:
        """The result, with as much as is known by now."""
        return answer.result(self.name, self.searches, self.late, self.status.state)

    # Time, and ending

    def advance(self) -> None:
        super().advance()
        seconds = self.spec.budget.seconds
        if seconds and self.status.state == "running" and not self.late:
            self._wake_by(self.now + min(seconds - self.status.elapsed, _CLOCK_SECONDS))

    @property
    def is_due(self) -> bool:
        """Whether a lease may have run out, so that `advance` will look at them all."""
        return self.status.wake_at is not None and self.status.wake_at <= self.now

    def _update_trials(self) -> None:
        """Queue again, or give up, the runs whose clients have gone silent or taken too long."""
        if not self.is_due:
            return
        self.status.wake_at = None
        for search in self.searches:
            search.judge_waiting(self.now)
            for trial in [search.trials[number] for number in sorted(search.leased)]:
                for run in trial.runs or ():
                    if run.state != "running":
                        continue
                    if (ends := leases.end_of(run, self.up_since)) > self.now:
                        self._wake_by(ends)
                        continue
                    log.warning(
                        "A lease ran out", extra={"study": self.name, "trial": trial.number}
                    )
                    leases.expire(run, self.spec.budget.run_seconds, self.now)
                    search.judge(trial, self.now)

    def _renew(self, run: Run) -> None:
        self._wake_by(leases.renew(run, self.spec.budget.run_seconds, self.now))

    def _wake_by(self, moment: float) -> None:
        if self.status.wake_at is None or moment < self.status.wake_at:
            self.status.wake_at = moment

    def _ending(self) -> Ending | None:
        """Once the searches have ended, their winners' runs must have too."""
        ending, final = super()._ending(), self.final
        if ending is None or ending.state != "complete":
            return ending
        if any(run.is_open for search in self.searches for run in search.winner_runs()):
            return None
        if why := final.why_none_is_feasible():
            ending = Ending("complete", f"{ending.reason} {why}")
        failed = final.failures
        if failed and (final.drew_everything or final.had_outage()):
            retry = f"`tenfold resume {self.name} --retry-failed` queues failed trials again."
            return Ending(
                "complete", f"{ending.reason} {count_text(failed, 'trial')} failed. {retry}"
            )
        return ending

    def _is_active(self) -> bool:
        """True even once the study has ended: a late or added result may give it more to do."""
        return self.status.state not in ("paused", "cancelled")

    def _runs_after_ending(self) -> bool:
        return any(search.leased for search in self.searches)

    def _no_winner(self, where: str) -> str:
        return f"No trial succeeded{where}."


def _last_trial(request: SuggestRequest, search: int) -> int | None:
    return request.last_trials[search] if search < len(request.last_trials) else None


def _wanted(runs: Iterable[DueRun], request: SuggestRequest, most: int) -> list[DueRun]:
    """The first runs that a client takes."""

    def is_wanted(run: DueRun) -> bool:
        last = _last_trial(request, (trial := run[0]).search)
        return last is None or trial.number <= last or trial.state == "complete"

    return list(islice(filter(is_wanted, runs), most))
