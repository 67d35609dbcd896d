"""Bringing a study in line with its file, without undoing a later `tenfold resume` or `change`.

The study remembers what the last `tenfold run` declared, and takes on only what has changed since.
"""

from typing import Any

from tenfold.admin import Identity
from tenfold.errors import Conflict
from tenfold.spec import CORRECTABLE, DeclaredBudget, StudySpec
from tenfold.studies import StudyChange
from tenfold.wire import canonical, parse
from tenfold_service.commands.changing import change_study
from tenfold_service.commands.spaces import changed_space
from tenfold_service.core import Service
from tenfold_service.engine.defaults import pruning
from tenfold_service.storage import studies
from tenfold_service.storage.studies import AnyRow


def _changed_limits(row: AnyRow, declared: DeclaredBudget) -> dict[str, Any]:
    """The limits that this declaration changes, with their new values."""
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


def _changed_settings(row: AnyRow, settings: dict[str, Any]) -> dict[str, Any]:
    """The fields of a change that gives a study what has been edited in its file."""
    known = (row.declared_budget or {}).get("settings") or row.first_spec
    specs = [
        parse(StudySpec, row.first_spec | {k: v for k, v in each.items() if k in CORRECTABLE})
        for each in (settings, known, row.spec)
    ]
    _require_nothing_removed(*specs)
    file, last, current = (
        spec.model_dump(mode="json") | {"pruner": pruning(spec)} for spec in specs
    )
    changed = _edited({key: file[key] for key in CORRECTABLE}, last, current)
    for key in changed.keys() & {"space", "past_values", "models"}:
        changed[key] = _edited(file[key] or {}, last[key] or {}, current[key] or {})
    changed = {key: value for key, value in changed.items() if value not in (None, {})}
    # A pruner that is left out is the default, which follows the sampler by itself.
    if changed.pop("pruner", None) and specs[0].pruner != specs[1].pruner:
        changed["pruner"] = specs[0].model_dump(mode="json")["pruner"]
    return changed


def _edited(file: dict[str, Any], *known: dict[str, Any]) -> dict[str, Any]:
    """The entries of the file that are in none of the known mappings."""
    return {
        key: value
        for key, value in file.items()
        if all(key not in each or canonical(each[key]) != canonical(value) for each in known)
    }


def _require_nothing_removed(file: StudySpec, last: StudySpec, current: StudySpec) -> None:
    """Raise Conflict if the file has lost a family, or a parameter that could still apply."""
    kept = changed_space("space", last.space or {}, file.space or {})
    if removed := kept.keys() - (file.space or {}).keys():
        problem = f"space: {min(removed)} cannot be removed. Narrow it to one value, or use"
    elif removed := (last.models or {}).keys() - (file.models or {}).keys():
        problem = f"models: {min(removed)} cannot be removed. Use"
    elif file.models and not current.models:
        problem = "models: it was made with the default families. Use"
    else:
        return
    raise Conflict(
        f"A study named {current.name} exists with another spec. {problem} another name, with "
        f"`start_from: [{current.name}]` to learn from this study."
    )


def declare_budget(service: Service, name: str, declared: DeclaredBudget, caller: Identity) -> None:
    """Apply what is new in a declaration, and remember it."""
    with service.database.read() as connection:
        row = studies.get(connection, name, "spec", "first_spec", "declared_budget")
    changes = _changed_settings(row, declared.settings) if declared.settings else {}
    if limits := _changed_limits(row, declared):
        changes["budget"] = limits
    if changes:
        change_study(service, name, parse(StudyChange, changes), caller)
    with service.database.write() as connection:
        study_id = studies.get(connection, name, "id").id
        studies.save(connection, study_id, {"declared_budget": declared.model_dump(mode="json")})
