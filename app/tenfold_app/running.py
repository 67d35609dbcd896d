"""Takes a study from a file to its result, on a server or in this process."""

import hashlib
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tenfold.client import Client, Study
from tenfold.datasets import ReadOptions
from tenfold.errors import Conflict, Forbidden, InvalidInput, NotFound, TenfoldError
from tenfold.spec import CORRECTABLE, DeclaredBudget, StudySpec
from tenfold.studies import StudyInfo
from tenfold.wire import canonical, parse
from tenfold_app.hosting import Host, LocalWorkers, embedded
from tenfold_app.own_code import open_for_current_code, raise_if_blocked
from tenfold_app.progress import watch
from tenfold_app.study_file import load_study_file
from tenfold_app.terminal import plain_console

_STUDY_SUFFIXES = (".yaml", ".yml", ".json")
_SHARING = ("tags", "editors")


def study_from(
    file: Path,
    data: Mapping[str, Any],
    read: ReadOptions,
    fields: Mapping[str, Any],
    budget: Mapping[str, Any],
) -> tuple[StudySpec, DeclaredBudget]:
    """The study in a file, or the default one for a table, and where its budget came from.

    The flags in `data`, `read`, `fields` and `budget` override the file, unless they are None.
    """
    if file.suffix.lower() in _STUDY_SUFFIXES:
        spec = load_study_file(file).model_dump(mode="json", exclude_unset=True)
    elif data["target"] is None:
        raise InvalidInput(
            f"Say what to predict: tenfold run {file} --target COLUMN. "
            "(A study file's name ends in .yaml, .yml or .json.)"
        )
    else:
        spec = {"data": {"dataset": str(file)}, "outer_cv": "auto"}
    spec |= _given(fields)
    declared = {"file": spec.get("budget", {}), "flags": _given(budget)}
    spec["budget"] = declared["file"] | declared["flags"]
    if flags := _given(data):
        spec["data"] = (spec.get("data") or {}) | flags
    if spec.get("data"):
        spec["data"]["read"] = (spec["data"].get("read") or {}) | read.model_dump(
            exclude_unset=True
        )
    parsed = parse(StudySpec, spec)
    return parsed, parse(DeclaredBudget, declared | {"settings": _settings(parsed)})


def _settings(spec: StudySpec) -> dict[str, Any]:
    """The fields that a file may change, without the parameters that calls have defined."""
    return spec.model_dump(mode="json", include=CORRECTABLE, exclude={"space": {*spec.inferred}})


def run_study(
    spec: StudySpec,
    budget: DeclaredBudget,
    url: str | None,
    workers: LocalWorkers,
    *,
    as_json: bool,
) -> None:
    """Create or resume a study, follow it to its end, and print the result."""
    errors = plain_console(stderr=True)
    if spec.data and not Path(spec.data.dataset).is_file():
        raise InvalidInput(f"There is no file {spec.data.dataset}. Check the table's path.")
    with ExitStack() as stack:
        host = None if url else stack.enter_context(embedded(workers if spec.data else None))
        client = stack.enter_context(Client(host.url, host.token) if host else Client(url))
        study = open_study(client, host, spec, budget)
        if spec.data is None:
            errors.print(f"{study.name} is an ask/tell study: it awaits your code's requests.")
        else:
            try:
                _follow(client, study, host, errors.print)
            except KeyboardInterrupt:
                _interrupt(study, host, errors.print)
                raise
        result = study.result()
    if as_json:
        text = result.model_dump_json(indent=2, exclude_unset=spec.data is None)
        sys.stdout.buffer.write(f"{text}\n".encode())
    elif spec.data:
        from tenfold_app.report import print_report

        print_report(result, plain_console())
        where = f" --url {shlex.quote(url)}" if url else ""
        command = f"tenfold model {study.name} --output model.skops{where}"
        errors.print(f"\nTo save the model: {command}", soft_wrap=True)


def ask_tell_study_from(file: Path) -> tuple[StudySpec, DeclaredBudget]:
    """The ask/tell study in a file, with the budget and the settings that it declares."""
    spec = load_study_file(file)
    if spec.data:
        raise InvalidInput(
            f"{file} has `data`, so `tenfold run` runs it. An agent needs a `space`."
        )
    return spec, DeclaredBudget(file=spec.budget, settings=_settings(spec))


def open_study(client: Client, host: Host | None, spec: StudySpec, budget: DeclaredBudget) -> Study:
    """Create a study or find it again, and apply what has changed in its file."""
    study = _open(client, host, spec)
    _share(study, spec)
    if spec.name:  # otherwise the budget is part of the name
        _declare_budget(study, spec, budget)
    return study


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value not in (None, [])}


def _open(client: Client, host: Host | None, spec: StudySpec) -> Study:
    """The study, made now or by an earlier run, whatever has been changed in it since."""
    fields = spec.model_dump(mode="json", exclude={*_SHARING})
    if spec.data is None:
        return _create(client, fields, spec.name or _derived_name(fields, None))
    with client.temporary_dataset(Path(spec.data.dataset), spec.data.read) as dataset:
        fields["data"] |= {"dataset": dataset.id, "read": None}
        name = spec.name or _derived_name(fields, dataset.digest)

        def create(name: str) -> Study:
            try:
                return _create(client, fields, name)
            except Conflict:
                if spec.name or dataset.read is None:
                    raise
                # The same values were read with other options, which make another model.
                read = dataset.read.model_dump_json(include={"missing", "decimal", "dates"})
                suffix = hashlib.sha256(read.encode()).hexdigest()[:6]
                return _create(client, fields, f"{name}-{suffix}")

        return open_for_current_code(client, host, spec, name, create)


def _create(client: Client, fields: dict[str, Any], name: str) -> Study:
    fields = fields | {"name": name}
    try:
        return client.create_study(fields)
    except Conflict as conflict:
        try:
            stored = client.get_study(name).info().spec
            changed = stored.model_dump(mode="json", include={*CORRECTABLE, "budget", "inferred"})
            # A conflict here names only the differences that a new run cannot apply.
            return client.create_study(fields | changed)
        except (InvalidInput, NotFound):
            raise conflict from None


def _share(study: Study, spec: StudySpec) -> None:
    """Make the study's tags and editors those of its file, if the file has these keys."""
    say = plain_console(stderr=True).print
    for key in sorted(spec.model_fields_set.intersection(_SHARING)):
        if (wanted := getattr(spec, key)) != (old := getattr(study.info(), key)):
            try:
                study.change(**{key: wanted})
            except Forbidden as error:
                say(f"The file's {key} were not applied. {error}")
            else:
                if old:
                    say(f"The {key} are now those of the file. They were: {', '.join(old)}")


def _declare_budget(study: Study, spec: StudySpec, budget: DeclaredBudget) -> None:
    """Apply what is new in the file and the flags, and name the settings that this changes."""
    before = study.info().spec
    try:
        after = _settings(study.declare_budget(budget).spec)
    except Forbidden:
        # Another member may repeat the command to follow the study, if it would change nothing.
        if (before.budget, _settings(before)) != (spec.budget, _settings(spec)):
            raise
        return
    if changed := [key for key, value in _settings(before).items() if value != after[key]]:
        say = plain_console(stderr=True).print
        say(f"{study.name} keeps its trials, and takes the file's new {', '.join(changed)}.")


def _derived_name(fields: dict[str, Any], digest: str | None) -> str:
    """A name made from a hash of the study's settings and its table's values.

    It does not depend on where or in which format the table is saved.
    """
    data = fields["data"] and fields["data"] | {"dataset": digest}
    # Without defaults, so that a release that adds an option still resumes the study.
    identity = parse(StudySpec, fields | {"data": data}).model_dump(
        mode="json", exclude_defaults=True
    )
    stem = re.sub(r"[^a-z0-9]+", "-", data["target"].lower())[:40].strip("-") if data else ""
    return f"{stem or 'study'}-{hashlib.sha256(canonical(identity).encode()).hexdigest()[:10]}"


def _follow(client: Client, study: Study, host: Host | None, say: Callable[[str], None]) -> None:
    info = study.info()
    if info.state == "cancelled":
        raise Conflict(f"{info.name} was cancelled. To start it afresh: tenfold delete {info.name}")
    if info.state in ("paused", "failed") or (host and info.state == "running"):
        study.resume()  # which also makes a private server take it up
    if info.state != "complete":
        if info.fits:
            say(f"Resuming {info.name}, with {info.fits:,} fits done.")
        info = watch(study, check=lambda latest: _check_local(client, host, latest))
    if info.state != "complete":
        verb = "failed" if info.state == "failed" else f"was {info.state}"
        raise TenfoldError(f"The study {info.name} {verb}. {info.reason or ''}".strip())


def _check_local(client: Client, host: Host | None, info: StudyInfo) -> None:
    """Raise if this command's own workers can never finish the study."""
    if host:
        host.check()
        raise_if_blocked(client, host, info)


def _interrupt(study: Study, host: Host | None, say: Callable[[str], None]) -> None:
    if host is None:
        say(f"{study.name} goes on at the server. Run the same command to follow it again.")
        return
    if host.workers:
        host.workers.stop(drain=True)
    if study.info().state == "running":
        study.pause()
    say("Stopped. Every finished fold is kept: run the same command to go on.")
