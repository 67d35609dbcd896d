"""How a search of the default families begins: its portfolio, and then the follow-ups."""

import math
from collections.abc import Iterable, Sequence

from tenfold.plan import Portfolio
from tenfold.spec import StudySpec
from tenfold.wire import Params
from tenfold_service.engine.records import Trial

_LEADING_FAMILIES = 2
_OPEN_AGAINST_THE_CLOCK = 3
_MIN_TRIALS = 2
"""The baseline and a linear model."""


def ends_with_portfolio(spec: StudySpec) -> bool:
    """Whether a study asks for nothing more: no budget, sampler, source or added family."""
    budget = spec.budget
    asked = budget.trials, budget.seconds, budget.plateau, budget.target, spec.models
    return spec.sampler.type == "auto" and not spec.start_from and all(x is None for x in asked)


def most_open(spec: StudySpec) -> float:
    """How many of its trials a search may have open. Against the clock, searches keep in step."""
    return spec.budget.parallel or (_OPEN_AGAINST_THE_CLOCK if spec.budget.seconds else math.inf)


def owed(portfolio: Portfolio, searches: Iterable[Sequence[Trial]]) -> int:
    """How many first trials every search must run, however late: as many as any has begun.

    Otherwise the outer folds would score another procedure than the one that gave the model.
    """
    count = len(portfolio.first)
    begun = (t.number + 1 for trials in searches for t in trials[:count] if t.state != "queued")
    return min(max(_MIN_TRIALS, max(begun, default=0)), count)


def still_to_add(
    portfolio: Portfolio, spec: StudySpec, trials: Sequence[Trial]
) -> list[Params] | None:
    """The configurations for the next trial numbers, which are none once all have been added.

    None means wait: the follow-ups depend on every result of the first part. A study that ends
    with its portfolio follows up the leading families only; any other, all of them, best first.
    """
    count = len(portfolio.first)
    if len(trials) < count:
        return portfolio.first[len(trials) :]
    if any(trial.is_open for trial in trials[:count]):
        return None
    leaders: dict[str, int] = {}
    scored = [
        (-trial.value, trial.number)
        for trial in trials[:count]
        if trial.value is not None and trial.feasible is not False
    ]
    for _, number in sorted(scored):
        leaders.setdefault(trials[number].params["model"], number)
    promising = list(leaders.values())[: _LEADING_FAMILIES if ends_with_portfolio(spec) else None]
    follow_ups = [params for number in promising for params in portfolio.follow_ups.get(number, ())]
    return follow_ups[len(trials) - count :]
