"""What is timed: a feature, an interface, and its peer."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tenfold
from benchmarks.agent import PROGRAM
from benchmarks.dashboard import visit
from benchmarks.interfaces import peers
from benchmarks.interfaces.inputs import SPACE, Inputs, grid_study
from tests.support.cluster import TENFOLD

Work = Callable[[Inputs], object]


@dataclass(frozen=True)
class Row:
    """One way to use one feature."""

    feature: str
    interface: str
    unit: str
    """The field of `Size` that it grows with."""
    ours: Work
    needs: tuple[str, ...]
    """The attributes of `Inputs` that it or its peer uses."""
    peer: Callable[..., object] | None
    peer_arguments: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.feature} {self.interface}".lower()

    def run_peer(self, inputs: Inputs) -> None:
        arguments = [getattr(inputs, name) for name in self.peer_arguments]
        if self.peer and self.interface == "command":
            inputs.service.run(sys.executable, "-m", peers.__name__, self.peer.__name__, *arguments)
        elif self.peer:
            self.peer(*arguments)


def _feature(name: str, unit: str, needs: str, peer: tuple[Any, ...], **ways: Work) -> list[Row]:
    """A row for each interface. `peer` is a function and the inputs that it takes, or is empty."""
    function, arguments = (peer[0], peer[1:]) if peer else (None, ())
    return [
        Row(
            name,
            way,
            unit,
            work,
            (*needs.split(), *arguments, *["tab"] * (way == "dashboard")),
            function,
            arguments,
        )
        for way, work in ways.items()
    ]


def _command(arguments: Callable[[Inputs], list[object]], *, alone: bool = False) -> Work:
    return lambda i: i.service.run(TENFOLD, *arguments(i), alone=alone)


def _get(path: str, **query: object) -> Work:
    return lambda i: i.api.get(path.format(i=i), params=query).raise_for_status()


def _upload(i: Inputs) -> None:
    with i.table.open("rb") as file:
        stored = i.api.post("/datasets", params={"filename": "t.csv"}, content=file)
    i.api.delete(f"/datasets/{stored.raise_for_status().json()['id']}").raise_for_status()


def _tune(i: Inputs, trials: int, objective: Callable[..., Any] = peers.loss, **spec: Any) -> None:
    study = i.client.create_study(space=SPACE, sampler="tpe", budget={"trials": trials}, **spec)
    study.optimize(lambda trial: objective(**trial.params, fold=trial.fold or 0), progress=False)


def _tune_over_http(i: Inputs) -> None:
    name = i.api.create(space=SPACE, sampler="tpe")
    for _ in range(i.runs):
        [trial] = i.api.suggest(name)["trials"]
        run = {"trial": trial["number"], "attempt": trial["attempt"]}
        i.api.report(name, run | {"value": peers.loss(**trial["params"])})


def _two_objectives(i: Inputs) -> None:
    goals = {"loss": "minimize", "cost": "minimize"}
    _tune(i, i.runs, lambda x, y, fold: (peers.loss(x, y), x + y), objectives=goals)


def _agent(i: Inputs) -> list[object]:
    spec = {"name": "agent", "space": SPACE, "sampler": "tpe", "budget": {"trials": i.runs}}
    return ["agent", i.study_file(spec), "--", *PROGRAM]


ROWS = [
    *_feature(
        "read a table", "rows", "", (peers.pandas_read, "table"),
        command=_command(lambda i: ["inspect", i.table]),
        Python=lambda i: i.client.delete_dataset(i.client.upload_dataset(i.table).id),
        HTTP=_upload,
    ),
    *_feature(
        "grid search", "samples", "", (peers.sklearn_search, "training"),
        command=_command(
            lambda i: ["run", i.study_file(grid_study(i.training)), "--workers", 1], alone=True
        ),
        Python=Inputs.fit_on_server,
    ),
    *_feature(
        "SearchCV", "samples", "", (peers.sklearn_search_numbers, "training"),
        Python=lambda i: peers.sklearn_search_numbers(i.training, tenfold.SearchCV),
    ),
    *_feature(
        "get the model", "samples", "fitted", (),
        command=_command(lambda i: ["model", i.fitted.name, "--output", i.output]),
        Python=lambda i: i.fitted.download_model(i.output),
        HTTP=_get("/studies/{i.fitted.name}/model"),
    ),
    *_feature(
        "held-out predictions", "samples", "fitted", (),
        command=_command(lambda i: ["predictions", i.fitted.name]),
        HTTP=_get("/studies/{i.fitted.name}/predictions"),
    ),
    *_feature(
        "predict", "rows", "model", (peers.sklearn_predict_csv, "pickled", "table"),
        command=_command(lambda i: ["predict", i.model, i.table]),
    ),
    *_feature(
        "predict", "rows", "model", (peers.sklearn_predict, "pickled", "table"),
        Python=lambda i: tenfold.load_model(i.model).predict_table(i.table),
    ),
    *_feature(
        "score", "rows", "model", (peers.sklearn_score, "pickled", "table"),
        command=_command(lambda i: ["score", i.model, i.table]),
        Python=lambda i: tenfold.load_model(i.model).evaluate(i.table),
    ),
    *_feature(
        "ask/tell", "runs", "", (peers.optuna_tune, "runs"),
        Python=lambda i: _tune(i, i.runs),
        HTTP=_tune_over_http,
    ),
    *_feature(
        "folds", "runs", "", (peers.optuna_folds, "runs"),
        Python=lambda i: _tune(i, i.runs // peers.FOLDS, folds=peers.FOLDS, pruner="none"),
    ),
    *_feature(
        "two objectives", "runs", "", (peers.optuna_objectives, "runs"), Python=_two_objectives
    ),
    *_feature(
        "agent", "runs", "", (peers.optuna_program, "runs"), command=_command(_agent, alone=True)
    ),
    *_feature(
        "start_from", "trials", "history", (peers.optuna_start_from, "journal"),
        Python=lambda i: _tune(i, peers.SOURCED_TRIALS, start_from=[i.history.name]),
    ),
    *_feature(
        "list", "trials", "history", (peers.optuna_list, "journal"),
        command=_command(lambda i: ["list"]),
        Python=lambda i: i.client.list_studies(),
        HTTP=_get("/studies"),
    ),
    *_feature(
        "show", "trials", "history", (peers.optuna_best, "journal"),
        command=_command(lambda i: ["show", i.history.name]),
        Python=lambda i: i.history.result(),
        HTTP=_get("/studies/{i.history.name}/result"),
    ),
    *_feature(
        "trials of all studies", "trials", "history", (peers.optuna_frame, "journal"),
        Python=lambda i: i.client.trials_dataframe(study=i.history.name),
        HTTP=lambda i: list(i.api.pages("/trials", study=i.history.name, page_size=1000)),
    ),
    *_feature(
        "export", "trials", "history", (peers.optuna_export, "journal"),
        command=_command(lambda i: ["export", i.history.name]),
        Python=lambda i: i.history.export(i.output, "csv"),
        HTTP=_get("/studies/{i.history.name}/export"),
    ),
    *_feature(
        "report", "trials", "history", (peers.optuna_report, "journal"),
        command=_command(lambda i: ["report", i.history.name, "--output", i.output]),
    ),
    *_feature(
        "study page", "trials", "history", (), dashboard=lambda i: visit(i.tab, i.history.name)
    ),
]  # fmt: skip
