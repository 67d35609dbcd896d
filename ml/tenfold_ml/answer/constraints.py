"""What the constraints have ruled out, and whether they hold for the chosen model."""

from collections.abc import Iterator

import numpy as np

from tenfold.formatting import count_text, list_text, score_text
from tenfold.objectives import MODEL_COSTS
from tenfold.plan import Plan
from tenfold_ml.answer.inputs import StudyScores


def constraint_notes(plan: Plan, scores: StudyScores) -> Iterator[str]:
    """The result's notes on the constraints; none if there are none."""
    if ruled_out := [each for each in scores.candidates if not each.feasible]:
        total = count_text(len(scores.candidates), "candidate")
        left = {each.family for each in scores.candidates if each.feasible}
        gone = list(dict.fromkeys(each.family for each in ruled_out if each.family not in left))
        families = f", among them all of {list_text(gone)}" if gone and left else ""
        yield f"The constraints rule out {len(ruled_out):,} of {total}{families}."
    yield from scores.selection.notes if scores.selection else ()
    for name, constraint in plan.constraints.items():
        if name in MODEL_COSTS:
            if name in scores.shipped and (breach := constraint.breach(scores.shipped[name])):
                yield f"Measured again on the saved model, {name} {breach}."
        elif seen := [fold[name] for fold in scores.outer_metrics if name in fold]:
            mean = float(np.mean(seen))
            verdict = constraint.breach(mean) or f"is {score_text(mean)}, which meets its limit"
            yield f"On the outer folds' test rows, the mean of {name} {verdict}."
