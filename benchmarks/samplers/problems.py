"""The two sets of problems: one to develop on, and one from which figures are published.

`draw` picks both at random from the tasks that the tuning suite's surrogates cover and from the
BBOB functions, leaving out the suite's own twelve. `problems.json` holds the outcome.
"""

import importlib
import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

FILE = Path(__file__).with_name("problems.json")
SETS = ("development", "confirmation")
DRAW_SEED = 20270102
SIZES = {
    "lcbench": (9, 4),
    "rbv2_xgboost": (9, 3),
    "rbv2_rpart": (5, 2),
    "rbv2_ranger": (5, 2),
    "iaml_glmnet": (1, 1),
    "bbob": (11, 4),
}
"""How many problems of each kind the two sets have, at most."""
NOISE = 0.03
"""The standard deviation of the noise on every fourth problem, in units of regret."""
REGRET_LIMITS = (1e-3, 10.0)


def suite_module(suite: Path, name: str) -> ModuleType:
    """One of the tuning suite's own modules."""
    if str(suite) not in sys.path:
        sys.path.insert(0, str(suite))
    return importlib.import_module(name)


def load(suite: Path, which: str) -> list[Any]:
    """A set's problems, as the suite's objects with `best`, `median` and `noise` filled in."""
    problems = []
    for name, facts in json.loads(FILE.read_text())[which].items():
        problems.append(suite_module(suite, "problems").load(name))
        vars(problems[-1]).update(facts)
    return problems


class Run:
    """One search of a problem. It adds the noise, and remembers which trial looks best."""

    def __init__(self, problem: Any, seed: int, budget: int) -> None:
        self.problem, self.budget = problem, budget
        self.curve: list[float] = []
        """After each trial, the true loss of the trial that looks best."""
        self._rng = np.random.default_rng([seed, *problem.name.encode()])
        self._lowest = np.inf

    @property
    def spent(self) -> bool:
        """Whether the search has had all its trials."""
        return len(self.curve) >= self.budget

    def evaluate(self, params: dict[str, Any]) -> float:
        """The loss as the search sees it."""
        problem = self.problem
        loss = problem.evaluate(params)
        seen = loss + problem.noise * (problem.median - problem.best) * self._rng.standard_normal()
        self.record(loss, seen)
        if not problem.noise and problem.regret(loss) < REGRET_LIMITS[0]:
            # Further trials could not change the figure.
            self.curve += [loss] * (self.budget - len(self.curve))
        return float(seen)

    def record(self, loss: float, seen: float) -> None:
        """Extend the curve by a trial, with its true loss and the one that the search saw."""
        self.curve.append(loss if seen < self._lowest else self.curve[-1])
        self._lowest = min(seen, self._lowest)


def log_regret(problem: Any, losses: Any) -> np.ndarray:
    """The log of the regret, which is 0 at the best loss known and 1 at a random one's median."""
    return np.log(np.clip(problem.regret(np.asarray(losses)), *REGRET_LIMITS))


def draw(suite: Path) -> None:
    """Write `problems.json`. The peers' recorded runs hold only for the sets that they ran on."""
    module, rng = suite_module(suite, "problems"), np.random.default_rng(DRAW_SEED)
    sets: dict[str, dict[str, Any]] = {which: {} for which in SETS}
    for kind, sizes in SIZES.items():
        found = ((name, _facts(module.load(name))) for name in _shuffled(module, kind, rng))
        usable = ((name, facts) for name, facts in found if facts)
        for which, size in reversed(list(zip(SETS, sizes, strict=True))):
            for _, (name, facts) in zip(range(size), usable, strict=False):
                sets[which][name] = facts | {"noise": NOISE * (len(sets[which]) % 4 == 1)}
    for name, facts in (item for each in sets.values() for item in each.items()):
        _lower_best(module.load(name), facts)
    FILE.write_text(json.dumps(sets, indent=1) + "\n")


def _shuffled(module: ModuleType, kind: str, rng: np.random.Generator) -> Iterator[str]:
    if kind == "bbob":
        taken = {name.split("-")[0] for name in module.DEVELOPMENT}
        functions = [f"bbob/f{n}" for n in rng.permutation(24) + 1]
        names = [
            f"{function}-d{rng.choice([3, 5, 8, 10])}-i{rng.integers(1, 16)}"
            for function in functions
            if function not in taken
        ]
    else:
        tasks = json.loads((module.DATA / kind / "scenario.json").read_text())["instances"]
        names = [f"{kind}/{task}" for task in rng.permutation(tasks)]
    return (name for name in names if name not in module.DEVELOPMENT)


def _facts(problem: Any) -> dict[str, float] | None:
    """A problem's best and median loss, or None for a task that cannot tell searches apart.

    That is one whose losses hardly vary or reach 0, or which 80 random trials nearly solve.
    """
    losses = partial(_losses, problem)
    units = np.random.default_rng(0).random((len(problem.space), 3_000))
    random = losses(units)
    median = float(f"{np.median(random):.7g}")
    if problem.name.startswith("bbob/"):
        return {"best": 0.0, "median": median}
    if median - random.min() < 0.01 or random.min() < 0.005:
        return None
    best = differential_evolution(
        losses,
        [(-0.05, 1.05)] * len(units),
        strategy="rand1bin",
        init=units.T[np.argsort(random)[:50]],
        maxiter=150,
        tol=0,
        polish=False,
        seed=0,
        updating="deferred",
        vectorized=True,
    ).fun
    easy = np.quantile(random, 1 - 0.5 ** (1 / 80)) - best < 0.05 * (median - best)
    return None if easy or best < 0.005 else {"best": float(f"{best:.7g}"), "median": median}


def _lower_best(problem: Any, facts: dict[str, float]) -> None:
    """Look harder for the best loss, by many local searches. The noise keeps its size."""
    if not facts["best"]:
        return
    rng = np.random.default_rng(0)
    units = rng.random((len(problem.space), 160))
    losses = _losses(problem, units)
    for turn in range(600):
        if turn in (100, 200, 350):
            kept = np.argsort(losses)[: len(losses) // 2]
            units, losses = units[:, kept], losses[kept]
        steps = rng.standard_normal(units.shape) * 0.01 ** rng.random(len(losses))
        moved = np.clip(units + steps * (rng.random(units.shape) < 2 / len(units)), 0, 1)
        new = _losses(problem, moved)
        units, losses = np.where(new <= losses, moved, units), np.minimum(new, losses)
    best = float(f"{min(losses.min(), facts['best']):.7g}")
    facts["noise"] = round(
        facts["noise"] * (facts["median"] - facts["best"]) / (facts["median"] - best), 6
    )
    facts["best"] = best


def _losses(problem: Any, units: np.ndarray) -> np.ndarray:
    """The loss for each column of quantiles."""
    columns = [_values(*pair) for pair in zip(problem.space.values(), units, strict=True)]
    rows = zip(*columns, strict=True)
    return problem.evaluate_many([dict(zip(problem.space, row, strict=True)) for row in rows])


def _values(spec: dict[str, Any], units: np.ndarray) -> list[Any]:
    """A parameter's values at these quantiles of its range."""
    units = np.clip(units, 0, 1 - 1e-12)
    if "choices" in spec:
        return [spec["choices"][int(unit * len(spec["choices"]))] for unit in units]
    pad = 0.5 * (spec["type"] == "int")
    low, high = spec["low"] - pad, spec["high"] + pad
    values = low * (high / low) ** units if spec["log"] else low + (high - low) * units
    return np.clip(np.round(values) if pad else values, spec["low"], spec["high"]).tolist()
