"""What workers do: claim a job, post its results, and say that they are alive."""

import time
from collections.abc import Hashable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from tenfold.errors import InvalidInput, NotFound
from tenfold.jobs import (
    UNITS,
    Assignment,
    Claim,
    Evidence,
    JobReceipt,
    JobReport,
    UnitKey,
    WorkerInfo,
)
from tenfold.wire import canonical
from tenfold_ml.compatibility import Versions, obstacles, versions_after
from tenfold_service.core import Service
from tenfold_service.queueing.signals import Signal
from tenfold_service.storage import jobs, studies, units
from tenfold_service.storage.database import Database
from tenfold_service.storage.disk import is_intact
from tenfold_service.storage.requirements import (
    Requirements,
    admit_worker,
    count_able,
    requirements,
)
from tenfold_service.storage.studies import AnyRow


class _Terms(NamedTuple):
    """What a study asks of a worker: its needs, and the versions that it keeps to."""

    needs: Requirements
    versions: Versions | None
    """None if this worker cannot run the study."""


def claim(service: Service, claims: Sequence[tuple[str, WorkerInfo]]) -> list[Claim]:
    """Lease each job to its worker, if it is still to be had and that worker can run it."""
    answers = [Claim() for _ in claims]
    for_others = []
    with service.database.write() as connection:
        found = jobs.find(connection, [job for job, _ in claims])
        offered = [
            (found[job], worker, answer)
            for (job, worker), answer in zip(claims, answers, strict=True)
            if job in found
        ]
        # Studies are locked in one order, and before any job, so that no two writers deadlock.
        offered.sort(key=lambda each: each[0].study_id)
        admitted, known = [], dict[Hashable, _Terms | None]()
        for offer, worker, answer in offered:
            kind = offer.study_id, canonical([worker.versions, worker.import_errors])
            if kind not in known:
                known[kind] = _admit(connection, offer, worker)
            if (terms := known[kind]) and terms.versions is not None:
                admitted.append((offer, terms, worker.id, answer))
            elif terms and offer.queued:
                answer.declined = True
                # If no worker can run it, it can wait until Redis is next refilled from SQL.
                if count_able(connection, offer.study_id, terms.needs.plan, time.time()):
                    for_others.append(offer.id)
        _lease(service, connection, admitted)
    service.scheduler.announce(for_others)
    for study in {answer.assignment.study for answer in answers if answer.assignment}:
        service.scheduler.wake(study)  # to refill the queue
    return answers


def claim_next(service: Service, worker: WorkerInfo) -> Claim:
    """Lease the oldest job that this worker can run, of the studies that this server schedules."""
    answer = _next(service, worker)
    if answer.assignment:
        service.scheduler.wake(answer.assignment.study)
    return answer


def _next(service: Service, worker: WorkerInfo) -> Claim:
    with service.database.read() as connection:
        offers = [o for o in jobs.offers(connection, worker.id) if service.scheduler.keeps(o.name)]
    declined: dict[int, str] = {}  # by study, the newest job that this worker cannot run
    for offer in offers:
        if offer.study_id in declined:
            declined[offer.study_id] = offer.id
            continue
        with service.database.write() as connection:
            answer = _take_offer(service, connection, offer, worker)
        if answer.assignment:
            return answer
        if answer.declined:
            declined[offer.study_id] = offer.id
    for job_id in declined.values():
        _wake_all_once(service.signals.job_queued, job_id)
    return Claim(declined=bool(declined))


def _next_of_locked_study(
    service: Service, connection: Connection, study_id: int, worker: WorkerInfo
) -> Assignment | None:
    """Lease the job that is first in line, if it is of the study that this transaction holds."""
    first = jobs.first_offer(connection, worker.id)
    if first and first.study_id == study_id and service.scheduler.keeps(first.name):
        return _take_offer(service, connection, first, worker).assignment
    return None


def _take_offer(
    service: Service, connection: Connection, offer: AnyRow, worker: WorkerInfo
) -> Claim:
    terms = _admit(connection, offer, worker)
    answer = Claim(declined=terms is not None and terms.versions is None)
    if terms and not answer.declined:
        _lease(service, connection, [(offer, terms, worker.id, answer)])
    return answer


@lru_cache(maxsize=256)
def _wake_all_once(job_queued: Signal, job: str) -> None:
    """Wake every waiting worker, once for each job that the first one to wake could not run."""
    job_queued.notify()


def _admit(connection: Connection, offer: AnyRow, worker: WorkerInfo) -> _Terms | None:
    """The terms of the offer's study for this worker; None if the study has been deleted."""
    if (needs := requirements(connection, offer.study_id)) is None:
        return None
    versions: Versions = offer.versions or {}
    if obstacles(needs.modules, versions, worker):
        return _Terms(needs, None)
    # Until a study has a result its versions may be cleared, so they are read under its lock.
    if not offer.fits or versions_after(needs.modules, versions, worker.versions) != versions:
        versions = admit_worker(connection, offer.study_id, needs.modules, worker)
    return _Terms(needs, None if obstacles(needs.modules, versions, worker) else versions)


def _lease(
    service: Service, connection: Connection, admitted: Sequence[tuple[AnyRow, _Terms, str, Claim]]
) -> None:
    """Lease each offer to its worker if it is still to be had, and put it in the answer."""
    until = time.time() + service.settings.lease_seconds
    taken = jobs.take(connection, [(offer.id, worker) for offer, _, worker, _ in admitted], until)
    for offer, (needs, versions), worker, answer in admitted:
        if (offer.id, worker) not in taken:
            continue
        to_run = UNITS.validate_python(taken[offer.id, worker])
        if offer.losses:
            finished = units.finished(connection, offer.study_id, [unit.key for unit in to_run])
            to_run = [unit for unit in to_run if unit.key not in finished]
        if not to_run:
            jobs.finish(connection, [(offer.id, worker)])
            continue
        answer.assignment = Assignment(
            job=offer.id,
            study=offer.name,
            plan=needs.plan,
            versions=dict(versions or {}),
            units=to_run,
        )


def report(
    service: Service, study_id: int, name: str, reports: Sequence[tuple[str, JobReport]]
) -> list[JobReceipt]:
    """Store the results of a study's jobs, however late, and renew or end each lease.

    The study is known by id too, so that a late result never lands in a new one of its name.
    """
    has_results = any(batch.results for _, batch in reports)
    until = time.time() + service.settings.lease_seconds
    with service.database.write() as connection:
        if has_results:
            _record(connection, study_id, name, reports)
        # A worker that took the first job and could not run it must not leave its versions behind.
        all_empty = not has_results and any(batch.done for _, batch in reports)
        if unused := all_empty and not jobs.has_results(connection, study_id):
            jobs.lock_versions(connection, study_id)
        receipts = _update_leases(connection, reports, until)
        if unused:
            jobs.forget_unused_versions(connection, study_id)
        asking = [
            (batch.next_for, receipt)
            for (_, batch), receipt in zip(reports, receipts, strict=True)
            if batch.done and batch.next_for
        ]
        if has_results:  # the study is locked, so its next job needs no commit of its own
            for worker, receipt in asking:
                receipt.assignment = _next_of_locked_study(service, connection, study_id, worker)
    changed = {name} if has_results or any(batch.done for _, batch in reports) else set()
    # Before the study is stepped, so that no worker waits for that or for the sampler.
    for worker, receipt in asking:
        if not receipt.assignment and (following := _next(service, worker).assignment):
            receipt.assignment = following
            changed.add(following.study)
    for study in changed:
        service.scheduler.wake(study)
    return receipts


def _update_leases(
    connection: Connection, reports: Sequence[tuple[str, JobReport]], until: float
) -> list[JobReceipt]:
    """End the leases of the jobs that are done, and renew the others."""
    finished: list[jobs.Lease] = []
    running: list[jobs.Lease] = []
    for job, batch in reports:
        if batch.done and batch.trouble:
            jobs.give_back(connection, job, batch.worker, batch.trouble)
        else:
            (finished if batch.done else running).append((job, batch.worker))
    jobs.finish(connection, finished)
    renewed = jobs.renew(connection, running, until)
    return [
        JobReceipt(proceed=not batch.done and (job, batch.worker) in renewed)
        for job, batch in reports
    ]


def _record(
    connection: Connection, study_id: int, name: str, reports: Sequence[tuple[str, JobReport]]
) -> None:
    if head := studies.bump_revision(connection, study_id, name):
        results = [
            (batch.worker, result)
            for job, batch in reports
            if not jobs.may_be_lost(connection, job, head.database_started)
            for result in batch.results
        ]
        if results:
            units.record(connection, study_id, head.revision, results)


def evidence(service: Service, job: str) -> Evidence:
    """What this job's selection or estimate is made from. Such a unit has a job to itself."""
    with service.database.read() as connection:
        if (offer := jobs.find(connection, [job]).get(job)) is None:
            raise NotFound("This job has ended.")
        if not (listed := jobs.units_of(connection, [job]).get(job)):
            raise NotFound("This job has ended.")
    with service.studies.view(offer.name) as study, service.database.read() as connection:
        return study.evidence(connection, UnitKey(*listed[0]["key"]))


def input_file(service: Service, digest: str) -> Path:
    """The table or folds of a study that has a job. Any other file is NotFound."""
    with service.database.read() as connection:
        for study_id in jobs.busy_studies_with_file(connection, digest):
            needs = requirements(connection, study_id)
            if needs and digest in (needs.plan.table_file, needs.plan.folds_file):
                return service.files.path(digest)
    raise NotFound("No study with work to do has this table or these folds.")


def add_model(service: Service, name: str, draft: Path, digest: str) -> None:
    """Keep an uploaded model for as long as its study."""
    if not is_intact(draft, digest):
        raise InvalidInput("The body does not have the SHA-256 in the path. Send it again.")
    try:
        with service.files.keeping(draft), service.database.write() as connection:
            study_id = studies.head(connection, name, lock=True).id
            studies.attach_file(connection, study_id, digest)
    except Exception:
        service.files.collect()
        raise


def record_heartbeats(database: Database, workers: Sequence[WorkerInfo]) -> list[None]:
    """Note that these workers are alive. Each gets an empty reply."""
    with database.write() as connection:
        jobs.record_heartbeats(connection, workers, time.time())
    return [None] * len(workers)


def remove_worker(database: Database, worker: str) -> None:
    """Forget a worker that has stopped. Any job that it holds is queued again."""
    with database.write() as connection:
        jobs.remove_worker(connection, worker)
