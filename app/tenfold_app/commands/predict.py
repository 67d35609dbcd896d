"""`tenfold predict`: a saved model's predictions for a table."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenfold.spreadsheet import as_text
from tenfold_app.commands.options import Allow
from tenfold_app.commands.tables import with_read_options

if TYPE_CHECKING:
    from tenfold.datasets import ReadOptions


@with_read_options
def predict(
    model: Annotated[Path, typer.Argument(help="A model file from `tenfold model`.")],
    table: Annotated[Path, typer.Argument(help="A CSV, TSV, Parquet or xlsx file.")],
    read: "ReadOptions",
    allow: Allow = None,
) -> None:
    """Print CSV with a prediction for each row, and class probabilities if the model has them."""
    from tenfold_ml.models import load_model, predict_table

    if allow:  # Where workers find it too: last, so that no file there hides a library.
        sys.path.append(str(Path.cwd()))
    predictions = predict_table(load_model(model, allow or ()), table, str(table), read)
    labels = predictions["prediction"]
    if labels.dtype.kind == "O":
        predictions["prediction"] = labels.map({each: as_text(each) for each in labels.unique()})
    predictions.to_csv(sys.stdout.buffer, index=False, encoding="utf-8", lineterminator="\n")
