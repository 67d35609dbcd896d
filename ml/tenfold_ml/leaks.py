"""Signs, before any fit, that scores on these folds will be better than on new data."""

from tenfold.plan import Finding
from tenfold_ml.folds import FoldSet
from tenfold_ml.problem import Problem
from tenfold_ml.tables import identifies_rows


def find_leaks(problem: Problem, folds: FoldSet) -> list[Finding]:
    """Likely leaks."""
    return [
        Finding(kind="id", column=name, message=f"Column {name!r} looks like an id.")
        for name in problem.X.columns
        if identifies_rows(problem.X[name])
    ]
