"""The pages. Each is a frame and the first data for a script, which reads the API for the rest."""

from typing import Annotated

from fastapi import Path, Request, Response
from pydantic import BaseModel

from tenfold import limits
from tenfold_service.api import cookies
from tenfold_service.api.access import MEMBER, PUBLIC, READ
from tenfold_service.api.routing import caller_of, redactor_for, service_of
from tenfold_service.api.trials import SearchNumber
from tenfold_service.dashboard.rendering import page, page_router
from tenfold_service.queries import history
from tenfold_service.queries.study_filters import filter_choices

router = page_router()


def _scripted(request: Request, script: str, title: str, **data: BaseModel) -> Response:
    if redactor := redactor_for(request):
        data = {name: redactor.redact(model) for name, model in data.items()}
    data["me"] = caller_of(request)
    given = {name: model.model_dump(mode="json") for name, model in data.items()}
    return page(request, "scripted.html", script=script, title=title, given=given)


@router.get("/", openapi_extra=READ)
def studies_page(request: Request) -> Response:
    """The list of studies."""
    database = service_of(request).database
    newest = history.list_studies(database, history.StudyQuery())
    return _scripted(request, "studies", "Studies", newest=newest, choices=filter_choices(database))


@router.get("/studies/{name}", openapi_extra=READ)
def study_page(request: Request, name: str) -> Response:
    """One study, with all its searches."""
    study = history.get_study(service_of(request).database, name)
    return _scripted(request, "study", name, study=study)


@router.get("/studies/{name}/trials/{number}", openapi_extra=READ)
def trial_page(
    request: Request,
    name: str,
    number: Annotated[int, Path(ge=0, le=limits.COUNT)],
    search: SearchNumber = 0,
) -> Response:
    """One trial."""
    database = service_of(request).database
    study = history.get_study(database, name)
    trial = history.get_trial(database, name, search, number)
    return _scripted(request, "trial", f"Trial {number} of {name}", study=study, trial=trial)


@router.get("/compare", openapi_extra=READ)
def compare_page(request: Request) -> Response:
    """The studies named in the query, side by side."""
    return _scripted(request, "compare", "Compare studies")


@router.get("/workers", openapi_extra=READ)
def workers_page(request: Request) -> Response:
    """The workers and the queue."""
    return _scripted(request, "workers", "Workers")


@router.get("/new", openapi_extra=MEMBER)
def new_study_page(request: Request) -> Response:
    """The form that starts a study from a table."""
    return _scripted(request, "new-study", "New study")


@router.get("/docs", openapi_extra=PUBLIC)
def api_docs_page(request: Request) -> Response:
    """The API's documentation, whose requests carry the session's CSRF token."""
    session = request.cookies.get(cookies.SESSION)
    return page(request, "api_docs.html", proof=session and cookies.csrf_token(session))
