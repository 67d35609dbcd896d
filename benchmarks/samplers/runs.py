"""One optimisation run against a problem, without a server."""

import math
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.spec import PrunerSpec, SamplerSpec, StudySpec
from tenfold_service.pruners import make_pruner
from tenfold_service.samplers import History, Observation, make_sampler

TRIALS = 80
TRAININGS = 20


def full_run(problem: Any, sampler: str, seed: int, in_flight: int = 1) -> list[float]:
    """The best loss after each trial. The oldest of the trials in flight finishes first."""
    space = StudySpec(space=problem.space).space
    chooser = make_sampler(SamplerSpec(type=sampler), space, (seed, 0))
    history, running, losses = History(), deque(), []
    while len(losses) < TRIALS:
        while len(running) < in_flight and len(history.trials) < TRIALS:
            [params] = chooser.propose(history, 1).params
            running.append(Observation(len(history.trials), params, "pending"))
            history.record(running[-1])
        trial = running.popleft()
        losses.append(problem.evaluate(trial.params))
        history.record(replace(trial, outcome="complete", loss=losses[-1]))
    return np.minimum.accumulate(losses).tolist()


def pruned_run(problem: Any, sampler: str, seed: int, pruner: str = "hyperband") -> list[float]:
    """The best fully trained loss after each full training's worth of steps."""
    space, last = StudySpec(space=problem.space).space, problem.max_step
    spec = PrunerSpec(type=pruner, max_step=last)
    chooser = make_sampler(SamplerSpec(type=sampler), space, (seed, 0))
    judge, history = make_pruner(spec, space), History()
    best, curve, spent = math.inf, [], 0
    while len(curve) < TRAININGS:
        [params] = chooser.propose(history, 1).params
        trial = Observation(len(history.trials), params, "pending")
        while trial.outcome == "pending" and len(curve) < TRAININGS:
            step = len(trial.curve) + 1
            loss = problem.evaluate(params, step)
            trial = replace(trial, curve=(*trial.curve, (step, loss)))
            history.record(trial)
            if step == last:
                trial, best = replace(trial, outcome="complete", loss=loss), min(best, loss)
            elif judge.review(history, trial.number, step - 1):
                trial = replace(trial, outcome="pruned")
            spent += 1
            if spent % last == 0:
                curve.append(best)
        history.record(trial)
    return curve
