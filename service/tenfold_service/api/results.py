"""Routes that give what a study has found."""

from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.responses import FileResponse

from tenfold import limits
from tenfold.result import Result
from tenfold.studies import SELECTION, FoldPage, Importances, ModelRequest, ModelStatus
from tenfold_service.api.access import MEMBER, READ, require_right
from tenfold_service.api.identity import SAME_STUDY
from tenfold_service.api.routing import StudyName, caller_of, new_router, reply, service_of
from tenfold_service.commands import models
from tenfold_service.queries import results
from tenfold_service.queries.pages import PageQuery

router = new_router("Results")

_CSV = "text/csv"
BINARY = "application/octet-stream"
FILE_REPLY: dict[int | str, dict[str, Any]] = {200: {"content": {BINARY: {}}}}


@router.get("/studies/{name}/result", response_model=Result, openapi_extra=READ)
def get_result(request: Request, name: StudyName) -> Response:
    """The result; until the study is complete, what is known so far."""
    result = results.result(service_of(request), name)
    return reply(result, exclude_unset=result.metric is None)


@router.get("/studies/{name}/importances", response_model=Importances, openapi_extra=READ)
def get_importances(request: Request, name: StudyName) -> Response:
    """How much each parameter matters. A family's parameters are named `family/name`."""
    return reply(results.importances(service_of(request), name))


@router.get("/studies/{name}/folds", response_model=FoldPage, openapi_extra=READ)
def list_folds(request: Request, name: StudyName, query: Annotated[PageQuery, Query()]) -> Response:
    """The splits that every candidate is scored on."""
    return reply(results.folds(service_of(request), name, query))


@router.get(
    "/studies/{name}/predictions",
    response_class=Response,
    responses={200: {"content": {_CSV: {}}}},
    openapi_extra=MEMBER,
)
def download_predictions(request: Request, name: StudyName) -> Response:
    """Each row's held-out prediction and its actual value, as CSV. `row` counts from 0."""
    from tenfold_service.queries.predictions import predictions_csv  # pandas is slow to import

    body = predictions_csv(service_of(request), name)
    headers = {"Content-Disposition": f'attachment; filename="{name}-predictions.csv"'}
    return Response(body, headers=headers, media_type=_CSV)


@router.post(
    "/studies/{name}/model",
    response_model=ModelStatus,
    dependencies=SAME_STUDY,
    openapi_extra=MEMBER,
)
def request_model(request: Request, name: StudyName, ask: ModelRequest | None = None) -> Response:
    """Have a trial fitted on all rows, unless it has been. Repeat this until it is `ready`.

    Any member may ask for a model that is fitted already. A new fit is for its owner and editors.
    """
    service = service_of(request)
    guard = partial(require_right, service, caller_of(request), "edit", name)
    return reply(models.request_model(service, name, ask.trial if ask else None, guard))


# Not for viewers: a k-NN or SVM model holds rows of the dataset.
@router.get(
    "/studies/{name}/model", response_class=FileResponse, responses=FILE_REPLY, openapi_extra=MEMBER
)
def download_model(
    request: Request,
    name: StudyName,
    trial: Annotated[int | None, Query(ge=SELECTION, le=limits.COUNT)] = None,
) -> Response:
    """The fitted pipeline, saved with skops; by default the chosen one. ETag is its SHA-256."""
    path = models.model_file(service_of(request), name, trial)
    headers = {"ETag": f'"{path.name}"'}
    stem = name if trial in (None, SELECTION) else f"{name}-trial-{trial}"
    return FileResponse(path, headers=headers, media_type=BINARY, filename=f"{stem}.skops")
