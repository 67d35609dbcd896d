import pytest

from tests.support.api import served
from tests.support.cluster import ROOT


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def api(request, tmp_path_factory):
    """A server with no workers, on each database in turn, shared by a module's tests."""
    if request.param == "sqlite":
        database = f"sqlite:///{tmp_path_factory.mktemp('db') / 'tenfold.db'}"
    else:
        database = request.getfixturevalue("postgres_server").create_database()
    with served(database) as api:
        yield api


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A server with two local workers, which may build the estimators in tests.support."""
    database = f"sqlite:///{tmp_path_factory.mktemp('db') / 'tenfold.db'}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        with served(database, workers=2, allow=["tests.support"]) as api:
            yield api
