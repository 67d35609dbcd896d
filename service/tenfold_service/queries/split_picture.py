"""A picture of a study's splits whose size does not grow with the table."""

from typing import Literal

import numpy as np
import pandas as pd

from tenfold.charts import LoopSketch, SplitPicture, SplitSketch
from tenfold.errors import NotFound
from tenfold.plan import FINAL, Plan
from tenfold_ml.folds import FoldSet, Splits
from tenfold_ml.folds.splits import Rows
from tenfold_service.core import Service
from tenfold_service.storage import studies
from tenfold_service.storage.studies import not_cross_validated

_ROWS = 120
_SPLITS = 20


def picture_splits(service: Service, name: str, search: int) -> SplitPicture:
    """The role of a sample of rows in a search's splits, and in the outer ones."""
    with service.database.read() as connection:
        stored = studies.get(connection, name, "plan").plan
    if stored is None:
        raise not_cross_validated(name)
    plan = Plan.model_validate(stored)
    folds = FoldSet.from_bytes(service.files.path(plan.folds_file).read_bytes())
    if search >= folds.searches:
        raise NotFound(f"{name} has no search {search}; its last is {folds.searches - 1}.")
    rows = folds.inner(FINAL).rows
    order: Literal["row", "group", "time"] = "row"
    if column := plan.time or plan.groups:
        order = "time" if plan.time else "group"
        keys = pd.read_parquet(service.files.path(plan.table_file), columns=[column])[column]
        rows = rows[np.argsort(pd.factorize(keys, sort=True)[0][rows], kind="stable")]
    rows = _evenly(rows, _ROWS)
    inner_splits = sum(plan.units)
    if plan.cv.type == "loo":  # one unit then stands for all of a search's splits
        inner_splits = sum(len(folds.inner(each)) for each in range(folds.searches))
    return SplitPicture(
        order=order,
        rows=rows.tolist(),
        inner=_sketch(folds.inner(search), rows, plan.rows),
        outer=None if folds.outer is None else _sketch(folds.outer, rows, plan.rows),
        inner_splits=inner_splits,
    )


def _evenly(values: Rows, most: int) -> Rows:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(np.intp)]


def _sketch(splits: Splits, rows: Rows, table_rows: int) -> LoopSketch:
    # Most splits that leave one row out would test none of the sampled ones, and look alike.
    shown = np.isin(splits.rows, rows) if splits.leave_one_out else np.ones(len(splits), bool)
    sketches = []
    for index in _evenly(np.flatnonzero(shown), _SPLITS).tolist():
        train, test = splits[index]
        roles = np.full(table_rows, "-")
        roles[train], roles[test] = "t", "v"
        letters = "".join(roles[rows])
        sketches.append(SplitSketch(index=index, train=len(train), test=len(test), roles=letters))
    return LoopSketch(count=len(splits), splits=sketches)
