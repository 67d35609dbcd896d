"""From scores to an answer: which candidate, how good it really is, and why."""

from tenfold_ml.answer.curves import curve_points
from tenfold_ml.answer.document import build_result
from tenfold_ml.answer.estimates import estimate, needs_outer_loop
from tenfold_ml.answer.inputs import Candidate, CurvePoint, Outcome
from tenfold_ml.answer.selection import Choice, choose

__all__ = [
    "Candidate",
    "Choice",
    "CurvePoint",
    "Outcome",
    "build_result",
    "choose",
    "curve_points",
    "estimate",
    "needs_outer_loop",
]
