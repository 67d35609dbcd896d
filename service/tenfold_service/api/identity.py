"""Lets a request say which study it means, since a deleted study's name can be used again."""

from typing import Annotated

from fastapi import Depends, Query, Request

from tenfold import limits
from tenfold_service.api.routing import StudyName, caller_of, service_of
from tenfold_service.storage import studies

_GivenId = Annotated[
    int | None,
    Query(
        ge=0,
        le=limits.INTEGER,
        description="The study's `id`. If another study has its name by now, the reply is 409.",
    ),
]


async def _meant_id(request: Request, name: StudyName, study_id: _GivenId = None) -> int | None:
    if (only := caller_of(request).study_id) is None:
        return study_id
    studies.require_id(name, only, study_id)
    return only


StudyId = Annotated[int | None, Depends(_meant_id)]
"""The id that the request gives, or else that of the study to which its token is limited."""


def _require_same_study(request: Request, name: StudyName, study_id: StudyId = None) -> None:
    if study_id is not None:
        with service_of(request).database.read() as connection:
            studies.require_id(name, studies.get(connection, name, "id").id, study_id)


SAME_STUDY = [Depends(_require_same_study)]
"""For the `dependencies` of a route that changes a study."""
