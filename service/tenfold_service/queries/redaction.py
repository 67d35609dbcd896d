"""Copies of replies from which a table's cells have been removed.

Viewers, worker tokens and the offline report get these copies. No text is searched for cells.
Instead, each field that can hold one is replaced whole:

- an error from a fit, and the reason of a failed trial or study, which repeats such an error;
- the notes of the table's reader;
- the class labels of a multiclass target, and costs that are given by label;
- the scores of leave-one-out folds, each of which tells of a single row.

Column names, counts, other scores and the two labels of a binary target describe a study, and stay.
"""

import builtins
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from tenfold.datasets import Column, TableInfo
from tenfold.diagnostics import Diagnostics
from tenfold.plan import Plan
from tenfold.result import Estimate, OuterFold, Pick, Result
from tenfold.search_cv import UnitInfo
from tenfold.spec import BINARY_ERRORS, StudySpec
from tenfold.studies import ModelStatus, StudySummary
from tenfold.trials import TrialInfo
from tenfold_service.storage import studies
from tenfold_service.storage.database import Database

M = TypeVar("M", bound=BaseModel)

_WHY = "may quote the table, so only members and admins can read"
_WITHHELD_NOTES = f"The notes on how the table was read {_WHY} them."
_WITHHELD_LABELS = "The labels are withheld, so the classes are numbered in their sorted order."
_ERROR_KINDS = {
    *(name for name in vars(builtins) if name.endswith("Error")),
    *("InvalidParameterError", "LinAlgError", "NotFittedError"),
    *("Out of memory", "The fit crashed", "Timed out"),
}
"""All that is ever repeated of an error."""

_ALLOWED_FIELDS: dict[type[BaseModel], frozenset[str]] = {
    TableInfo: frozenset(
        {"id", "filename", "rows", "columns", "digest", "notes"}
        | {"owner", "created_at", "expires_at", "bytes", "studies"}
    ),
    Column: frozenset({"name", "type", "gaps", "distinct"}),
}
"""In descriptions of a table, every other field is reset to its default."""
_ALLOWED_DETAILS = frozenset({"test", "train", "gave_dict", "fit_seconds", "score_seconds"})


def redact_error(error: str) -> str:
    """The kind of an error of the form `Kind: message`, if it is a well-known one, and no more."""
    # A study's reason has a few words of its own before the error.
    kinds = [part for part in error.split(": ", 2)[:2] if part in _ERROR_KINDS]
    return f"{kinds[0] if kinds else 'Failed'}. The message {_WHY} it."


@dataclass(frozen=True)
class Redactor:
    """Removes cells from replies about one study. With the defaults, from replies about any."""

    has_table: bool = True
    """False for an ask/tell study, whose errors are its clients' own words."""
    reader_notes: Collection[str] | None = None
    """Which of the study's notes came from the table's reader. None if any of them may have."""
    inner_by_row: bool = True
    outer_by_row: bool = True
    """Whether each fold of that loop tests a single row."""

    @classmethod
    def for_study(cls, database: Database, name: str) -> Self:
        """The redactor for replies about this study, or NotFound."""
        with database.read() as connection:
            dataset_id, stored = studies.get(connection, name, "dataset_id", "plan")
            if dataset_id is None:
                return cls(has_table=False, reader_notes=(), inner_by_row=False, outer_by_row=False)
            dataset, _ = studies.dataset(connection, dataset_id)
        inner, outer = (
            bool(cv) and cv["type"] == "loo" and not stored["groups"]
            for cv in (stored["cv"], stored["outer_cv"])
        )
        return cls(reader_notes=dataset.notes, inner_by_row=inner, outer_by_row=outer)

    def redact(self, model: M) -> M:
        """A copy without cells, at any depth. It is `model` itself if there was none."""
        changes: dict[str, Any] = {}
        for name, value in vars(model).items():
            if isinstance(value, BaseModel):
                changes[name] = self.redact(value)
            elif isinstance(value, list) and value and isinstance(value[0], BaseModel):
                changes[name] = [self.redact(item) for item in value]
        for kind, allowed in _ALLOWED_FIELDS.items():
            if isinstance(model, kind):
                changes |= _defaults(type(model), allowed)
        changes |= self._replacements(model)
        changes = {name: new for name, new in changes.items() if new != getattr(model, name)}
        return model.model_copy(update=changes) if changes else model

    def _replacements(self, model: BaseModel) -> dict[str, Any]:
        """The new values of a model's own fields."""
        match model:
            case StudySummary(kind="cross_validated", state="failed", reason=str(reason)):
                return {"reason": redact_error(reason)}
            case TrialInfo():
                return self._trial(model)
            case UnitInfo():
                return _unit(model)
            case ModelStatus(error=str(error)):
                return {"error": redact_error(error)}
            case TableInfo(notes=[_, *_]):
                return {"notes": [_WITHHELD_NOTES]}
            case Plan(task="multiclass"):
                return {"notes": self._notes(model.notes), "classes": [None] * len(model.classes)}
            case Plan() | Result():
                return {"notes": self._notes(model.notes)}
            case Diagnostics(classes=[_, _, _, *_]):
                return _numbered_classes(model)
            case StudySpec(costs=dict(costs)) if not costs.keys() <= {*BINARY_ERRORS}:
                return {"costs": None}
            case Pick() if self.inner_by_row:
                return {"fold_scores": []}
            case Estimate() if self.outer_by_row:
                return {"fold_scores": []}
            case OuterFold() if self.outer_by_row:
                return {"score": None}
        return {}

    def _trial(self, trial: TrialInfo) -> dict[str, Any]:
        changes: dict[str, Any] = {"fold_scores": []} if self.inner_by_row else {}
        if self.has_table and trial.state == "failed":
            changes["error"] = changes["reason"] = redact_error(trial.reason or "")
        return changes

    def _notes(self, notes: list[str]) -> list[str]:
        private = notes if self.reader_notes is None else self.reader_notes
        kept = [note for note in notes if note not in private]
        return notes if len(kept) == len(notes) else [_WITHHELD_NOTES, *kept]


def _numbered_classes(found: Diagnostics) -> dict[str, Any]:
    classes = [
        figures.model_copy(update={"label": f"class #{number}"})
        for number, figures in enumerate(found.classes, 1)
    ]
    source = f"{found.captions['source']} {_WITHHELD_LABELS}"
    return {"classes": classes, "captions": found.captions | {"source": source}}


def _unit(unit: UnitInfo) -> dict[str, Any]:
    details = unit.details and unit.details.model_copy(
        update=_defaults(type(unit.details), _ALLOWED_DETAILS)
    )
    return {"error": unit.error and redact_error(unit.error), "details": details}


@cache
def _defaults(model: type[BaseModel], allowed: frozenset[str]) -> dict[str, Any]:
    """The default, or else None, of each field that is not allowed."""
    return {
        name: None if field.is_required() else field.get_default(call_default_factory=True)
        for name, field in model.model_fields.items()
        if name not in allowed
    }
