"""Changing a study's tags, editors and owner. None of them affects how it runs."""

from typing import Any

from sqlalchemy import Connection

from tenfold.admin import Identity
from tenfold.studies import StudyChange
from tenfold_service import permissions
from tenfold_service.storage import change_feed, sharing, studies


def share(
    connection: Connection, name: str, change: StudyChange, caller: Identity
) -> dict[str, Any]:
    """Lock a study, and check and apply this part of a change. Returns the columns to write."""
    studies.head(connection, name, lock=True)
    study = studies.get(connection, name, *permissions.COLUMNS, "tags")
    given = change.model_dump(include={"tags", "editors", "owner"}, exclude_none=True)
    columns = {key: value for key, value in given.items() if value != getattr(study, key)}
    if columns.keys() - {"tags"}:
        permissions.require(caller, "own", study)
    if "tags" in columns:
        sharing.index_tags(connection, study.id, columns["tags"])
    if columns.keys() - {"editors"}:  # whoever follows the new tag or owner has seen no trial yet
        change_feed.repeat_study(connection, study.id)
    return columns
