"""The result document."""

from tenfold.plan import Plan
from tenfold.result import Result
from tenfold_ml.answer.inputs import Outcome
from tenfold_ml.answer.selection import choose


def build_result(study: str, plan: Plan, outcome: Outcome) -> Result:
    """The result so far."""
    result = Result(
        study=study,
        metric=plan.metric,
        chosen=plan.select,
        estimate=outcome.estimate,
        fits=outcome.fits,
    )
    if any(candidate.complete for candidate in outcome.candidates):
        choice = choose(plan, outcome.candidates)
        result.best, result.simplest = choice.best.pick(), choice.simplest.pick()
    return result
