import itertools

import pytest

from tests.service.conftest import api  # noqa: F401
from tests.support.api import Api

_numbers = itertools.count()


@pytest.fixture
def holder(api):  # noqa: F811
    """Makes a token with a new name, and gives a client that holds it."""
    clients = []

    def make(role, **fields):
        issued = api.ok("POST", "/tokens", {"name": f"u{next(_numbers)}", "role": role} | fields)
        clients.append(client := Api(api.url, issued["token"]))
        client.name, client.token = issued["name"], issued["token"]
        return client

    yield make
    for client in clients:
        client.close()
