"""What users have stored outlives releases, and comes back whole from a backup."""

import json
import os
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, text

from tenfold_migrations import VERSION_TABLE
from tenfold_service.storage.database import Database
from tests.storage.sample_home import fill, read_all
from tests.support.api import Api, served
from tests.support.servers import postgres_program

RELEASES = sorted((Path(__file__).parent / "releases").glob("*.tar.xz"))


def assert_holds(found, expected, where=""):
    """A later release may add keys, and nothing else."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}.{index}")
    else:
        assert repr(found) == repr(expected), where


def copy_to_postgres(file, url):
    """The same rows at the same schema revision, as that release would have stored them there."""

    source, target, tables = create_engine(f"sqlite:///{file}"), Database(url), MetaData()
    with source.connect() as reading, target.write() as writing:
        config = Config(attributes={"connection": writing})
        config.set_main_option("script_location", "tenfold_migrations:.")
        command.upgrade(config, reading.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")))
        tables.reflect(reading)
        for table in tables.sorted_tables:
            if table.name != VERSION_TABLE and (
                rows := reading.execute(table.select()).mappings().all()
            ):
                writing.execute(table.insert(), rows)
    source.dispose()
    target.close()


def assert_goes_on(api):
    assert api.suggest("asked")["trials"][0]["params"] == {"kind": None, "depth": 2}
    for name in ("nested", "flat"):
        api.ok("PATCH", f"/studies/{name}", {"budget": {"trials": 8}, "mix_versions": True})
        assert api.result(name)["estimate"] and len(api.trials(name)) == 8


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_what_a_release_stored_opens_whole_and_can_go_on(release, kind, request):
    home, database = Path(os.environ["TENFOLD_HOME"]), None
    with tarfile.open(release) as tar:
        tar.extractall(home, filter="data")
    if kind == "postgres":
        copy_to_postgres(home / "tenfold.db", database := request.getfixturevalue("postgres_url"))
    expected = json.loads((home / "expected.json").read_text())
    with served(database, workers=1) as api, Api(api.url, expected["token"]) as viewer:
        assert_holds(read_all(api), expected["replies"])
        assert viewer.ok("GET", "/me")["name"] == "wallboard"
        assert_goes_on(api)


def test_a_backup_of_a_live_server_restores_whole(database_url, request, tmp_path, monkeypatch):
    """The steps of docs/operations.md."""
    restored, dump = tmp_path / "restored", tmp_path / "tenfold.dump"
    restored.mkdir()
    with served(database_url, workers=1) as api:
        fill(api)
        expected = read_all(api)
        if database_url.startswith("sqlite"):
            target = f"sqlite:///{restored / 'tenfold.db'}"
            with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
                connection.execute(f"VACUUM INTO '{restored / 'tenfold.db'}'")
        else:
            target = request.getfixturevalue("postgres_server").create_database()
            subprocess.run(
                [postgres_program("pg_dump"), "-Fc", "-f", dump, database_url], check=True
            )
            subprocess.run([postgres_program("pg_restore"), "-d", target, dump], check=True)
        shutil.copytree(api.service.settings.home / "files", restored / "files")
        api.ok("DELETE", "/studies/nested")

    monkeypatch.setenv("TENFOLD_HOME", str(restored))
    with served(target) as api:
        assert read_all(api) == expected
        assert api.suggest(api.create())["status"] == "ok"
