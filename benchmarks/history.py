"""A page of GET /v1/trials with a million trials, against the same with 10,000. Goal: 1.5× at most.

    python -m benchmarks.history [--databases URL URL] [--repeats N]

Each study has 1,000 trials, so there are 10 studies or 1,000. Requests to the two servers take
turns, and each one's fastest counts. A line has the first page of 100 trials, and then a later one.
The cost is CPU time of client, server and database, so Postgres must run on this Linux machine.
Databases that are already filled are reused.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from sqlalchemy import text

from tests.support.api import Api, served

SIZES = (10_000, 1_000_000)
PER_STUDY = 1_000
ORDERS = ("-created_at", "created_at", "-finished_at", "value", "-value", "-metric", "metric")
FILTERS = {
    "none": {},
    "state=failed": {"state": "failed"},
    "owner of all": {"owner": "admin"},
    "tag on every fifth": {"tag": "fifth"},
    "tag on the oldest three": {"tag": "oldest"},
    "one study": {"study": "s4"},
}
# Of ten trials, one has failed and one was pruned. Values are spread by a multiplicative hash.
FILL = """
WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < :last),
drawn AS (
  SELECT id, n, 1.7e9 + id * 1000 + n AS at, (id * 1000 + n) * 2654435761 % 1000003 / 1e6 AS v
  FROM studies, numbers
)
INSERT INTO trials (study_id, search, number, revision, state, params, value, metrics, abandoned,
                    protected, attempt, created_at, started_at, finished_at)
SELECT id, 0, n, n + 1, CASE n % 10 WHEN 0 THEN 'failed' WHEN 1 THEN 'pruned' ELSE 'complete' END,
       '{"x": 0.5}', CASE WHEN n % 10 > 1 THEN v END, '{"f1":' || (1 - v) || '}', false, false, 1,
       at, at, at + 60
FROM drawn ORDER BY id, n
"""
INDEX = """
INSERT INTO trial_metrics (study_id, search, number, name, state, value, revision)
SELECT study_id, search, number, 'f1', state,
       CAST(rtrim(substr(metrics, 7), '}') AS double precision), revision
FROM trials
"""


def fill(api: Api, size: int) -> None:
    if api.ok("GET", "/trials")["trials"]:
        return
    for n in range(size // PER_STUDY):
        api.create(name=f"s{n}", tags=["fifth"] * (n % 5 == 0) + ["oldest"] * (n < 3))
    with api.service.database.write() as connection:
        connection.execute(text(FILL), {"last": PER_STUDY - 1})
        connection.execute(text(INDEX))
        connection.execute(text("UPDATE studies SET revision = :last"), {"last": PER_STUDY})
        if not api.service.database.is_sqlite:  # as autovacuum would; SQLite gets no such help
            connection.execute(text("ANALYZE"))


def cpu_clock(api: Api) -> Callable[[], float]:
    """Gives the CPU seconds used by this process, and by the server's Postgres connections."""
    query, pids = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()", []
    if not api.service.database.is_sqlite:
        with api.service.database.read() as connection:
            pids = connection.scalars(text(f"{query} AND backend_type = 'client backend'")).all()
    files = [Path(f"/proc/{pid}/schedstat") for pid in pids]
    return lambda: time.process_time() + sum(int(f.read_text().split()[0]) for f in files) / 1e9


def fastest(apis: list[Api], queries: list[dict[str, object]], repeats: int) -> list[float]:
    """Each server's milliseconds for its query."""
    times: list[list[float]] = [[] for _ in apis]
    clocks = [cpu_clock(api) for api in apis]
    for _ in range(repeats):
        for api, query, clock, taken in zip(apis, queries, clocks, times, strict=True):
            started = clock()
            reply = api.get("/trials", params=query)
            taken.append(1000 * (clock() - started))
            assert len(reply.json()["trials"]) == 100, query
    return [min(taken) for taken in times]


def second_page(api: Api, query: dict[str, object]) -> dict[str, object]:
    """The query of the page after the first 150 trials."""
    token = api.ok("GET", "/trials", params=query | {"page_size": 150})["next_page_token"]
    return query | {"page_token": token}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--databases", nargs=2, help="For each size; by default SQLite.")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        os.environ["TENFOLD_HOME"] = home
        urls = options.databases or [f"sqlite:///{home}/{size}.db" for size in SIZES]
        apis = [stack.enter_context(served(url)) for url in urls]
        for api, size in zip(apis, SIZES, strict=True):
            fill(api, size)
        for name, filters in FILTERS.items():
            for order in (*ORDERS, "changes"):
                query = {"changed_since": 0} if order == "changes" else {"order_by": order}
                query |= filters | ({"metric": "f1"} if "metric" in order else {})
                line = f"{name:<24}{order:<13}"
                for queries in ([query] * 2, [second_page(api, query) for api in apis]):
                    small, large = fastest(apis, queries, options.repeats)
                    line += f"{small:7.1f} ms {large:7.1f} ms {large / small:5.2f}×   "
                print(line, flush=True)


if __name__ == "__main__":
    main()
