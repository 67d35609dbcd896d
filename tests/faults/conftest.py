import pytest

from tests.support.cluster import Cluster
from tests.support.gate import Gate


@pytest.fixture
def gate(tmp_path):
    """Holds every fit, until the test lets some through."""
    gate = Gate(tmp_path / "gate")
    gate.allow(0)
    return gate


@pytest.fixture
def make_cluster(tmp_path_factory):
    """Checks afterwards that no process logged the token or a traceback."""
    clusters = []

    def make(*arguments, **options):
        clusters.append(Cluster(tmp_path_factory.mktemp("cluster"), *arguments, **options))
        return clusters[-1]

    yield make
    for cluster in clusters:
        with cluster:
            logs = cluster.logs()
        print(logs)  # noqa: T201  # pytest shows it if the test failed
        assert cluster.token not in logs
        assert "Traceback" not in logs


@pytest.fixture(params=["postgres+redis", "sqlite"])
def cluster(request, make_cluster):
    if request.param == "sqlite":
        return make_cluster()
    return make_cluster(*map(request.getfixturevalue, ("postgres_url", "redis_url")))
