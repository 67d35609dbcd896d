"""Builds a study's result from its scores."""

from dataclasses import replace

from tenfold.plan import Plan
from tenfold.result import Member, OuterFold, Result
from tenfold.summary import ESTIMATE_IN_DOUBT, summarize
from tenfold_ml.answer.baseline import Baselines, is_baseline
from tenfold_ml.answer.complexity import complexity
from tenfold_ml.answer.constraints import constraint_notes
from tenfold_ml.answer.curves import curves
from tenfold_ml.answer.diagnosis import diagnose
from tenfold_ml.answer.ensemble import describe_ensemble, describe_winners
from tenfold_ml.answer.inputs import StudyScores
from tenfold_ml.answer.leaderboard import agreement, family_leaders, leaderboard
from tenfold_ml.answer.ranges import edges
from tenfold_ml.answer.selection import choose
from tenfold_ml.metrics import OWN_METRIC


def build_result(study: str, plan: Plan, scores: StudyScores) -> Result:
    """The result so far. Whatever rests on work that has not finished is left empty.

    The choice is called final only once there is an estimate.
    """
    result = _without_verdicts(study, plan, scores)
    candidates, estimate = [each for each in scores.candidates if each.feasible], result.estimate
    scored, scores = family_leaders(scores.candidates), replace(scores, candidates=candidates)
    if not any(candidate.complete for candidate in candidates):
        return result
    choice, leaders = choose(plan, candidates), family_leaders(candidates)
    best, chosen = choice.best, choice.chosen
    result.best, result.simplest = best.pick(), choice.simplest.pick()
    ours, theirs = (complexity(plan, each.params) for each in (best, choice.simplest))
    result.best_is_overshrunk = (ours.kind, ours.flexibility) < (theirs.kind, theirs.flexibility)
    # A baseline is a yardstick even if it breaks a constraint.
    yardsticks = {name: each for name, each in scored.items() if is_baseline(plan, name)}
    baselines = Baselines(plan, yardsticks | leaders, choice, estimate)
    result.baseline = baselines.check()
    result.leaderboard = leaderboard(plan, candidates, leaders, best, baselines.beaten)
    result.unscored = {n: scores.failed.get(n, 0) for n in plan.models if n not in scored}
    winners = [winner for winner, _ in scores.outer]
    result.ensemble = describe_ensemble(plan, scores, best)
    result.agreement = agreement(winners, chosen, estimated=estimate is not None)
    if result.agreement and result.ensemble:
        result.agreement.message = describe_winners(result.agreement)
    result.curves = curves(plan, scores, chosen)
    result.edges = edges(plan, candidates, best, result.curves if chosen is best else [])
    result.diagnosis = diagnose(plan, result, chosen, leaders, scores.training_score)
    alone = [Member(trial=chosen.trial, weight=1.0, params=chosen.params)]
    result.members = scores.selection.members if scores.selection else alone
    for fold, members in zip(result.outer_folds, scores.outer_members, strict=False):
        fold.members = members
    result.summary = summarize(result, chosen.pick())
    if estimate and not plan.refits:  # Whoever refits makes the choice.
        result.summary.heading = "Best-scoring candidate"
    return result


def _without_verdicts(study: str, plan: Plan, scores: StudyScores) -> Result:
    estimate = scores.estimate
    if estimate and plan.findings:
        estimate = estimate.model_copy(update={"notes": [ESTIMATE_IN_DOUBT, *estimate.notes]})
    # A SearchCV's own scorer tells neither its positive class nor, without classes, its task.
    own_scorer = plan.metric == OWN_METRIC
    return Result(
        study=study,
        metric=plan.metric,
        task=None if own_scorer and not plan.classes else plan.task,
        target=plan.target,
        positive=None if own_scorer else plan.positive,
        findings=plan.findings,
        chosen=plan.select,
        estimate=estimate,
        fits=scores.fits,
        outer_folds=[
            OuterFold(fold=fold, winner=winner.pick(), score=score)
            for fold, (winner, score) in enumerate(scores.outer)
        ],
        notes=[*plan.notes, *constraint_notes(plan, scores)],
    )
