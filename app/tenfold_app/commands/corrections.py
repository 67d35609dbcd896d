"""Commands that correct a study and keep its history."""

from typing import Annotated

import typer

from tenfold_app.commands.options import AsJson, StudyName, Url, option
from tenfold_app.commands.studies import mention_workers, opened, print_state


def void(
    name: StudyName,
    trial: Annotated[int, typer.Argument(help="The trial's number.", min=0)],
    reason: Annotated[str, option("REASON", "What was wrong with its result.", metavar="TEXT")],
    outer_fold: Annotated[
        int | None,
        option("OUTER_FOLD", "The search inside this outer fold (from 0).", min=0, metavar="K"),
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Withdraw a trial's result, for good. It stays in the history, but no longer counts."""
    with opened(name, url) as study:
        study.void_trial(trial, reason, search=0 if outer_fold is None else outer_fold + 1)
        info = study.info()
    if not as_json:
        best = "" if info.best_trial is None else f" The best is now trial {info.best_trial}."
        typer.echo(f"Trial {trial} is voided.{best}")
    print_state(info, as_json)
    mention_workers(info, url)


def change(
    name: StudyName,
    changes: Annotated[
        str, typer.Argument(help="Fields of a study file, as YAML or JSON: 'sampler: tpe'.")
    ],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Change a study's space, sampler, pruner or budget, and keep its history."""
    from tenfold.studies import StudyChange
    from tenfold.wire import parse
    from tenfold_app.study_file import load_yaml

    fields = parse(StudyChange, load_yaml(changes or "{}"))
    with opened(name, url) as study:
        info = study.change(**fields.model_dump(mode="json", exclude_unset=True))
    print_state(info, as_json)
    mention_workers(info, url)
