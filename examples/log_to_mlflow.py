"""Logs a finished study to MLflow: one run for the study, and a nested run for each trial.

    pip install mlflow-skinny
    MLFLOW_TRACKING_URI=http://mlflow:5000 python log_to_mlflow.py STUDY

Running it again logs only what is missing, so a webhook's receiver can call it for each event.
"""

import json
import re
import sys
from collections.abc import Mapping
from datetime import datetime

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

import tenfold
from tenfold.trials import TrialDetail

STATUS = {"complete": "FINISHED", "failed": "FAILED", "pruned": "KILLED", "cancelled": "KILLED"}


def log_study(study: tenfold.Study, mlflow: MlflowClient, experiment: str = "tenfold") -> str:
    """Log a study that has ended, and return the id of its run."""
    info, result = study.info(), study.result()
    if info.finished_at is None:
        raise SystemExit(f"{info.name} is {info.state}. Log it once it has ended.")
    known = mlflow.get_experiment_by_name(experiment)
    experiment_id = known.experiment_id if known else mlflow.create_experiment(experiment)

    key = f"{info.id}-{milliseconds(info.created_at)}"
    runs, token = {}, None
    while True:
        page = mlflow.search_runs(
            [experiment_id], f"tags.tenfold_study = '{key}'", page_token=token
        )
        runs |= {run.info.run_name: run.info for run in page}
        if not (token := page.token):
            break

    def run_id(name: str, started: datetime, tags: dict[str, str]) -> str:
        if name in runs:
            return str(runs[name].run_id)
        tags = {"tenfold_study": key, **tags}
        return str(mlflow.create_run(experiment_id, milliseconds(started), tags, name).info.run_id)

    parent = run_id(info.name, info.created_at, {"owner": info.owner, "tags": ",".join(info.tags)})
    for listed in study.trials(state=["complete", "pruned", "failed"]):
        name = f"trial {listed.number}"
        if name not in runs or runs[name].status == "RUNNING":
            child = run_id(name, listed.created_at, {"mlflow.parentRunId": parent})
            log_trial(mlflow, child, study.trial(listed.number))
    scores = {"best_value": info.best_value}
    if result.estimate:
        scores |= {"estimate": result.estimate.value}
        scores |= {"estimate_low": result.estimate.low, "estimate_high": result.estimate.high}
    mlflow.log_batch(parent, metrics(scores, info.finished_at))
    if result.best:  # a tag, since a parameter could not change if the study is reopened
        mlflow.set_tag(parent, "best_params", json.dumps(result.best.params)[:5000])
    mlflow.set_terminated(parent, STATUS[info.state], milliseconds(info.finished_at))
    return parent


def log_trial(mlflow: MlflowClient, run: str, trial: TrialDetail) -> None:
    """Log a trial's parameters, value, metrics, fold scores and curve, and end its run."""
    ended = trial.finished_at or trial.created_at
    params = [
        Param(safe(name), (value if isinstance(value, str) else json.dumps(value))[:6000])
        for name, value in trial.params.items()
    ]
    scores = metrics({**trial.metrics, "value": trial.value}, ended)
    for fold, score in enumerate(trial.fold_scores):
        scores += metrics({"fold_score": score}, ended, fold)
    for point in trial.curve:
        name = "curve" if point.fold is None else f"curve_fold_{point.fold}"
        scores += metrics({name: point.value}, ended, point.step)
    mlflow.log_batch(run, scores, params)
    mlflow.set_terminated(run, STATUS[trial.state], milliseconds(ended))


def metrics(values: Mapping[str, float | None], when: datetime, step: int = 0) -> list[Metric]:
    """The values that are not missing, as MLflow's metrics."""
    at = milliseconds(when)
    return [Metric(safe(name), v, at, step) for name, v in values.items() if v is not None]


def safe(name: str) -> str:
    """A name that MLflow accepts. Other characters are written as their code, so none collide."""
    return re.sub(r"[^\w .-]|^\.", lambda found: f"_{ord(found[0]):x}_", name)[:250]


def milliseconds(moment: datetime) -> int:
    """A time as MLflow stores it."""
    return int(moment.timestamp() * 1000)


if __name__ == "__main__":
    with tenfold.Client() as client:
        print(log_study(client.get_study(sys.argv[1]), MlflowClient()))
