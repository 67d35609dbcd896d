"""What the constraints have ruled out, and whether they hold for the chosen model."""

from collections.abc import Iterator, Sequence

import numpy as np

from tenfold.formatting import count_text, list_text, score_text
from tenfold.objectives import MODEL_COSTS
from tenfold.plan import Plan
from tenfold_ml.answer.inputs import Candidate, StudyScores


def constraint_notes(plan: Plan, scores: StudyScores) -> Iterator[str]:
    """The result's notes on the constraints; none if there are none."""
    yield from _breach_counts(scores.candidates)
    yield from scores.selection.notes if scores.selection else ()
    for name, constraint in plan.constraints.items():
        if name in MODEL_COSTS:
            if name in scores.shipped and (breach := constraint.breach(scores.shipped[name])):
                yield f"Measured again on the saved model, {name} {breach}."
        elif seen := [fold[name] for fold in scores.outer_metrics if name in fold]:
            mean = float(np.mean(seen))
            verdict = constraint.breach(mean) or f"is {score_text(mean)}, which meets its limit"
            yield f"On the outer folds' test rows, the mean of {name} {verdict}."


def _breach_counts(candidates: Sequence[Candidate]) -> Iterator[str]:
    """How many candidates break a constraint, and which families that leaves with none.

    Only a complete trial is infeasible. A pruned one might have met a limit on a metric had it run
    in full, so those are counted apart.
    """
    complete = [each for each in candidates if each.complete]
    pruned = [each for each in candidates if not each.complete]
    left = {each.family for each in candidates if each.feasible}
    families = dict.fromkeys(each.family for each in candidates)
    gone = [name for name in families if name not in left] if left else []
    with_pruned = {each.family for each in pruned}

    if count := sum(not each.feasible for each in complete):
        total = count_text(len(complete), "complete candidate" if pruned else "candidate")
        names = list_text(name for name in gone if name not in with_pruned)
        ending = f", among them all of {names}" if names else ""
        yield f"The constraints rule out {count:,} of {total}{ending}."
    if count := sum(not each.feasible for each in pruned):
        total = count_text(len(pruned), "pruned candidate")
        names = list_text(name for name in gone if name in with_pruned)
        ending = f", which leaves no candidate of {names}" if names else ""
        yield f"On partial results, {count:,} of {total} broke a constraint{ending}."
