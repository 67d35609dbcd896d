"""What users have stored outlives releases."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, text

from tenfold_migrations import VERSION_TABLE
from tenfold_service.storage.database import Database
from tests.storage.homes import unpack
from tests.storage.sample_home import named, predictions_of, read_all
from tests.support.api import Api, served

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
                writing.execute(table.delete())  # a migration gives each database an identity
                writing.execute(table.insert(), rows)
    source.dispose()
    target.close()


def assert_goes_on(api):
    assert api.suggest("asked")["trials"][0]["params"] == {"kind": None, "depth": 2}
    for name in ("nested", "flat"):
        api.ok("PATCH", f"/studies/{name}", {"budget": {"trials": 8}, "mix_versions": True})
        assert api.result(name)["estimate"] and len(api.trials(name)) == 8


def assert_runs_go_on(api):
    (run,) = api.suggest("folded")["trials"]
    assert (run["number"], run["fold"], run["attempt"]) == (0, 1, 2)
    api.report("folded", named(run) | {"value": 1.5})
    assert api.ok("GET", "/studies/folded/result")["best"]["value"] == 1.0
    assert api.suggest("grown")["trials"] and api.suggest("traded")["trials"]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_what_a_release_stored_opens_whole_and_can_go_on(release, kind, request):
    home, database = Path(os.environ["TENFOLD_HOME"]), None
    unpack(release, home)
    if kind == "postgres":
        copy_to_postgres(home / "tenfold.db", database := request.getfixturevalue("postgres_url"))
    expected = json.loads((home / "expected.json").read_text())
    with served(database, workers=1) as api, Api(api.url, expected["token"]) as viewer:
        assert_holds(read_all(api), expected["replies"])
        for path, predictions in expected.get("predictions", {}).items():
            np.testing.assert_allclose(predictions_of(api, path), predictions, 1e-5, err_msg=path)
        assert viewer.ok("GET", "/me")["name"] == "wallboard"
        assert_goes_on(api)
        if "/studies/folded" in expected["replies"]:
            assert_runs_go_on(api)
