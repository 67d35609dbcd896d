"""The values by which the list of studies can be filtered."""

from sqlalchemy import select

from tenfold.wire import Reply
from tenfold_service.storage import schema
from tenfold_service.storage.database import Database


class FilterChoices(Reply):
    """The values that occur in any study, for the menus above the list."""

    owners: list[str]
    tags: list[str]


def filter_choices(database: Database) -> FilterChoices:
    """Every owner and every tag of a study."""
    with database.read() as connection:
        owners, tags = (
            list(connection.scalars(select(column).distinct()))
            for column in (schema.studies.c.owner, schema.study_tags.c.tag)
        )
    return FilterChoices(owners=owners, tags=tags)
