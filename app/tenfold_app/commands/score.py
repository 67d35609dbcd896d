"""`tenfold score`: a saved model's score on a labelled table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenfold.formatting import count_text, score_text
from tenfold_app.commands.options import Allow, AsJson, option
from tenfold_app.commands.predict import ModelFile, opened_model
from tenfold_app.commands.tables import with_read_options
from tenfold_app.listing import print_json, say

if TYPE_CHECKING:
    from tenfold.datasets import ReadOptions


@with_read_options
def score(
    model: ModelFile,
    table: Annotated[Path, typer.Argument(help="A table with the target's column.")],
    read: "ReadOptions",
    metric: Annotated[
        str | None,
        option("METRIC", "A scorer.", metavar="NAME", show_default="the study's"),
    ] = None,
    target: Annotated[
        str | None,
        option(
            "TARGET", "The column of true values.", metavar="COLUMN", show_default="the study's"
        ),
    ] = None,
    allow: Allow = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled rows that it was not trained on, with a 95% interval."""
    from tenfold.diagnostics_summary import coverage_text

    with opened_model(model, allow) as loaded:
        found = loaded.evaluate(table, metric, target, **read.model_dump(exclude_unset=True))
    if as_json:
        print_json(found)
        return
    interval = "no interval can be given"
    if found.low is not None and found.high is not None:
        interval = f"95% interval {score_text(found.low)} to {score_text(found.high)}"
    say(f"{found.metric} {score_text(found.value)} on {count_text(found.rows, 'row')}, {interval}")
    for name, value in found.metrics.items():
        say(f"{name} {score_text(value)}")
    for line in (*map(coverage_text, found.coverage), *found.notes):
        say(line)
