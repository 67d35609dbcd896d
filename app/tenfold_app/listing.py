"""Studies and lists on standard output. Lines are never cut, so that names can be copied."""

import json
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import typer

from tenfold_app.terminal import printable

if TYPE_CHECKING:
    from tenfold.objectives import FrontTrial
    from tenfold.studies import StudyInfo, StudySummary
    from tenfold.trials import TrialInfo


def say(text: str, *, err: bool = False) -> None:
    """Print a line, with any control characters in users' text escaped."""
    typer.echo(printable(text), err=err)


def print_json(value: object) -> None:
    """Print models and plain values as JSON, in UTF-8 whatever the locale."""
    from pydantic_core import to_json

    sys.stdout.buffer.write(to_json(value, indent=2, by_alias=True) + b"\n")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print rows under headings, in aligned columns."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for row in (headings, *rows):
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def local_time(moment: datetime) -> str:
    """A time as text in the local time zone, to the minute."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def print_studies(studies: Sequence["StudySummary"]) -> None:
    """Print a table of studies."""
    rows = [
        (
            study.name,
            study.state,
            f"{study.counts.total:,}",
            _number(study.best_value),
            ", ".join(study.objectives or ()) or study.metric or study.direction,
            study.owner,
            local_time(study.created_at),
            ", ".join(study.tags),
        )
        for study in studies
    ]
    print_table(("Name", "State", "Trials", "Best", "Goal", "Owner", "Created", "Tags"), rows)


def print_study(info: "StudyInfo", best: Sequence["TrialInfo"]) -> None:
    """Print a study's facts, and its best trials."""
    counts = ", ".join(f"{count:,} {state}" for state, count in info.counts if count)
    budget = ", ".join(
        f"{key} {value:,.10g}" for key, value in info.spec.budget if value is not None
    )
    goals = [f"{direction} {name}" for name, direction in (info.objectives or {}).items()]
    reason = info.state != "cancelled" and info.reason
    facts = {
        "Study": info.name,
        "About": info.description,
        "State": f"{info.state}. {reason}" if reason else info.state,
        "Notice": info.notice,
        "Goal": ", ".join(goals) or f"{info.direction} {info.metric or ''}".strip(),
        "Limits": ", ".join(f"{name} {limit}" for name, limit in info.spec.constraints.items()),
        "Sampler": info.sampler,
        "Trials": counts or "none",
        "Budget": budget,
        "Owner": info.owner,
        "Editors": ", ".join(info.editors),
        "Tags": ", ".join(info.tags),
        "Created": local_time(info.created_at),
    }
    for label, fact in facts.items():
        if fact:
            say(f"{label:<9}{fact}".replace("\n", "\n" + " " * 9))
    if best:
        say("")
        rows = [
            (str(trial.number), _number(trial.value), json.dumps(trial.params, ensure_ascii=False))
            for trial in best
        ]
        print_table(("Trial", "Value", "Parameters"), rows)


def print_front(front: Sequence["FrontTrial"]) -> None:
    """Print a table of the trials on a front, which must not be empty."""
    say(f"\nThe front: {len(front):,} of the trials, none of which another beats in everything")
    rows = [
        (
            str(each.trial),
            *map(_number, each.values.values()),
            json.dumps(each.params, ensure_ascii=False),
        )
        for each in front
    ]
    print_table(("Trial", *front[0].values, "Parameters"), rows)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.6g}"
