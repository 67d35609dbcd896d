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
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tenfold
from tests.support.api import served
from tests.support.servers import wait_for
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
    fill_with_runs(api)
    fill_with_objectives(api)
    fill_with_default_models(api)
    return api.ok("POST", "/tokens", {"name": "wallboard", "role": "viewer"})["token"]


def fill_with_runs(api):
    """A finished nested study, and one that was left in the middle of a trial."""
    api.create(name="confirmed", folds=2, outer_folds=2, confirm=2, budget={"trials": 2})
    while runs := api.suggest("confirmed")["trials"]:
        value = runs[0]["params"]["x"] + runs[0]["seed"] % 100 / 1000
        api.report("confirmed", named(runs[0]) | {"value": value})

    api.create(name="folded", folds=2, pruner="none", tags=["vision"], editors=["bob"])
    first, second = map(named, api.suggest("folded", count=2)["trials"])
    api.report(
        "folded",
        first | {"step": 1, "value": 0.7, "metrics": {"memory": 2.5}},
        first | {"value": 0.5, "log": "Epoch 1 ✓"},
        second | {"release": True},
    )


def named(run):
    return {"trial": run["number"], "fold": run["fold"], "outer": run["outer"]}


def fill_with_objectives(api):
    """A front with an infeasible and a voided trial, and a study that starts from another."""
    objectives, constraints = {"accuracy": "maximize", "ms": "minimize"}, {"gb": {"max": 2.5}}
    api.create(name="traded", objectives=objectives, constraints=constraints)
    for number in range(len(api.suggest("traded", count=4)["trials"])):
        values = {"accuracy": number / 4, "ms": number + 1}
        api.report("traded", {"trial": number, "values": values, "metrics": {"gb": number}})
    api.ok("POST", "/studies/traded/trials/0/void", {"reason": "The wrong data."})

    api.create(name="grown", space=None, direction="minimize", start_from=["asked"])
    api.suggest("grown")
    depth = {"depth": {"type": "int", "low": 1, "high": 9}}
    api.report("grown", {"trial": 0, "suggest": depth})
    used = api.ok("GET", "/studies/grown/trials/0")["params"]
    assert api.report("grown", {"trial": 0, "value": 1.5, "used": used}) == ["complete"]


def mixed_table(rows=80):
    """Columns of each kind that default models read, and a target for each kind of model."""
    n = np.arange(rows)
    table = pd.DataFrame({"size": n * 37 % 23, "day": pd.date_range("2024-01-01", periods=rows)})
    table["weight"] = np.where(n % 9 == 0, np.nan, n * 11 % 17 / 4)
    table["colour"] = np.array(["red", "green", "blue"])[n * 7 % 3]
    table["town"] = [f"town {each * 13 % 35}" for each in n]
    table["note"] = [f"parcel {each} came {'late' if each % 4 else 'early'} today" for each in n]
    table["price"] = np.round(np.exp(table["size"] / 4 + n % 5 / 3), 2)
    return table.assign(sold=np.where(table["size"] + n % 7 > 16, "yes", "no"))


def fill_with_default_models(api):
    dataset = api.upload(mixed_table())
    for name, data, metric in [
        ("sold", {"target": "sold", "drop": ["price"], "time": "none"}, "f1"),
        ("price", {"target": "price", "time": "none"}, None),
        ("series", {"target": "price", "time": "day"}, None),
    ]:
        data |= {"dataset": dataset, "groups": "none"}
        api.create(name=name, data=data, metric=metric, cv={"folds": 2}, outer_cv="none")
        api.result(name)


def model_paths(api):
    """Where each default study's model is, and one of each family, once they have been fitted."""
    paths = []
    for name in ("sold", "price", "series"):
        trials = api.trials(name, state="complete")
        paths.append(f"/studies/{name}/model")
        for number in {trial["params"]["model"]: trial["number"] for trial in trials}.values():
            ask = partial(api.ok, "POST", f"/studies/{name}/model", {"trial": number})
            wait_for(lambda ask=ask: ask()["state"] == "ready", "a model")
            paths.append(f"/studies/{name}/model?trial={number}")
    return paths


def predictions_of(api, path):
    """What a stored model makes of some rows: probabilities, or else values."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(api.get(path).raise_for_status().content)
        model = tenfold.load_model(file.name)
    predict = model.predict_proba if "/sold/" in path else model.predict
    return np.asarray(predict(mixed_table(90).tail(10))).tolist()


def read_all(api):
    """Everything that `fill` stored, as the API gives it."""
    paths = ["/datasets", "/tokens", "/studies/nested/folds", "/studies/nested/trials?search=2"]
    for study in api.ok("GET", "/studies")["studies"]:
        parts = ("", "/trials?curves=true", "/trials/0", "/result")
        paths += [f"/studies/{study['name']}{part}" for part in parts]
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
            expected = {"token": fill(api)}
            expected["predictions"] = {path: predictions_of(api, path) for path in model_paths(api)}
            expected["replies"] = read_all(api)
        home = Path(folder)
        (home / "expected.json").write_text(json.dumps(expected))
        with closing(sqlite3.connect(home / "tenfold.db")) as connection:
            connection.executescript("DELETE FROM workers; VACUUM")
        with tarfile.open(archive, "w:xz") as tar:
            for name in ("tenfold.db", "files", "expected.json"):
                tar.add(home / name, name)


if __name__ == "__main__":
    main(sys.argv[1])
