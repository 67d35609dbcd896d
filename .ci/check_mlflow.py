"""Runs examples/log_to_mlflow.py against a real server and MLflow, in the current folder."""

import json
import math
import os
import runpy
import subprocess
import sys
from pathlib import Path

import tenfold
from tenfold_app.hosting import LocalWorkers, embedded

EXAMPLES = Path(__file__).parents[1] / "examples"
os.environ |= {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
recipe = runpy.run_path(str(EXAMPLES / "log_to_mlflow.py"))
log_study, mlflow = recipe["log_study"], recipe["MlflowClient"]()


def children(parent: str) -> dict:
    experiment = mlflow.get_run(parent).info.experiment_id
    runs = mlflow.search_runs([experiment], f"tags.mlflow.parentRunId = '{parent}'")
    by_name = {run.info.run_name: run for run in runs}
    assert len(by_name) == len(runs), "A trial was logged twice."
    return by_name


def history(run, name: str) -> list[float]:
    points = mlflow.get_metric_history(run.info.run_id, name)
    return [point.value for point in sorted(points, key=lambda point: point.step)]


def objective(trial: tenfold.Trial) -> float:
    if trial.number == 1:
        raise ValueError("This trial is meant to fail.")
    for step in (1, 2):
        trial.report(10 / step, step)
    return trial.params["rate (%)"]


def check_own_code(client: tenfold.Client) -> None:
    space = {"rate (%)": {"type": "float", "low": 0, "high": 1}}
    study = client.create_study(space=space, budget={"trials": 3}, sampler="random")
    study.optimize(objective, progress=False)
    parent = log_study(study, mlflow)
    study.change(budget={"trials": 4})
    best = study.optimize(objective, progress=False)
    assert log_study(study, mlflow) == parent

    runs, logged = children(parent), mlflow.get_run(parent)
    statuses = [runs[f"trial {n}"].info.status for n in range(len(runs))]
    assert statuses == ["FINISHED", "FAILED", "FINISHED", "FINISHED"], statuses
    winner = runs[f"trial {best.trial}"]
    assert logged.data.metrics["best_value"] == winner.data.metrics["value"] == best.value
    assert json.loads(logged.data.tags["best_params"]) == best.params
    assert [*map(float, winner.data.params.values())] == [best.value]
    assert history(winner, "curve") == [10, 5]


def check_table(client: tenfold.Client, environment: dict[str, str]) -> None:
    dataset = client.upload_dataset(EXAMPLES / "breast_cancer.csv")
    steps = [{"name": "tree", "class": "sklearn.tree.DecisionTreeClassifier"}]
    space = {"tree__max_depth": {"type": "int", "low": 1, "high": 2}}
    study = client.create_study(
        data={"dataset": dataset.id, "target": "target"},
        models={"tree": {"steps": steps, "space": space}},
        sampler="grid",
    )
    assert study.info(wait=300).state == "complete"
    command = [sys.executable, EXAMPLES / "log_to_mlflow.py", study.name]
    parent = subprocess.check_output(command, env=environment, text=True).split()[-1]

    result = study.result()
    assert math.isclose(mlflow.get_run(parent).data.metrics["estimate"], result.estimate.value)
    winner = children(parent)[f"trial {result.best.trial}"]
    assert history(winner, "fold_score") == result.best.fold_scores


if __name__ == "__main__":
    with embedded(LocalWorkers(1)) as host, tenfold.Client(host.url, host.token) as client:
        check_own_code(client)
        check_table(client, os.environ | {"TENFOLD_URL": host.url, "TENFOLD_TOKEN": host.token})
