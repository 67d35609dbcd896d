"""Regret with one objective, beside the peers' recorded runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.samplers import peers, problems
from benchmarks.samplers.goals import Goal
from benchmarks.samplers.runs import TRAININGS, full_run, pruned_run


@dataclass(frozen=True)
class Row:
    """A way to run, the peers that it is compared with, and the goal at each checkpoint."""

    sampler: str
    peers: tuple[str, ...]
    goals: dict[int, float | None]
    pruned: bool = False
    in_flight: int = 1

    def goals_on(self, suite: Path, which: str, seeds: int) -> Iterator[Goal]:
        """A line for each peer and checkpoint, on the problems that the peer has run."""
        chosen = problems.load(suite, which)
        if self.pruned:
            chosen = [problem for problem in chosen if problem.max_step and not problem.noise]
        ours = {problem.name: self._curves(problem, seeds) for problem in chosen}
        how = " with hyperband" * self.pruned + f", {self.in_flight} at once" * (self.in_flight > 1)
        for peer in self.peers:
            runs = peers.recorded("single").get(peer, {})
            shared = [problem for problem in chosen if problem.name in runs]
            for at, goal in self.goals.items() if shared else ():
                column = peers.CHECKPOINTS.index(at)
                yield Goal(
                    f"{self.sampler}{how}, {at} trials, {len(shared)} problems",
                    [problems.log_regret(p, ours[p.name][:, at - 1]) for p in shared],
                    peer,
                    [problems.log_regret(p, runs[p.name])[:, column] for p in shared],
                    goal,
                )

    def _curves(self, problem: object, seeds: int) -> np.ndarray:
        if self.pruned:
            return np.array([pruned_run(problem, self.sampler, seed) for seed in range(seeds)])
        return np.array([full_run(problem, self.sampler, s, self.in_flight) for s in range(seeds)])


GP = "optuna-gp-flat"
LEVEL: dict[int, float | None] = dict.fromkeys(peers.CHECKPOINTS, 1.0)
ROWS = {
    "auto": Row("auto", (GP, "hebo"), LEVEL | {80: 0.7}),
    "auto-8": Row("auto", (GP,), {80: None}, in_flight=8),
    "auto-hyperband": Row("auto", (GP,), {TRAININGS: 0.7}, pruned=True),
    "tpe": Row("tpe", ("optuna-tpe",), LEVEL),
    "forest": Row("forest", ("optuna-tpe",), LEVEL),
    "bohb": Row("bohb", ("optuna-tpe",), {TRAININGS: 1.0}, pruned=True),
    "coarse_to_fine": Row("coarse_to_fine", ("random",), LEVEL),
}
