"""The SQL views, read on Postgres through a role that has only the documented rights."""

import json
import re
import secrets
from datetime import datetime

import pytest
from sqlalchemy import create_engine, exc, text

from tenfold_service.storage import sql_views
from tenfold_service.storage.backups.restoring import restore
from tenfold_service.storage.backups.saving import back_up
from tenfold_service.storage.schema import trials
from tests.storage.homes import home, unpack_first_release
from tests.support.api import Api, served
from tests.support.cluster import ROOT
from tests.support.studies import RIDGE, choices, family, regression_table

PAGE = (ROOT / "docs/history.md").read_text()
GRANT, GRAFANA = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
ODD = ["a\0b", "\\u0000", "\\\0", "\\\\u0000\\", "😀 é \\ud83d", "'; %s :x \"", "\n"]


@pytest.fixture(scope="module")
def read(api):
    """Runs a query as a dashboard would, and gives its rows as dicts."""
    url = api.service.database.url
    if not api.service.database.is_sqlite:
        role = f"grafana_{secrets.token_hex(4)}"
        with api.service.database.write() as connection:
            connection.exec_driver_sql(GRANT.replace("grafana", role))
        url = url.set(username=role)
    engine = create_engine(url)

    def rows(query, **values):
        with engine.connect() as connection:
            return [dict(row) for row in connection.execute(text(query), values).mappings()]

    rows.is_sqlite = api.service.database.is_sqlite
    yield rows
    engine.dispose()


def test_the_views_have_the_documented_columns_and_agree_with_the_api(api, read):
    name = api.create(folds=2, confirm=2, tags=["vision"], budget={"trials": 2}, description=ODD[5])
    while runs := api.suggest(name)["trials"]:
        run = {"trial": runs[0]["number"], "fold": runs[0]["fold"]}
        attributes = {odd + str(n): odd for n, odd in enumerate(ODD)}
        value = 10 - 4 * run["trial"] + run["fold"]
        api.report(name, run | {"value": value, "attributes": attributes})
    found = {}
    for view, columns in re.findall(r"^\| `(tenfold_\w+)` \| (.*) \|", PAGE, re.MULTILINE):
        found[view] = read(f"SELECT * FROM {view} WHERE study = :name", name=name)
        assert list(found[view][0]) == re.findall(r"`(\w+)`", columns)
    scores = sorted((r["trial"], r["fold"], r["score"]) for r in found["tenfold_fold_scores"])
    assert scores == [(0, 0, 10), (0, 1, 11), (1, 0, 6), (1, 1, 7)]
    (study,), row = found["tenfold_studies"], min(found["tenfold_trials"], key=lambda r: r["trial"])
    assert (study["state"], study["best_value"], study["description"]) == ("complete", 6.5, ODD[5])
    trial = api.trials(name)[0]
    if read.is_sqlite:
        row |= {key: json.loads(row[key]) for key in ("params", "attributes")}
        row["finished_at"] = datetime.fromisoformat(row["finished_at"])
    else:
        attributes = {
            k.replace("\0", "\ufffd"): v.replace("\0", "\ufffd") for k, v in attributes.items()
        }
        series = read(GRAFANA.replace("$__timeFilter(time)", "time > now() - interval '1 hour'"))
        assert [(point["metric"], point["best"]) for point in series] == [(name, 10.5), (name, 6.5)]
    assert (row["params"], row["attributes"], row["value"]) == (trial["params"], attributes, 10.5)
    lag = row["finished_at"] - datetime.fromisoformat(trial["finished_at"])
    assert abs(lag.total_seconds()) < 0.002


def test_half_a_surrogate_pair_does_not_break_a_view(api, read):
    api.suggest(name := api.create())
    with api.service.database.write() as connection:
        mine = trials.update().where(trials.c.study_id == api.study(name)["id"])
        connection.execute(mine.values(attributes={"a": "\udc00\ud83d😀\ud800"}))
    (row,) = read("SELECT attributes FROM tenfold_trials WHERE study = :name", name=name)
    assert read.is_sqlite or row["attributes"] == {"a": "\ufffd\ufffd😀\ufffd"}


def test_neither_the_views_nor_a_viewers_trials_hold_cells(api, read, holder):
    data = {"dataset": api.upload(regression_table(12)), "target": "y"}
    ridge = {"ridge": family(RIDGE, ridge__alpha=choices(1.0))}
    folded, by_row = (api.create(data=data, models=ridge, cv=cv) for cv in ({"folds": 2}, "loo"))
    api.suggest(own := api.create())
    api.report(own, {"trial": 0, "error": "my own words"})
    failed = {"search": 0, "number": 99, "revision": 1, "state": "failed", "params": {}}
    failed |= {"abandoned": False, "protected": False, "attempt": 1, "created_at": 0}
    failed |= {"reason": "ValueError: a cell", "fold_scores": [0.25, 0.5]}
    for name in (folded, by_row):
        study_id = api.ok("POST", f"/studies/{name}/cancel")["id"]
        with api.service.database.write() as connection:
            connection.execute(trials.insert(), failed | {"study_id": study_id})

    scores = read("SELECT study, fold, score FROM tenfold_fold_scores WHERE trial = 99 ORDER BY 2")
    assert [tuple(row.values()) for row in scores] == [(folded, 0, 0.25), (folded, 1, 0.5)]
    reasons = read("SELECT reason FROM tenfold_trials WHERE state = 'failed'")
    assert {row["reason"] for row in reasons} == {None, "my own words"}
    seen = {t["study"]: t for t in holder("viewer").ok("GET", "/trials?state=failed")["trials"]}
    assert "a cell" not in str(seen) and "a cell" in api.get("/trials?state=failed").text
    assert (seen[folded]["fold_scores"], seen[by_row]["fold_scores"]) == ([0.25, 0.5], [])
    assert seen[own]["error"] == "my own words"


def test_the_role_can_only_read_the_views_and_keeps_them_through_a_migration(api, read):
    api.suggest(api.create())
    with api.service.database.write() as connection:
        connection.exec_driver_sql("CREATE VIEW own AS SELECT study, worker FROM tenfold_trials")
        with sql_views.detached(connection):
            connection.exec_driver_sql("ALTER TABLE trials DROP COLUMN worker")
            connection.exec_driver_sql("ALTER TABLE trials ADD COLUMN worker text DEFAULT 'new'")
        assert connection.exec_driver_sql("SELECT DISTINCT worker FROM own").all() == [("new",)]
    assert read("SELECT DISTINCT worker FROM tenfold_trials") == [{"worker": "new"}]
    if not read.is_sqlite:
        for query in (
            "SELECT * FROM trials",
            "SELECT * FROM tokens",
            "DELETE FROM tenfold_studies",
        ):
            with pytest.raises(exc.ProgrammingError, match="permission denied"):
                read(query)


def test_an_old_database_gains_all_this_and_a_backup_carries_it(postgres_url, tmp_path):
    def state(api):
        best = api.ok("GET", f"/trials?metric={metric}&order_by=-metric&tag=kept")["trials"]
        with api.service.database.read() as connection:
            query = (
                "SELECT score FROM tenfold_fold_scores WHERE study = 'flat' ORDER BY trial, fold"
            )
            return best, connection.scalars(text(query)).all()

    unpack_first_release()
    with served() as api:
        metric = api.ok("PATCH", "/studies/flat", {"tags": ["kept"], "editors": ["bob"]})["metric"]
        limited = {"name": "node", "role": "viewer", "study": "flat", "expires_in": 900}
        token = api.ok("POST", "/tokens", limited)["token"]
        best, scores = before = state(api)
        assert best[0]["value"] == api.study("flat")["best_value"]
        assert scores == [score for t in api.trials("flat") for score in t["fold_scores"]] != []
        revision = api.ok("GET", "/trials?changed_since=0")["revision"]
        back_up(home(), str(api.service.database.url), tmp_path / "backup")
    restore(home(), postgres_url, tmp_path / "backup")
    with served(postgres_url) as api, Api(api.url, token) as node:
        assert state(api) == before and node.study("flat")["editors"] == ["bob"]
        node.refused(403, "GET", "/studies/nested")
        assert api.ok("GET", f"/trials?changed_since={revision}")["trials"]
