"""Migrations, on SQLite and Postgres."""

import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import CheckConstraint, inspect

from tenfold.errors import Conflict, InvalidInput
from tenfold_migrations import REVISIONS, VERSION_TABLE
from tenfold_service.storage.database import Database
from tenfold_service.storage.migrate import migrate
from tenfold_service.storage.schema import metadata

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
