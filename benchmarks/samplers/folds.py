"""Folds for users' own code, on noisy problems whose truth is known.

A run's value is the problem's loss, plus an effect of its fold that all trials share, plus noise
of its own. Both have a standard deviation of 0.05 in units of regret. Each side has 200 training
runs. Optuna averages five folds in each of 40 trials. To record it, and to judge the estimates:

    python -m benchmarks.samplers.folds SUITE confirmation --peer optuna-tpe
    python -m benchmarks.samplers.folds SUITE confirmation
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.samplers import peers, problems
from benchmarks.samplers.goals import Goal, print_table
from benchmarks.samplers.runs import ask
from tenfold.spec import Budget, StudySpec
from tenfold.trials import Entry, Report
from tenfold_service.engine import AskTellStudy
from tenfold_service.engine.ask_tell.smoothing import smoothed_best

NOISE = 0.05
FOLDS = 5
RUNS = 200


class Training:
    """The noisy training runs of one problem. `sigma` is the noise in the problem's own units."""

    def __init__(self, problem: Any, seed: int) -> None:
        self.problem, self.sigma = problem, NOISE * (problem.median - problem.best)
        self._rng = np.random.default_rng([seed, *problem.name.encode()])
        self._effects: dict[object, float] = defaultdict(self._rng.standard_normal)

    def value(self, loss: float, fold: object) -> float:
        """A run's value. A study without folds has noise alone."""
        effect = 0.0 if fold == (None, None) else self._effects[fold]
        return float(loss + self.sigma * (effect + self._rng.standard_normal()))


class Averaged(problems.Run):
    """A peer's search, in which a trial's value is the mean of five folds."""

    def __init__(self, problem: Any, seed: int) -> None:
        super().__init__(problem, seed, RUNS // FOLDS)
        self._training = Training(problem, seed)

    def evaluate(self, params: dict[str, Any]) -> float:
        loss = self.problem.evaluate(params)
        seen = float(np.mean([self._training.value(loss, fold) for fold in range(FOLDS)]))
        self.record(loss, seen)
        return seen


def finished(training: Training, seed: int, runs: int, **spec: Any) -> AskTellStudy:
    """A study whose searches have had at most so many runs in all, unless it has a budget."""
    problem = training.problem
    study = AskTellStudy("run", StudySpec(space=problem.space, seed=seed, **spec))
    while True:
        if runs < FOLDS and not study.spec.budget.trials:
            budget = Budget(trials=len(study.final.trials))
            study.amend(study.spec.model_copy(update={"budget": budget}), None)
        if (run := ask(study)) is None:
            return study
        runs -= 1
        value = training.value(problem.evaluate(run.params), (run.outer, run.fold))
        entry = Entry(trial=run.number, fold=run.fold, outer=run.outer, value=value)
        study.report(Report(results=[entry]))


def goals_on(suite: Path, which: str, seeds: int) -> Iterator[Goal]:
    """The true regret of the winner, beside each peer's. It prints the estimates' table."""
    chosen, ours, errors = problems.load(suite, which), {}, defaultdict(list)
    for problem in chosen:
        truths = [_measure(Training(problem, seed), seed, errors) for seed in range(seeds)]
        ours[problem.name] = problems.log_regret(problem, truths)
    for peer, runs in peers.recorded("folds").items():
        if shared := [problem for problem in chosen if problem.name in runs]:
            yield Goal(
                f"five noisy folds, {RUNS} runs, {len(shared)} problems",
                [ours[problem.name] for problem in shared],
                peer,
                [problems.log_regret(p, runs[p.name])[:, 0] for p in shared],
                0.5,
            )
    print("\n| | studies | optimism, in deviations of the noise (goal 0.25) | covers (0.9) |")
    print("|---|---|---|---|")
    for name, rows in errors.items():
        optimism, covers = np.array(rows).T
        error = optimism.std() / np.sqrt(len(rows))
        print(
            f"| {name} | {len(rows)} | {optimism.mean():+.2f} ± {error:.2f} | {covers.mean():.2f} |"
        )


def _measure(training: Training, seed: int, errors: dict[str, list[Any]]) -> float:
    """The true loss of the winner of a study with folds. It adds each estimate's error."""

    def note(name: str, study: AskTellStudy, value: float, reach: float = np.nan) -> float:
        truth = training.problem.evaluate(study.final.best.params)
        covers = np.nan if np.isnan(reach) else abs(truth - value) <= reach
        errors[name].append(((truth - value) / training.sigma, covers))
        return truth

    study = finished(training, seed, RUNS, folds=FOLDS, confirm=5)
    truth = note("folds: the best value", study, study.final.best.value)
    note("folds: smoothed", study, *smoothed_best(study.final, study.final.best)[:2])
    estimate = study.result().estimate
    note("confirm: 5", study, estimate.value, estimate.high - estimate.value)
    if seed % 3 == 0:
        study = finished(training, seed, 0, folds=3, outer_folds=3, budget={"trials": 30})
        estimate = study.result().estimate
        note("outer_folds: 3", study, estimate.value, estimate.high - estimate.value)
        study = finished(training, seed, 0, budget={"trials": 80})
        result = study.result()
        note("no folds: the best value", study, result.best.value)
        expected = result.luck.expected if result.luck else result.best.value
        note("no folds: less its luck, where that is named", study, expected)
    return truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("set", choices=problems.SETS)
    parser.add_argument("--peer", help="record this peer of the suite's run_peers.py")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()

    def figures(problem: Any, seed: int) -> list[float]:
        search = problems.suite_module(args.suite, "run_peers").PEERS[args.peer][2]
        search(run := Averaged(problem, seed), seed)
        return run.curve[-1:]

    with threadpool_limits(1):
        if args.peer:
            chosen = problems.load(args.suite, args.set)
            peers.record("folds", args.peer, chosen, args.seeds, figures)
        else:
            print_table(goals_on(args.suite, args.set, args.seeds))


if __name__ == "__main__":
    main()
