"""Measures the time that `tenfold agent` adds to a trial.

    python -m benchmarks.agent [--trials 300]

The program prints one value and exits. It is run by a plain loop, and then by an agent, against a
`tenfold serve` on SQLite with the random sampler. The agent's start-up is counted in.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.serving import environment
from tests.support.cluster import TENFOLD, Cluster

GOAL_MS = 50
PROGRAM = ["echo", 'tenfold: {"value": {x}}']
SPACE = {"x": {"type": "float", "low": 0, "high": 1}}


def cost(work: Callable[[], object], trials: int, server: psutil.Process) -> tuple[float, float]:
    """Milliseconds for each trial: on the clock, and of CPU in the server and the command."""

    def now() -> tuple[float, float]:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.monotonic(), sum(children[:2]) + sum(server.cpu_times()[:2])

    before = now()
    work()
    clock, cpu = (1000 * (end - start) / trials for start, end in zip(before, now(), strict=True))
    return clock, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=300)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), lease=None) as cluster:
        server = cluster.start_server().wait_until_up()
        study = {"name": "s", "space": SPACE, "sampler": "random", "budget": {"trials": trials}}
        cluster.call("POST", "/studies", json=study)
        options = {"env": environment(folder) | {"TENFOLD_TOKEN": cluster.token}}
        options |= {"capture_output": True, "check": True}

        def plain() -> None:
            for _ in range(trials):
                subprocess.run(PROGRAM, **options)

        command = [TENFOLD, "agent", "s", "--url", server.url, "--", *PROGRAM]
        alone = cost(plain, trials, server.process)
        with_agent = cost(lambda: subprocess.run(command, **options), trials, server.process)
        assert cluster.study("s")["counts"]["complete"] == trials
    added = with_agent[0] - alone[0]
    print(f"A plain loop: {alone[0]:.1f} ms a trial, and {alone[1]:.1f} ms of CPU")
    print(f"An agent: {with_agent[0]:.1f} ms a trial, and {with_agent[1]:.1f} ms of CPU")
    print(f"The agent adds {added:.1f} ms. The goal is under {GOAL_MS} ms.")
    sys.exit(added >= GOAL_MS)


if __name__ == "__main__":
    main()
