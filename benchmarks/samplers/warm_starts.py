"""Regret with `start_from`, beside that of the same sampler starting cold."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.samplers import problems
from benchmarks.samplers.goals import Goal
from tenfold.spec import StudySpec
from tenfold.wire import Params
from tenfold_service.engine.samplers import History, Observation, make_sampler
from tenfold_service.engine.samplers.warm_start import Source, warm_started

EARLIER_TRIALS = 40
POOL = 8
"""How many other tasks of each kind are tuned. Each seed draws three of those studies."""


def search(
    problem: Any, seed: int, trials: int, sources: Sequence[Source] = (), sampler: str = "auto"
) -> tuple[np.ndarray, Source]:
    """One search: its log regret after each trial, and its trials as a source for another."""
    spec, run = StudySpec(space=problem.space, sampler=sampler), problems.Run(problem, seed, trials)
    cold = make_sampler(spec.sampler, spec.space, (seed, 0))
    warm, history = warm_started(cold, spec.space, (seed, 0), sources), History()
    while not run.spent:
        number, params = len(history.trials), warm.propose(history, 1).params[0]
        history.record(Observation(number, params, "complete", run.evaluate(params)))
    source = Source([t.params for t in history.trials], [t.loss for t in history.trials])
    return problems.log_regret(problem, run.curve), source


class Variant:
    """A problem without noise, as an earlier study saw it."""

    noise, best, median = 0.0, 0.0, 1.0

    def __init__(self, problem: Any) -> None:
        self.problem, self.name, self.space = problem, problem.name, problem.space
        self.evaluate = problem.evaluate

    def regret(self, losses: np.ndarray) -> np.ndarray:
        """Always 1: it is not measured, and an earlier study has all its trials."""
        return np.ones_like(losses)


@cache
def other_tasks(suite: Path, which: str, kind: str) -> list[Source]:
    """Studies of tasks that are in neither set. Each set gets its own, if there are enough."""
    module = problems.suite_module(suite, "problems")
    taken = {p.name for each in problems.SETS for p in problems.load(suite, each)}
    tasks = json.loads((module.DATA / kind / "scenario.json").read_text())["instances"]
    names = [f"{kind}/{task}" for task in np.random.default_rng(0).permutation(tasks)]
    names = [name for name in names if name not in taken]
    names = names[:POOL] if which == "development" else names[-POOL:]
    return [search(Variant(module.load(n)), i, EARLIER_TRIALS)[1] for i, n in enumerate(names)]


def related(suite: Path, which: str, problem: Any, seed: int) -> list[Source]:
    """Three studies of other tasks in the same space."""
    pool = other_tasks(suite, which, problem.name.split("/")[0])
    order = np.random.default_rng([seed, *problem.name.encode()]).permutation(len(pool))
    return [pool[index] for index in order[:3]]


def misleading(problem: Any) -> dict[str, Source]:
    """Studies of the same task: one that sought the worst, and one with every range mirrored."""
    reverse, mirror = Variant(problem), Variant(problem)
    reverse.evaluate = lambda params: -problem.evaluate(params)
    mirror.evaluate = lambda params: problem.evaluate(_mirrored(problem.space, params))
    variants = {"reversed": reverse, "mirrored": mirror}
    return {name: search(each, 1_000, EARLIER_TRIALS)[1] for name, each in variants.items()}


def _mirrored(space: dict[str, Any], params: Params) -> Params:
    mirrored = dict(params)
    for name, value in params.items():
        if "low" in (spec := space[name]):
            low, high = spec["low"], spec["high"]
            value = min(max(low * high / value if spec["log"] else low + high - value, low), high)
            mirrored[name] = round(value) if spec["type"] == "int" else value
    return mirrored


def goals_on(suite: Path, which: str, seeds: int) -> Iterator[Goal]:
    """The goals of `start_from`. BBOB's functions have no related tasks, so they only mislead."""
    chosen, each = problems.load(suite, which), range(seeds)
    cold = {p.name: np.array([search(p, seed, 40)[0] for seed in each]) for p in chosen}
    tasks = [p for p in chosen if not p.name.startswith("bbob/")]
    warm = [
        np.array([search(p, s, 40, related(suite, which, p, s))[0] for s in each]) for p in tasks
    ]
    for ours, theirs, goal in [(10, 20, 1.0), (10, 10, None), (40, 40, None)]:
        yield Goal(
            f"from three other tasks, {ours} trials, {len(tasks)} problems",
            [runs[:, ours - 1] for runs in warm],
            f"cold, {theirs} trials",
            [cold[p.name][:, theirs - 1] for p in tasks],
            goal,
        )
    sources = [misleading(problem) for problem in chosen]
    for kind in sources[0]:
        yield Goal(
            f"from a {kind} study, 40 trials, {len(chosen)} problems",
            [
                [search(problem, seed, 40, [source[kind]])[0][-1] for seed in each]
                for problem, source in zip(chosen, sources, strict=True)
            ],
            "cold, 40 trials",
            [cold[p.name][:, -1] for p in chosen],
            1.25,
        )
