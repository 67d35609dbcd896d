"""What each term of the `gp` sampler's score is worth: regret with it, over regret without.

A term is switched off by replacing its constant or method. It is measured in the kind of study
that it is for.
"""

import math
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.samplers import problems
from benchmarks.samplers.goals import Goal
from benchmarks.samplers.runs import TRIALS, pruned_run
from tenfold.spec import SamplerSpec, StudySpec
from tenfold_service.engine.samplers import History, Observation, make_sampler
from tenfold_service.engine.samplers.encoding import Encoding

SHORT_TRIALS = 30
_PROBES = 300
SLOWEST = 100
"""How many times longer than the quickest a configuration can take."""


def _search(
    problem: Any, seed: int, budget: int, fails: str | None = None, timed: bool = False
) -> float:
    """The final loss. Seconds and failures depend on two ranges that the seed picks.

    Trials may fail at an `edge` just beyond a good configuration, as when a larger model is better
    until memory runs out, or in a `hole`: a square that holds a quarter of the configurations.
    """
    space = StudySpec(space=problem.space).space
    sampler, encoding = make_sampler(SamplerSpec(type="gp"), space, (seed, 0)), Encoding(space)
    rng = np.random.default_rng([seed, *problem.name.encode()])
    columns, signs = rng.permutation(encoding.ranges)[:2], rng.choice([-1, 1], 2)
    limit, centre, radius = math.inf, np.zeros(len(columns)), 0.0
    if fails == "edge":
        rows = encoding.random(_PROBES, rng)
        good = min(rows, key=lambda row: problem.evaluate(encoding.decode(row)))
        signs = np.sign(offsets := np.nan_to_num(good[columns] - 0.5))
        limit = offsets @ signs
    elif fails == "hole":
        centre = rng.uniform(-0.25, 0.25, len(columns))
        offsets = np.nan_to_num(encoding.random(_PROBES, rng)[:, columns] - 0.5)
        radius = np.quantile(np.abs(offsets - centre).max(axis=1), 0.25)
    run, history, spent = problems.Run(problem, seed, TRIALS), History(), 0.0
    while spent < budget and not run.spent:
        number, [params] = len(history.trials), sampler.propose(history, 1).params
        offsets = np.nan_to_num(encoding.encode(params)[columns] - 0.5)
        size = offsets @ signs
        seconds = SLOWEST ** (size / 2) if timed else None
        spent += seconds or 1
        if size > limit or np.abs(offsets - centre).max() < radius:
            history.record(Observation(number, params, "failed"))
        elif spent <= budget:
            loss = run.evaluate(params)
            history.record(Observation(number, params, "complete", loss, seconds=seconds))
    return run.curve[-1] if run.curve else math.inf


def _mirrored(problem: Any) -> Any:
    """The problem with its ranges mirrored at both ends, so that no optimum lies on a bound."""
    encoding, mirrored = Encoding(StudySpec(space=problem.space).space), copy(problem)

    def evaluate(params: dict[str, Any]) -> float:
        row = np.nan_to_num(encoding.encode(params))
        row[encoding.ranges] = 1 - np.abs(1 - np.abs(1.6 * row[encoding.ranges] - 0.3))
        return problem.evaluate(encoding.decode(encoding.repair(row[None])[0]))

    mirrored.evaluate = evaluate
    return problem if problem.name.startswith("bbob/") else mirrored


def _noisy(problem: Any) -> Any:
    """The problem with the noise that a quarter of them have."""
    noisy = copy(problem)
    noisy.noise = problem.noise or problems.NOISE
    return noisy


STUDIES: dict[str, Callable[[Any, int], float]] = {
    "plain": lambda problem, seed: _search(problem, seed, TRIALS),
    "noisy": lambda problem, seed: _search(problem, seed, TRIALS),
    "edge": lambda problem, seed: _search(_mirrored(problem), seed, 50, fails="edge"),
    "hole": lambda problem, seed: _search(problem, seed, 50, fails="hole"),
    "timed": lambda problem, seed: _search(problem, seed, SHORT_TRIALS, timed=True),
    "pruned": lambda problem, seed: pruned_run(problem, "gp", seed)[-1],
}
TERMS = {
    "stall": ("plain", "gp._STALLED_MARGIN", 0),
    "stretch": ("plain", "gaussian_process._SHAPE_SPREAD", 1e-9),
    "noise": ("noisy", "gp._NOISE_POWER", 0),
    "trust": ("plain", "gp._TRUST_REGION_PENALTY", 0),
    "edge-failures": ("edge", "gp.GpSurrogate._learn_failures", lambda *_: None),
    "hole-failures": ("hole", "gp.GpSurrogate._learn_failures", lambda *_: None),
    "seconds": ("timed", "gp._RUNTIME_POWER", 0),
    "cost": ("pruned", "gp._COST_POWER", 0),
    "copies": ("pruned", "gp._COPY_DISTANCE", 0),
}
"""Each term's kind of study, the name that switches it, and the value that means off."""


def goals_on(suite: Path, terms: list[str], seeds: int) -> Iterator[Goal]:
    """A line for each term, from the development set."""
    everything = problems.load(suite, "development")
    subsets = {
        "noisy": [_noisy(problem) for problem in everything],
        "pruned": [problem for problem in everything if problem.max_step],
    }

    def measure(study: str) -> list[np.ndarray]:
        return [
            problems.log_regret(problem, [STUDIES[study](problem, s) for s in range(seeds)])
            for problem in subsets.get(study, everything)
        ]

    with_all = cache(measure)
    for term in terms:
        study, name, off = TERMS[term]
        with patch(f"tenfold_service.engine.samplers.{name}", off):
            without = measure(study)
        yield Goal(f"{term}, in {study} studies", with_all(study), "without it", without, 1.0)
