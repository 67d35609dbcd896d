"""The result document."""

from tenfold.plan import Plan
from tenfold.result import OuterFold, Result
from tenfold_ml.answer.curves import curves
from tenfold_ml.answer.diagnosis import diagnose
from tenfold_ml.answer.inputs import Outcome
from tenfold_ml.answer.ranges import edges
from tenfold_ml.answer.selection import choose
from tenfold_ml.answer.standings import agreement, check_baseline, leaderboard


def build_result(study: str, plan: Plan, outcome: Outcome) -> Result:
    """The result so far. Whatever rests on work that has not finished is left empty."""
    result = Result(
        study=study,
        metric=plan.metric,
        task=plan.task,
        target=plan.target,
        positive=plan.positive,
        chosen=plan.select,
        estimate=outcome.estimate,
        fits=outcome.fits,
        outer_folds=[
            OuterFold(fold=fold, winner=winner.pick(), score=score)
            for fold, (winner, score) in enumerate(outcome.outer)
        ],
        findings=plan.findings,
        notes=plan.notes,
    )
    candidates = outcome.candidates
    if not any(candidate.complete for candidate in candidates):
        return result
    choice = choose(plan, candidates)
    result.best, result.simplest = choice.best.pick(), choice.simplest.pick()
    result.leaderboard = leaderboard(plan, candidates, choice.best)
    result.baseline = check_baseline(plan, candidates, choice.chosen, outcome.estimate)
    result.agreement = agreement([winner for winner, _ in outcome.outer], choice.chosen)
    result.edges = edges(plan, candidates, choice.best)
    result.curves = curves(plan, outcome, choice.chosen)
    if outcome.training_score is not None:
        result.diagnosis = diagnose(plan, result, choice.chosen, outcome.training_score)
    return result
