"""What workers do: claim a job, post its results, and say that they are alive."""

import hashlib
import time
from pathlib import Path

from sqlalchemy import Connection

from tenfold.errors import InvalidInput, NotFound
from tenfold.jobs import (
    Assignment,
    Claim,
    Evidence,
    JobReceipt,
    JobReport,
    Unit,
    WorkerInfo,
)
from tenfold.plan import Plan
from tenfold_service.core import Service
from tenfold_service.storage import jobs, studies, units
from tenfold_service.storage.studies import AnyRow
from tenfold_service.studies.cross_validated.study import as_cross_validated
from tenfold_service.studies.datasets import release_files
from tenfold_service.studies.versions import differences


def claim(service: Service, job: str, worker: WorkerInfo) -> Claim:
    """Lease this job, if it is still to be had."""
    with service.database.write() as connection:
        offer = jobs.offer(connection, job)
        declined = offer is not None and bool(differences(offer.versions, worker.versions))
        assignment = _assign(service, connection, offer, worker) if offer else None
    if declined and offer and offer.queued:
        service.scheduler.announce([job])
        return Claim(declined=True)
    return _claimed(service, assignment)


def claim_next(service: Service, worker: WorkerInfo) -> Claim:
    """Lease the oldest queued job of the studies that this server keeps going."""
    with service.database.read() as connection:
        offers = jobs.offers(connection, worker.id)
    for offer in offers:
        if service.scheduler.keeps(offer.name) and not differences(offer.versions, worker.versions):
            with service.database.write() as connection:
                assignment = _assign(service, connection, offer, worker)
            if assignment:
                return _claimed(service, assignment)
    return Claim()


def _claimed(service: Service, assignment: Assignment | None) -> Claim:
    if assignment:
        service.scheduler.wake(assignment.study)  # to refill the queue
    return Claim(assignment=assignment)


def _assign(
    service: Service, connection: Connection, offer: AnyRow, worker: WorkerInfo
) -> Assignment | None:
    versions = offer.versions or studies.adopt_versions(connection, offer.study_id, worker.versions)
    if differences(versions, worker.versions):
        return None
    until = time.time() + service.settings.lease_seconds
    if (taken := jobs.take(connection, offer.id, worker.id, until)) is None:
        return None
    to_run = [Unit.model_validate(unit) for unit in taken]
    if offer.losses:
        finished = units.finished(connection, offer.study_id, [unit.key for unit in to_run])
        to_run = [unit for unit in to_run if unit.key not in finished]
    if not to_run:
        jobs.finish(connection, offer.id, worker.id)
        return None
    plan = Plan.model_validate(studies.get(connection, offer.name, "plan").plan)
    return Assignment(job=offer.id, study=offer.name, plan=plan, units=to_run)


def report(service: Service, job: str, batch: JobReport) -> JobReceipt:
    """Store results, however late, and renew or end the lease."""
    proceed = False
    with service.database.write() as connection:
        # By id, so that a late result never lands in a new study of the same name.
        study_id = jobs.study_of(job)
        if batch.results and (revision := studies.advance(connection, study_id, batch.study)):
            units.record(connection, study_id, revision, batch.worker, batch.results)
        if batch.done and batch.trouble:
            jobs.give_back(connection, job, batch.worker, batch.trouble)
        elif batch.done:
            jobs.finish(connection, job, batch.worker)
        else:
            until = time.time() + service.settings.lease_seconds
            proceed = jobs.renew(connection, job, batch.worker, until)
    if batch.results or batch.done:
        service.scheduler.wake(batch.study)
    return JobReceipt(proceed=proceed)


def evidence(service: Service, job: str) -> Evidence:
    """What the estimate in this job is made from."""
    with service.database.read() as connection:
        if (offer := jobs.offer(connection, job)) is None:
            raise NotFound("This job has ended.")
    with service.ledger.view(offer.name) as study, service.database.read() as connection:
        return as_cross_validated(study).evidence(connection)


def add_model(service: Service, name: str, draft: Path, digest: str) -> None:
    """Keep an uploaded model for as long as its study."""
    with draft.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            raise InvalidInput("The body does not have the SHA-256 in the path. Send it again.")
    try:
        with service.files.keeping(draft), service.database.write() as connection:
            study_id, _ = studies.status(connection, name, lock=True)
            studies.attach_file(connection, study_id, digest)
    except Exception:
        release_files(service, [digest])
        raise
