"""Ask/tell throughput against Optuna's RDBStorage, on one throwaway Postgres with durable commits.

    python -m benchmarks.throughput [pairs] [history] [sqlite] [--repeats N]

pairs: suggest + report pairs a second, with 10 float parameters and a history of 1,000 trials.
Tenfold is a `tenfold serve` process and `tenfold.Client`. Each client is a process, and makes one
pair before the clock starts, so that neither side pays for loading the history. The two sides take
turns, each turn on a new study, and the median of the repeats counts.
history: what a request costs at 10,000 trials over its cost at 1,000, and the server's memory.
sqlite: 32 clients and a polling reader on a new SQLite file, and the replies that were 5xx.
"""

import argparse
import multiprocessing
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from prometheus_client.parser import text_string_to_metric_families

from tenfold import Client, Study, TenfoldError
from tests.support.cluster import Cluster, Server
from tests.support.servers import Postgres

SPACE = {f"x{index}": {"type": "float", "low": -5, "high": 5} for index in range(10)}
HISTORY, LONG_HISTORY = 1_000, 10_000
MEMORY_GOAL_MB = 500


@dataclass(frozen=True)
class Race:
    """`pairs` are Optuna's, which has no batches; Tenfold makes that many requests of each kind."""

    title: str
    sampler: str
    clients: int
    batch: int
    pairs: int
    goal: float


RACES = [
    Race("TPE, 1 client", "tpe", 1, 1, 150, 15),
    Race("TPE, 8 clients", "tpe", 8, 1, 320, 10),
    Race("Random, batches of 16", "random", 1, 16, 150, 50),
]


class Lap(NamedTuple):
    """Pairs a second, and milliseconds of CPU for each pair in the clients and Tenfold's server."""

    rate: float
    client_ms: float
    server_ms: float


@dataclass(frozen=True)
class Service:
    """A running `tenfold serve`."""

    cluster: Cluster
    server: Server
    client: Client

    def cpu_seconds(self) -> float:
        return sum(self.server.process.cpu_times()[:2])

    def study(self, sampler: str, trials: int) -> Study:
        study = self.client.create_study(space=SPACE, sampler=sampler)
        study.add_trials({"params": params, "value": loss(params)} for params in history(trials))
        return study


def loss(params: dict[str, float]) -> float:
    return sum((value - 1) ** 2 for value in params.values())


def history(trials: int) -> list[dict[str, float]]:
    rng = random.Random(0)
    return [{name: rng.uniform(-5, 5) for name in SPACE} for _ in range(trials)]


@contextmanager
def serve(database: str | None) -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), database) as cluster:
        server = cluster.start_server().wait_until_up()
        with Client(server.url, cluster.token) as client:
            try:
                yield Service(cluster, server, client)
            except TenfoldError as error:
                error.add_note(f"The server's log ends with:\n{server.output[-4000:]}")
                raise


def tenfold_client(study: Study, batch: int) -> Callable[[], object]:
    return lambda: study.tell_batch((trial, loss(trial.params)) for trial in study.ask_batch(batch))


def optuna_client(url: str, sampler: str) -> Callable[[], object]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    samplers = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
    study = optuna.load_study(study_name="race", storage=url, sampler=samplers[sampler]())

    def pair() -> None:
        trial = study.ask()
        study.tell(trial, loss({name: trial.suggest_float(name, -5, 5) for name in SPACE}))

    return pair


def optuna_history(postgres: Postgres) -> str:
    """The name of a database to copy for each turn: writing the history takes Optuna a while."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.RDBStorage(url := postgres.create_database())
    distributions = dict.fromkeys(SPACE, optuna.distributions.FloatDistribution(-5, 5))
    optuna.create_study(study_name="race", storage=storage).add_trials(
        optuna.trial.create_trial(params=params, distributions=distributions, value=loss(params))
        for params in history(HISTORY)
    )
    storage.remove_session()
    storage.engine.dispose()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ANALYZE")
    return url.rpartition("/")[2]


@contextmanager
def copy_of(postgres: Postgres, template: str) -> Iterator[str]:
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE turn TEMPLATE {template}".encode())
        connection.execute("CHECKPOINT")
    url = f"{postgres.url.rpartition('/')[0]}/turn"
    yield url
    postgres.drop_database(url)


def run_client(connect: Callable[[], Callable[[], object]], rounds: int, start: Any) -> tuple:
    """When this client started and ended, and the CPU time that it took."""
    try:
        (one_round := connect())()
    except BaseException:
        start.abort()
        raise
    start.wait()
    began, cpu = time.time(), time.process_time()
    for _ in range(rounds):
        one_round()
    return began, time.time(), time.process_time() - cpu


def lap(race: Race, connect: Callable[[], Callable[[], object]], service: Service | None) -> Lap:
    context, rounds = multiprocessing.get_context("spawn"), race.pairs // race.clients
    server_cpu = service.cpu_seconds if service else float
    with context.Manager() as manager, ProcessPoolExecutor(race.clients, context) as pool:
        start = manager.Barrier(race.clients + 1)
        clients = [pool.submit(run_client, connect, rounds, start) for _ in range(race.clients)]
        try:
            start.wait()
            before = server_cpu()
        finally:
            began, ended, cpu = zip(*(client.result() for client in clients), strict=True)
        spent = server_cpu() - before
    pairs = rounds * race.clients * (race.batch if service else 1)
    return Lap(pairs / (max(ended) - min(began)), 1e3 * sum(cpu) / pairs, 1e3 * spent / pairs)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare_pairs(postgres: Postgres, repeats: int) -> None:
    template = optuna_history(postgres)
    print("Suggest + report pairs a second (and CPU for each pair, without Postgres's)")
    with serve(postgres.create_database()) as service:
        for race in RACES:
            ours, theirs = [], []
            for _ in range(repeats):
                study = service.study(race.sampler, HISTORY)
                ours.append(lap(race, partial(tenfold_client, study, race.batch), service))
                rounds = race.pairs // race.clients + 1
                assert study.info().counts.complete == HISTORY + rounds * race.clients * race.batch
                with copy_of(postgres, template) as url:
                    theirs.append(lap(race, partial(optuna_client, url, race.sampler), None))
            we, they = (Lap(*map(statistics.median, zip(*s, strict=True))) for s in (ours, theirs))
            ratio = we.rate / they.rate
            print(
                f"  {race.title:<22} Tenfold {we.rate:7.1f} (client {we.client_ms:.2f} ms, server "
                f"{we.server_ms:.2f} ms)  Optuna {they.rate:5.1f} ({they.client_ms:.1f} ms)  "
                f"{ratio:5.1f}×, goal {race.goal:g}×: {verdict(ratio >= race.goal)}",
                flush=True,
            )


def time_suggest(study: Study) -> float:
    began = time.perf_counter()
    trial = study.ask()
    seconds = time.perf_counter() - began
    assert trial is not None
    trial.tell(loss(trial.params))
    return seconds


def time_page(study: Study, order_by: str) -> float:
    began = time.perf_counter()
    assert len(study.trials(limit=100, order_by=order_by)) == 100
    return time.perf_counter() - began


@contextmanager
def peak_memory(service: Service) -> Iterator[list[int]]:
    """Samples of the server's resident bytes, twenty a second."""
    samples, done = [service.server.process.memory_info().rss], threading.Event()

    def sample() -> None:
        while not done.wait(0.05):
            samples.append(service.server.process.memory_info().rss)

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def compare_histories(postgres: Postgres, repeats: int) -> None:
    print(f"Median milliseconds for a request at {HISTORY:,} and at {LONG_HISTORY:,} trials")
    with serve(postgres.create_database()) as service, peak_memory(service) as memory:
        studies = {
            sampler: [service.study(sampler, trials) for trials in (HISTORY, LONG_HISTORY)]
            for sampler in ("random", "tpe")
        }
        for title, sampler, timer, goal in [
            ("Random suggest", "random", time_suggest, 1.5),
            ("TPE suggest", "tpe", time_suggest, 3),
            ("Page, newest first", "random", partial(time_page, order_by="-number"), 1.5),
            ("Page, best first", "random", partial(time_page, order_by="value"), 1.5),
        ]:
            turns = [[timer(study) for study in studies[sampler]] for _ in range(30 * repeats)]
            short, long = (1e3 * statistics.median(times) for times in zip(*turns, strict=True))
            print(
                f"  {title:<22} {short:6.2f}  {long:6.2f}  {long / short:4.2f}×, "
                f"goal {goal:g}× at most: {verdict(long / short <= goal)}",
                flush=True,
            )
    peak = max(memory) / 1e6
    print(
        f"  The server's memory with all four studies: {peak:.0f} MB, "
        f"goal under {MEMORY_GOAL_MB}: {verdict(peak < MEMORY_GOAL_MB)}"
    )


def crowd_sqlite(clients: int = 32, trials: int = 1_600) -> None:
    with serve(None) as service, ThreadPoolExecutor(clients) as pool:
        study = service.client.create_study(space=SPACE, sampler="tpe", budget={"trials": trials})
        run = partial(study.optimize, lambda trial: loss(trial.params), progress=False)
        began, running, revision = (
            time.perf_counter(),
            [pool.submit(run) for _ in range(clients)],
            0,
        )
        while study.info(wait=0.1).state == "running" and not any(c.done() for c in running):
            _, revision = study.changed_since(revision)
        rate = trials / (time.perf_counter() - began)
        for client in running:
            client.result()
        assert study.info().counts.complete == trials
        # The client would retry a 5xx unseen, so the count is the server's own.
        metrics = service.cluster.http.get(f"{service.server.url}/metrics").text
    replies = [
        (int(sample.labels["status"]), int(sample.value))
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
        if sample.name == "tenfold_requests_total"
    ]
    total, bad = sum(n for _, n in replies), sum(n for status, n in replies if status >= 500)
    assert total >= 2 * trials
    print(
        f"{clients} clients on SQLite: {rate:.0f} pairs a second, {bad} of {total:,} replies "
        f"were 5xx, goal 0: {verdict(not bad)}"
    )


def main() -> None:
    parts = ["pairs", "history", "sqlite"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="by default, all three")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    chosen = arguments.parts or parts
    if set(chosen) - set(parts) or arguments.repeats < 1:
        parser.error(f"choose from {', '.join(parts)}, with at least one repeat")
    with Postgres(durable=True) as postgres:
        if "pairs" in chosen:
            compare_pairs(postgres, arguments.repeats)
        if "history" in chosen:
            compare_histories(postgres, arguments.repeats)
    if "sqlite" in chosen:
        crowd_sqlite()


if __name__ == "__main__":
    main()
