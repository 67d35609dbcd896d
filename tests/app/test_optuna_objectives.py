"""Objectives and callbacks that were written for Optuna, on `Client.local()`."""

import os
import pickle
import re
import subprocess
import sys

import lightgbm
import numpy as np
import optuna
import pandas as pd
import pytest
import xgboost
from optuna_integration.lightgbm import LightGBMPruningCallback
from optuna_integration.xgboost import XGBoostPruningCallback

from tenfold import Client
from tenfold.errors import InvalidInput
from tenfold.splits import RunPosition
from tests.support.cluster import ROOT

X = np.random.default_rng(0).normal(size=(300, 4))
Y = (X[:, 0] + X[:, 1] * X[:, 2] > 0).astype(int)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENFOLD_HOME", str(tmp_path_factory.mktemp("home")))
        client = Client.local(workers=1)
    with client:
        yield client


def with_lightgbm(trial):
    rate = trial.suggest_float("rate", 1e-3, 0.5, log=True)
    params = {"objective": "binary", "learning_rate": rate, "verbose": -1, "num_threads": 1}
    train, valid = (lightgbm.Dataset(X[rows], Y[rows]) for rows in trial.split(X, stratify=Y))
    pruning = LightGBMPruningCallback(trial, "binary_logloss")
    model = lightgbm.train(params, train, 9, valid_sets=[valid], callbacks=[pruning])
    return model.best_score["valid_0"]["binary_logloss"]


def with_xgboost(trial):
    rate = trial.suggest_float("rate", 1e-3, 0.5, log=True)
    params, losses = {"objective": "binary:logistic", "eta": rate, "nthread": 1}, {}
    train, valid = (xgboost.DMatrix(X[r], Y[r], nthread=1) for r in trial.split(X, stratify=Y))
    options = {"evals": [(valid, "valid")], "evals_result": losses, "verbose_eval": False}
    pruning = XGBoostPruningCallback(trial, "valid-logloss")
    xgboost.train(params, train, 9, callbacks=[pruning], **options)
    return losses["valid"]["logloss"][-1]


@pytest.mark.parametrize("objective", [with_lightgbm, with_xgboost])
def test_optunas_pruning_callbacks_stop_weak_trials(client, objective):
    study = client.create_study(pruner={"type": "halving", "max_step": 8}, sampler="random")
    study.optimize(objective, trials=12, failures_in_a_row=1)
    pruned = study.trials(state="pruned")
    assert pruned and all(trial.step < 8 for trial in pruned)
    assert max(trial.params["rate"] for trial in pruned) < study.best_params["rate"]


def test_a_raised_trial_pruned_prunes_and_a_callback_can_compare_states(client):
    def objective(trial):
        if trial.suggest_int("k", 0, 99) >= 0 and trial.number >= 2:
            raise optuna.TrialPruned
        return 1.0

    def stop_when_pruned(study, trial):
        assert study.direction != optuna.study.StudyDirection.MINIMIZE
        if trial.state == optuna.trial.TrialState.PRUNED:
            study.stop()

    study = client.create_study(direction="maximize")
    study.optimize(objective, trials=9, callbacks=[stop_when_pruned])
    assert [trial.state for trial in study.trials()] == ["complete", "complete", "pruned"]


def test_a_returned_tuple_gives_several_objectives(client):
    def objective(trial):
        k = trial.suggest_int("k", 0, 3)
        return k, abs(k - 2)

    study = client.create_study(objectives={"size": "minimize", "error": "minimize"})
    study.optimize(objective, trials=4)
    assert sorted(tuple(each.values.values()) for each in study.front()) == [(0, 2), (1, 1), (2, 0)]


def test_a_trial_that_breaks_a_set_constraint_is_not_the_best(client):
    def objective(trial):
        trial.set_constraint("size", 2 - trial.suggest_int("k", 0, 3))
        return trial.params["k"]

    study = client.create_study(constraints={"constraint.size": {"max": 0}})
    assert study.optimize(objective, trials=4).params == {"k": 2}
    with pytest.raises(InvalidInput, match="Create it with constraints="):
        objective(client.create_study().ask())


def test_the_manuals_objective(client, monkeypatch):
    monkeypatch.setattr(Client, "local", lambda: client)
    page, names = (ROOT / "docs/from-optuna.md").read_text(), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    assert names["study"].best_value < 1e-4


def test_a_copy_of_a_local_client_reaches_the_same_server(client):
    with pickle.loads(pickle.dumps(client)) as copy:
        name = copy.create_study().name
    assert client.get_study(name).name == name


def test_a_local_client_starts_workers_for_a_table(client):
    dataset = client.upload_dataset(pd.DataFrame({"a": X[:, 0], "y": X[:, 0] > 0}))
    tree = {"steps": [{"name": "tree", "class": "sklearn.tree.DecisionTreeClassifier"}]}
    study = client.create_study(data={"dataset": dataset.id, "target": "y"}, models={"t": tree})
    assert study.info(wait=120).best_value > 0.95


def test_a_script_needs_no_server_no_close_and_no_optuna(tmp_path, monkeypatch):
    script = """
import os, sys, tenfold
study = tenfold.Client.local().create_study(name="kept", direction="minimize", sampler="tpe")
study.optimize(lambda trial: trial.suggest_float("x", 0, 1), trials=3)
print("optuna" in sys.modules, os.environ.get("OMP_NUM_THREADS"))
"""
    environment = {"TENFOLD_HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (done.stdout.decode(), done.stderr) == ("False None\n", b"")
    monkeypatch.setenv("TENFOLD_HOME", str(tmp_path))
    with Client.local() as later:
        assert len(later.get_study("kept").trials(state="complete")) == 3


def test_columns_of_any_library_give_the_same_split():
    frame = pd.DataFrame({"g": np.arange(300) // 7, "t": pd.date_range("2024-01-01", periods=300)})
    frame.index, position = frame.index[::-1], RunPosition(1, folds=3)
    plain = position.split(300, groups=[row // 7 for row in range(300)])
    assert position.split(frame, groups=frame["g"].astype("category")) == plain
    for times in (frame["t"], frame["t"].to_numpy()):
        assert position.split(X, time=times) == position.split(np.int64(300), time=range(300))
    for missing in (pd.array([1, None]), pd.Series([pd.NaT] * 2), np.array([1, np.nan])):
        with pytest.raises(InvalidInput, match="has no value"):
            position.split(2, groups=missing)
