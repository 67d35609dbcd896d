"""A server that is started with a low limit on open files."""

import resource
from contextlib import ExitStack, closing
from http.client import HTTPConnection

from tests.support.cluster import Cluster


def test_it_holds_more_connections_than_the_limit_that_it_inherits(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Cluster(tmp_path) as cluster, ExitStack() as connections:
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
        try:
            server = cluster.start_server()
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        server.wait_until_up()
        for _ in range(220):
            connection = HTTPConnection("127.0.0.1", server.port, timeout=30)
            connections.enter_context(closing(connection)).request("GET", "/healthz")
            with connection.getresponse() as response:
                assert response.status == 200
