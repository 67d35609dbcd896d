"""Statements on jobs, their leases, and the workers that hold them."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    Connection,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    literal,
    or_,
    select,
    tuple_,
    update,
)

from tenfold.jobs import WorkerInfo
from tenfold_service.storage.bulk import Write, write_rows
from tenfold_service.storage.schema import jobs, storable, studies, study_files, units, workers
from tenfold_service.storage.studies import AnyRow

ID_PATTERN = r"^[0-9]{1,15}_[0-9a-f]{20}$"
ALIVE_SECONDS = 15.0
_REMEMBERED_SECONDS = 3600.0

Lease = tuple[str, str]
"""The ids of a job and of the worker that took it."""

_QUEUED = jobs.c.lease_ends.is_(None)
_LEASE = jobs.c.id, jobs.c.worker
_HELD = tuple_(*_LEASE).in_(bindparam("leases", expanding=True))
_INSERT = insert(jobs)
_RENEW = update(jobs).where(_HELD).returning(*_LEASE)
_FINISH = delete(jobs).where(_HELD)
_AMONG = jobs.c.id.in_(bindparam("jobs", expanding=True))
_TAKE = update(jobs).where(_AMONG, or_(_QUEUED, _HELD)).returning(*_LEASE, jobs.c.units)
_OF_STUDY = select(jobs.c.id, _QUEUED.label("queued"), jobs.c.losses, jobs.c.trouble).where(
    jobs.c.study_id == bindparam("study")
)
_OFFERS = select(
    jobs.c.id,
    jobs.c.study_id,
    _QUEUED.label("queued"),
    jobs.c.losses,
    studies.c.name,
    studies.c.versions,
    studies.c.fits,
).join(studies)
_OFFERS_BY_ID = _OFFERS.where(_AMONG)
# What the worker holds already comes first: it is asking again because a reply was lost.
_OPEN_TO = _OFFERS.where(or_(_QUEUED, jobs.c.worker == bindparam("holder"))).order_by(
    _QUEUED, jobs.c.position
)
_FIRST_OPEN_TO = _OPEN_TO.limit(1)
_ALIVE = select(func.count()).where(workers.c.seen_at > bindparam("since"))
_ALIVE_WORKERS = _ALIVE.with_only_columns(workers.c.versions, workers.c.import_errors)
_VERSIONS = select(studies.c.versions).where(studies.c.id == bindparam("study"))
_HAS_RESULTS = select(exists().where(units.c.study_id == bindparam("study")))


def new_id(study_id: int, database_started: int) -> str:
    """A job's id. Even once its row has gone, it names its study and the database's last start."""
    return f"{study_id}_{_mark(database_started)}{secrets.token_hex(7)}"


def _mark(database_started: int) -> str:
    return f"{database_started % 16**6:06x}"


def may_be_lost(connection: Connection, job: str, database_started: int) -> bool:
    """Whether a job is unknown, and dates from before a failover or restart of the database.

    Its trials may then have been lost too, and their numbers given to other configurations.
    """
    is_older = not job.partition("_")[2].startswith(_mark(database_started))
    return bool(database_started) and is_older and not find(connection, [job])


def study_of(job: str) -> int:
    """The id of the study that a job's id names."""
    return int(job.partition("_")[0])


def add(
    connection: Connection, study_id: int, units: Mapping[str, list[Any]], losses: int = 0
) -> None:
    """Queue jobs, given as each one's id and units."""
    if units:
        common = {"study_id": study_id, "losses": losses}
        connection.execute(_INSERT, [{**common, "id": id_, "units": u} for id_, u in units.items()])


def of_study(connection: Connection, study_id: int) -> Sequence[AnyRow]:
    """A study's jobs: `id`, `queued`, `losses` and `trouble`."""
    return connection.execute(_OF_STUDY, {"study": study_id}).all()


def units_of(connection: Connection, ids: Collection[str]) -> dict[str, list[Any]]:
    """Each job's units."""
    if not ids:
        return {}
    rows = connection.execute(select(jobs.c.id, jobs.c.units).where(jobs.c.id.in_(ids)))
    return {row.id: row.units for row in rows}


def find(connection: Connection, ids: Sequence[str]) -> dict[str, AnyRow]:
    """Those of the jobs that exist, each with its study's `name`, `versions` and `fits`."""
    return {row.id: row for row in connection.execute(_OFFERS_BY_ID, {"jobs": ids})}


def offers(connection: Connection, worker: str) -> Sequence[AnyRow]:
    """The jobs that a worker might take, in the order to try them."""
    return connection.execute(_OPEN_TO, {"holder": worker}).all()


def first_offer(connection: Connection, worker: str) -> AnyRow | None:
    """The first of `offers`, without reading the rest."""
    return connection.execute(_FIRST_OPEN_TO, {"holder": worker}).first()


def take(connection: Connection, asked: Sequence[Lease], until: float) -> dict[Lease, list[Any]]:
    """Lease each job to its holder, or else to the first to ask; each lease's units."""
    if not asked:
        return {}
    first = {job: literal(worker, jobs.c.worker.type) for job, worker in reversed(asked)}
    holder = case((_QUEUED, case(first, value=jobs.c.id)), else_=jobs.c.worker)
    statement = _TAKE.values(worker=holder, lease_ends=until, trouble=None)
    rows = connection.execute(statement, {"jobs": list(first), "leases": asked})
    taken = {(job, worker): units for job, worker, units in rows}
    return {lease: taken[_stored(lease)] for lease in asked if _stored(lease) in taken}


def renew(connection: Connection, leases: Sequence[Lease], until: float) -> set[Lease]:
    """Extend leases, even those that ran out; all but those whose job is gone or was taken."""
    if not leases:
        return set()
    rows = connection.execute(_RENEW, {"leases": leases, "lease_ends": until})
    renewed = {(job, worker) for job, worker in rows}
    return {lease for lease in leases if _stored(lease) in renewed}


def _stored(lease: Lease) -> Lease:
    job, worker = lease
    return job, storable(worker)


def finish(connection: Connection, leases: Sequence[Lease]) -> None:
    """Delete the jobs of these leases, but none that another worker took."""
    if leases:
        connection.execute(_FINISH, {"leases": leases})


def give_back(connection: Connection, job: str, worker: str, trouble: str) -> None:
    """End the lease of a worker that cannot run its job, which then counts as lost."""
    connection.execute(_RENEW, {"leases": [(job, worker)], "lease_ends": 0, "trouble": trouble})


def remove(connection: Connection, ids: Collection[str]) -> None:
    """Delete jobs. Their workers hear of it with their next heartbeat."""
    if ids:
        connection.execute(delete(jobs).where(jobs.c.id.in_(ids)))


def overdue(connection: Connection, now: float) -> Sequence[AnyRow]:
    """The `id` and `worker` of each job whose lease has run out."""
    return connection.execute(select(jobs.c.id, jobs.c.worker).where(jobs.c.lease_ends < now)).all()


def expire(connection: Connection, job: str, now: float) -> bool:
    """Queue a job again if its lease is still overdue."""
    statement = update(jobs).where(jobs.c.id == job, jobs.c.lease_ends < now)
    result = connection.execute(statement.values(lease_ends=None, losses=jobs.c.losses + 1))
    return result.rowcount > 0


def queued(connection: Connection) -> Sequence[str]:
    """The ids of all queued jobs, oldest first."""
    return connection.scalars(select(jobs.c.id).where(_QUEUED).order_by(jobs.c.position)).all()


def busy_studies_with_file(connection: Connection, digest: str) -> Sequence[int]:
    """The ids of the studies that have a job, and this file as their table or among their own."""
    owners = select(study_files.c.study_id).where(study_files.c.digest == digest)
    query = select(studies.c.id).where(
        or_(studies.c.dataset_id == digest, studies.c.id.in_(owners)),
        studies.c.id.in_(select(jobs.c.study_id)),
    )
    return connection.scalars(query).all()


def depth(connection: Connection) -> tuple[int, int]:
    """How many jobs are queued, and how many are running."""
    total, running = connection.execute(select(func.count(), func.count(jobs.c.lease_ends))).one()
    return total - running, running


def running(connection: Connection) -> dict[str, tuple[str, str]]:
    """Each busy worker's job and study."""
    query = select(jobs.c.worker, jobs.c.id, studies.c.name).join(studies).where(~_QUEUED)
    return {worker: (job, study) for worker, job, study in connection.execute(query)}


def record_heartbeats(connection: Connection, alive: Sequence[WorkerInfo], now: float) -> None:
    """Note that these workers are alive."""
    # In one order, so that two servers that hear from the same workers do not deadlock.
    rows = [vars(each) | {"seen_at": now} for each in sorted(alive, key=lambda each: each.id)]
    write_rows(connection, [Write(workers, rows)])


def remove_worker(connection: Connection, worker: str) -> None:
    """Forget a worker that has stopped, and end the leases that it still holds."""
    connection.execute(delete(workers).where(workers.c.id == worker))
    connection.execute(update(jobs).where(jobs.c.worker == worker, ~_QUEUED).values(lease_ends=0))


def forget_dead_workers(connection: Connection, now: float) -> None:
    """Drop workers that have long been silent."""
    connection.execute(delete(workers).where(workers.c.seen_at < now - _REMEMBERED_SECONDS))


def count_alive(connection: Connection, now: float) -> int:
    """How many workers are alive."""
    return int(connection.execute(_ALIVE, {"since": now - ALIVE_SECONDS}).scalar_one())


def alive(connection: Connection, now: float) -> Sequence[AnyRow]:
    """The `versions` and `import_errors` of each live worker."""
    return connection.execute(_ALIVE_WORKERS, {"since": now - ALIVE_SECONDS}).all()


def versions_of(connection: Connection, study_id: int) -> dict[str, str] | None:
    """The library versions and code hashes that a study keeps to."""
    versions: dict[str, str] | None = connection.scalar(_VERSIONS, {"study": study_id})
    return versions


def lock_versions(connection: Connection, study_id: int) -> dict[str, str] | None:
    """As `versions_of`, and keep other writers out of the study until the transaction ends."""
    locking = _VERSIONS.with_for_update(key_share=True)
    versions: dict[str, str] | None = connection.scalar(locking, {"study": study_id})
    return versions


def has_results(connection: Connection, study_id: int) -> bool:
    """Whether any unit of a study has a result."""
    return bool(connection.scalar(_HAS_RESULTS, {"study": study_id}))


def forget_unused_versions(connection: Connection, study_id: int) -> None:
    """Clear a locked study's versions if it has no result, and no worker may yet post one."""
    taken = exists().where(jobs.c.study_id == study_id, jobs.c.worker.is_not(None))
    if not connection.scalar(select(taken)) and not has_results(connection, study_id):
        connection.execute(update(studies).where(studies.c.id == study_id).values(versions=None))
