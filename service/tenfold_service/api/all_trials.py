"""The route for the trials of all studies."""

from typing import Annotated

from fastapi import Query, Request, Response

from tenfold.history import HistoryPage
from tenfold_service.api.access import READ
from tenfold_service.api.routing import new_router, service_of
from tenfold_service.queries import all_trials

router = new_router("Trials")


@router.get("/trials", response_model=HistoryPage, openapi_extra=READ)
def list_all_trials(
    request: Request, query: Annotated[all_trials.HistoryQuery, Query()]
) -> Response:
    """List the trials of all studies, each with its `study`."""
    # Not through `reply`, which would redact every trial by the rules of the strictest study.
    database, redact = service_of(request).database, request.state.redact
    page = all_trials.list_all_trials(database, query, redact=redact)
    return Response(page.model_dump_json(), media_type="application/json")
