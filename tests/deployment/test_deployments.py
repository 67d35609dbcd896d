"""The example gives the same numbers however Tenfold is deployed."""

import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import files
from pathlib import Path

import psycopg
import pytest

from tests.support.cluster import ROOT, TENFOLD, Cluster, Program
from tests.support.servers import Postgres, free_port, postgres_program, wait_for

SECRETS = {
    name: secrets.token_hex(16) for name in ("TENFOLD_TOKEN", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
}


def run_example(*options, **environment):
    command = [TENFOLD, "run", ROOT / "examples/breast_cancer.yaml", "--json", *options]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def on_one_machine(tmp_path_factory):
    return run_example("--workers", "2", TENFOLD_HOME=str(tmp_path_factory.mktemp("home")))


def test_postgres_with_two_workers_on_redis(on_one_machine, tmp_path, postgres_url, redis_url):
    with Cluster(tmp_path, postgres_url, redis_url, lease=None) as cluster:
        server = cluster.start_server()
        for _ in range(2):
            cluster.start_worker("--url", server.url)
        cluster.wait_for_workers(2)
        workers = [program for program in cluster.programs if program is not server]
        wait_for(lambda: all(worker.members("evaluator") for worker in workers), "evaluators")
        result = run_example("--url", server.url, TENFOLD_TOKEN=cluster.token)
        with cluster.sql() as execute:
            assert execute("SELECT count(DISTINCT worker) FROM units").scalar() == 2
    assert same_numbers(result) == same_numbers(on_one_machine)


def same_numbers(result):
    """All but `fits`, which depends on which worker had which step in its cache."""
    assert len(result["estimate"]["fold_scores"]) == 5
    return result | {"fits": None}


def compose_config(environment):
    plugin = shutil.which("docker") and subprocess.run(
        ["docker", "compose", "version"], capture_output=True
    )
    if plugin and plugin.returncode == 0:
        command = ["docker", "compose"]
    elif shutil.which("docker-compose"):
        command = ["docker-compose"]
    else:
        pytest.skip("Docker Compose is not installed")
    return subprocess.run(
        [*command, "--env-file", os.devnull, "config", "--format", "json"],
        cwd=ROOT,
        env={k: v for k, v in os.environ.items() if k not in SECRETS} | environment,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    config = compose_config(SECRETS)
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


def image_instruction(name):
    """The arguments of the Dockerfile's last such instruction."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"^{name} (.*)$", text, re.MULTILINE)[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the wheel for Linux")
def test_the_image_has_lightgbm_and_the_libraries_that_its_wheel_needs():
    [library] = [file.locate() for file in files("lightgbm") if file.suffix == ".so"]
    linked = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    needed = set(re.findall(r"^\s*(lib\S+)\.so\.(\d+) => /(?:usr/)?lib", linked, re.MULTILINE))
    in_base_image = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"}
    packages = {name + version for name, version in needed if name not in in_base_image}
    assert packages
    assert packages <= set(image_instruction("RUN").split())
    assert "/wheels/*.whl lightgbm" in (ROOT / "Dockerfile").read_text()


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_built_in_secret(missing):
    config = compose_config({name: value for name, value in SECRETS.items() if name != missing})
    assert config.returncode != 0
    assert missing in config.stderr


def test_compose_publishes_the_api_alone_and_keeps_workers_from_the_database(services):
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert [(name, port["host_ip"]) for name, [port] in published.items()] == [("api", "127.0.0.1")]
    assert not services["worker"]["networks"].keys() & services["postgres"]["networks"].keys()
    assert SECRETS["POSTGRES_PASSWORD"] not in json.dumps(services["worker"])
    assert "container_name" not in services["worker"]  # It would stop --scale.
    assert image_instruction("USER") not in ("0", "root")


class PlainCompose(contextlib.ExitStack):
    """Runs services as processes. Only addresses and folders differ from the containers'."""

    def __init__(self, services, folder: Path, postgres_port: int) -> None:
        super().__init__()
        self.services, self.folder = services, folder
        self.ports = {"postgres": postgres_port, "redis": free_port(), "api": free_port()}
        self.image = dict(pair.split("=") for pair in shlex.split(image_instruction("ENV")))
        [published], [volume] = services["api"]["ports"], services["api"]["volumes"]
        assert self.image["TENFOLD_PORT"] == str(published["target"])
        assert self.image["TENFOLD_HOST"] == "0.0.0.0"
        assert self.image["TENFOLD_HOME"] == volume["target"]

    def environment(self, name: str, replica: int = 0) -> dict[str, str]:
        variables = (
            self.image | {"TENFOLD_HOST": "127.0.0.1"} if "build" in self.services[name] else {}
        )
        variables |= self.services[name]["environment"]
        inside = {"postgres": 5432, "redis": 6379, "api": self.image["TENFOLD_PORT"]}
        for host, port in inside.items():
            here = f"127.0.0.1:{self.ports[host]}"
            variables = {k: v.replace(f"{host}:{port}", here) for k, v in variables.items()}
        return variables | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "TENFOLD_HOME": str(self.folder / f"{name}-{replica}"),
            "TENFOLD_PORT": str(self.ports["api"]),
        }

    def start(self, name: str, *more: str, replica: int = 0) -> Program:
        command, log = (
            [*self.services[name]["command"], *more],
            self.folder / f"{name}{replica}.log",
        )
        program = Program(command, log, self.environment(name, replica))
        self.callback(program.destroy)
        return program

    def is_healthy(self, name: str, check: list[str]) -> bool:
        done = subprocess.run(check, env=self.environment(name), capture_output=True)
        return done.returncode == 0


def create_account(postgres: Postgres, variables: dict[str, str]) -> None:
    """Does what the Postgres image does with its variables."""
    user, password = variables["POSTGRES_USER"], variables["POSTGRES_PASSWORD"]
    rules = postgres.folder / "data/pg_hba.conf"
    rules.write_text(f"host all {user} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {user} LOGIN PASSWORD '{password}'")
        connection.execute(f"CREATE DATABASE {variables['POSTGRES_DB']} OWNER {user}")
        connection.execute("SELECT pg_reload_conf()")


@pytest.mark.usefixtures("redis_server")
def test_the_compose_files_own_commands(on_one_machine, services, tmp_path, postgres_server):
    create_account(postgres_server, services["postgres"]["environment"])
    with PlainCompose(services, tmp_path, postgres_server.port) as compose:
        ports = {name: str(port) for name, port in compose.ports.items()}
        _, program, *options = services["postgres"]["healthcheck"]["test"]
        check = [postgres_program(program), *options, "--port", ports["postgres"]]
        assert compose.is_healthy("postgres", check)

        compose.start("redis", "--bind", "127.0.0.1", "--port", ports["redis"])
        _, program, *options = services["redis"]["healthcheck"]["test"]
        check = [program, "-p", ports["redis"], *options]
        wait_for(lambda: compose.is_healthy("redis", check), "Redis")
        assert not compose.is_healthy("postgres", check)  # That environment lacks the password.

        check = json.loads(image_instruction("HEALTHCHECK").partition(" CMD ")[2])
        assert not compose.is_healthy("api", check)
        api = compose.start("api")
        workers = [compose.start("worker", replica=replica) for replica in range(2)]
        wait_for(lambda: compose.is_healthy("api", check), "the API", pause=1)

        url = f"http://127.0.0.1:{ports['api']}"
        result = run_example("--url", url, TENFOLD_TOKEN=SECRETS["TENFOLD_TOKEN"])
        assert same_numbers(result) == same_numbers(on_one_machine)
        assert not api.members("worker")
        assert [program.end() for program in [*workers, api]] == [0, 0, 0]
