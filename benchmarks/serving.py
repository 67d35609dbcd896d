"""A throwaway `tenfold serve` with local workers, for the benchmarks that race one."""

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


def result_of(study: Study) -> Result:
    """The result, once the study is complete."""
    while (info := study.info(wait=60)).state == "running":
        pass
    if info.state != "complete":
        raise SystemExit(f"{info.name}: {info.reason}")
    return study.result()
