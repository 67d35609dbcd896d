"""`tenfold import-optuna`."""

from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from tenfold.errors import TenfoldError
from tenfold_app.commands.options import AsJson, Url, option
from tenfold_app.listing import print_json, say

if TYPE_CHECKING:
    from tenfold_app.optuna_import.importing import ImportResult


def import_optuna(
    storage: Annotated[
        str,
        typer.Argument(
            metavar="STORAGE_URL", help="Optuna's database URL, or a SQLite or journal file."
        ),
    ],
    study: Annotated[
        list[str] | None, option("STUDY", "Only this study. May be repeated.", metavar="NAME")
    ] = None,
    sampler: Annotated[
        str, option("SAMPLER", "The sampler to go on with.", metavar="TYPE")
    ] = "auto",
    pruner: Annotated[
        str | None,
        option(
            "PRUNER",
            "The pruner to go on with.",
            metavar="TYPE",
            show_default="median if trials were pruned, or else none",
        ),
    ] = None,
    objective: Annotated[
        int | None,
        option(
            "OBJECTIVE",
            "Of several objectives, optimize only this one (from 0).",
            metavar="N",
            min=0,
        ),
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Bring studies over from Optuna, ready to be continued.

    The source is only read. Run again, it adds just what the source has gained.
    """
    if find_spec("optuna") is None:
        raise TenfoldError("This command needs Optuna: pip install optuna")

    from tenfold.spec import PrunerSpec, SamplerSpec
    from tenfold.wire import parse
    from tenfold_app.connection import connected
    from tenfold_app.optuna_import.importing import ImportOptions, import_study
    from tenfold_app.optuna_import.source import open_source
    from tenfold_app.optuna_import.targets import is_valid

    parse(SamplerSpec, sampler)
    parse(PrunerSpec, pruner or "none")
    source, options, results = open_source(storage), ImportOptions(sampler, pruner, objective), []
    # Valid names go first, so that a name made valid cannot take another study's own.
    studies = sorted(source.studies(study or ()), key=lambda each: not is_valid(each.name))
    with connected(url) as client:
        for each in studies:
            results.append(import_study(client, each, source.trials(each), options))
            say(_report(results[-1]), err=as_json)
    if as_json:
        print_json({"studies": [asdict(result) for result in results]})
    if not results:
        say("The storage holds no studies.", err=True)
    if failed := sum(result.error is not None for result in results):
        raise TenfoldError(f"{failed} of {len(results)} studies could not be imported in full.")


def _report(result: "ImportResult") -> str:
    counts = f"{result.added:,} of {result.trials:,} trials added"
    if result.name is None:
        counts = f"not imported ({result.trials:,} trials)"
    elif not result.added and not result.error:
        counts = "nothing new"
    lines = [*result.notes, *([f"Error: {result.error}"] if result.error else [])]
    return "\n  - ".join([f"{result.source}: {counts}", *lines])
