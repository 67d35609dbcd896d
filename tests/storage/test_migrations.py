"""Migrations, on SQLite and Postgres."""

import subprocess
import sys
import time

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import CheckConstraint, MetaData, Table, inspect

from tenfold.errors import Conflict, InvalidInput
from tenfold_migrations import REVISIONS, VERSION_TABLE
from tenfold_service.storage.database import Database
from tenfold_service.storage.migrate import migrate, upgrade
from tenfold_service.storage.schema import metadata
from tests.support.api import served

START_TOGETHER = """
import sys
import alembic.command
from tenfold_service.storage.database import Database
from tenfold_service.storage.migrate import migrate
print(flush=True)
input()
migrate(Database(sys.argv[1]))
"""


@pytest.fixture
def database(database_url):
    yield (database := Database(database_url))
    database.close()


def test_the_listed_revisions_are_the_scripts():
    config = Config()
    config.set_main_option("script_location", "tenfold_migrations:.")
    scripts = ScriptDirectory.from_config(config).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == REVISIONS


def test_the_migrations_build_the_declared_schema(database):
    migrate(database)
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        for table in metadata.sorted_tables:  # Alembic does not compare these
            declared = {c.name for c in table.constraints if isinstance(c, CheckConstraint)}
            assert {
                c["name"] for c in inspect(connection).get_check_constraints(table.name)
            } == declared


def test_servers_that_start_at_once_take_turns(database, database_url):
    command = [sys.executable, "-c", START_TOGETHER, database_url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    servers = [subprocess.Popen(command, bufsize=0, **pipes) for _ in range(3)]
    for server in servers:
        server.stdout.readline()
    for server in servers:
        server.stdin.write(b"\n")
    assert [(server.communicate()[1], server.returncode) for server in servers] == [(b"", 0)] * 3
    with database.read() as connection:
        assert connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").all() == [
            REVISIONS[-1:]
        ]


def test_a_database_newer_than_the_code_is_refused(database):
    migrate(database)
    with database.write() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(Conflict, match=r"9999.*Upgrade Tenfold"):
        migrate(database)


def test_another_programs_database_is_refused_and_left_alone(database):
    with database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE studies (study_id INTEGER)")
    with pytest.raises(Conflict, match="another program"):
        migrate(database)
    with database.read() as connection:
        assert inspect(connection).get_table_names() == ["studies"]


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (path := tmp_path / "notes.db").write_text("Not a database. " * 100)
    database = Database(f"sqlite:///{path}")
    with pytest.raises(InvalidInput, match="not a database"):
        migrate(database)
    database.close()


def test_a_trial_that_was_running_keeps_its_lease_and_its_curve(database, database_url):
    spec = '{"name": "s", "space": {"x": {"type": "float", "low": 0, "high": 1}}}'
    study = {"id": 1, "name": "s", "owner": "admin", "description": "", "direction": "minimize"}
    study |= {"first_spec": spec, "spec": spec, "state": "running", "sampler": "gp"}
    study |= {"counts": "{}", "refits": "[]", "exhausted": False, "running_since": time.time()}
    study |= dict.fromkeys(("created_at", "edition", "fits", "elapsed", "wake_at"), 0)
    trial = {"study_id": 1, "search": 0, "state": "running", "params": '{"x": 0.5}', "attempt": 1}
    trial |= {"abandoned": False, "protected": False, "created_at": 0, "step": 3}
    trial |= {"lease_seconds": 1, "metrics": '{"ms": 7}'}
    step = {"study_id": 1, "search": 0, "number": 0, "attempt": 1, "step": 3, "value": 0.5}
    with database.write() as connection:
        upgrade(connection, "0001")
        for name, row in [
            ("studies", study),
            ("trials", trial | {"number": 0, "lease_ends": time.time() + 3600}),
            ("trials", trial | {"number": 1, "lease_ends": 1}),
            ("steps", step),
        ]:
            stored = Table(name, MetaData(), autoload_with=connection)
            connection.execute(stored.insert(), row | {"revision": 1})
    with served(database_url) as api:
        (again,) = api.suggest("s")["trials"]
        assert (again["number"], again["attempt"], again["step"]) == (1, 2, 3)
        assert api.report("s", {"trial": 0, "step": 4, "value": 0.25}) == ["running"]
        kept = api.ok("GET", "/studies/s/trials/0")
    assert ([point["step"] for point in kept["curve"]], kept["metrics"]) == ([3, 4], {"ms": 7})
