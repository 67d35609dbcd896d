"""Regret with a space that grows from `suggest_*` calls, beside the same space declared."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.samplers import problems
from benchmarks.samplers.goals import Goal
from benchmarks.samplers.runs import TRIALS, ask, full_run
from tenfold.client.suggesting import SuggestCalls
from tenfold.space import Parameter
from tenfold.spec import StudySpec
from tenfold.trials import Entry, Report, Verdict
from tenfold_service.engine import AskTellStudy

GOAL = 1.25


class _EngineTrial(SuggestCalls):
    """The client's calls, answered by the engine with no server between them."""

    def __init__(self, study: AskTellStudy) -> None:
        super().__init__(given := ask(study))
        self._study, self._number = study, given.number

    def tell(self, value: float) -> None:
        self._send(value=value, **self._closing_fields())

    def _ask_for(self, name: str, parameter: Parameter) -> dict[str, Any]:
        return self._send(suggest={name: parameter}).params or {}

    def _send(self, **fields: Any) -> Verdict:
        return self._study.report(Report(results=[Entry(trial=self._number, **fields)])).results[0]


def goals_on(suite: Path, which: str, seeds: int) -> Iterator[Goal]:
    """One line, for the set's conditional problems together with the suite's own."""
    module = problems.suite_module(suite, "problems")
    own = [module.load(name) for name in module.DEVELOPMENT]
    for problem in own:
        problem.noise = 0.0
    candidates = [*own, *problems.load(suite, which)]
    chosen = [p for p in candidates if any("when" in each for each in p.space.values())]
    yield Goal(
        f"auto with a grown space, {TRIALS} trials, {len(chosen)} problems",
        [problems.log_regret(p, [_grown_run(p, s)[-1] for s in range(seeds)]) for p in chosen],
        "the space declared",
        [
            problems.log_regret(p, [full_run(p, "auto", s)[-1] for s in range(seeds)])
            for p in chosen
        ],
        GOAL,
    )


def _grown_run(problem: Any, seed: int) -> list[float]:
    study = AskTellStudy("run", StudySpec(direction="minimize", seed=seed))
    run = problems.Run(problem, seed, TRIALS)
    while not run.spent:
        trial, params = _EngineTrial(study), {}
        for name, given in problem.space.items():
            if any(params.get(p) not in values for p, values in given.get("when", {}).items()):
                continue
            if given["type"] == "categorical":
                params[name] = trial.suggest_categorical(name, given["choices"])
            else:
                suggest = trial.suggest_int if given["type"] == "int" else trial.suggest_float
                params[name] = suggest(name, given["low"], given["high"], log=given["log"])
        trial.tell(run.evaluate(params))
    return run.curve
