"""The peers' recorded runs. `peers.csv` has a line for each run: its figure at each checkpoint.

Recording needs only the suite and the peer, so HEBO can have an environment of its own:

    python -m benchmarks.samplers.peers SUITE optuna-gp-flat confirmation --seeds 10
"""

import argparse
import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.samplers import problems

FILE = Path(__file__).with_name("peers.csv")
CHECKPOINTS = (20, 40, 80)


def recorded(task: str) -> dict[str, dict[str, list[list[float]]]]:
    """The runs of one kind of task, by peer, problem and seed."""
    runs: dict[str, dict[str, list[list[float]]]] = {}
    with FILE.open(newline="") as file:
        for row in csv.DictReader(file):
            if row["task"] == task:
                figures = [float(figure) for figure in row["figures"].split()]
                runs.setdefault(row["peer"], {}).setdefault(row["problem"], []).append(figures)
    return runs


def record(
    task: str, peer: str, chosen: Sequence[Any], seeds: int, run: Callable[[Any, int], Any]
) -> None:
    """Add the runs that are missing, each as it ends. `run(problem, seed)` gives the figures."""
    for seed in range(seeds):
        for problem in chosen:
            if len(recorded(task).get(peer, {}).get(problem.name, [])) == seed:
                figures = " ".join(f"{figure:.7g}" for figure in run(problem, seed))
                with FILE.open("a") as file:
                    print(task, peer, problem.name, seed, figures, sep=",", file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description="Record a peer's runs with one objective.")
    parser.add_argument("suite", type=Path)
    parser.add_argument("peer", help="a name from the suite's run_peers.py")
    parser.add_argument("set", choices=problems.SETS)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    search = problems.suite_module(args.suite, "run_peers").PEERS[args.peer][2]

    def figures(problem: Any, seed: int) -> list[float]:
        search(run := problems.Run(problem, seed, CHECKPOINTS[-1]), seed)
        return [run.curve[at - 1] for at in CHECKPOINTS]

    record("single", args.peer, problems.load(args.suite, args.set), args.seeds, figures)


if __name__ == "__main__":
    main()
