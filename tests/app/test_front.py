"""A front and constraints, from the client through the server to the terminal and the exports."""

import io
import json

import pandas as pd
import pytest

from tenfold.errors import Conflict, InvalidInput
from tests.app.test_run import write_study
from tests.support.api import TOKEN, UNIT_SPACE, served
from tests.support.commands import tenfold
from tests.support.studies import RIDGE, choices, family

RESULTS = [(0.9, 30, 8), (0.99, 5, 32), (0.8, 40, 8), (0.7, 10, 8)]


def run(client, **goals):
    study = client.create_study(
        name="s", space=UNIT_SPACE, constraints={"gb": {"max": 16}}, **goals
    )
    for accuracy, ms, gb in RESULTS:
        value = (accuracy, ms) if "objectives" in goals else accuracy
        study.ask().tell(value, metrics={"gb": gb})
    return study


def test_the_front_is_shown_and_exported(client):
    study = run(client, objectives={"score": "maximize", "ms": "minimize"})
    assert [each.trial for each in study.front()] == [0, 3]
    assert " score, ms " in tenfold("list").out
    assert client.list_studies()[0].objectives == {"score": "maximize", "ms": "minimize"}
    trial = study.trial(1)
    assert (trial.values, trial.metrics) == ({"score": 0.99, "ms": 5}, {"gb": 32})
    shown, remarks = tenfold("show", "s").out.rsplit("\n\n", 1)
    assert remarks == "The constraints rule out 1 of 4 complete trials.\n"
    assert "maximize score, minimize ms" in shown and "gb at most 16" in shown
    table = [line.split()[:3] for line in shown.splitlines()[-3:]]
    assert table == [["Trial", "score", "ms"], ["0", "0.9", "30"], ["3", "0.7", "10"]]
    for frame in pd.read_csv(io.StringIO(tenfold("export", "s").out)), study.trials_dataframe():
        assert frame["front"].tolist() == [True, False, False, True]
        assert frame["feasible"].tolist() == [True, False, True, True]
        assert frame["values.ms"].tolist() == [30, 5, 40, 10]


def test_history_ranks_no_voided_trial_and_claims_no_front(client):
    study = run(client, objectives={"score": "maximize", "ms": "minimize"})
    study.void_trial(1, "It was timed on a warm cache.")
    frame = client.trials_dataframe(metric="ms", order_by="metric")
    assert (frame["number"].tolist(), "front" in frame) == ([3, 0, 2], False)
    with pytest.raises(InvalidInput, match="front"):
        study.best_params  # noqa: B018


def test_the_estimate_of_ones_own_code_is_shown(client):
    study = client.create_study(name="s", space=UNIT_SPACE, confirm=2, budget={"trials": 1})
    for value in (1, 4, 6):
        study.ask().tell(value)
    assert "Estimate: 5.0000 (95% interval -7.7062 to 17.7062)" in tenfold("show", "s").out


def test_the_same_objectives_in_another_order_are_another_study(client):
    objectives = {"a": "minimize", "b": "minimize"}
    for _ in range(2):
        client.create_study(name="s", space=UNIT_SPACE, objectives=objectives)
    with pytest.raises(Conflict, match="objectives"):
        client.create_study(
            name="s", space=UNIT_SPACE, objectives=dict(reversed(objectives.items()))
        )


def test_the_best_trials_that_are_shown_are_feasible(client):
    study = run(client, direction="maximize")
    assert (study.info().best_value, study.best().trial) == (0.9, 0)
    rows = tenfold("show", "s").out.split("\n\n")[1].splitlines()
    assert [row.split()[0] for row in rows] == ["Trial", "0", "2", "3"]


def test_a_real_worker_ships_a_model_within_its_size(tmp_path, monkeypatch):
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)
    models = {"m": family(RIDGE, ridge__alpha=choices(1, 2))}
    study = write_study(tmp_path, models, constraints={"model_bytes": {"max": 1e5}})
    with served(workers=1) as api:
        result = json.loads(tenfold("run", study, "--json", "--url", api.url).out)
        tenfold("model", result["study"], "-o", tmp_path / "m.skops", "--url", api.url)
    size = (tmp_path / "m.skops").stat().st_size
    assert size <= result["best"]["metrics"]["model_bytes"] <= 1.02 * size + 512
