"""The driver that keeps a study of the engine in step with its rows in SQL."""

import time
from collections.abc import Iterable
from copy import copy
from typing import Any

from sqlalchemy import Connection

from tenfold.errors import Conflict
from tenfold.jobs import Evidence, KeptPredictions, Purpose, UnitKey
from tenfold.plan import Plan
from tenfold_service.engine import AnyStudy, AskTellStudy, CrossValidatedStudy
from tenfold_service.engine.records import Changes, Status
from tenfold_service.storage import events, jobs, studies, trial_scans, trials, units
from tenfold_service.storage.job_queue import JobQueue
from tenfold_service.storage.requirements import count_able
from tenfold_service.storage.studies import StudyHead, not_cross_validated

_ROUND_TRIP_SECONDS = 0.05
_SAMPLING_SECONDS = 0.05
_CLOCK = {"wake_at", "elapsed", "running_since"}
"""Columns that change with the mere passing of time, which makes no new revision."""


class StoredStudy:
    """A copy in memory of one stored study. It holds nothing that SQL cannot rebuild."""

    def __init__(self, head: StudyHead, engine: AnyStudy) -> None:
        """A copy with no history yet, of a study whose spec is at least as new as `head`."""
        self.id = head.id
        self.edition = head.edition
        self.database_started = head.database_started
        self.spec_revision = head.spec_revision
        self.revision = -1
        self.engine = engine
        self.jobs = JobQueue(head.id)
        self.columns: dict[str, Any] = {}
        """Further columns of the study's row, for `flush` to write."""
        self._stored = Status()
        self._workers_checked = 0, 0
        if isinstance(engine, CrossValidatedStudy):
            engine.round_trip_seconds = _ROUND_TRIP_SECONDS

    @property
    def ask_tell(self) -> AskTellStudy:
        """The engine, or Conflict if the study is of the other kind."""
        if not isinstance(self.engine, AskTellStudy):
            raise Conflict(
                f"{self.engine.name} is a cross-validated study, so Tenfold's workers run its "
                "trials. To run your own, create a study with a `space`."
            )
        return self.engine

    @property
    def cross_validated(self) -> CrossValidatedStudy:
        """The engine, or Conflict if the study is of the other kind."""
        if not isinstance(self.engine, CrossValidatedStudy):
            raise not_cross_validated(self.engine.name)
        return self.engine

    def is_earlier_state_of(self, head: StudyHead) -> bool:
        """Whether all that this copy holds is still stored, so that it can catch up."""
        return (
            (self.id, self.edition) == (head.id, head.edition)
            and self.database_started == head.database_started
            and self.revision <= head.revision  # unless the database was restored from a dump
        )

    def index_history(self) -> None:
        """Build an ask/tell study's indexes now, so that no transaction waits for them."""
        if isinstance(self.engine, AskTellStudy):
            for search in self.engine.searches:
                search.index_history()

    def catch_up(self, connection: Connection, head: StudyHead) -> None:
        """Give the engine what has been stored since this copy was last in step."""
        engine = self.engine
        if head.revision != self.revision:
            for trial in trials.changed_since(connection, self.id, self.revision):
                engine.searches[trial.search].load(trial)
            for point in trials.steps_since(connection, self.id, self.revision):
                engine.searches[point.search].load_step(point)
            if isinstance(engine, CrossValidatedStudy):
                engine.record(units.recorded_since(connection, self.id, self.revision))
        engine.load_status(copy(head.status))
        self.revision, self._stored = head.revision, head.status

    def tick(self, connection: Connection, now: float, up_since: float) -> None:
        """Give the engine the time, and what changes with no new revision: workers and leases."""
        if isinstance(self.engine, CrossValidatedStudy):
            self.engine.workers = self._count_workers(connection, self.engine.plan, now)
        self.engine.tick(now, up_since)
        self._read_leases(connection)

    def advance(self, connection: Connection) -> None:
        """Advance the engine and, for a cross-validated study, keep its jobs queued."""
        engine = self.engine
        if isinstance(engine, AskTellStudy):
            self.advance_if_ask_tell(connection)
            return
        self.jobs.read(connection)
        if failures := self.jobs.isolate_lost_units(connection, engine.done):
            units.record(connection, self.id, self.revision + 1, [(None, f) for f in failures])
            engine.record(units.recorded_since(connection, self.id, self.revision))
            self.columns["revision"] = self.revision + 1
        was_running = engine.status.state == "running"
        engine.advance()
        if was_running and engine.status.state == "complete":
            self.columns["result"] = engine.result().model_dump(mode="json")
        self.jobs.refill(connection, engine)
        if len(self.jobs):
            engine.status.wake_at = 0.0

    def advance_if_ask_tell(self, connection: Connection) -> None:
        """Advance a study for which that is cheap enough to do in a request."""
        if isinstance(self.engine, AskTellStudy):
            self._read_leases(connection)
            self.engine.advance()

    def invalidate(self) -> None:
        """Make every process read the study afresh, because rows were deleted."""
        self.columns["edition"] = self.edition + 1

    def run_samplers(self) -> bool:
        """Make slow proposals for a moment, with no database lock; whether there were any."""
        if not isinstance(self.engine, CrossValidatedStudy):
            return False
        until = time.monotonic() + _SAMPLING_SECONDS
        return self.engine.run_samplers(must_stop=lambda: time.monotonic() > until)

    def evidence(self, connection: Connection, key: UnitKey) -> Evidence:
        """What a cross-validated study's `select` or `estimate` unit is made from."""
        engine = self.cross_validated

        def read(purpose: Purpose, search: int) -> Iterable[KeptPredictions]:
            return units.predictions(connection, self.id, purpose, engine.plan.metric, search)

        return engine.evidence(read, key)

    @property
    def has_unstored_rows(self) -> bool:
        """Whether this copy is ahead of SQL in more than its status."""
        engine = self.engine
        return bool(self.columns) or engine.has_new_spec or any(s.changes for s in engine.searches)

    def flush(self, connection: Connection) -> None:
        """Write the engine's changes, under one new revision if history shows any of them."""
        status = self.engine.summarize()
        columns = {k: v for k, v in vars(status).items() if v != getattr(self._stored, k)}
        columns |= self.columns
        if self.engine.has_new_spec:
            columns["spec"] = self.engine.spec.model_dump(mode="json")
            columns["spec_revision"] = self.spec_revision = self.spec_revision + 1
            self.engine.has_new_spec = False
        changed = [search for search in self.engine.searches if search.changes]
        all_changes = [search.changes for search in changed]
        if columns.keys() - _CLOCK or any(c.added or c.changed or c.steps for c in all_changes):
            columns["revision"] = self.revision = self.revision + 1
        trials.renew_leases(connection, self.id, all_changes)
        writes = trials.writes_for(self.id, self.revision, all_changes)
        stored = (t for c in all_changes for t in (c.added | c.changed).values())
        metric = self.engine.plan.metric if isinstance(self.engine, CrossValidatedStudy) else None
        writes.append(trial_scans.metric_index(self.id, stored, metric))
        studies.save(connection, self.id, columns, writes)
        if "state" in columns and status.finished_at is not None:
            events.record(connection, "ended", self.id, status.finished_at)
        self._stored, self.columns = copy(status), {}
        for search in changed:
            search.changes = Changes()

    def _count_workers(self, connection: Connection, plan: Plan, now: float) -> int:
        """How many live workers can run the study. Checking hundreds is too slow for each step."""
        alive = jobs.count_alive(connection, now)
        if (checked := (alive, int(now))) != self._workers_checked or not self.engine.workers:
            self._workers_checked = checked
            return count_able(connection, self.id, plan, now)
        return self.engine.workers

    def _read_leases(self, connection: Connection) -> None:
        """Before any lease is let go, learn of the renewals that other servers have stored."""
        engine = self.engine
        if not isinstance(engine, AskTellStudy) or not engine.is_due or engine.spec.folds:
            return  # with folds, a renewal makes a new revision
        for search in (search for search in engine.searches if search.running):
            stored = trials.leases(connection, self.id, search.index, min(search.running))
            for number in search.running & stored.keys():
                for run in search.trials[number].runs or ():
                    run.lease_ends = max(stored[number], run.lease_ends or 0.0)
