"""Reads a program's output: its reports, and the tail that is kept for the trial's page."""

import codecs
import json
import re
import threading
from collections.abc import Callable, Collection
from typing import Any

from tenfold import limits
from tenfold.errors import InvalidInput
from tenfold.trials import Entry
from tenfold.wire import parse

Fields = dict[str, Any]
"""An entry of a report, without the names of its run."""

_LONGEST_LINE = 2**17
_REPORT = re.compile(r"(?<![\w/-])tenfold: *(?=\{)")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_REDRAW = re.compile(r"[\r\x08]+")
_LINE_END = re.compile(r"[\n\r\x08]+")
_NOT_FINITE = re.compile(r'("(?:[^"\\]|\\.)*"?)|(?i:(-?)\b(nan|inf(?:inity)?)\b)')
_OWN_KEYS = {"step", "value", "values", "metrics", "attributes"}
_decoder = json.JSONDecoder()


def read_report(text: str, objectives: Collection[str] = ()) -> Fields:
    """The fields of the JSON object that `text` starts with. Raises InvalidInput.

    A key that a report does not have is one of the `values` if it names an objective. Any other is
    a metric if it holds a number, and otherwise an attribute.
    """
    try:
        given = _decoder.raw_decode(_NOT_FINITE.sub(_as_python_writes_it, text))[0]
    except (ValueError, RecursionError):
        raise InvalidInput("it is not JSON") from None
    if "values" not in given and (named := [n for n in objectives if n in given]):
        given["values"] = {name: given.pop(name) for name in named}
    fields = {key: value for key, value in given.items() if key in _OWN_KEYS}
    checked = parse(Entry, fields | {"trial": 0})
    fields = {key: getattr(checked, key) for key in fields}
    for key, value in given.items():
        if key not in _OWN_KEYS:
            kind = "metrics" if type(value) in (int, float) else "attributes"
            fields[kind] = fields.get(kind, {}) | {key: value}
    parse(Entry, fields | {"trial": 0})
    return {key: value for key, value in fields.items() if value is not None}


def _as_python_writes_it(match: re.Match[str]) -> str:
    """A string as it is, and C's or R's word for a number that is not finite as `json` reads it."""
    return match[1] or ("NaN" if match[3].lower() == "nan" else f"{match[2]}Infinity")


def has_value(fields: Fields) -> bool:
    """Whether a report holds the objective's value."""
    return "value" in fields or "values" in fields


class Output:
    """What one attempt has printed. One thread writes to it, and another reads.

    Args:
        pattern: Each match is a step's value.
        steps_done: Matches are numbered from the step after this one.
        echo: Gets each whole line.
        objectives: The study's objectives, if it has several.

    Attributes:
        final: The last report that had a value and no step.
        last_step: The last report that had a step.
        unreadable: Why the last report could not be read, unless a later one could.
    """

    def __init__(
        self,
        pattern: re.Pattern[str] | None,
        steps_done: int,
        echo: Callable[[str], None] | None,
        objectives: Collection[str] = (),
    ) -> None:
        self._objectives = objectives
        self.final: Fields | None = None
        self.last_step: Fields | None = None
        self.unreadable: str | None = None
        self._pattern, self._step, self._echo = pattern, steps_done, echo
        self._lock = threading.Lock()
        self._progress: list[Fields] = []
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]
        self._unread = ["", ""]
        """For each stream, what follows the last line end or carriage return."""
        self._open_lines = ["", ""]
        """For each stream, what follows the last line end."""
        self._tail = ""
        self._last_lines = ["", ""]

    def write(self, stream: int, chunk: bytes) -> bool:
        """Take in bytes from stdout (0) or stderr (1); whether there is progress to send."""
        text = self._decoders[stream].decode(chunk)
        end = max(map(text.rfind, "\n\r\b")) + 1
        with self._lock:
            self._keep(stream, text)
            if end:
                self._scan(self._unread[stream] + text[:end])
                self._unread[stream] = ""
            self._unread[stream] = (self._unread[stream] + text[end:])[-_LONGEST_LINE:]
            return bool(self._progress)

    def close(self) -> None:
        """Take in last lines that have no line end."""
        for stream, line in enumerate(self._open_lines):
            if line:
                self.write(stream, b"\n")

    def take_progress(self) -> list[Fields]:
        """The reports since the last call, other than final values."""
        with self._lock:
            taken, self._progress = self._progress, []
        return taken

    def tail(self) -> str:
        """The end of the output, as a terminal would show it."""
        with self._lock:
            lines = [_shown(line) for line in self._open_lines if line]
            return (self._tail + "\n".join(lines))[-limits.TEXT_CHARACTERS :]

    def last_words(self) -> str:
        """The last line of stderr, which usually names a crash's cause, or else that of stdout."""
        return self._last_lines[1] or self._last_lines[0]

    def _keep(self, stream: int, text: str) -> None:
        whole, ended, rest = (self._open_lines[stream] + text).rpartition("\n")
        self._open_lines[stream] = rest[-limits.TEXT_CHARACTERS :]
        if not ended:
            return
        kept, room = [], limits.TEXT_CHARACTERS
        for line in reversed(whole.split("\n")):
            kept.append(_shown(line))
            if (room := room - len(kept[-1]) - 1) <= 0 and not self._echo:
                break
        lines = "\n".join(reversed(kept))
        self._tail = f"{self._tail}{lines}\n"[-limits.TEXT_CHARACTERS :]
        self._last_lines[stream] = lines.strip().rpartition("\n")[2] or self._last_lines[stream]
        if self._echo:
            self._echo(lines)

    def _scan(self, text: str) -> None:
        if not self._pattern and "tenfold:" not in text:
            return
        for line in _LINE_END.split(_ESCAPES.sub("", text)):
            try:
                if marker := _REPORT.search(line):
                    self._accept(read_report(line[marker.end() :], self._objectives))
                elif self._pattern and line:
                    for match in self._pattern.finditer(line):
                        self._accept(self._matched(match))
            except InvalidInput as error:
                self.unreadable = f"{_shown(line)[-300:]!r} cannot be read: {error}"

    def _matched(self, match: re.Match[str]) -> Fields:
        """A step's report. Groups may be named `value`, `step`, an objective or a metric."""
        names = {index: name for name, index in match.re.groupindex.items()}
        if "value" not in names.values() and not self._objectives:
            names[2 if names.get(1) == "step" else 1] = "value"
        try:
            numbers = {
                name: float(match[index].rstrip(".,;"))
                for index, name in names.items()
                if match[index]
            }
            if self._objectives:
                fields: Fields = {"values": {name: numbers.pop(name) for name in self._objectives}}
            else:
                fields = {"value": numbers.pop("value")}
            fields["step"] = int(numbers.pop("step", self._step + 1))
        except (ValueError, KeyError, OverflowError):
            raise InvalidInput("what --value captures in it is no number") from None
        self._step = fields["step"]
        return fields | {"metrics": numbers} if numbers else fields

    def _accept(self, fields: Fields) -> None:
        if has_value(fields):
            self.unreadable = None
        if has_value(fields) and "step" not in fields:
            self.final = fields
            return
        self._progress.append(fields)
        if "step" in fields:
            self.last_step = fields


def _shown(line: str) -> str:
    """A line without colours or control characters, and of a progress bar only its last state."""
    states = _REDRAW.split(_ESCAPES.sub("", line[-2 * limits.TEXT_CHARACTERS :]))
    return _CONTROLS.sub("", next((state for state in reversed(states) if state.strip()), ""))
