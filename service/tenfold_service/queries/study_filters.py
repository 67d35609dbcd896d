"""The values by which the list of studies can be filtered."""

from sqlalchemy import select

from tenfold.wire import Reply
from tenfold_service.storage import schema
from tenfold_service.storage.database import Database


class FilterChoices(Reply):
    """The values that occur in any study, for the menus above the list."""

    owners: list[str]


def filter_choices(database: Database) -> FilterChoices:
    """Every owner of a study."""
    with database.read() as connection:
        owners = connection.scalars(select(schema.studies.c.owner).distinct())
        return FilterChoices(owners=list(owners))
