"""A cross-validated study's part of the queue of jobs in SQL."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, select

from tenfold.jobs import UnitKey, UnitResult
from tenfold_service.engine import CrossValidatedStudy
from tenfold_service.engine.cross_validation.bundling import PendingUnit, bundle
from tenfold_service.storage import jobs
from tenfold_service.storage.database import DatabaseStarted

_SPLIT_AFTER_LOSSES = 3
_GIVE_UP_AFTER_LOSSES = 10


class JobQueue:
    """A study's unfinished jobs, read under its lock.

    A study queues about one job for each worker and no more, so that in a first-in, first-out queue
    a small study takes turns with a huge one, and each job is sized by the latest measurements.
    """

    def __init__(self, study_id: int) -> None:
        self._study_id = study_id
        self._database_started: int | None = None
        self._keys: dict[str, list[UnitKey]] = {}
        self._losses: dict[str, int] = {}
        """For each job that awaits a worker: how often its lease has run out."""
        self._worker_errors: dict[str, str] = {}
        self._in_flight: set[UnitKey] = set()
        self.new: list[str] = []
        """Jobs made since `read`, for the scheduler to announce once they are committed."""

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def waiting(self) -> int:
        """How many jobs await a worker."""
        return len(self._losses)

    def read(self, connection: Connection) -> None:
        """Learn which jobs there are."""
        rows = jobs.of_study(connection, self._study_id)
        ids = {job for job, *_ in rows}
        self._forget(self._keys.keys() - ids)
        self._remember(jobs.units_of(connection, ids - self._keys.keys()))
        self._losses = {job: losses for job, queued, losses, _ in rows if queued}
        self._worker_errors = {job: trouble for job, _, _, trouble in rows if trouble}
        self.new = []

    def refill(self, connection: Connection, study: CrossValidatedStudy) -> None:
        """Delete the jobs that the study no longer wants, and queue its next ones."""
        if (state := study.status.state) != "running":
            # A pause lets the fits under way finish, so that their work is not lost.
            ids, refits = self._losses if state == "paused" else self._keys, set(study.final_units)
            self._remove(connection, [job for job in ids if refits.isdisjoint(self._keys[job])])
        depth = max(2, study.workers)
        if self.waiting <= depth // 2:  # only when half empty, to refill in batches
            self._add(connection, study, study.pending_units(self._in_flight), depth - self.waiting)
            if (idle := study.workers - len(self)) > 0:
                self._add(connection, study, study.likely_units(self._in_flight), idle)

    def isolate_lost_units(
        self, connection: Connection, done: Container[UnitKey]
    ) -> list[UnitResult]:
        """Split jobs whose workers keep vanishing, and fail the units that are given up on."""
        failures = []
        for job, losses in list(self._losses.items()):
            keys = [key for key in self._keys[job] if key not in done]
            trouble = self._worker_errors.get(job)
            if len(keys) > 1 and not trouble and losses >= _SPLIT_AFTER_LOSSES:
                units = jobs.units_of(connection, [job])[job]
                self._remove(connection, [job])
                self._insert(connection, [[u] for u in units if UnitKey(*u["key"]) in keys], losses)
            elif not keys or losses >= _GIVE_UP_AFTER_LOSSES:
                self._remove(connection, [job])
                # A worker in trouble is no fault of the candidate, so it stops the study instead.
                error = trouble or f"Its worker vanished {losses} times while running it."
                failures += [UnitResult(key=k, error=error, fatal=bool(trouble)) for k in keys]
        return failures

    def _add(
        self,
        connection: Connection,
        study: CrossValidatedStudy,
        units: Iterable[PendingUnit],
        most: int,
    ) -> None:
        bundles = bundle(units, most, max(1, study.workers))
        dumped = [[study.start(k).model_dump(exclude_defaults=True) for k in b] for b in bundles]
        self._insert(connection, dumped, losses=0)

    def _insert(self, connection: Connection, bundles: list[list[Any]], losses: int) -> None:
        if self._database_started is None:  # a study's copy does not outlive a restart
            self._database_started = connection.execute(select(DatabaseStarted())).scalar_one()
        new = {jobs.new_id(self._study_id, self._database_started): units for units in bundles}
        jobs.add(connection, self._study_id, new, losses)
        self._remember(new)
        self._losses |= dict.fromkeys(new, losses)
        self.new += new

    def _remove(self, connection: Connection, ids: list[str]) -> None:
        jobs.remove(connection, ids)
        self._forget(ids)

    def _remember(self, units_by_job: Mapping[str, list[Any]]) -> None:
        for job, units in units_by_job.items():
            self._keys[job] = [UnitKey(*unit["key"]) for unit in units]
            self._in_flight.update(self._keys[job])

    def _forget(self, ids: Iterable[str]) -> None:
        for job in ids:
            self._in_flight.difference_update(self._keys.pop(job))
            self._losses.pop(job, None)
