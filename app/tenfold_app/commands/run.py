"""`tenfold run`."""

import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenfold_app.commands.options import (
    Allow,
    AsJson,
    MemoryLimit,
    Plateau,
    TargetValue,
    Url,
    option,
)
from tenfold_app.commands.tables import with_read_options
from tenfold_app.commands.worker import parse_memory_limit

if TYPE_CHECKING:
    from tenfold.datasets import ReadOptions


def _flag(name: str, metavar: str, explanation: str, **more: Any) -> Any:
    return option(name, explanation, metavar=metavar, rich_help_panel="The study", **more)


def _costs(flags: list[str]) -> dict[str, float] | None:
    try:
        return {name: float(cost) for name, cost in (each.rsplit("=", 1) for each in flags)} or None
    except ValueError:
        raise typer.BadParameter("write it like false_negative=5", param_hint="--cost") from None


def _hang_up(*_: object) -> None:
    """Handle SIGHUP like Ctrl-C, and discard further output, since the terminal has gone."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the kernel and the shell each send one
    with Path(os.devnull).open("wb") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
    raise KeyboardInterrupt


@with_read_options
def run(
    file: Annotated[Path, typer.Argument(help="A study file, or a table with --target.")],
    read: "ReadOptions",
    target: Annotated[str | None, _flag("TARGET", "COLUMN", "What to predict.")] = None,
    groups: Annotated[
        str | None, _flag("GROUPS", "COLUMN", "Rows with the same value stay in one fold. Or none.")
    ] = None,
    time: Annotated[
        str | None,
        _flag("TIME", "COLUMN", "Train on the past, and score on what follows. Or none."),
    ] = None,
    weights: Annotated[str | None, _flag("WEIGHTS", "COLUMN", "Each row's weight.")] = None,
    drop: Annotated[
        list[str] | None, _flag("DROP", "COLUMN", "Not a feature. May be repeated.")
    ] = None,
    positive: Annotated[
        str | None, _flag("POSITIVE", "LABEL", "The positive one of two classes.")
    ] = None,
    task: Annotated[
        str | None, _flag("TASK", "KIND", "classification or regression, where both could be.")
    ] = None,
    metric: Annotated[
        str | None, _flag("METRIC", "NAME", "A scikit-learn scorer, such as roc_auc.")
    ] = None,
    cost: Annotated[
        list[str] | None,
        _flag("COST", "ERROR=N", "Such as false_negative=5. Other errors cost 1. May be repeated."),
    ] = None,
    trials: Annotated[
        int | None,
        _flag(
            "TRIALS",
            "N",
            "Candidates in each search.",
            show_default="about 20; 60 of your own models",
        ),
    ] = None,
    seconds: Annotated[
        float | None, _flag("SECONDS", "N", "Start no candidate after running for this long.")
    ] = None,
    plateau: Plateau = None,
    target_value: TargetValue = None,
    start_from: Annotated[
        list[str] | None,
        _flag("START_FROM", "STUDY", "An earlier study to guide this one. May be repeated."),
    ] = None,
    outer_cv: Annotated[
        str | None,
        _flag(
            "OUTER_CV", "TYPE", "The outer loop's splitter; none for a quicker, bootstrap estimate."
        ),
    ] = None,
    select: Annotated[
        str | None,
        _flag("SELECT", "RULE", "best (may be an ensemble), single, ensemble or simplest."),
    ] = None,
    seed: Annotated[int | None, _flag("SEED", "N", "Of the folds, sampler and models.")] = None,
    name: Annotated[
        str | None, _flag("NAME", "NAME", "By default, made from the study and its data.")
    ] = None,
    url: Url = None,
    workers: Annotated[
        int | None,
        option(
            "WORKERS",
            "Fits to run at once, without --url.",
            min=1,
            show_default="one for each core",
        ),
    ] = None,
    allow: Allow = None,
    memory_limit: MemoryLimit = None,
    as_json: AsJson = False,
) -> None:
    """Find the best model for a table, and how good it really is.

    Ctrl-C stops it, and the same command goes on from there.
    """
    from tenfold_app.hosting import LocalWorkers
    from tenfold_app.logs import configure_logging
    from tenfold_app.running import run_study, study_from
    from tenfold_worker.settings import available_cores

    configure_logging("error")
    data = {"target": target, "groups": groups, "time": time, "weights": weights, "drop": drop}
    data |= {"positive": positive, "task": task}
    fields: dict[str, Any] = {
        "metric": metric,
        "select": select,
        "seed": seed,
        "name": name,
        "outer_cv": outer_cv,
        "start_from": start_from,
    }
    fields["costs"] = _costs(cost or [])
    limits = {"trials": trials, "seconds": seconds, "plateau": plateau, "target": target_value}
    spec, budget = study_from(file, data, read, fields, limits)
    local = LocalWorkers(
        workers or available_cores(), tuple(allow or ()), parse_memory_limit(memory_limit)
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _hang_up)
    run_study(spec, budget, url, local, as_json=as_json)
