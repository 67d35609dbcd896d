"""Redis, Postgres and the API go away in mid-study."""

import signal
import time

import httpx
import pytest

from tests.support.servers import wait_for


def test_a_study_outlives_its_queue_database_and_servers(
    make_cluster, postgres_server, postgres_url, redis_server, redis_url, gate
):
    cluster = make_cluster(postgres_url, redis_url)
    server = cluster.start_server()
    worker = cluster.start_worker(processes=2)
    undisturbed = cluster.finish(cluster.create("undisturbed"))
    processes = worker.members("worker")
    study = cluster.create("disturbed", gate)

    def while_away(stop, start):
        """The fits under way finish meanwhile, so their workers are left holding results."""
        gate.advance(8, held=2)
        stop()
        try:
            gate.allow(len(gate.fits()) + 4)
            time.sleep(1)
        finally:
            start()

    gate.advance(8, held=2)
    redis_server.flush()
    while_away(redis_server.stop, redis_server.start)
    while_away(postgres_server.stop, postgres_server.start)
    while_away(lambda: server.end(signal.SIGKILL), server.start)
    gate.advance(8, held=2)
    cluster.relay.replies_to_lose = 10

    second = cluster.start_server().wait_until_up()
    gate.advance(30, held=2)
    server.end(signal.SIGKILL)
    gate.open()

    assert cluster.finish(study) == undisturbed
    assert not cluster.lost_results()
    assert cluster.relay.replies_to_lose == 0
    assert worker.members("worker") == processes
    assert second.end() == 0


@pytest.mark.infrastructure
def test_redis_away_for_a_minute(make_cluster, postgres_url, redis_server, redis_url, gate):
    """Meanwhile every worker dies, and the one that replaces them starts with no Redis."""
    cluster = make_cluster(postgres_url, redis_url)
    server = cluster.start_server()
    worker = cluster.start_worker()
    undisturbed = cluster.finish(cluster.create("undisturbed", candidates=5))
    study = cluster.create("disturbed", gate, candidates=5)
    gate.advance(10)

    redis_server.stop()
    back_at = time.monotonic() + 60
    try:
        gate.open()
        wait_for(lambda: "Waiting for Redis" in worker.output, "the worker to miss Redis")
        wait_for(lambda: httpx.get(f"{server.url}/readyz", trust_env=False).is_error, "not ready")

        worker.end(signal.SIGKILL)
        wait_for(lambda: "No worker" in (cluster.study(study)["notice"] or ""), "a notice", pause=1)
        cluster.start_worker()
        time.sleep(max(0, back_at - time.monotonic()))
        assert cluster.study(study)["state"] == "running"
    finally:
        redis_server.start()

    assert cluster.finish(study) == undisturbed
    assert not cluster.lost_results()


def test_a_server_with_its_own_workers_is_stopped_and_killed(make_cluster, gate):
    cluster = make_cluster()
    server = cluster.start_server(workers=1, TENFOLD_ALLOW="tests.support.estimators")
    undisturbed = cluster.finish(cluster.create("undisturbed", candidates=5))
    study = cluster.create("disturbed", gate, candidates=5)

    [held] = gate.advance(15)
    assert server.end() == 0
    with cluster.sql() as execute:
        stored = execute("SELECT sum(units.fits) FROM units").scalar() - undisturbed["fits"]
        assert stored == gate.fits().index(held) == 15
    server.start()
    gate.advance(15)
    server.end(signal.SIGKILL)
    server.start()
    gate.open()

    assert cluster.finish(study) == undisturbed
