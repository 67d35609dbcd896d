import pytest

from tenfold import Client
from tests.support.api import TOKEN, served


@pytest.fixture(scope="module")
def _module_client(tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('server')}/tenfold.db"
    with served(database) as api, Client(api.url, TOKEN) as client:
        yield client


@pytest.fixture
def client(_module_client, monkeypatch):
    """Of a server with no studies, which commands find through the environment."""
    monkeypatch.setenv("TENFOLD_URL", _module_client.url)
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)
    yield _module_client
    for study in _module_client.list_studies():
        _module_client.get_study(study.name).delete()
