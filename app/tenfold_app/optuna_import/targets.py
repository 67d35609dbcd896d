"""Finds the Tenfold study that an Optuna study is imported into."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from optuna.trial import FrozenTrial

from tenfold import limits
from tenfold.client import Client, Study
from tenfold.client.values import as_json
from tenfold.studies import StudySummary
from tenfold.trials import TrialInfo
from tenfold.wire import NAME_PATTERN
from tenfold_app.optuna_import.notes import Notes
from tenfold_app.optuna_import.source import SourceStudy
from tenfold_app.optuna_import.trials import NUMBER, UNFINISHED

_STEM_LENGTH = 110
_ATTRIBUTES = "\nAttributes: "


@dataclass(frozen=True)
class Destination:
    """A free name, or the study that an earlier import made, with the trials that it brought."""

    name: str
    study: Study | None = None
    imported: list[TrialInfo] = field(default_factory=list)


def is_valid(name: str) -> bool:
    """Whether a study can have this name."""
    return bool(re.fullmatch(NAME_PATTERN, name))


def heading(source: SourceStudy, objective: int | None) -> str:
    """The first line of an imported study's description."""
    is_whole = objective is None or len(source.directions) == 1
    part = "" if is_whole else f", objective {objective}"
    return f"Imported from the Optuna study {json.dumps(source.name, ensure_ascii=False)}{part}."


def description(source: SourceStudy, objective: int | None, notes: Notes) -> str:
    """Where the study came from, and its attributes, which have no other place."""
    text = heading(source, objective)
    if source.attributes:
        text += _ATTRIBUTES + json.dumps(as_json(source.attributes), ensure_ascii=False)
        notes.add("The study's attributes are in its description.")
    if len(text) > limits.TEXT_CHARACTERS:
        notes.add(f"The description is cut off at {limits.TEXT_CHARACTERS:,} characters.")
    return text[: limits.TEXT_CHARACTERS]


def is_unedited(text: str, source: SourceStudy, objective: int | None) -> bool:
    """Whether a description is still one that an import wrote."""
    first, _, attributes = text.partition(_ATTRIBUTES)
    return first == heading(source, objective) and "\n" not in attributes


def find_destination(
    client: Client, source: SourceStudy, trials: Sequence[FrozenTrial], objective: int | None
) -> Destination:
    """The study that an earlier import of this source made, or else a free name.

    A study of the same name that holds other trials is never added to.
    """
    first = source.name if is_valid(source.name) else _made_valid(source.name)
    stem = first[:_STEM_LENGTH]
    related = re.compile(rf"{re.escape(first)}|{re.escape(stem)}-optuna(-\d+)?")
    taken = {s.name: s for s in client.list_studies(search=stem) if related.fullmatch(s.name)}
    for summary in taken.values():
        if summary.kind == "ask_tell" and summary.direction == source.directions[objective or 0]:
            study = client.get_study(summary.name)
            if bool(study.info().spec.objectives) != (objective is None):
                continue
            imported = [trial for trial in study.trials() if NUMBER in trial.attributes]
            if _is_copy(summary, imported, trials, heading(source, objective)):
                return Destination(summary.name, study, imported)
    names = ({0: first, 1: f"{stem}-optuna"}.get(n, f"{stem}-optuna-{n}") for n in count())
    return Destination(next(name for name in names if name not in taken))


def _made_valid(name: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    return re.sub(r"[^A-Za-z0-9._]+", "-", letters).lstrip("._-")[:128].rstrip("-") or "study"


def _is_copy(
    summary: StudySummary, imported: list[TrialInfo], trials: Sequence[FrozenTrial], heading: str
) -> bool:
    """Whether a study is an earlier import of this source.

    It compares the trials' times, since two databases may each have a study of one name.
    """
    if summary.description.startswith("Imported from the Optuna study "):
        if not summary.description.startswith(heading):
            return False
    elif not imported:
        return False
    ended = {trial.number: trial.datetime_complete for trial in trials}
    for trial in imported:
        there, here = ended.get(trial.attributes[NUMBER]), trial.finished_at
        if not there or not here or UNFINISHED in trial.attributes:
            continue
        # Hours and minutes depend on the time zone that the import ran in.
        if (there.second, there.microsecond) != (here.second, here.microsecond):
            return False
    return True
