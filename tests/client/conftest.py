import pytest

from tenfold import Client
from tests.support.api import TOKEN, UNIT_SPACE, served


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('server')}/tenfold.db"
    with served(database) as api:
        yield api


@pytest.fixture
def client(api):
    with Client(api.url, TOKEN) as client:
        yield client


@pytest.fixture
def new_study(client):
    """Makes a study of one float, sampled at random, unless told otherwise."""
    return lambda **fields: client.create_study({"space": UNIT_SPACE, "sampler": "random"} | fields)
