"""Reading a study from a YAML file."""

import io
import warnings
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError, YAMLWarning

from tenfold import limits
from tenfold.errors import InvalidInput, TooLarge
from tenfold.spec import StudySpec
from tenfold.wire import parse

MAX_BYTES = 2**20
MAX_VALUES = 500_000
"""With every alias written out."""


class _Constructor(SafeConstructor):
    """A YAML constructor that leaves dates such as 2024-01-31 as strings: JSON has no dates."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_scalar)
_Constructor.add_constructor("tag:yaml.org,2002:value", SafeConstructor.construct_scalar)


class _Verbatim(_Constructor):
    """A YAML constructor that also leaves numbers as they were written, such as 007 and 1.10."""


_Verbatim.add_constructor("tag:yaml.org,2002:int", SafeConstructor.construct_scalar)
_Verbatim.add_constructor("tag:yaml.org,2002:float", SafeConstructor.construct_scalar)


def load_study_file(path: Path) -> StudySpec:
    """The study in a YAML 1.2 (or JSON) file, with `data.dataset` as an absolute path.

    Raises InvalidInput or TooLarge, naming the file and the line or field.
    """
    try:
        spec = parse(StudySpec, _load_study(_read(path)))
    except (InvalidInput, TooLarge) as error:
        raise type(error)(f"{path}: {error}") from None
    if spec.data is None:
        return spec
    dataset = path.absolute().parent / Path(spec.data.dataset).expanduser()
    data = spec.data.model_copy(update={"dataset": str(dataset)})
    return spec.model_copy(update={"data": data})


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise TooLarge(
                f"a study file may have {MAX_BYTES:,} bytes. Use ranges in place of long lists."
            )
        return raw.decode("utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"{error.strerror}. Check the file's path.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None


def _yaml(constructor: type[_Constructor] = _Constructor) -> YAML:
    # Only the pure-Python parser follows YAML 1.2.
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = constructor
    return yaml


def load_yaml(text: str, constructor: type[_Constructor] = _Constructor) -> Any:
    """The values in a YAML 1.2 text, or InvalidInput that names the line."""
    text = io.StringIO(text, newline=None).read()
    try:
        _check_size(text)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", YAMLWarning)
            document = _yaml(constructor).load(text)
    except MarkedYAMLError as error:
        raise InvalidInput(_explain(error, text)) from None
    except InvalidInput:
        raise
    except (YAMLError, ValueError, TypeError, KeyError) as error:
        raise InvalidInput(f"this is not valid YAML: {str(error).splitlines()[0]}") from None
    if document is None:
        raise InvalidInput("the file is empty. A study needs `data` or a `space`.")
    return document


def _check_size(text: str) -> None:
    """Refuse deep nesting and aliases that multiply, before anything is built from them."""
    sizes: dict[str, int] = {}
    enclosing: list[tuple[str | None, int]] = []
    total = 0
    for event in _yaml().parse(text):
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in enclosing):
                raise InvalidInput(f"line {line}: the alias *{event.anchor} contains itself.")
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, events.CollectionStartEvent):
            enclosing.append((event.anchor, total))
            total += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = enclosing.pop()
            if anchor:
                sizes[anchor] = total - before
        elif isinstance(event, events.ScalarEvent):
            size = 1 + len(event.value) // 32
            total += size
            if event.anchor:
                sizes[event.anchor] = size
        if len(enclosing) > limits.NESTING:
            raise TooLarge(f"line {line}: values are nested more than {limits.NESTING} deep.")
        if total > MAX_VALUES:
            raise TooLarge(
                f"line {line}: with its aliases written out, the file has more than "
                f"{MAX_VALUES:,} values. Use fewer aliases."
            )


def _explain(error: MarkedYAMLError, text: str) -> str:
    mark = error.problem_mark or error.context_mark
    lines = text.split("\n")
    problem = str(error.problem)[:200]
    if isinstance(error, DuplicateKeyError):
        return f"line {mark.line + 1}: {problem.partition(' with value')[0]}. Keep one of the two."
    if "\t" in lines[mark.line][: mark.column + 1]:
        return f"line {mark.line + 1} has a tab. YAML needs spaces there."
    for number in (mark.line, max(mark.line - 1, 0)):
        if "\N{NO-BREAK SPACE}" in lines[number]:
            return f"line {number + 1} has a no-break space. YAML needs a plain one there."
    if error.context and error.context_mark:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    return f"line {mark.line + 1}: {problem}."


def _load_study(text: str) -> object:
    """A study file's values. Where text is expected, a number is text, so it needs no quotes."""
    document, verbatim = load_yaml(text), load_yaml(text, _Verbatim)

    def keep_text(path: list[str], *keys: str) -> None:
        owner, written = document, verbatim
        for key in path:
            if not isinstance(owner, dict) or key not in owner:
                return
            owner, written = owner[key], written[key]
        if isinstance(owner, dict):
            owner |= {key: written[key] for key in keys if key in owner}

    def with_text_keys(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {str(key): with_text_keys(each) for key, each in value.items()}

    keep_text([], "name", "description", "tags", "editors", "start_from")
    keep_text(["data"], "target", "groups", "time", "weights", "drop")
    keep_text(["data", "read"], "sheet", "missing", "text")
    if isinstance(document, dict) and "costs" in document:
        document["costs"] = with_text_keys(document["costs"])
    return document
