"""The captions around a result's figures, worded once for the terminal and the dashboard.

They follow from the result's other fields alone, so a stored result that lacks them gets them
when it is read. No caption quotes a cell of the table.
"""

from __future__ import annotations

from collections.abc import Iterator
from statistics import pstdev
from typing import TYPE_CHECKING

from tenfold.formatting import count_text, list_text, score_text
from tenfold.wire import Reply

if TYPE_CHECKING:
    from tenfold.result import Estimate, Family, Pick, Result

IN_DOUBT = "The findings about the data put this in doubt."
"""Follows every favourable verdict of a study that has findings."""
ESTIMATE_IN_DOUBT = (
    "The findings about the data put this estimate in doubt: new data may score much lower."
)
_STANDINGS = {"best": "best", "tied": "too close to call", "worse": "worse", "unknown": "unclear"}


class Remark(Reply):
    """One verdict of the report."""

    message: str
    fine: bool
    """False if the reader should beware of it."""


class Summary(Reply):
    """The words that a report puts around the figures of a result."""

    heading: str
    """Says whether the model has been chosen, or only leads so far."""
    reason: str
    """Why this candidate is the one."""
    estimate_scope: str
    """Which data the estimate holds for."""
    estimate_basis: str
    """How the estimate was made, or why there is none."""
    estimate_notes: list[str]
    cv_score: str
    """How to read the candidate's own cross-validation score."""
    alternative: str
    """How `best` and `simplest` compare."""
    standings: dict[str, str]
    """Each family's standing in the leaderboard."""
    remarks: list[Remark]


def summarize(result: Result, pick: Pick) -> Summary:
    """The captions for a cross-validated study whose chosen or leading candidate is `pick`."""
    estimate = result.estimate
    notes = estimate.notes if estimate else []
    if estimate and result.findings and ESTIMATE_IN_DOUBT not in notes:
        notes = [ESTIMATE_IN_DOUBT, *notes]
    return Summary(
        heading="Chosen model" if estimate else "Leading so far",
        reason=_reason(result, pick),
        estimate_scope="on held-out rows" if result.findings else "on new data",
        estimate_basis=_basis(result, estimate) if estimate else "none: the study is not complete",
        estimate_notes=notes,
        cv_score=_cv_score(result, pick),
        alternative=_alternative(result),
        standings={row.model: _standing(result, row) for row in result.leaderboard},
        remarks=list(_remarks(result)),
    )


def _has_one_candidate(result: Result) -> bool:
    return sum(row.candidates for row in result.leaderboard) == 1


def _is_best(result: Result, pick: Pick) -> bool:
    return result.best is not None and result.best.trial == pick.trial


def _reason(result: Result, pick: Pick) -> str:
    if result.ensemble:
        return f"the weighted mean of {len(result.members)} trials"
    if _has_one_candidate(result):
        return "the only candidate in the comparison"
    return "the best" if _is_best(result, pick) else "the simplest that is as good as the best"


def _basis(result: Result, estimate: Estimate) -> str:
    amount = score_text(abs(estimate.adjustment), beside=estimate.value)
    if float(amount) == 0:
        return _method(result, estimate)
    sign = "plus" if estimate.adjustment > 0 else "minus"
    return f"{_method(result, estimate)}, {sign} {amount} to allow for the folds' smaller size"


def _method(result: Result, estimate: Estimate) -> str:
    scores = estimate.fold_scores
    if estimate.method == "bootstrap":
        if _has_one_candidate(result):
            return "by cross-validation: with one candidate, there is no choice to correct for"
        return "by the bootstrap, which corrects for choosing among the candidates"
    if not scores:
        return "by nested cross-validation, from the pooled predictions"
    if len(scores) == 1:
        return "by nested cross-validation, from 1 outer fold"
    mean = estimate.value - estimate.adjustment
    spread = f"{score_text(mean)} ± {score_text(pstdev(scores), beside=mean)}"
    return f"by nested cross-validation: {spread} over {count_text(len(scores), 'outer fold')}"


def _cv_score(result: Result, pick: Pick) -> str:
    estimate = result.estimate
    if result.ensemble:
        return f"of the best single model, {pick.params['model']} (trial {pick.trial})"
    if _has_one_candidate(result):
        return "not flattered by a choice among candidates"
    if estimate is None:
        return "perhaps optimistic: the model leads because of it"
    is_higher = pick.value > estimate.value and score_text(pick.value) != score_text(estimate.value)
    if is_higher and _is_best(result, pick):
        return "optimistic: the model was chosen for it"
    return "from the folds that the model was chosen on"


def _alternative(result: Result) -> str:
    best, simplest = result.best, result.simplest
    if best is None or simplest is None or best.trial == simplest.trial:
        rival = "the best single model" if result.ensemble else "the best"
        return f"No simpler candidate that ran in full comes close enough to replace {rival}."
    gap = score_text(best.value - simplest.value, beside=best.value)
    two = "It and the best single model" if result.ensemble else "The two"
    words = f"{two} differ by {gap}, which is within one standard error."
    if float(gap) == 0:
        words = f"{two} score the same."
    family = simplest.params["model"]
    if any(row.model == family and row.standing == "worse" for row in result.leaderboard):
        words += " Yet the best candidate of the simpler one's family is clearly worse."
    if result.best_is_overshrunk:
        words += " The best is too heavily regularised to count as simple."
    return words


def _standing(result: Result, row: Family) -> str:
    gap, standing = row.difference, row.standing
    if not row.complete:
        if gap is None or (result.best and gap.folds >= len(result.best.fold_scores)):
            return "pruned at a smaller budget"
        ran = f"pruned after {count_text(gap.folds, 'fold')}"
        return ran if standing == "unknown" else f"{_STANDINGS[standing]}; {ran}"
    check = result.baseline
    if check and check.model == row.model and check.beaten != (standing == "worse"):
        standing = "worse" if check.beaten else "tied"  # only in a result stored by Tenfold 0.1
    # The baseline check weighs the estimate too, so it can depart from the row's interval.
    if row.baseline and gap and gap.high is not None and (standing == "worse") != (gap.high < 0):
        return "beaten overall" if standing == "worse" else "not clearly beaten"
    if standing == "tied" and check and check.beaten and row.value < check.value:
        return "below the baseline"  # which is beaten, so this is no rival of the best
    return "the same score" if gap and gap.value == 0 else _STANDINGS[standing]


def _remarks(result: Result) -> Iterator[Remark]:
    def verdict(message: str, fine: bool) -> Remark:
        if fine and result.findings and IN_DOUBT not in message:
            message = f"{message} {IN_DOUBT}"
        return Remark(message=message, fine=fine and not result.findings)

    if baseline := result.baseline:
        yield verdict(baseline.message, baseline.beaten)
    if diagnosis := result.diagnosis:
        yield verdict(diagnosis.message, diagnosis.verdict == "balanced")
    if agreement := result.agreement:
        is_steady = agreement.is_majority or result.ensemble is not None
        yield Remark(message=agreement.message, fine=is_steady and not result.findings)
    for message in (*_unscored(result), *(edge.message for edge in result.edges)):
        yield Remark(message=message, fine=False)


def _unscored(result: Result) -> Iterator[str]:
    if failed := [name for name, failures in result.unscored.items() if failures]:
        trials = count_text(sum(result.unscored.values()), "trial")
        yield f"Left out of the comparison, after {trials} failed: {list_text(failed)}."
    if waiting := [name for name, failures in result.unscored.items() if not failures]:
        why = "the search ended without scoring" if result.estimate else "there is no score for"
        yield f"The comparison is incomplete: {why} {list_text(waiting)}."
