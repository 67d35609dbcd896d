"""Regret with several objectives or a constraint, beside the recorded runs of Optuna's GP."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.samplers.goals import Goal
from benchmarks.samplers.problems import suite_module
from benchmarks.samplers.runs import ask
from benchmarks.samplers.trade_offs import peer
from benchmarks.samplers.trade_offs.problems import Problem, draw
from benchmarks.samplers.trade_offs.targets import log_regret
from tenfold.spec import StudySpec
from tenfold.trials import Entry, Report
from tenfold_service.engine import AskTellStudy

GOAL = 0.75
_LINES = {
    "objectives": {
        "2 objectives": ("two",),
        "3 objectives": ("three",),
        "2 and 3 objectives": ("two", "three"),
    },
    "constraint": {"a constraint": ("constraint",)},
}


def goals_on(row: str, suite: Path, which: str, seeds: int) -> Iterator[Goal]:
    """The lines of the row `objectives` or `constraint`."""
    suite_module(suite, "problems")
    theirs, ours = peer.recorded(), {}
    for label, kinds in _LINES[row].items():
        problems = [problem for problem in draw(which) if problem.kind in kinds]
        for problem in problems:
            if problem not in ours:
                ours[problem] = [log_regret(problem, run(problem, seed)) for seed in range(seeds)]
        runs = sum(len(theirs[problem.name]) for problem in problems)
        yield Goal(
            f"auto, {label}, {problems[0].trials} trials, {len(problems)} problems",
            [ours[problem] for problem in problems],
            f"optuna-gp-flat, {runs} runs",
            [[log_regret(p, values) for values in theirs[p.name].values()] for p in problems],
            GOAL,
        )


def run(problem: Problem, seed: int) -> list[list[float]]:
    """The values of each trial of one search, on the engine itself."""
    names = "abc" if problem.kind == "three" else "ab"
    goals: dict = {"objectives": dict.fromkeys(names, "minimize")}
    if problem.kind == "constraint":
        goals = {"constraints": {"b": {"max": problem.limit}}}
    study, rows = AskTellStudy("run", StudySpec(space=problem.space, seed=seed, **goals)), []
    for _ in range(problem.trials):
        trial = ask(study)
        rows.append(values := problem.values([trial.params])[0].tolist())
        told: dict = {"values": dict(zip(names, values, strict=True))}
        if problem.kind == "constraint":
            told = {"value": values[0], "metrics": {"b": values[1]}}
        study.report(Report(results=[Entry(trial=trial.number, **told)]))
    return rows
