"""What managed Postgres and Redis do as a routine: pool connections, and fail over."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import psycopg
import pytest

from tenfold import Client
from tenfold_service.storage.backups.restoring import restore
from tenfold_service.storage.backups.saving import back_up
from tenfold_service.storage.database import Database
from tests.support.api import TOKEN, UNIT_SPACE, served
from tests.support.cluster import gated_study, small_table
from tests.support.failover import PostgresPair, RedisPair
from tests.support.servers import NotInstalled, PgBouncer, wait_for

pytestmark = pytest.mark.infrastructure

WORKER = {"id": "by-hand", "host": "here", "versions": {}}


@pytest.fixture
def running():
    """Starts a server, or a pair of them, for the length of a test."""
    with ExitStack() as stack:

        def start(kind, *arguments, **options):
            try:
                return stack.enter_context(kind(*arguments, **options))
            except NotInstalled as missing:
                pytest.skip(str(missing))

        yield start


def readiness(server):
    return httpx.get(f"{server.url}/readyz", trust_env=False, timeout=60).status_code


def wait_until_ready(*servers):
    wait_for(lambda: all(readiness(server) == 200 for server in servers), "readiness", pause=0.2)


def test_studies_run_side_by_side_through_pgbouncer(
    running, make_cluster, postgres_server, postgres_url, redis_url, tmp_path
):
    url = running(PgBouncer, postgres_server.port).url_of(postgres_url)
    cluster = make_cluster(url, redis_url)
    servers = [cluster.start_server() for _ in range(2)]  # both try to migrate
    cluster.start_worker()
    alone = cluster.finish(cluster.create("alone", candidates=4))
    studies = [cluster.create(f"together-{index}", candidates=4) for index in range(3)]
    with Client(servers[1].wait_until_up().url, cluster.token) as client:
        own = client.create_study(space=UNIT_SPACE, sampler="random", budget={"trials": 30})
        own.optimize(lambda trial: trial.params["x"])
    assert cluster.study(own.name)["counts"]["complete"] == 30
    assert [cluster.finish(study) for study in studies] == [alone] * 3
    assert not cluster.lost_results()
    assert '"status": 5' not in cluster.logs()

    back_up(cluster.home, url, tmp_path / "backup")
    copy = url.rpartition("/")[0] + "/" + postgres_server.create_database().rpartition("/")[2]
    restore(tmp_path / "home", copy, tmp_path / "backup")
    with served(copy) as api:
        assert api.study(own.name)["counts"]["complete"] == 30

    left_behind = """SELECT current_setting('idle_in_transaction_session_timeout'),
        (SELECT count(*) FROM pg_prepared_statements) + (SELECT count(*) FROM pg_cursors),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
        (SELECT count(*) FROM pg_listening_channels())"""
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as other_program:
        sessions = {other_program.execute(left_behind).fetchone() for _ in range(12)}
    assert sessions == {("0", 0, 0, 0)}


def test_statements_are_prepared_only_without_a_pooler(running, postgres_server, postgres_url):
    def prepared(url):
        with closing(Database(url)) as database, database.read() as connection:
            count = "SELECT count(*) FROM pg_prepared_statements"
            return max(connection.exec_driver_sql(count).scalar() for _ in range(10))

    assert prepared(postgres_url) == 1
    assert prepared(running(PgBouncer, postgres_server.port).url_of(postgres_url)) == 0


def test_a_study_outlives_failovers_of_postgres_and_redis(running, make_cluster, gate):
    postgres, redis = running(PostgresPair, synchronous=True), running(RedisPair)
    cluster = make_cluster(postgres.create_database(), redis.url)
    server, worker = cluster.start_server(), cluster.start_worker(processes=2)
    undisturbed = cluster.finish(cluster.create("undisturbed", candidates=8))
    processes = worker.members("worker")
    study = cluster.create("disturbed", gate, candidates=8)

    gate.advance(10, held=2)
    postgres.promote()
    gate.allow(len(gate.fits()) + 4)  # so that workers are left holding results
    wait_for(lambda: "standby" in cluster.http.get(f"{server.url}/v1/studies").text, "the cause")
    assert readiness(server) == 503
    paused = cluster.http.post(f"{server.url}/v1/studies/{study}/pause")
    assert (paused.status_code, paused.headers["retry-after"]) == (503, "1")
    postgres.move_address()
    wait_until_ready(server)

    gate.advance(10, held=2)
    redis.promote()
    gate.open()
    wait_for(lambda: "Waiting for Redis" in worker.output, "the worker to meet the replica")
    wait_for(lambda: readiness(server) == 503, "the server to meet the replica")
    assert "Redis" in cluster.study(study)["notice"]
    redis.move_address()

    assert cluster.finish(study) == undisturbed
    assert not cluster.lost_results()
    assert worker.members("worker") == processes
    assert '"status": 500' not in cluster.logs()


def test_an_idle_server_is_not_ready_on_a_redis_replica(running):
    redis = running(RedisPair)
    api = running(served, redis=redis.url)
    wait_until_ready(api)
    redis.promote()
    wait_for(lambda: readiness(api) == 503, "the server to meet the replica")
    time.sleep(2.5)  # two further checks, with no job to announce
    assert readiness(api) == 503
    redis.move_address()
    wait_until_ready(api)


def test_a_failover_behind_pgbouncer_and_among_listed_hosts(running, tmp_path):
    postgres = running(PostgresPair, synchronous=True)
    url = postgres.create_database()
    hosts = "&".join(f"host=127.0.0.1:{node.port}" for node in (postgres.primary, postgres.standby))
    listed = running(served, f"postgresql://postgres@/{url.rpartition('/')[2]}?{hosts}")
    pooled = running(served, running(PgBouncer, postgres.address.port).url_of(url))
    name = pooled.create()
    pooled.suggest(name, count=2, lease_seconds=600)
    pooled.report(name, {"trial": 0, "value": 0.25})

    postgres.promote()
    wait_until_ready(listed)
    assert readiness(pooled) == 503
    postgres.move_address()
    wait_until_ready(pooled, listed)
    pooled.report(name, {"trial": 1, "value": 0.5})
    assert [trial["value"] for trial in listed.trials(name)] == [0.25, 0.5]

    postgres.wait_for_standby()
    on_standby = url.replace(str(postgres.address.port), str(postgres.standby.port), 1)
    back_up(listed.service.settings.home, on_standby, tmp_path / "backup")


def test_a_server_is_not_ready_while_commits_await_the_standby(running, monkeypatch):
    monkeypatch.setattr("tenfold_service.storage.database._SLOW_COMMIT_SECONDS", 1)
    postgres = running(PostgresPair, synchronous=True)
    api = running(served, postgres.create_database())
    postgres.standby.stop()
    with ThreadPoolExecutor() as pool:
        created = pool.submit(api.create, name="waits")
        try:
            wait_for(lambda: readiness(api) == 503, "the server to notice")
            assert not created.done()
        finally:
            postgres.standby.start()
    assert created.result() == "waits"
    wait_until_ready(api)


class TestAfterLostCommits:
    """An asynchronous standby is promoted, and lacks what the servers did last."""

    @pytest.fixture
    def postgres(self, running):
        return running(PostgresPair, synchronous=False)

    def fail_over(self, postgres, *servers):
        postgres.primary.crash()
        postgres.standby.start()
        postgres.promote()
        postgres.move_address()
        wait_until_ready(*servers)

    def test_a_copy_that_is_ahead_is_dropped(self, running, postgres):
        url = postgres.create_database()
        ahead, other = running(served, url), running(served, url)
        name = ahead.create(budget={"trials": 9})

        def run(api, value):
            [trial] = api.suggest(name)["trials"]
            api.report(name, {"trial": trial["number"], "value": value})

        run(ahead, 5.0)
        postgres.wait_for_standby()
        postgres.standby.stop()
        run(ahead, -100.0)
        client = running(Client, ahead.url, TOKEN)
        lost = [client.get_study(name).ask() for _ in range(3)]
        self.fail_over(postgres, ahead, other)
        # The other server takes the study past the revision of the first one's copy.
        for value in (4.0, 3.0):
            run(other, value)
        run(ahead, 6.0)
        # Two of their numbers are now other trials', and the third is no trial's.
        for trial in lost:
            trial.tell(-200.0)
            assert (trial.state, trial.superseded) == ("pruned", True)

        assert [trial["value"] for trial in ahead.trials(name)] == [5.0, 4.0, 3.0, 6.0]
        assert (ahead.study(name)["best_trial"], ahead.study(name)["best_value"]) == (2, 3.0)

    def test_the_result_of_a_lost_job_is_not_given_to_another_trial(self, running, postgres):
        api = running(served, postgres.create_database())
        table = api.ok("POST", "/datasets?filename=t.csv", content=small_table())["id"]
        spec = gated_study(table, None, outer_cv="none")
        spec["models"]["gated"] = {
            "steps": [{"name": "m", "class": "sklearn.linear_model.Ridge"}],
            "space": {"m__alpha": {"type": "categorical", "choices": [1, 2, 3, 4]}},
        }
        name = api.create(**spec)

        def claim():
            return api.ok("POST", "/jobs/claim?wait=10", WORKER)["assignment"]

        def post(job):
            results = [{"key": unit["key"], "scores": {"r2": 0.5}} for unit in job["units"]]
            body = {"worker": WORKER["id"], "study": name, "results": results, "done": True}
            api.ok("POST", f"/jobs/{job['job']}/results", body)

        def stored():
            with api.service.database.read() as connection:
                return connection.exec_driver_sql("SELECT count(*) FROM units").scalar()

        kept = claim()
        postgres.wait_for_standby()
        postgres.standby.stop()
        api.ok("POST", f"/studies/{name}/pause")  # which removes the queued jobs
        api.ok("POST", f"/studies/{name}/resume")
        lost = api.ok("POST", "/jobs/claim?wait=10", WORKER | {"id": "another"})["assignment"]
        self.fail_over(postgres, api)

        post(lost)
        assert stored() == 0
        post(kept)
        assert stored() == len(kept["units"])
