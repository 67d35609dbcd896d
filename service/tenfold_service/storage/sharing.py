"""Statements on a study's owner, editors and tags."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from tenfold_service.storage.schema import studies, study_tags


def index_tags(connection: Connection, study_id: int, tags: Sequence[str]) -> None:
    """Make a study findable by these tags, and by no others."""
    connection.execute(delete(study_tags).where(study_tags.c.study_id == study_id))
    if tags:
        connection.execute(insert(study_tags), [{"study_id": study_id, "tag": t} for t in tags])


def has_tags(tags: Sequence[str]) -> list[ColumnElement[bool]]:
    """The conditions on `studies` that a study has all of these tags."""
    return [
        studies.c.id.in_(select(study_tags.c.study_id).where(study_tags.c.tag == tag))
        for tag in tags
    ]
