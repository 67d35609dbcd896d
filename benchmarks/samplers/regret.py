"""Geometric-mean regret on the tuning suite, by the suite's own scorer."""

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.samplers.runs import TRIALS, full_run, pruned_run

IN_FLIGHT_GOAL = 1.5


@dataclass(frozen=True)
class Row:
    """A way to run, the peers whose best it must match, and the goal at each checkpoint."""

    sampler: str
    peers: str
    """The start of those peers' names."""
    goals: dict[int, float]
    section: str = "full"
    in_flight: int = 1


LEVEL = {20: 1.0, 40: 1.0, 80: 1.0}
ROWS = {
    "auto": Row("auto", "", LEVEL | {80: 0.75}),
    "auto-8": Row("auto", "", {}, in_flight=8),
    "auto-hyperband": Row("auto", "", {20: 0.7}, "pruned"),
    "gp": Row("gp", "optuna-gp", LEVEL),
    "tpe": Row("tpe", "optuna-tpe", LEVEL),
    "forest": Row("forest", "smac", LEVEL),
    "bohb": Row("bohb", "optuna-tpe-hyperband", {20: 1.0}, "pruned"),
    "coarse_to_fine": Row("coarse_to_fine", "random", {}),
    "random": Row("random", "random", {}),
}


def report(suite: Path, rows: list[str], seeds: int) -> None:
    """Print a line for each row and checkpoint: trials, or with pruning, full trainings' cost."""
    sys.path.insert(0, str(suite))
    problems, scorer = importlib.import_module("problems"), importlib.import_module("score")
    print(f"| {seeds} seeds | at | regret | best peer | its regret | ratio (95%) | goal |")
    print("|---|---|---|---|---|---|---|")
    finals = {}
    for label in rows:
        row = ROWS[label]
        names = problems.DEVELOPMENT if row.section == "full" else problems.MULTI_FIDELITY
        curves = {name: _curves(problems.load(name), row, seeds) for name in names}
        scores = scorer.score(curves, row.section)
        for at in scorer.CHECKPOINTS[row.section]:
            rivals = {peer: s.at[at] for peer, s in scores.items() if peer.startswith(row.peers)}
            peer, point = min(rivals.items(), key=lambda rival: rival[1].peer_regret)
            finals[label] = point.regret
            low, high = point.interval
            print(
                f"| {label} | {at} | {point.regret:.4f} | {peer} | {point.peer_regret:.4f} "
                f"| {point.ratio:.2f} ({low:.2f}-{high:.2f}) | {row.goals.get(at, '')} |",
                flush=True,
            )
    if {"auto", "auto-8"} <= finals.keys():
        ratio = finals["auto-8"] / finals["auto"]
        print(
            f"| auto-8 | {TRIALS} | {finals['auto-8']:.4f} | our own, one at a time "
            f"| {finals['auto']:.4f} | {ratio:.2f} | {IN_FLIGHT_GOAL} |"
        )


def _curves(problem: object, row: Row, seeds: int) -> np.ndarray:
    if row.section == "pruned":
        return np.array([pruned_run(problem, row.sampler, seed) for seed in range(seeds)])
    return np.array([full_run(problem, row.sampler, seed, row.in_flight) for seed in range(seeds)])
