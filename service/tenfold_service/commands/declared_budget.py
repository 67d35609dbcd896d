"""Bringing a study's budget in line with a study file, without undoing a later `tenfold resume`.

The study remembers what the last `tenfold run` declared, and takes on only what has changed since.
"""

from typing import Any

from tenfold.admin import Identity
from tenfold.spec import Budget, DeclaredBudget
from tenfold.studies import StudyChange
from tenfold_service.commands.changing import change_study
from tenfold_service.core import Service
from tenfold_service.storage import studies


def _changes(service: Service, name: str, declared: DeclaredBudget) -> dict[str, Any]:
    """The limits that this declaration changes, with their new values."""
    with service.database.read() as connection:
        row = studies.get(connection, name, "spec", "first_spec", "declared_budget")
    file, flags = declared.file.model_dump(), declared.flags.model_dump(exclude_none=True)
    current = row.spec["budget"]
    if row.declared_budget is None:
        # Where the first budget came from is not known, so only other values count as changes.
        first = row.first_spec["budget"]
        changed = {key: value for key, value in (file | flags).items() if value != first.get(key)}
    else:
        last = DeclaredBudget.model_validate(row.declared_budget)
        changed = {k: v for k, v in file.items() if k not in flags and v != getattr(last.file, k)}
        # A flag that is no longer given gives way to the file, unless its limit was changed since.
        lapsed = last.flags.model_dump(exclude_none=True).items()
        changed |= {k: file[k] for k, value in lapsed if k not in flags and value == current.get(k)}
        changed |= {key: value for key, value in flags.items() if value != getattr(last.flags, key)}
    return {key: value for key, value in changed.items() if value != current.get(key)}


def declare_budget(service: Service, name: str, declared: DeclaredBudget, caller: Identity) -> None:
    """Apply what is new in a declaration, and remember it."""
    if changes := _changes(service, name, declared):
        change_study(service, name, StudyChange(budget=Budget(**changes)), caller)
    with service.database.write() as connection:
        study_id = studies.get(connection, name, "id").id
        studies.save(connection, study_id, {"declared_budget": declared.model_dump(mode="json")})
