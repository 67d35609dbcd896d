"""The study loop, which every kind of study shares."""

import logging
from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from tenfold.errors import Conflict
from tenfold.formatting import count_text
from tenfold.plan import FINAL, Plan
from tenfold.spec import StudySpec
from tenfold.studies import StudyState
from tenfold.wire import canonical
from tenfold_service.engine.defaults import trial_budget
from tenfold_service.engine.records import Status
from tenfold_service.engine.search import Search

log = logging.getLogger(__name__)

S = TypeVar("S", bound=Search, covariant=True)

_CLOCK_SKEW_SECONDS = 60.0
"""How far apart the clocks of two servers may be without any time being counted twice."""

_AMENDABLE = {"budget", "curves", "description", "editors", "fit_timeout", "tags"}
"""The fields of a spec on which nothing that is derived from past trials depends."""


class Ending(NamedTuple):
    """The state in which a study ends, and why."""

    state: StudyState
    reason: str


class Study(ABC, Generic[S]):
    """One or more searches, with a state and a budget of time.

    A driver first gives it the time (`tick`), then results or commands, and calls `advance`.
    What must then be stored is `status`, and each search's `changes`.
    """

    needs_a_feasible_trial = True
    """It fails if a search ends without one."""

    def __init__(self, name: str, spec: StudySpec, searches: list[S]) -> None:
        self.name = name
        self.spec = spec
        self.searches = searches
        self.has_new_spec = False
        """Its space has grown, so `spec` must be stored too."""
        self.status = Status()
        self.now = self.up_since = 0.0
        self.workers = 0
        """How many of Tenfold's workers can take its units. The driver keeps this up to date."""

    @property
    def final(self) -> S:
        """The search whose winner is the study's answer. Only a nested study has others."""
        return self.searches[FINAL]

    def load_status(self, status: Status) -> None:
        """Take in the stored status."""
        self.status, self.final.exhausted = status, status.exhausted
        exhausted = set(status.exhausted_outer or ())
        for search in self.searches[1:]:
            search.exhausted = search.index in exhausted

    def amend(self, spec: StudySpec, plan: Plan | None) -> bool:
        """Take in a changed spec and keep the trials; False if it takes a new study to do so."""
        old, new = (each.model_dump(mode="json", exclude=_AMENDABLE) for each in (self.spec, spec))
        if canonical(old) != canonical(new):
            return False
        self.spec = spec
        for search in self.searches:
            search.spec, search.max_trials = spec, trial_budget(spec)
            search.take_proposal(0)  # one that was sized for the old budget is dropped
        return True

    def summarize(self) -> Status:
        """The status, with its summary of the final search brought up to date."""
        status, final = self.status, self.final
        status.counts = {state: count for state, count in final.counts.items() if count}
        status.exhausted = final.exhausted
        status.exhausted_outer = [s.index for s in self.searches[1:] if s.exhausted] or None
        best = final.best
        status.best_trial, status.best_value = (best.number, best.value) if best else (None, None)
        return status

    def tick(self, now: float, up_since: float = 0.0) -> None:
        """Set the time. Only time after `up_since`, when the driver was there, is spent."""
        self.now, self.up_since, status = now, up_since, self.status
        if (counted := status.running_since) is not None:
            if self._can_run():
                status.elapsed += max(0.0, now - max(counted, up_since))
            if not now < counted < now + _CLOCK_SKEW_SECONDS:
                status.running_since = now

    @property
    def late(self) -> bool:
        """Whether the budget of seconds is spent."""
        seconds = self.spec.budget.seconds
        return seconds is not None and self.status.elapsed >= seconds

    def advance(self) -> None:
        """Update the trials and the state for new results and the time. The study may end."""
        self._update_trials()
        if self._is_active():
            self._add_trials()
            self.move_to(*(self._ending() or ("running", None)))
        self.status.progress = self._progress()

    def pause(self) -> None:
        """Start nothing new. What is running may finish, and its results are kept."""
        if self.status.state not in ("running", "paused"):
            raise self._already_ended("paused")
        self.move_to("paused")

    def resume(self) -> None:
        """Go on after a pause or a failure. If a budget is still spent, it ends again."""
        if self.status.state == "cancelled":
            raise self._already_ended("resumed")
        if self.status.state != "complete":
            self.move_to("running")
            self.status.wake_at = 0.0

    def retry_failed(self) -> None:
        """Queue every failed trial again."""
        if self.status.state == "cancelled":
            raise self._already_ended("resumed")
        for search in self.searches:
            search.retry_failed()
        self.reopen()

    def reopen(self) -> None:
        """Look again for work, because the spec has changed."""
        if self.status.state == "cancelled":
            raise Conflict(f"{self.name} was cancelled, so only its description can change.")
        if self.status.state != "paused":
            self.move_to("running")
        self.status.wake_at = 0.0

    def cancel(self) -> None:
        """End for good, and keep the history."""
        if self.status.state in ("complete", "failed") and not self._runs_after_ending():
            raise self._already_ended("cancelled")
        self._update_trials()  # results that have arrived still count
        for search in self.searches:
            search.abandon_open_trials(self.now, "The study was cancelled.")
        self.move_to("cancelled", "It was cancelled.")

    def move_to(self, state: StudyState, reason: str | None = None) -> None:
        """Change the study's state."""
        status = self.status
        status.reason = reason
        if state != status.state:
            status.state = state
            status.running_since = self.now if state == "running" else None
            status.finished_at = None if state in ("running", "paused") else self.now
            # A failure's reason may quote cells of the table, which no log may hold.
            shown = None if state == "failed" else reason
            log.info("The study is %s", state, extra={"study": self.name, "reason": shown})

    @abstractmethod
    def _update_trials(self) -> None:
        """Move the trials on by what has arrived or fallen due."""

    @abstractmethod
    def _is_active(self) -> bool:
        """Whether `advance` may add trials and change the state."""

    @abstractmethod
    def _no_winner(self, where: str) -> str:
        """A sentence that says that every trial has failed. `where` names an outer fold."""

    def _can_run(self) -> bool:
        """Whether anything is there to run its trials."""
        return True

    def _runs_after_ending(self) -> bool:
        """Whether trials may still be running, although the study has ended."""
        return False

    def _add_trials(self) -> None:
        """Propose trials, if the study does so without being asked."""
        return

    def _ending(self) -> Ending | None:
        """How the study ends, if it is time."""
        for search in self.searches:
            if failure := self._failure(search):
                return Ending("failed", failure)
        if not all(search.is_closed(self.late) for search in self.searches):
            return None
        if reason := self.final.stopping.target_reason():
            return Ending("complete", reason)
        if self.final.drew_everything and not self.final.queued:
            return Ending("complete", "Every configuration has been tried.")
        if reason := self.final.stopping.plateau_reason():
            return Ending("complete", reason)
        if self.late:
            seconds = self.spec.budget.seconds
            return Ending("complete", f"The budget of {seconds:g} seconds is spent.")
        budget = self.final.max_trials
        return Ending(
            "complete", f"The budget of {budget:.0f} trial{'s' * (budget != 1)} is spent."
        )

    def _failure(self, search: Search) -> str | None:
        """Why this search makes the study fail, if it does."""
        while not search.leaders.numbers and search.is_closed(self.late):
            if self._has_too_many_failures(search) or not search.revive(self.late, self.now):
                break
        failed = search.counts["failed"]
        where = f" in outer fold {search.index - 1}" if search.index else ""
        if self._has_too_many_failures(search):
            allowed = self.spec.budget.failures
            fact = (
                f"{count_text(search.failures, 'trial')} failed, and budget.failures is {allowed}."
            )
        elif search.leaders.numbers or not search.is_closed(self.late):
            return None
        elif why := search.why_none_is_feasible(where):
            return why if self.needs_a_feasible_trial else None
        elif failed:
            fact = self._no_winner(where)
        else:
            return None
        return f"{fact} The commonest cause: {search.commonest_failure()}"

    def _has_too_many_failures(self, search: Search) -> bool:
        allowed = self.spec.budget.failures
        return allowed is not None and search.failures >= max(allowed, 1)

    def _progress(self) -> float | None:
        if self.status.state == "complete":
            return 1.0
        each = [1.0 if s.is_closed(self.late) else s.progress() for s in self.searches]
        shares = [] if None in each else [sum(filter(None, each)) / len(each)]
        if seconds := self.spec.budget.seconds:
            # Coarse, so that the mere passing of time seldom makes a new revision.
            shares.append(round(self.status.elapsed / seconds, 2))
        return round(min(max(shares), 0.99), 3) if shares else None

    def _already_ended(self, verb: str) -> Conflict:
        return Conflict(f"{self.name} has ended ({self.status.state}), so it cannot be {verb}.")
