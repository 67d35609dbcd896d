"""Fills a server with one of everything, and reads all of it back.

At each release that changes what is stored, keep what this makes as a fixture:

    python -m tests.storage.sample_home tests/storage/releases/VERSION.tar.xz
"""

import hashlib
import json
import os
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.api import served
from tests.support.studies import ALPHAS, RIDGE, SCALER, family, regression_table


def fill(api):
    """Needs a worker. Returns a viewer's token."""
    space = {
        "kind": {"type": "categorical", "choices": ["a", 1, 1.0, None]},
        "rate": ALPHAS | {"when": {"kind": ["a"]}},
        "depth": {"type": "int", "low": 1, "high": 9},
    }
    api.create(name="asked", space=space, description="Größe <b>", pruner="median")
    api.suggest("asked", count=3, worker="gpu")
    api.report(
        "asked",
        {"trial": 0, "step": 1, "value": 0.7},
        {"trial": 0, "value": 0.5, "metrics": {"f1": 0.9}, "attributes": {"tags": ["x"]}},
        {"trial": 1, "error": "Out of memory"},
        {"trial": 2, "value": 0.25},
    )
    api.ok("POST", "/studies/asked/trials", {"trials": [{"params": {"kind": None, "depth": 2}}]})

    data = {"dataset": api.upload(regression_table(30)), "target": "y"}
    spec = {"data": data, "models": {"ridge": family(SCALER, RIDGE, ridge__alpha=ALPHAS)}}
    spec |= {"sampler": "random", "budget": {"trials": 6}, "cv": {"folds": 4}}
    api.result(api.create(name="nested", outer_cv={"folds": 2}, **spec))
    api.result(api.create(name="flat", outer_cv="none", **spec))
    return api.ok("POST", "/tokens", {"name": "wallboard", "role": "viewer"})["token"]


def read_all(api):
    """Everything that `fill` stored, as the API gives it."""
    paths = ["/datasets", "/tokens", "/studies/nested/folds", "/studies/nested/trials?search=2"]
    for name in ("asked", "nested", "flat"):
        paths += [f"/studies/{name}{part}" for part in ("", "/trials?curves=true", "/result")]
    found = {path: api.ok("GET", path) for path in paths}
    for path in (
        "/studies/nested/model",
        f"/datasets/{found['/datasets']['datasets'][0]['id']}/table",
    ):
        found[path] = hashlib.sha256(api.get(path).raise_for_status().content).hexdigest()
    return found


def main(archive):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TENFOLD_HOME"] = folder
        with served(workers=1) as api:
            expected = {"token": fill(api), "replies": read_all(api)}
        home = Path(folder)
        (home / "expected.json").write_text(json.dumps(expected))
        with closing(sqlite3.connect(home / "tenfold.db")) as connection:
            connection.executescript("DELETE FROM workers; VACUUM")
        with tarfile.open(archive, "w:xz") as tar:
            for name in ("tenfold.db", "files", "expected.json"):
                tar.add(home / name, name)


if __name__ == "__main__":
    main(sys.argv[1])
