"""Throwaway servers and homes, for the benchmarks that race Tenfold on local workers."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tenfold import Client, Study
from tenfold.result import Result
from tests.support.cluster import Cluster

WORKERS = 2


@contextmanager
def server() -> Iterator[Client]:
    """A client of a new server on SQLite, with default settings."""
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), lease=None) as cluster:
        url = cluster.start_server(workers=WORKERS).wait_until_up().url
        with Client(url, cluster.token) as client:
            yield client


def environment(home: str) -> dict[str, str]:
    """For a command that should take no setting from the caller's."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENFOLD_")}
    return {**inherited, "TENFOLD_HOME": home}


def result_of(study: Study) -> Result:
    """The result, once the study is complete."""
    while (info := study.info(wait=60)).state == "running":
        pass
    if info.state != "complete":
        raise SystemExit(f"{info.name}: {info.reason}")
    return study.result()
