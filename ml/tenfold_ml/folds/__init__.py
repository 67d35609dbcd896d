"""Splitting a table's rows into folds that respect its classes, groups and time."""

from tenfold_ml.folds.drawing import draw_folds
from tenfold_ml.folds.fold_set import FoldSet
from tenfold_ml.folds.splits import Rows, Splits
from tenfold_ml.folds.subsampling import subsample

__all__ = ["FoldSet", "Rows", "Splits", "draw_folds", "subsample"]
