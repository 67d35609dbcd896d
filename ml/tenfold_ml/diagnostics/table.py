"""Predictions as a table, with the columns that `tenfold predict` and `predictions` share."""

from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from tenfold.plan import Plan
from tenfold.spreadsheet import escape_formula
from tenfold_ml.diagnostics.held_out import FoldPredictions, pooled
from tenfold_ml.metrics.forms import Array


def probability_columns(classes: Sequence[Any], probabilities: Array) -> dict[str, Array]:
    """A column `probability_LABEL` for each class."""
    return dict(zip((f"probability_{label}" for label in classes), probabilities.T, strict=True))


def held_out_table(plan: Plan, y: Array, folds: list[FoldPredictions]) -> pd.DataFrame:
    """The held-out predictions in the order of the table's rows. `y` is the whole target."""
    everything = pooled(folds)
    rows, fold, responses = everything.take(np.argsort(everything.rows))
    predicted = responses["predict"]
    if plan.classes:
        predicted = np.array(plan.classes, dtype=y.dtype)[predicted]
    columns = {"row": rows, "fold": fold, "actual": y[rows], "prediction": predicted}
    if "predict_proba" in responses:
        columns |= probability_columns(plan.classes, responses["predict_proba"])
    return pd.DataFrame(columns)


def write_csv(table: pd.DataFrame, file: IO[bytes]) -> None:
    """Write CSV in UTF-8, in which no cell can be taken for a formula."""
    safe = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype.kind == "O":
            texts = column.dropna().unique()
            safe[name] = column.map({each: escape_formula(each) for each in texts})
    safe.rename(columns=escape_formula).to_csv(
        file, index=False, encoding="utf-8", lineterminator="\n"
    )
