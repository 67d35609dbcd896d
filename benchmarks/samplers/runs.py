"""One optimisation run against a problem, on the engine itself, without a server."""

import math
from collections import deque
from typing import Any

from benchmarks.samplers.problems import Run
from tenfold.spec import StudySpec
from tenfold.trials import Entry, Report, Suggestion, SuggestRequest
from tenfold_service.engine import AskTellStudy

TRIALS = 80
TRAININGS = 20


def full_run(problem: Any, sampler: str, seed: int, in_flight: int = 1) -> list[float]:
    """The true loss of the trial that looks best, after each. The oldest in flight ends first."""
    study = AskTellStudy("run", StudySpec(space=problem.space, sampler=sampler, seed=seed))
    running, run = deque(), Run(problem, seed, TRIALS)
    while not run.spent:
        while len(running) < in_flight and len(study.final.trials) < TRIALS:
            running.append(ask(study))
        trial = running.popleft()
        study.report(Report(results=[Entry(trial=trial.number, value=run.evaluate(trial.params))]))
    return run.curve


def pruned_run(problem: Any, sampler: str, seed: int, pruner: str = "hyperband") -> list[float]:
    """The best fully trained loss after each full training's worth of steps."""
    last = problem.max_step
    rule = {"type": pruner, "max_step": last}
    spec = StudySpec(space=problem.space, sampler=sampler, pruner=rule, seed=seed)
    study, best, curve, spent = AskTellStudy("run", spec), math.inf, [], 0
    while len(curve) < TRAININGS:
        trial, state, step = ask(study), "running", 0
        while state == "running" and len(curve) < TRAININGS:
            step, spent = step + 1, spent + 1
            loss = problem.evaluate(trial.params, step)
            entries = [Entry(trial=trial.number, step=step, value=loss)]
            if step == last:
                entries.append(Entry(trial=trial.number, value=loss))
                best = min(best, loss)
            state = study.report(Report(results=entries)).results[0].state
            if spent % last == 0:
                curve.append(best)
    return curve


def ask(study: AskTellStudy) -> Suggestion | None:
    """The study's next run, if it has one."""
    while isinstance(reply := study.suggest(SuggestRequest()), int):
        study.propose(reply)
    return next(iter(reply.trials), None)
