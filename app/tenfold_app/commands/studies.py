"""Commands that show and control studies."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenfold_app.commands.datasets import mention_old_files
from tenfold_app.commands.options import AsJson, Plateau, StudyName, TargetValue, Url, option
from tenfold_app.listing import print_front, print_json, print_studies, print_study, say

if TYPE_CHECKING:
    from tenfold.client import Study
    from tenfold.studies import StudyInfo


class StateChoice(StrEnum):
    """The values of --state."""

    RUNNING = "running"
    PAUSED = "paused"
    COMPLETE = "complete"
    FAILED = "failed"
    CANCELLED = "cancelled"


class FormatChoice(StrEnum):
    """The values of --format."""

    CSV = "csv"
    PARQUET = "parquet"


_BEST_TRIALS = 5


@contextmanager
def opened(name: str, url: str | None) -> Iterator["Study"]:
    """A study on the server, or in the local database."""
    from tenfold_app.connection import connected

    with connected(url) as client:
        yield client.get_study(name)


def print_state(info: "StudyInfo", as_json: bool) -> None:
    """Print a study's state, and why it ended."""
    if as_json:
        print_json(info)
    else:
        verb = "has" if info.state == "failed" else "is"
        reason = info.reason if info.reason and info.state != "cancelled" else ""
        say(f"{info.name} {verb} {info.state}. {reason}".strip())


def list_studies(
    state: Annotated[
        StateChoice | None,
        option("STATE", "Only studies in this state."),
    ] = None,
    owner: Annotated[str | None, option("OWNER", "Only this owner's.", metavar="NAME")] = None,
    tag: Annotated[
        list[str] | None, option("TAG", "Only studies with this tag. May be repeated.")
    ] = None,
    search: Annotated[
        str | None, option("SEARCH", "Text to find in the name or description.", metavar="TEXT")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List studies, the newest first."""
    from tenfold_app.connection import connected

    with connected(url) as client:
        studies = client.list_studies(
            state=state.value if state else (), owner=owner, tag=tag or (), search=search
        )
    if as_json:
        print_json({"studies": studies})
    elif studies:
        print_studies(studies)
    else:
        is_filtered = state or owner or tag or search
        say("No study matches." if is_filtered else "There are no studies.", err=True)


def show(name: StudyName, url: Url = None, as_json: AsJson = False) -> None:
    """Show a study's state and what it has found."""
    with opened(name, url) as study:
        info, result = study.info(), study.result()
        order = "-value" if info.spec.maximizes else "value"
        best = study.trials(limit=_BEST_TRIALS, feasible=True, order_by=order)
    if as_json:
        print_json(dict(info) | {"result": result.model_dump(exclude_unset=info.plan is None)})
    elif info.plan is None:
        from tenfold.remarks import remarks

        print_study(info, [] if result.front else best)
        if result.front:
            print_front(result.front)
        if lines := [line for line in remarks(result) if line not in (info.reason or "")]:
            say("\n".join(["", *lines]))
    elif result.best is None:
        print_study(info, best)
    else:
        from tenfold_app.report import print_report
        from tenfold_app.terminal import plain_console

        print_study(info, [])
        say("")
        print_report(result, plain_console())


def predictions(name: StudyName, url: Url = None) -> None:
    """Print CSV with each row's prediction by a model that was not fitted on it."""
    with opened(name, url) as study, tempfile.TemporaryDirectory() as folder:
        study.download_predictions(path := Path(folder, "predictions.csv"))
        with path.open("rb") as table:
            shutil.copyfileobj(table, sys.stdout.buffer)
        plan = study.info().plan
    if plan and not plan.outer_cv and plan.prediction_rows < plan.rows:
        say(
            f"The study kept predictions for a sample of {plan.prediction_rows:,} of the "
            f"{plan.rows:,} rows. A nested study keeps them for all.",
            err=True,
        )


def export(
    name: StudyName,
    output: Annotated[
        Path | None,
        option("OUTPUT", "The file to write.", "--output", "-o", show_default="standard output"),
    ] = None,
    format: Annotated[
        FormatChoice | None,
        option("FORMAT", "The table's format.", show_default="by the file's name, or else csv"),
    ] = None,
    outer_fold: Annotated[
        int | None,
        option("OUTER_FOLD", "The search inside this outer fold (from 0).", min=0, metavar="K"),
    ] = None,
    url: Url = None,
) -> None:
    """Write a study's trials as a table."""
    if output is None and format == "parquet" and sys.stdout.isatty():
        raise typer.BadParameter("Parquet is not for a terminal. Name a file with --output.")
    search = 0 if outer_fold is None else outer_fold + 1
    with opened(name, url) as study, tempfile.TemporaryDirectory() as folder:
        study.export(
            path := output or Path(folder, "trials"),
            format.value if format else None,
            search=search,
        )
        if output is None:
            with path.open("rb") as table:
                shutil.copyfileobj(table, sys.stdout.buffer)


def pause(name: StudyName, url: Url = None, as_json: AsJson = False) -> None:
    """Start nothing new. What is running may finish."""
    with opened(name, url) as study:
        print_state(study.pause(), as_json)


def resume(
    name: StudyName,
    trials: Annotated[
        int | None, option("TRIALS", "A new budget of trials, those so far included.", metavar="N")
    ] = None,
    seconds: Annotated[
        float | None, option("SECONDS", "A new budget of running time, in all.", metavar="N")
    ] = None,
    failures: Annotated[
        int | None, option("FAILURES", "A new budget of failed trials, in all.", metavar="N")
    ] = None,
    parallel: Annotated[
        int | None, option("PARALLEL", "The most trials to run at once.", metavar="N")
    ] = None,
    plateau: Plateau = None,
    target_value: TargetValue = None,
    mix_versions: Annotated[
        bool,
        option("MIX_VERSIONS", "Go on with workers of other library versions.", "--mix-versions"),
    ] = False,
    retry_failed: Annotated[
        bool, option("RETRY_FAILED", "Queue every failed trial again.", "--retry-failed")
    ] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Go on after a pause or a failure, or with a larger budget."""
    given = {"trials": trials, "seconds": seconds, "failures": failures, "parallel": parallel}
    given |= {"plateau": plateau, "target": target_value}
    budget = {key: value for key, value in given.items() if value is not None}
    with opened(name, url) as study:
        if budget or mix_versions:
            study.change(budget=budget, mix_versions=mix_versions)
        info = study.resume(retry_failed=retry_failed)
    print_state(info, as_json)
    if info.state != "running" and (budget or not mix_versions):
        flags = "--trials, --seconds, --failures, --plateau or --target-value"
        say(f"To go on, raise its budget with {flags}.", err=True)
    mention_workers(info, url)


def mention_workers(info: "StudyInfo", url: str | None) -> None:
    """Say so if a study now waits for workers that this command does not start."""
    if info.state == "running" and info.kind == "cross_validated" and not url:
        say(
            "This command fits nothing. To have the study worked on, repeat the `tenfold run` "
            "that made it, or start `tenfold serve`.",
            err=True,
        )


def cancel(name: StudyName, url: Url = None, as_json: AsJson = False) -> None:
    """End a study for good, and keep its history."""
    with opened(name, url) as study:
        print_state(study.cancel(), as_json)


def delete(
    name: StudyName,
    yes: Annotated[bool, option("YES", "Do not ask, even on a terminal.", "--yes", "-y")] = False,
    keep_dataset: Annotated[
        bool, option("KEEP_DATASET", "Keep its table for another study.", "--keep-dataset")
    ] = False,
    url: Url = None,
) -> None:
    """Delete a study with its trials and models, and its table if no other study uses that."""
    with opened(name, url) as study:
        if not yes and sys.stdin and sys.stdin.isatty():
            question = f"Delete {name} and its {study.info().counts.total:,} trials for good?"
            typer.confirm(question, abort=True, err=True)
        study.delete(keep_dataset=keep_dataset)
    say(f"{name} is deleted.")
    if not url:
        mention_old_files()
