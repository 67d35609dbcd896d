"""Routes for Tenfold's own workers."""

import time
from typing import Annotated

from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from tenfold.admin import WorkerPage
from tenfold.jobs import Claim, Digest, Digests, Evidence, JobReceipt, JobReport, WorkerInfo
from tenfold_service.api.access import READ, WORKER
from tenfold_service.api.bodies import FILE_BODY, save_body
from tenfold_service.api.results import BINARY, FILE_REPLY
from tenfold_service.api.routing import StudyName, new_router, reply, service_of, wait_until
from tenfold_service.commands import leasing
from tenfold_service.queries import workers
from tenfold_service.queries.pages import PageQuery
from tenfold_service.storage.jobs import ID_PATTERN, study_of

router = new_router("Workers")

_DECLINED_SECONDS = 1.0

JobId = Annotated[str, Path(pattern=ID_PATTERN)]


@router.get("/workers", response_model=WorkerPage, openapi_extra=READ)
def list_workers(request: Request, query: Annotated[PageQuery, Query()]) -> Response:
    """List workers with their last heartbeats, and give the depth of the queue."""
    return reply(workers.list_workers(service_of(request).database, query))


@router.post("/workers", status_code=204, openapi_extra=WORKER)
async def greet_worker(request: Request, worker: WorkerInfo) -> None:
    """Say that a worker is alive."""
    service = service_of(request)
    await service.commits.run(leasing.record_heartbeats, service.database, request=worker)


@router.delete("/workers/{id}", status_code=204, openapi_extra=WORKER)
def dismiss_worker(request: Request, id: str) -> None:
    """Say that a worker has stopped."""
    leasing.remove_worker(service_of(request).database, id)


@router.post("/jobs/claim", response_model=Claim, openapi_extra=WORKER)
async def claim_next_job(
    request: Request,
    worker: WorkerInfo,
    wait: Annotated[float, Query(ge=0, le=10)] = 0,
) -> Response:
    """Lease the next job, waiting up to `wait` seconds for one. For workers without Redis."""
    service, claim, asked_at = service_of(request), Claim(), time.monotonic()

    async def claimed() -> bool:
        nonlocal claim
        claim = await run_in_threadpool(leasing.claim_next, service, worker)
        # The worker's code may have changed since it asked, so after a refusal it asks afresh.
        ask_again = claim.declined and time.monotonic() - asked_at > _DECLINED_SECONDS
        return claim.assignment is not None or ask_again

    await wait_until(request, service.signals.job_queued, wait, claimed)
    return reply(claim)


@router.post("/jobs/{id}/claim", response_model=Claim, openapi_extra=WORKER)
async def claim_job(request: Request, id: JobId, worker: WorkerInfo) -> Response:
    """Lease a job whose id came through Redis."""
    service = service_of(request)
    return reply(await service.commits.run(leasing.claim, service, request=(id, worker)))


@router.post("/jobs/{id}/results", response_model=JobReceipt, openapi_extra=WORKER)
async def report_job(request: Request, id: JobId, batch: JobReport) -> Response:
    """Post results and renew the lease. A unit's first result is the one that counts."""
    service = service_of(request)
    study = study_of(id), batch.study
    return reply(await service.commits.run(leasing.report, service, *study, request=(id, batch)))


@router.get("/jobs/{id}/evidence", response_model=Evidence, openapi_extra=WORKER)
def get_evidence(request: Request, id: JobId) -> Response:
    """The predictions that a job's estimate is made from."""
    return reply(leasing.evidence(service_of(request), id))


@router.get(
    "/files/{digest}", response_class=FileResponse, responses=FILE_REPLY, openapi_extra=WORKER
)
def download_file(request: Request, digest: Digest) -> Response:
    """The table or folds of a study that has work to do, by SHA-256."""
    return FileResponse(leasing.input_file(service_of(request), digest), media_type=BINARY)


@router.post("/files/unneeded", response_model=Digests, openapi_extra=WORKER)
def find_unneeded_files(request: Request, cached: Digests) -> Response:
    """Which of the files in a worker's cache have been deleted, so that it deletes them too."""
    return reply(Digests(digests=service_of(request).files.unneeded(cached.digests)))


@router.put("/studies/{name}/files/{digest}", status_code=204, openapi_extra=WORKER | FILE_BODY)
async def upload_model(request: Request, name: StudyName, digest: Digest) -> None:
    """Upload a fitted model, before posting the result that names it."""
    service = service_of(request)
    with service.files.draft() as draft:
        await save_body(request, draft)
        await run_in_threadpool(leasing.add_model, service, name, draft, digest)
