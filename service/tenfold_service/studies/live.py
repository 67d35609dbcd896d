"""A study as one process knows it: a copy of its rows, and the changes about to be stored."""

import logging
from abc import ABC, abstractmethod
from copy import copy
from typing import Any

from sqlalchemy import Connection

from tenfold.space import Space
from tenfold.spec import PrunerSpec, StudySpec
from tenfold.studies import StudyState
from tenfold.wire import Params
from tenfold_service.samplers import Sampler
from tenfold_service.storage import studies, trials
from tenfold_service.storage.records import Status, StepValue, Trial
from tenfold_service.studies.search import Search

log = logging.getLogger(__name__)

Ending = tuple[StudyState, str]


class LiveStudy(ABC):
    """Holds nothing that SQL cannot rebuild. Only the Ledger makes one or stores its changes."""

    space: Space
    """As the sampler sees it."""

    def __init__(self, study_id: int, name: str, spec: StudySpec, searches: int) -> None:
        self.id = study_id
        self.name = name
        self.spec = spec
        self.searches = [
            Search(index, spec.maximizes, self.make_sampler, self.to_sampler, self.price)
            for index in range(searches)
        ]
        self.edition = 0
        """The edition of the spec that this copy was made from."""
        self.status = Status(running_since=None, sampler="", revision=-1)
        self._stored = self.status
        self._columns: dict[str, Any] = {}
        self._added: dict[tuple[int, int], Trial] = {}
        self._changed: dict[tuple[int, int], Trial] = {}
        self._renewed: dict[int, Trial] = {}
        self._steps: list[StepValue] = []

    @abstractmethod
    def make_sampler(self, search: int) -> Sampler:
        """A new sampler for this search."""

    @abstractmethod
    def settle(self, connection: Connection, now: float) -> None:
        """Draw the consequences of whatever has changed or fallen due."""

    def to_sampler(self, params: Params) -> Params:
        """A trial's parameters as a configuration of `space`."""
        return params

    def price(self, trial: Trial) -> float | None:
        """The seconds that an ended trial takes in full, if the sampler should weigh them."""
        return None

    @property
    def final(self) -> Search:
        """The search on all rows, which is an ask/tell study's only one."""
        return self.searches[0]

    def catch_up(self, connection: Connection, status: Status) -> None:
        """Read what has been stored since this copy was last in step."""
        if status.revision != self.status.revision:
            self._read_since(connection, self.status.revision)
        self.status, self._stored = status, copy(status)

    def _read_since(self, connection: Connection, revision: int) -> None:
        for trial in trials.changed_since(connection, self.id, revision):
            self._put(trial)
        for point in trials.steps_since(connection, self.id, revision):
            self.searches[point.search].put_step(point)

    def _put(self, trial: Trial) -> None:
        self.searches[trial.search].put(trial)

    def save(self, trial: Trial) -> None:
        """Stage a new or changed trial."""
        key = trial.search, trial.number
        is_new = key in self._added or trial.number == len(self.searches[trial.search].trials)
        (self._added if is_new else self._changed)[key] = trial
        trial.revision = self.status.revision + 1
        self._put(trial)

    def save_lease(self, trial: Trial) -> None:
        """Stage a trial of which only the lease has changed."""
        self._renewed[trial.number] = trial

    def save_step(self, point: StepValue) -> None:
        """Stage a new point of a curve."""
        self._steps.append(point)
        self.searches[point.search].put_step(point)

    def save_columns(self, **columns: Any) -> None:
        """Stage columns of the study's row that are not part of its status."""
        self._columns.update(columns)

    @property
    def has_staged_rows(self) -> bool:
        """Whether this copy is ahead of SQL in more than its status."""
        return bool(self._added or self._changed or self._steps or self._columns or self._renewed)

    def flush(self, connection: Connection) -> None:
        """Write what is staged, under one new revision if history shows any of it."""
        status = self.status
        status.counts = {state: count for state, count in self.final.counts.items() if count}
        if best := self.final.best:
            status.best_trial, status.best_value = best.number, best.value
        changes = {k: v for k, v in vars(status).items() if v != getattr(self._stored, k)}
        changes |= self._columns
        if self._added or self._changed or self._steps or changes.keys() - {"wake_at"}:
            changes["revision"] = status.revision = status.revision + 1
        trials.add(connection, self.id, self._added.values())
        trials.renew(connection, self.id, self._renewed.values())
        trials.save(connection, self.id, self._changed.values())
        trials.add_steps(connection, self.id, status.revision, self._steps)
        if changes:
            studies.save(connection, self.id, changes)
        self._stored = copy(status)
        self._added, self._changed, self._renewed, self._steps, self._columns = {}, {}, {}, [], {}

    def move_to(self, state: StudyState, now: float, reason: str | None = None) -> None:
        """Change the study's state. Its clock runs only while it does."""
        status = self.status
        status.reason = reason
        if state == status.state:
            return
        status.elapsed = self.elapsed(now)
        status.running_since = now if state == "running" else None
        status.finished_at = None if state in ("running", "paused") else now
        status.state = state
        log.info("The study is %s", state, extra={"study": self.name, "reason": reason})

    def elapsed(self, now: float) -> float:
        """Seconds spent running."""
        since = self.status.running_since
        return self.status.elapsed + (0.0 if since is None else now - since)

    def time_is_up(self, now: float) -> bool:
        """Whether the budget of seconds is spent."""
        seconds = self.spec.budget.seconds
        return seconds is not None and self.elapsed(now) >= seconds

    def too_many_failures(self, search: Search) -> Ending | None:
        """How the study ends, if this search has spent the budget of failures."""
        allowed, failed = self.spec.budget.failures, search.counts["failed"]
        if allowed is None or failed < max(allowed, 1):
            return None
        return "failed", (
            f"{failed} trials failed, and budget.failures is {allowed}. "
            f"The commonest cause: {search.commonest_failure()}"
        )

    def stop_open_trials(self, now: float, reason: str) -> None:
        """End every trial that is queued or running."""
        for search in self.searches:
            for number in sorted(search.queued | search.running):
                trial = search.trials[number]
                trial.end("pruned", now, reason)
                trial.abandoned = True
                self.save(trial)


def default_pruner(spec: StudySpec) -> PrunerSpec:
    """The study's pruner, or the one that goes with its kind and sampler."""
    if spec.pruner is not None:
        return spec.pruner
    if spec.data is None or spec.sampler.type == "grid":
        return PrunerSpec(type="none")
    return PrunerSpec(type="hyperband" if spec.sampler.type == "bohb" else "halving")
