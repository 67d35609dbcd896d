"""A database or Redis that cannot be used gives one message with the remedy, and fails no study."""

import resource
import subprocess
import uuid

import httpx
import psycopg
import pytest

from tenfold.errors import InvalidInput, Unavailable
from tenfold_service.queueing.redis_queue import RedisQueue
from tests.support.api import served
from tests.support.cluster import TENFOLD, gated_study, small_table
from tests.support.servers import Redis, free_port, wait_for


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


@pytest.mark.parametrize("revoked", ["CREATE", "ALL"])
def test_a_role_that_cannot_create_tables_is_told_what_to_ask_for(postgres_url, revoked):
    role = f"role_{uuid.uuid4().hex}"
    execute(postgres_url, f"CREATE ROLE {role} LOGIN")
    execute(postgres_url, f"REVOKE {revoked} ON SCHEMA public FROM PUBLIC")
    url = postgres_url.replace("postgres@", f"{role}@")
    grant = f"GRANT USAGE, CREATE ON SCHEMA public TO {role}"
    with pytest.raises(Unavailable, match=grant), served(url):
        pass
    execute(postgres_url, grant)
    with served(url) as api:
        assert api.suggest(api.create())["status"] == "ok"


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_new_database_must_be_utf8(postgres_server, encoding):
    name = f"test_{uuid.uuid4().hex}"
    postgres_server.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    url = f"{postgres_server.url.rpartition('/')[0]}/{name}"
    with pytest.raises(InvalidInput, match=f"{encoding}.*CREATE DATABASE.*UTF8"), served(url):
        pass


@pytest.mark.parametrize("room", [0, 2**12])
def test_a_command_on_a_full_disk_says_what_to_do(room):
    """The kernel's limit on file size stands in for the disk."""
    with served() as api:
        name = api.create()
    done = subprocess.run(
        [TENFOLD, "delete", name, "--yes"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 1
    [message] = done.stderr.splitlines()
    assert "tenfold.db is full" in message
    assert "Free a few megabytes" in message


@pytest.mark.infrastructure
def test_redis_cluster_is_refused_by_name(make_cluster):
    with Redis("--cluster-enabled", "yes", "--cluster-port", str(free_port())) as redis:
        for url in (redis.url, redis.url.removesuffix("/0") + "/3"):
            with pytest.raises(InvalidInput, match="Redis Cluster"):
                RedisQueue(url)
        cluster = make_cluster()
        with served() as api:
            token = api.ok("POST", "/tokens", {"name": "w", "role": "worker"})["token"]
            options = "--url", api.url, "--redis", redis.url
            worker = cluster.start_worker(*options, TENFOLD_TOKEN=token)
            assert worker.wait() != 0
        assert "Redis Cluster" in worker.output


def test_no_database_error_fails_a_study(postgres_url):
    """One of each class that the driver tells apart strikes whenever the scheduler queues a job."""
    codes = ["42P05", "26000", "25006", "42501", "0A000", "XX001", "40P01", "23505", "22003"]
    with served(postgres_url) as api:
        refusing = f"""
            CREATE SEQUENCE tries;
            CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
                DECLARE code text := (ARRAY{codes})[nextval('tries')];
                BEGIN
                    IF code IS NOT NULL THEN RAISE USING ERRCODE = code; END IF;
                    RETURN NULL;
                END $$;
            CREATE TRIGGER refuse AFTER INSERT ON jobs EXECUTE FUNCTION refuse();"""
        execute(postgres_url, refusing)
        table = api.ok("POST", "/datasets?filename=t.csv", content=small_table())["id"]
        ridge = {"steps": [{"name": "m", "class": "sklearn.linear_model.Ridge"}]}
        name = api.create(**gated_study(table, None, models={"ridge": ridge}))

        def has_a_job():
            assert api.study(name)["state"] == "running"
            api.service.scheduler.wake(name)
            worker = {"id": "by-hand", "host": "here", "versions": {}}
            return api.ok("POST", "/jobs/claim", worker)["assignment"]

        wait_for(has_a_job, "the errors to end")


def test_a_database_that_is_made_read_only_is_waited_for(postgres_server, postgres_url):
    """Some providers do this when a disk is nearly full."""
    database = postgres_url.rpartition("/")[2]

    def set_read_only(value):
        postgres_server.execute(
            f"ALTER DATABASE {database} SET default_transaction_read_only={value}"
        )

    def readiness():
        return httpx.get(f"{api.url}/readyz", trust_env=False).status_code

    with served(postgres_url) as api:
        name = api.create()
        set_read_only("on")
        postgres_server.execute(
            "SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity "
            f"WHERE datname = '{database}'"
        )
        wait_for(lambda: api.get(f"/studies/{name}").is_success, "a new connection")
        assert readiness() == 503
        assert "read-only" in api.refused(503, "POST", f"/studies/{name}/suggest", {})
        set_read_only("off")
        wait_for(lambda: readiness() == 200, "readiness")
        assert api.suggest(name)["trials"][0]["number"] == 0
