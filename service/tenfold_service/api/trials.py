"""Routes of the suggest/report protocol, and of trial history."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from tenfold import limits
from tenfold.trials import (
    AddedTrials,
    NewTrials,
    Report,
    Suggestions,
    SuggestRequest,
    TrialDetail,
    TrialPage,
    TrialState,
    Verdicts,
    VoidRequest,
)
from tenfold_service.api import examples
from tenfold_service.api.access import EDITOR, READ, TRAINER
from tenfold_service.api.identity import SAME_STUDY, StudyId, meant_id
from tenfold_service.api.routing import (
    IdempotencyKey,
    StudyName,
    new_router,
    redactor_for,
    reply,
    scoped_key,
    service_of,
)
from tenfold_service.queries import history, results
from tenfold_service.storage.studies import require_id

if TYPE_CHECKING:  # the engine is slow to import, and reading history does not need it
    from tenfold_service.engine import AskTellStudy
    from tenfold_service.storage.stored_study import StoredStudy

router = new_router("Trials")

T = TypeVar("T")
SearchNumber = Annotated[
    int, Query(ge=0, le=limits.COUNT, description="0, or k + 1 for the search in outer fold k.")
]
_CSV, _PARQUET = "text/csv", "application/vnd.apache.parquet"


async def _edit(
    request: Request, name: str, study_id: int | None, operation: Callable[["AskTellStudy"], T]
) -> T:
    service, meant = service_of(request), meant_id(request, name, study_id)

    # The id is checked in the operation's own transaction, where that costs no query.
    def checked(study: "StoredStudy") -> T:
        require_id(name, study.id, meant)
        return operation(study.ask_tell)

    outcome: T = await service.commits.run(service.studies.edit_batch, name, request=checked)
    return outcome


@router.post("/studies/{name}/suggest", response_model=Suggestions, openapi_extra=TRAINER)
async def suggest(
    request: Request,
    name: StudyName,
    ask: Annotated[SuggestRequest | None, examples.SUGGEST] = None,
    idempotency_key: IdempotencyKey = None,
    study_id: StudyId = None,
) -> Response:
    """Lease trials to run. There may be fewer than `count`."""
    ask = ask or SuggestRequest()
    key = scoped_key(request, idempotency_key, ask.worker)
    outcome = await _edit(request, name, study_id, lambda study: study.suggest(ask, key))
    if not isinstance(outcome, Suggestions):
        from tenfold_service.commands import ask_tell

        studies = service_of(request).studies
        outcome = await run_in_threadpool(ask_tell.suggest_slowly, studies, name, ask, key)
    return reply(outcome)


@router.post("/studies/{name}/report", response_model=Verdicts, openapi_extra=TRAINER)
async def report(
    request: Request,
    name: StudyName,
    batch: Annotated[Report, examples.REPORT],
    study_id: StudyId = None,
) -> Response:
    """Report values, progress or failures. Sent again it counts once; a conflict gets 409."""
    return reply(await _edit(request, name, study_id, lambda s: s.report(batch)))


@router.post(
    "/studies/{name}/trials",
    response_model=AddedTrials,
    dependencies=SAME_STUDY,
    openapi_extra=EDITOR,
)
def add_trials(
    request: Request,
    name: StudyName,
    batch: Annotated[NewTrials, examples.NEW_TRIALS],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Queue parameters to be handed out next, or add results obtained elsewhere."""
    key = scoped_key(request, idempotency_key)
    from tenfold_service.commands import ask_tell

    return reply(ask_tell.add_trials(service_of(request).studies, name, batch, key))


@router.get("/studies/{name}/trials", response_model=TrialPage, openapi_extra=READ)
def list_trials(
    request: Request, name: StudyName, query: Annotated[history.TrialQuery, Query()]
) -> Response:
    """List trials; in a nested study, by default those of the final search."""
    return reply(history.list_trials(service_of(request).database, name, query))


@router.get("/studies/{name}/trials/{number}", response_model=TrialDetail, openapi_extra=READ)
def get_trial(
    request: Request,
    name: StudyName,
    number: Annotated[int, Path(ge=0, le=limits.COUNT)],
    search: SearchNumber = 0,
) -> Response:
    """Show one trial, with its curve."""
    return reply(history.get_trial(service_of(request).database, name, search, number))


@router.post(
    "/studies/{name}/trials/{number}/void",
    response_model=TrialDetail,
    dependencies=SAME_STUDY,
    openapi_extra=EDITOR,
)
def void_trial(
    request: Request,
    name: StudyName,
    number: Annotated[int, Path(ge=0, le=limits.COUNT)],
    void: Annotated[VoidRequest, examples.VOID],
    search: SearchNumber = 0,
) -> Response:
    """Withdraw an ended trial's result, for good. The study's answer is worked out again."""
    from tenfold_service.commands import voiding

    voiding.void_trial(service_of(request), name, search, number, void.reason)
    return get_trial(request, name, number, search)


@router.get(
    "/studies/{name}/export",
    response_class=Response,
    responses={200: {"content": {_CSV: {}, _PARQUET: {}}}},
    openapi_extra=READ,
)
def export_trials(
    request: Request,
    name: StudyName,
    format: Literal["csv", "parquet"] = "csv",
    search: SearchNumber = 0,
    state: Annotated[list[TrialState] | None, Query(description="By default, all.")] = None,
) -> Response:
    """The trials as one table. In CSV, text that would be a formula has a leading apostrophe."""
    from tenfold_service.queries import export  # pyarrow is slow to import

    write, media_type = (export.to_csv, _CSV) if format == "csv" else (export.to_parquet, _PARQUET)
    states = sorted(set(state or ()))
    trials = export.all_trials(service_of(request).database, name, search, states)
    if redactor := redactor_for(request):
        trials = [redactor.redact(trial) for trial in trials]
    front = results.result(service_of(request), name).front if any(t.values for t in trials) else []
    body = write(trials, {each.trial for each in front})
    stem = "-".join([name, *([f"outer-fold-{search - 1}"] if search else []), *states])
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{format}"'}
    return Response(body, headers=headers, media_type=media_type)
