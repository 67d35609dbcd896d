"""Whether a worker can run a study, given the modules that it needs and the versions it keeps to.

Versions map a library's name to its version, and `code MODULE` to the hash of a module that was
given with `--allow`. A study takes its versions from its first worker, because scores from
different libraries or code are not comparable.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

from tenfold.plan import Plan
from tenfold.spec import ModelSpec, StudySpec

Versions = Mapping[str, str]

OPTIONAL_LIBRARIES = ("lightgbm", "xgboost")
LOADING = "loading"
"""Stands for a module's hash while its worker is still importing it."""

_CODE = "code "
_ALWAYS_THERE = ("", "numpy", "scipy", "sklearn", "tenfold")


class WorkerModules(Protocol):
    """What a worker reports about its libraries and modules."""

    @property
    def versions(self) -> Versions:
        """Its library versions and code hashes."""

    @property
    def import_errors(self) -> Mapping[str, str] | None:
        """Why importing a module failed there, by the module's name."""


def code_key(module: str) -> str:
    """The key of a module's hash among versions."""
    return _CODE + module


def code_hashes(versions: Versions | None) -> dict[str, str]:
    """The entries that are hashes of users' code."""
    return {key: value for key, value in (versions or {}).items() if key.startswith(_CODE)}


def is_users_code(module: str) -> bool:
    """Whether a worker may import this module only if it was given with `--allow`."""
    return module.partition(".")[0] not in (*_ALWAYS_THERE, *OPTIONAL_LIBRARIES)


def required_modules(plan: Plan) -> list[str]:
    """The modules that a study names and a worker may lack: users' own, and optional libraries."""
    return _optional([*plan.modules, *_named_by(plan.models.values()), *_of_metrics(plan)])


def modules_of(spec: StudySpec) -> list[str]:
    """As `required_modules`, for a study that has no plan yet."""
    return _optional([*_named_by((spec.models or {}).values()), *_of_metrics(spec)])


def _of_metrics(study: Plan | StudySpec) -> list[str]:
    from tenfold_ml.metrics.own import own_paths  # its package imports numpy

    return [path.rpartition(".")[0] for path in own_paths([study.metric, *study.metrics])]


def _optional(modules: Iterable[str]) -> list[str]:
    found = set()
    for module in modules:
        parts = module.split(".")
        if parts[0] in OPTIONAL_LIBRARIES:
            found.add(parts[0])
        # Building refuses any other path, such as that of a package's `__main__`.
        elif is_users_code(module) and all(p.isidentifier() and p[:2] != "__" for p in parts):
            found.add(module)
    return sorted(found)


def _named_by(models: Iterable[ModelSpec]) -> Iterator[str]:
    for model in models:
        steps = [{"class": step.class_, "params": step.params} for step in model.steps]
        choices = {name: getattr(each, "choices", None) for name, each in model.space.items()}
        yield from (path.rpartition(".")[0] for path in _import_paths("", [steps, choices]))


def _import_paths(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _import_paths(name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _import_paths(key, inner)
    elif isinstance(value, str) and (key == "class" or key.rpartition("__")[2] == "score_func"):
        yield value


def _packages(module: str) -> list[str]:
    """`a`, `a.b` and `a.b.c`, for `a.b.c`."""
    parts = module.split(".")
    return [".".join(parts[:size]) for size in range(1, len(parts) + 1)]


def _covering_key(module: str, versions: Versions) -> str | None:
    """The key of the hash that covers a module: its own, or that of a package above it."""
    return next((key for key in map(code_key, _packages(module)) if key in versions), None)


def versions_after(modules: Iterable[str], study: Versions | None, worker: Versions) -> Versions:
    """A study's versions once this worker has joined it. Those that it has already stay."""
    study = study or {}
    needed = {_covering_key(m, worker) for m in modules if not _covering_key(m, study)}
    return {k: v for k, v in worker.items() if k in needed or not k.startswith(_CODE)} | {**study}


def obstacles(modules: Iterable[str], study: Versions | None, worker: WorkerModules) -> list[str]:
    """The reasons why a worker cannot run a study that needs these modules; empty if it can."""
    study = study or {}
    found = [_module_obstacle(module, study, worker) for module in modules]
    found += [
        f"They have {library} {worker.versions[library]} where the study has {version}."
        for library, version in study.items()
        if not library.startswith(_CODE) and worker.versions.get(library, version) != version
    ]
    return list(dict.fromkeys(filter(None, found)))


def _module_obstacle(module: str, study: Versions, worker: WorkerModules) -> str | None:
    for package in _packages(module):
        if error := (worker.import_errors or {}).get(package):
            return f"They cannot import {package} ({error}). Fix or install it where they run."
    if module in OPTIONAL_LIBRARIES:
        return None if module in worker.versions else f"They lack {module}. Install it there."
    key = _covering_key(module, study) or _covering_key(module, worker.versions)
    name = key.removeprefix(_CODE) if key else module.partition(".")[0]
    if key is None or key not in worker.versions:
        return f"{module} is not allowed there. If you trust it, pass --allow {name}."
    if (theirs := worker.versions[key]) == LOADING:
        return f"They are still importing {name}."
    if study.get(key, theirs) != theirs:
        return (
            f"Their code of {name} has the hash {theirs} where the study has {study[key]}: "
            "it has been edited, or is another copy."
        )
    return None
