"""The CPU time of one proposal, with ten float parameters."""

import time
import warnings
from collections.abc import Callable
from statistics import median

from tenfold.spec import SamplerSpec, StudySpec
from tenfold.wire import Params
from tenfold_service.engine.samplers import Criteria, History, Observation, Sampler, make_sampler

SPACE = StudySpec(space={f"x{i}": {"type": "float", "low": 0, "high": 1} for i in range(10)}).space
GP_GOALS = {(100, 1): 1 / 3, (1_000, 1): 1 / 10, (100, 2): 1 / 3}
"""By the numbers of trials and of objectives."""


def objective(params: Params) -> float:
    """A bowl with ripples, in which the parameters matter unequally."""
    offsets = [value - 0.3 for value in params.values()]
    return sum((x * x + 0.1 * abs(x * 5 % 1 - 0.5)) / (i + 1) for i, x in enumerate(offsets))


def _values(params: Params, objectives: int) -> list[float]:
    """The bowl and, for a second objective, its mirror image."""
    mirrored = {name: 1 - value for name, value in params.items()}
    return [objective(each) for each in (params, mirrored)[:objectives]]


def _sampler(kind: str, objectives: int = 1) -> Sampler:
    return make_sampler(SamplerSpec(type=kind), SPACE, (0, 0), criteria=Criteria(objectives))


def _milliseconds(trial: Callable[[], object], repeats: int) -> float:
    """The median after one call to warm up."""
    spent = []
    for _ in range(repeats + 1):
        start = time.process_time()
        trial()
        spent.append(time.process_time() - start)
    return 1000 * median(spent[1:])


def ours(kind: str, trials: int, repeats: int, objectives: int = 1) -> float:
    """Milliseconds for a trial after a history of random ones."""
    history, sampler = History(), _sampler(kind, objectives)

    def tell(params: Params) -> None:
        first, *others = _values(params, objectives)
        further = tuple((value, ()) for value in others)
        history.record(Observation(len(history.trials), params, "complete", first, further=further))

    for params in _sampler("random").propose(history, trials).params:
        tell(params)
    return _milliseconds(lambda: tell(sampler.propose(history, 1).params[0]), repeats)


def optuna_gp(trials: int, repeats: int, objectives: int) -> float:
    """Milliseconds for a trial of Optuna's GPSampler after the same history, in memory."""
    import optuna
    import torch

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    ranges = {name: optuna.distributions.FloatDistribution(0, 1) for name in SPACE}
    study = optuna.create_study(
        directions=["minimize"] * objectives, sampler=optuna.samplers.GPSampler(seed=0)
    )
    study.add_trials(
        optuna.trial.create_trial(
            params=params, distributions=ranges, values=_values(params, objectives)
        )
        for params in _sampler("random").propose(History(), trials).params
    )
    return _milliseconds(
        lambda: study.tell(t := study.ask(ranges), _values(t.params, objectives)), repeats
    )


def report() -> None:
    """Print each sampler's cost by the length of the history, then the GP's beside Optuna's."""
    print("| CPU ms a trial, after | 100 | 1,000 | 10,000 |\n|---|---|---|---|")
    for kind in ("random", "tpe", "bohb", "gp", "forest"):
        costs = (f"{ours(kind, trials, 9):.2f}" for trials in (100, 1_000, 10_000))
        print(f"| {kind} | {' | '.join(costs)} |", flush=True)
    print(
        "\n| Trials, objectives | gp, ms | Optuna's GPSampler, ms | ratio | goal |\n"
        "|---|---|---|---|---|"
    )
    for (trials, count), goal in GP_GOALS.items():
        mine, theirs = ours("gp", trials, 5, count), optuna_gp(trials, 5, count)
        figures = f"{mine:.1f} | {theirs:.0f} | {mine / theirs:.3f} | {goal:.2f}"
        print(f"| {trials:,}, {count} | {figures} |")
