"""Keeps a few of a study's jobs in the queue."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sqlalchemy import Connection

from tenfold.jobs import Unit, UnitKey, UnitResult
from tenfold_service.storage import jobs
from tenfold_service.storage.records import UnitOutcome
from tenfold_service.studies.cross_validated.bundling import Wanted, bundle

_SPLIT_AFTER_LOSSES = 3
_GIVE_UP_AFTER_LOSSES = 10


class Jobs:
    """A study's unfinished jobs, read under its lock.

    A study queues about one job for each worker and no more, so that in a first-in, first-out queue
    a small study takes turns with a huge one, and each job is sized by the latest measurements.
    """

    def __init__(self, study_id: int, outcomes: Mapping[UnitKey, UnitOutcome]) -> None:
        self._study_id = study_id
        self._outcomes = outcomes
        self._keys: dict[str, list[UnitKey]] = {}
        self._losses: dict[str, int] = {}
        """For each queued job."""
        self._troubles: dict[str, str] = {}
        self.in_flight: set[UnitKey] = set()
        self.new: list[str] = []
        """Jobs made since `read`, for the queue to announce once they are committed."""

    def __len__(self) -> int:
        return len(self._keys)

    def read(self, connection: Connection) -> None:
        """Learn which jobs there are."""
        rows = jobs.of_study(connection, self._study_id)
        unknown = jobs.units_of(connection, [row.id for row in rows if row.id not in self._keys])
        self._keys |= {job: [UnitKey(*u["key"]) for u in units] for job, units in unknown.items()}
        self._keys = {row.id: self._keys[row.id] for row in rows if row.id in self._keys}
        self._losses = {row.id: row.losses for row in rows if row.queued}
        self._troubles = {row.id: row.trouble for row in rows if row.trouble}
        self.in_flight = {key for keys in self._keys.values() for key in keys}
        self.new = []

    @property
    def queued(self) -> int:
        """How many await a worker."""
        return len(self._losses)

    def vacancies(self, workers: int) -> int:
        """How many jobs to add. The queue is refilled when half empty, to do so in batches."""
        depth = max(2, workers)
        return depth - self.queued if self.queued <= depth // 2 else 0

    def add(
        self,
        connection: Connection,
        wanted: Iterable[Wanted],
        count: int,
        workers: int,
        describe: Callable[[UnitKey], Unit],
    ) -> None:
        """Queue up to `count` jobs of the wanted units."""
        bundles = bundle(wanted, count, max(1, workers))
        units = [[describe(key).model_dump(exclude_defaults=True) for key in b] for b in bundles]
        self._insert(connection, units, losses=0)

    def drop(self, connection: Connection, *, running_too: bool, sparing: set[UnitKey]) -> None:
        """Delete jobs, but not those with one of the units to spare."""
        ids = self._keys if running_too else self._losses
        self._remove(connection, [job for job in ids if sparing.isdisjoint(self._keys[job])])

    def isolate_losers(self, connection: Connection) -> list[UnitResult]:
        """Split jobs whose workers keep vanishing; failures for single units that still do that."""
        failures = []
        for job, losses in list(self._losses.items()):
            keys = [key for key in self._keys[job] if key not in self._outcomes]
            trouble = self._troubles.get(job)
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

    def _insert(self, connection: Connection, bundles: list[list[Any]], losses: int) -> None:
        new = {jobs.new_id(self._study_id): units for units in bundles}
        jobs.add(connection, self._study_id, new, losses)
        for job, units in new.items():
            self._keys[job], self._losses[job] = [UnitKey(*u["key"]) for u in units], losses
            self.in_flight.update(self._keys[job])
            self.new.append(job)

    def _remove(self, connection: Connection, ids: list[str]) -> None:
        jobs.remove(connection, ids)
        for job in ids:
            self.in_flight.difference_update(self._keys.pop(job))
            self._losses.pop(job, None)
