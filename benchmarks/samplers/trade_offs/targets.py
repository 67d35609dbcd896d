"""The best that is known of each problem, and a run's regret against that."""

import json
from pathlib import Path
from typing import Any

import moocore
import numpy as np

from benchmarks.samplers.problems import REGRET_LIMITS
from benchmarks.samplers.trade_offs.problems import SETS, Problem, draw, rounded
from tenfold_service.engine.samplers.acquisition import mutated

FILE = Path(__file__).with_name("targets.json")
_RANDOM, _GENERATIONS, _OFFSPRING = 3_000, 40, 250
_MARGIN = 0.1


def log_regret(problem: Problem, values: Any) -> float:
    """The log of the regret of a run whose trials have these values.

    With several objectives, that is the share of the best known front's hypervolume that it
    misses. The volume ends a tenth of that front's extent beyond its worst values. With a
    constraint, regret is 0 at the best feasible value known, and 1 at the median of feasible random
    configurations. A run with no feasible trial gets the worst of those.
    """
    values, target = rounded(values), json.loads(FILE.read_text())[problem.name]
    if problem.kind == "constraint":
        best = values[values[:, 1] <= rounded(problem.limit), 0].min(initial=target["worst"])
        regret = (best - target["best"]) / (target["median"] - target["best"])
    else:
        regret = 1 - moocore.hypervolume(values, ref=target["reference"]) / target["volume"]
    return float(np.log(np.clip(regret, *REGRET_LIMITS)))


def find_targets() -> None:
    """Write `targets.json`, from random configurations and an evolutionary search."""
    found = {problem.name: _target(problem) for which in SETS for problem in draw(which)}
    lines = (f"{json.dumps(name)}: {json.dumps(target)}" for name, target in found.items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _target(problem: Problem) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    rows = problem.encoding.random(_RANDOM, rng)
    values = at_random = problem.values_at(rows)
    for _ in range(_GENERATIONS):
        if problem.kind == "constraint":
            kept = np.lexsort((values[:, 0], values[:, 1] > problem.limit))[:25]
        else:
            kept = rng.permutation(np.flatnonzero(moocore.is_nondominated(values)))
        offspring = mutated(problem.encoding, rows[kept], _OFFSPRING, rng)
        rows = np.vstack([rows[kept], offspring])
        values = np.vstack([values[kept], problem.values_at(offspring)])
    if problem.kind == "constraint":
        best, usual = (each[each[:, 1] <= problem.limit, 0] for each in (values, at_random))
        return {"best": best.min(), "median": np.median(usual), "worst": usual.max()}
    front = moocore.filter_dominated(values)
    reference = front.max(axis=0) + _MARGIN * np.ptp(front, axis=0)
    return {"reference": reference.tolist(), "volume": moocore.hypervolume(front, ref=reference)}
