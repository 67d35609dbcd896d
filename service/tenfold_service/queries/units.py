"""The results of a study's units, fold by fold."""

from pydantic import TypeAdapter, ValidationError

from tenfold.errors import InvalidInput
from tenfold.jobs import UnitKey
from tenfold.search_cv import UnitPage
from tenfold_service.core import Service
from tenfold_service.queries.pages import PageQuery
from tenfold_service.storage import studies, units
from tenfold_service.storage.studies import not_cross_validated

_KEY = TypeAdapter(UnitKey)


def list_units(service: Service, name: str, query: PageQuery) -> UnitPage:
    """A page of the final search's results, by trial and fold."""
    try:
        after = _KEY.validate_python(position) if (position := query.position()) else None
    except ValidationError:
        raise InvalidInput("page_token: this is not from a page of this list") from None
    with service.database.read() as connection:
        study_id, dataset_id = studies.get(connection, name, "id", "dataset_id")
        if dataset_id is None:
            raise not_cross_validated(name)
        found = units.of_final_search(connection, study_id, after, query.page_size + 1)
    page = found[: query.page_size]
    token = query.token_for(*page[-1].key) if len(found) > len(page) else None
    return UnitPage(units=page, next_page_token=token)
