"""Optuna's GPSampler on the problems, and the file that keeps its runs."""

import json
import time
import warnings
from pathlib import Path
from typing import Any

from benchmarks.samplers.trade_offs.problems import Problem, rounded

RUNS = Path(__file__).with_name("peer.jsonl")


def recorded() -> dict[str, dict[int, list[list[float]]]]:
    """The values of each recorded run's trials, by problem and seed."""
    runs: dict[str, dict[int, list[list[float]]]] = {}
    for run in map(json.loads, RUNS.read_text().splitlines()):
        runs.setdefault(run["problem"], {})[run["seed"]] = run["values"]
    return runs


def record(problems: list[Problem], seeds: int) -> None:
    """Add the runs that the file lacks. Each is saved as it ends."""
    RUNS.touch()
    done = recorded()
    for seed in range(seeds):
        for problem in problems:
            if seed not in done.get(problem.name, {}):
                start, values = time.process_time(), _run(problem, seed)
                run = {"problem": problem.name, "seed": seed}
                run |= {"seconds": round(time.process_time() - start, 1), "values": values}
                with RUNS.open("a") as file:
                    print(json.dumps(run, separators=(",", ":")), file=file)


def new_study(objectives: int, seed: int) -> Any:
    """An Optuna study in memory, with the GP's default settings and one thread."""
    import optuna
    import torch

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    sampler = optuna.samplers.GPSampler(seed=seed)
    return optuna.create_study(directions=["minimize"] * objectives, sampler=sampler)


def _run(problem: Problem, seed: int) -> list[list[float]]:
    """Inactive parameters are asked for too, which makes this sampler stronger."""
    objectives = {"constraint": 1, "two": 2, "three": 3}[problem.kind]
    study, rows = new_study(objectives, seed), []
    for _ in range(problem.trials):
        trial = study.ask()
        for name, spec in problem.space.items():
            if spec["type"] == "categorical":
                trial.suggest_categorical(name, spec["choices"])
            else:
                suggest = getattr(trial, f"suggest_{spec['type']}")
                suggest(name, spec["low"], spec["high"], log=spec["log"])
        values = problem.values([trial.params])[0].tolist()
        if problem.kind == "constraint":
            trial.set_constraint("cost", values[1] - problem.limit)
        study.tell(trial, values[:objectives])
        rows.append(rounded(values).tolist())
    return rows
