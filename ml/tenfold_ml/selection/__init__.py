"""From a search's out-of-fold predictions to its model: the members, weights and adjustments."""

from tenfold_ml.selection.choosing import cross_fitted, select
from tenfold_ml.selection.constrained import select_feasible
from tenfold_ml.selection.held_out import HeldOut

__all__ = ["HeldOut", "cross_fitted", "select", "select_feasible"]
