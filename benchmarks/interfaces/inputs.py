"""The server, and the tables, studies and models that the rows work on."""

import json
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
import pandas as pd

from benchmarks.dashboard import STOPWATCH
from benchmarks.interfaces import peers
from benchmarks.serving import environment, result_of
from tenfold import Client, Study
from tests.support.api import Api
from tests.support.browser import Tab, chromium
from tests.support.cluster import ROOT, Cluster

SPACE = {name: {"type": "float", "low": 0, "high": 1} for name in "xy"}


class Size(NamedTuple):
    """Rows to read, rows to fit on, trials that are stored already, and runs to do."""

    rows: int
    samples: int
    trials: int
    runs: int


SIZES = {
    "small": Size(1_000, 200, 100, 10),
    "large": Size(70_000, 2_000, 1_000, 30),
    "tenfold": Size(700_000, 20_000, 10_000, 300),
}


class Service:
    """A server on SQLite with one worker. Commands use its database, but not the server."""

    def __init__(self, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._stack, self._cluster = stack, stack.enter_context(Cluster(self.folder, lease=None))
        url = self._cluster.start_server(workers=1).wait_until_up().url
        self.client = stack.enter_context(Client(url, self._cluster.token))
        self.api = stack.enter_context(Api(url, self._cluster.token))

    @cached_property
    def tab(self) -> Tab:
        tab = Tab(self._stack.enter_context(chromium()), self.client.url)
        tab.page.add_init_script(STOPWATCH)
        tab.sign_in(self._cluster.token, "/workers")
        return tab

    def run(self, *command: object, alone: bool = False) -> None:
        """Run a program. One that is `alone` gets a new database, where no server helps it."""
        with tempfile.TemporaryDirectory() as empty:
            home = empty if alone else str(self._cluster.home)
            options = {"env": environment(home), "stdout": subprocess.DEVNULL, "text": True}
            done = subprocess.run([*map(str, command)], cwd=ROOT, stderr=subprocess.PIPE, **options)
        if done.returncode:
            raise SystemExit(done.stderr)


@contextmanager
def running_service() -> Iterator[Service]:
    with ExitStack() as stack:
        yield Service(stack)


def shipments(rows: int, seed: int) -> pd.DataFrame:
    """Measurements, counts and categories, at about 100 bytes a row."""
    rng = np.random.default_rng([seed, rows])
    frame = pd.DataFrame({f"sensor_{n}": rng.gamma(2, 30, rows).round(4) for n in range(8)})
    frame = frame.assign(**{f"count_{n}": rng.poisson(40 * 9**n, rows) for n in range(3)})
    frame["port"] = rng.choice(["Rotterdam", "Santos", "Port Said", "Busan", "Durban"], rows)
    frame["cargo"] = rng.choice(["grain", "ore", "containers"], rows)
    delay = frame["sensor_0"] - frame["sensor_1"] + 40 * (frame["cargo"] == "ore")
    return frame.assign(late=(delay + rng.normal(0, 40, rows) > 20).astype(int))


def grid_study(dataset: object) -> dict[str, Any]:
    """The search of `peers.sklearn_search`, which in Tenfold also gives an estimate."""
    space = {f"tree__{k}": {"type": "categorical", "choices": v} for k, v in peers.GRID.items()}
    steps = [
        {"name": "encode", "class": "tenfold.Preprocess"},
        {"name": "tree", "class": "sklearn.tree.DecisionTreeClassifier"},
    ]
    spec = {"data": {"dataset": str(dataset), "target": "late"}, "metric": "roc_auc"}
    spec |= {"models": {"tree": {"steps": steps, "space": space}}, "sampler": "grid"}
    return spec | {"cv": {"folds": peers.FOLDS}, "outer_cv": "none", "select": "single"}


class Inputs:
    """The inputs of one size. Each is made when a row first needs it."""

    def __init__(self, service: Service, size: Size, seed: int) -> None:
        self.service, self.client, self.api = service, service.client, service.api
        self.size, self.runs, self._seed = size, size.runs, seed
        self.folder = Path(tempfile.mkdtemp(dir=service.folder))
        self.output = self.folder / "output"

    def prepare(self, names: Iterable[str]) -> None:
        """Make these inputs now, so that making them is not timed."""
        for name in names:
            getattr(self, name)

    def _csv(self, rows: int) -> Path:
        shipments(rows, self._seed).to_csv(path := self.folder / f"{rows}.csv", index=False)
        return path

    def study_file(self, spec: dict[str, Any]) -> Path:
        (path := self.folder / "study.yaml").write_text(json.dumps(spec))
        return path

    @cached_property
    def table(self) -> Path:
        return self._csv(self.size.rows)

    @cached_property
    def training(self) -> Path:
        return self._csv(self.size.samples)

    def fit_on_server(self) -> Study:
        study = self.client.create_study(grid_study(self.client.upload_dataset(self.training).id))
        result_of(study)
        return study

    @cached_property
    def fitted(self) -> Study:
        return self.fit_on_server()

    @cached_property
    def model(self) -> Path:
        self.fitted.download_model(path := self.folder / "model.skops")
        return path

    @cached_property
    def pickled(self) -> Path:
        peers.sklearn_search(self.training, path := self.folder / "model.joblib")
        return path

    @cached_property
    def _results(self) -> list[dict[str, Any]]:
        points = np.random.default_rng(self._seed).random((self.size.trials, 2)).tolist()
        return [{"params": {"x": x, "y": y}, "value": peers.loss(x, y)} for x, y in points]

    @cached_property
    def history(self) -> Study:
        """A finished ask/tell study."""
        study = self.client.create_study(space=SPACE, budget={"trials": self.size.trials})
        study.add_trials(self._results)
        return study

    @cached_property
    def journal(self) -> Path:
        """The same trials in Optuna's journal file, which is its quickest storage to fill."""
        storage = peers.optuna_journal(path := self.folder / "optuna.log")
        ranges = dict.fromkeys(SPACE, optuna.distributions.FloatDistribution(0, 1))
        trials = (optuna.trial.create_trial(distributions=ranges, **each) for each in self._results)
        optuna.create_study(study_name="history", storage=storage).add_trials(trials)
        return path

    @property
    def tab(self) -> Tab:
        return self.service.tab
