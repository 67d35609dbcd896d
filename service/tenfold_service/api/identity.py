"""Lets a request say which study it means, since a deleted study's name can be used again."""

from typing import Annotated

from fastapi import Depends, Query, Request

from tenfold import limits
from tenfold_service.api.routing import StudyName, caller_of, service_of
from tenfold_service.storage import studies

StudyId = Annotated[
    int | None,
    Query(
        ge=0,
        le=limits.INTEGER,
        description="The study's `id`. If another study has its name by now, the reply is 409.",
    ),
]


def meant_id(request: Request, name: str, given: int | None) -> int | None:
    """The id that the request gives, or else that of the study to which its token is limited."""
    if (only := caller_of(request).study_id) is None:
        return given
    studies.require_id(name, only, given)
    return only


def _require_same_study(request: Request, name: StudyName, study_id: StudyId = None) -> None:
    if (meant := meant_id(request, name, study_id)) is not None:
        with service_of(request).database.read() as connection:
            studies.require_id(name, studies.get(connection, name, "id").id, meant)


SAME_STUDY = [Depends(_require_same_study)]
"""For the `dependencies` of a route that changes a study."""
