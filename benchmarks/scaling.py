"""How work scales with workers, on one server with durable Postgres, Redis and RQ.

    python -m benchmarks.scaling [speedup] [capacity] [--workers N ...] [--seconds S]

speedup: the same grid of real fits on one `tenfold worker`, then on two.
capacity: stand-in workers, which are the real worker with a 1 s sleep in place of each fit. It
shows the share of their time that the server keeps them busy, and the CPU time that a fit costs
each party. The server is one process, so it can use about one core; all four share the machine.
"""

import argparse
import contextlib
import multiprocessing
import os
import secrets
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from tenfold.jobs import UnitResult, WorkerInfo
from tenfold_worker import job, redis_queue
from tenfold_worker.api import ServerApi
from tenfold_worker.modules import ModuleWatcher
from tenfold_worker.settings import WorkerSettings
from tests.support.cluster import Cluster, Server, small_table
from tests.support.servers import Postgres, Redis, wait_for

SPEEDUP_GOAL = 1.8
BUSY_GOAL = 0.9
WORKERS_GOAL = 1000
FIT_SECONDS = 1.0
THREADS_PER_PROCESS = 50
WARM_UP_SECONDS = 10


@contextlib.contextmanager
def serving() -> Iterator[tuple[Cluster, Server, str, dict[str, int]]]:
    """A cluster with no workers yet, its server, a dataset's id, and its parties' process ids."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(durable=True) as postgres,
        Redis() as redis,
        Cluster(Path(folder), postgres.create_database(), redis.url, lease=None) as cluster,
    ):
        server = cluster.start_server()
        parties = {"server": server.process.pid, "Postgres": postgres.pid, "Redis": redis.pid}
        yield cluster, server, cluster.upload(small_table(rows=1000)), parties


def start_study(cluster: Cluster, dataset: str, candidates: int) -> str:
    """Forests that differ in their seeds, so that no two share any work."""
    step = {"name": "m", "class": "sklearn.ensemble.ExtraTreesRegressor"}
    space = {"m__random_state": {"type": "int", "low": 1, "high": candidates}}
    study = {
        "data": {"dataset": dataset, "target": "y"},
        "models": {"forest": {"steps": [step | {"params": {"n_estimators": 50}}], "space": space}},
        "cv": {"type": "kfold", "folds": 5},
        "outer_cv": {"type": "none"},
        "sampler": "grid",
    }
    return cluster.call("POST", "/studies", json=study)["name"]


def speedup(repeats: int, candidates: int = 40) -> None:
    seconds: dict[int, list[float]] = {1: [], 2: []}
    results = []
    with serving() as (cluster, server, dataset, _):
        cluster.start_worker("--url", server.url)
        for _ in range(repeats):
            for count, times in seconds.items():
                second = cluster.start_worker("--url", server.url) if count == 2 else None
                if second:
                    wait_for(lambda second=second: second.members("evaluator"), "a second worker")
                cluster.finish(start_study(cluster, dataset, 2))
                started = time.perf_counter()
                results.append(cluster.finish(start_study(cluster, dataset, candidates)))
                times.append(time.perf_counter() - started)
                if second:
                    second.end()
    assert all(result == results[0] for result in results), "the results differ"
    one, two = (statistics.median(times) for times in seconds.values())
    print(
        f"{results[0]['fits']} fits, median of {repeats}: 1 worker {one:.1f} s, "
        f"2 workers {two:.1f} s, {one / two:.2f}× (goal {SPEEDUP_GOAL}×)"
    )


class Sleeper:
    """Stands in for a worker's sandbox, and notes when it was busy."""

    def __init__(self, spans: list[float]) -> None:
        self._spans = spans

    def run(self, task, units, cancelled):
        for unit in units:
            self._spans.append(time.time())
            time.sleep(FIT_SECONDS)
            scores = {task.plan.metric: 1 / (1 + unit.key.trial)}
            yield UnitResult(key=unit.key, scores=scores, fits=1, seconds=FIT_SECONDS)


def stand_ins(settings: WorkerSettings, count: int, window: tuple[float, float]) -> float:
    """Runs `count` workers as threads; the seconds that they spent in fits within `window`."""
    starts: list[float] = []
    folder = Path(tempfile.mkdtemp(dir=settings.cache_dir))  # as for the workers of one machine

    def work(api: ServerApi) -> None:
        modules = ModuleWatcher(api.info, [], None, lambda info: None)
        job.runner.set(job.JobRunner(api, Sleeper(starts), folder, modules))
        redis_queue.take_jobs(settings.redis)

    def keep_alive(api: ServerApi) -> None:
        while True:
            api.heartbeat()
            time.sleep(5)

    for _ in range(count):
        info = WorkerInfo(id=secrets.token_hex(8), host="stand-in", versions={})
        api = ServerApi(settings.url, settings.token, info)
        for target in (keep_alive, work):
            threading.Thread(target=target, args=[api], daemon=True).start()
        time.sleep(FIT_SECONDS / count)
    opens, closes = window
    time.sleep(max(0, closes - time.time()))
    return sum(max(0, min(closes, start + FIT_SECONDS) - max(opens, start)) for start in starts)


def cpu_seconds(pid: int) -> float:
    """The CPU time of a process and its descendants, those that have ended included."""
    process = psutil.Process(pid)
    seconds = sum(process.cpu_times()[:4])
    for child in process.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += cpu_seconds(child.pid)
    return float(seconds)


def capacity(workers: int, seconds: float) -> float:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tenfold_worker.job", "tests.support.cluster"])
    counts = [min(THREADS_PER_PROCESS, workers - n) for n in range(0, workers, THREADS_PER_PROCESS)]
    with serving() as (cluster, server, dataset, parties), context.Pool(len(counts)) as pool:
        parties["stand-ins"] = pool.apply(os.getppid)
        start_study(cluster, dataset, candidates=int(workers * (WARM_UP_SECONDS + seconds)))
        token = cluster.call("POST", "/tokens", json={"name": "pool", "role": "worker"})["token"]
        settings = WorkerSettings(server.url, token, cluster.redis, cache_dir=cluster.folder)
        opens = time.time() + WARM_UP_SECONDS
        shares = [(settings, count, (opens, opens + seconds)) for count in counts]
        pending = pool.starmap_async(stand_ins, shares, chunksize=1)
        time.sleep(max(0, opens - time.time()))
        before = {party: cpu_seconds(pid) for party, pid in parties.items()}
        time.sleep(max(0, opens + seconds - time.time()))
        used = {party: cpu_seconds(pid) - before[party] for party, pid in parties.items()}
        fits = sum(pending.get()) / FIT_SECONDS
    busy = fits * FIT_SECONDS / (workers * seconds)
    costs = ", ".join(
        f"{party} {1000 * cpu / max(fits, 1):.2f} ms ({cpu / seconds:.0%})"
        for party, cpu in used.items()
    )
    print(
        f"{workers:4} stand-ins: {busy:6.1%} busy. CPU a fit (share of a core): {costs}", flush=True
    )
    return busy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help="speedup, capacity; by default both")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workers", type=int, nargs="+", default=[100, 300, 1000, 1500, 2000])
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    parts = set(options.parts or ["speedup", "capacity"])
    if unknown := parts - {"speedup", "capacity"}:
        parser.error(f"unknown part {unknown.pop()!r}")
    if "speedup" in parts:
        speedup(options.repeats)
    if "capacity" in parts:
        most = 0
        for workers in sorted(options.workers):
            if capacity(workers, options.seconds) < BUSY_GOAL:
                break
            most = workers
        print(
            f"The most workers tried that stayed {BUSY_GOAL:.0%} busy: {most} (goal {WORKERS_GOAL})"
        )


if __name__ == "__main__":
    main()
