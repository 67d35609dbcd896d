"""Routes that create, show and control studies. Only those that need the engine import it."""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from tenfold.spec import DeclaredBudget, StudySpec
from tenfold.studies import ResumeRequest, StudyChange, StudyInfo, StudyPage
from tenfold_service.api import examples
from tenfold_service.api.access import EDITOR, MEMBER, OWNER, READ
from tenfold_service.api.identity import SAME_STUDY, StudyId, meant_id
from tenfold_service.api.routing import (
    IdempotencyKey,
    StudyName,
    caller_of,
    new_router,
    reply,
    scoped_key,
    service_of,
    wait_until,
)
from tenfold_service.commands import controls
from tenfold_service.queries import history

router = new_router("Studies")
_CHANGES_STUDY: dict[str, Any] = {
    "response_model": StudyInfo,
    "dependencies": SAME_STUDY,
    "openapi_extra": EDITOR,
}


def _study(request: Request, name: str, status: int = 200) -> Response:
    service = service_of(request)
    study = history.get_study(service.database, name)
    if study.plan and study.state == "running" and service.redis and service.redis.trouble:
        waiting = "The server cannot use Redis, so no new job starts. Its log has the cause."
        study.notice = f"{waiting} {study.notice or ''}".rstrip()
    return reply(study, status)


@router.post(
    "/studies",
    response_model=StudyInfo,
    status_code=201,
    responses={200: {"model": StudyInfo, "description": "This very study exists already."}},
    openapi_extra=MEMBER,
)
def create_study(
    request: Request,
    spec: Annotated[StudySpec, examples.STUDY],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Create a study. Its name with another spec gets 409, with the difference."""
    from tenfold_service.commands import creating

    key, owner = scoped_key(request, idempotency_key), caller_of(request).name
    name, is_new = creating.create_study(service_of(request), spec, owner, key)
    return _study(request, name, 201 if is_new else 200)


@router.get("/studies", response_model=StudyPage, openapi_extra=READ)
def list_studies(request: Request, query: Annotated[history.StudyQuery, Query()]) -> Response:
    """List studies, by default the newest first."""
    return reply(history.list_studies(service_of(request).database, query))


@router.get("/studies/{name}", response_model=StudyInfo, openapi_extra=READ)
async def get_study(
    request: Request,
    name: StudyName,
    wait: Annotated[
        float, Query(ge=0, le=60, description="Seconds to wait for the study to stop running.")
    ] = 0,
) -> Response:
    """Show a study."""
    service = service_of(request)

    async def stopped() -> bool:
        return await run_in_threadpool(history.state_of, service.database, name) != "running"

    if wait:
        await wait_until(request, service.signals.study_stopped, wait, stopped)
    return await run_in_threadpool(_study, request, name)


@router.patch("/studies/{name}", **_CHANGES_STUDY)
def change_study(
    request: Request, name: StudyName, change: Annotated[StudyChange, examples.CHANGE]
) -> Response:
    """Change budgets, space, families, tags, editors or owner. With more to do, it reopens."""
    from tenfold_service.commands import changing

    changing.change_study(service_of(request), name, change, caller_of(request))
    return _study(request, name)


@router.put("/studies/{name}/declared-budget", **_CHANGES_STUDY)
def declare_budget(request: Request, name: StudyName, declared: DeclaredBudget) -> Response:
    """Apply the limits and settings that differ from those declared last time."""
    from tenfold_service.commands import declared_budget

    declared_budget.declare_budget(service_of(request), name, declared, caller_of(request))
    return _study(request, name)


@router.post("/studies/{name}/pause", **_CHANGES_STUDY)
def pause_study(request: Request, name: StudyName) -> Response:
    """Start nothing new. What is running may finish, and its results are kept."""
    controls.pause(service_of(request), name)
    return _study(request, name)


@router.post("/studies/{name}/resume", **_CHANGES_STUDY)
def resume_study(request: Request, name: StudyName, how: ResumeRequest | None = None) -> Response:
    """Go on after a pause, or try again what failed."""
    controls.resume(service_of(request), name, retry_failed=bool(how and how.retry_failed))
    return _study(request, name)


@router.post("/studies/{name}/cancel", **_CHANGES_STUDY)
def cancel_study(request: Request, name: StudyName) -> Response:
    """End a study for good and stop its fits. Its history stays."""
    controls.cancel(service_of(request), name)
    return _study(request, name)


@router.delete("/studies/{name}", status_code=204, openapi_extra=OWNER)
def delete_study(
    request: Request, name: StudyName, keep_dataset: bool = False, study_id: StudyId = None
) -> None:
    """Delete a study and its files, and its owner's dataset if no other study uses that."""
    meant = meant_id(request, name, study_id)
    controls.delete(service_of(request), name, keep_dataset=keep_dataset, study_id=meant)
