"""The owner's command and environment, filled in for one run."""

import json
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from tenfold.errors import InvalidInput, near_miss
from tenfold.spec import StudySpec
from tenfold.splits import RUN_PREFIX, RunPosition
from tenfold.trials import Suggestion

_BRACES = re.compile(r"\{\{([^{}]+)\}\}|(?<!\$)\{([^{}]+)\}")
_ONE_PLACEHOLDER = re.compile(r"(?P<key>[^\s={}]+=|-\w)?\{(?P<name>[^{}]+)\}")
_ONE_ESCAPE = re.compile(r"([^\s={}]+=)?\{(\{[\w.?-]+\})\}")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_SECRETS = ("TENFOLD_TOKEN", "TENFOLD_DATABASE", "TENFOLD_REDIS")


def run_facts(spec: StudySpec, run: Suggestion, folder: Path) -> dict[str, Any]:
    """What a program may want to know about its run. None stands for what does not apply."""
    position = RunPosition(
        run.fold or 0, run.outer, run.purpose, spec.folds, spec.outer_folds, spec.seed
    )
    return vars(position) | {
        "params": run.params,
        "number": run.number,
        "attempt": run.attempt,
        "dir": str(folder),
        "seed": run.seed,
        "last_step": run.step,
    }


def as_argument(value: Any) -> str:
    """A value as a program reads it: text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value < 0:
        return f"{Decimal(repr(value)):f}"  # argparse would take -1e-05 for an option
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def inherited(environment: Mapping[str, str], token: str | None) -> dict[str, str]:
    """The agent's environment without its credentials, under whichever name they stand."""

    def has_token(value: str) -> bool:
        # A short token, such as `test`, may be a part of PATH by chance.
        return bool(token and (token in value if len(token) >= 16 else token in value.split()))

    kept = {
        name: value
        for name, value in environment.items()
        if name not in _SECRETS and not name.startswith(RUN_PREFIX) and not has_token(value)
    }
    return {"PYTHONUNBUFFERED": "1", **kept}


def variables(facts: Mapping[str, Any]) -> dict[str, str]:
    """The facts about a run as environment variables."""
    return {
        RUN_PREFIX + name.upper(): json.dumps(value) if name == "params" else as_argument(value)
        for name, value in facts.items()
        if value is not None
    }


class Command:
    """A program with its arguments, in which `{name}` stands for a parameter or a run's fact.

    No value is ever split, or read again for placeholders.
    """

    def __init__(self, words: Sequence[str], spec: StudySpec) -> None:
        self._program, *self._arguments = words
        self._parameters = set(spec.space or ())
        blank = Suggestion(number=0, attempt=1, params={})
        self._check(self._parameters | set(run_facts(spec, blank, Path())))

    def _check(self, known: Collection[str]) -> None:
        if any(match[2] in known for match in _BRACES.finditer(self._program)):
            raise InvalidInput(
                f"The program, {self._program}, cannot hold a placeholder, or the server would "
                "choose what runs. Pass the value to a script of yours."
            )
        if not shutil.which(self._program):
            advice = "Check its path, and that it is executable."
            if re.search(r"\s", self._program):
                advice = "There is no shell, so give each argument by itself, without quotes."
            raise InvalidInput(f"There is no program {self._program!r} to run. {advice}")
        for argument in self._arguments:
            if (whole := _ONE_PLACEHOLDER.fullmatch(argument)) and whole["name"] not in known:
                name = whole["name"].partition("?")[0]
                if name not in known and re.fullmatch(r"[A-Za-z_][\w.-]*", name):
                    raise InvalidInput(
                        f"{{{name}}} in the command is no parameter of the study. "
                        f"{near_miss(name, sorted(known))} For the text itself, double its braces."
                    )

    def left_out(self) -> list[str]:
        """The parameters that have no placeholder, if others have one."""
        found = (match[2] or "" for word in self._arguments for match in _BRACES.finditer(word))
        named = {each for name in found for each in (name, name.partition("?")[0])}
        if "params" in named or not named & self._parameters:
            return []
        return sorted(self._parameters - named)

    def filled(self, params: Mapping[str, Any], facts: Mapping[str, Any]) -> list[str]:
        """The command for one run."""
        texts: dict[str, str | None] = dict.fromkeys(self._parameters)
        texts |= {name: as_argument(value) for name, value in params.items()}
        with_facts = {k: None if v is None else as_argument(v) for k, v in facts.items()} | texts
        words, previous = [self._program], ""
        for argument in self._arguments:
            whole = _ONE_PLACEHOLDER.fullmatch(argument)
            name, is_switch, switch = (whole["name"] if whole else "").partition("?")
            if whole and whole["name"] in with_facts and with_facts[whole["name"]] is None:
                if not whole["key"] and _OPTION.fullmatch(previous):
                    words.pop()
                elif not whole["key"]:
                    words.append("")  # so that later arguments keep their places
            elif whole and is_switch and not whole["key"] and name in with_facts:
                words += [switch] if with_facts[name] not in (None, "false", "null", "0") else []
            elif escaped := _ONE_ESCAPE.fullmatch(argument):
                words.append((escaped[1] or "") + escaped[2])
            else:
                # An argument with spaces is likely to be code, which may have a {seed} of its own.
                words.append(_fill(argument, texts if re.search(r"\s", argument) else with_facts))
            previous = argument
        return words


def _fill(argument: str, texts: Mapping[str, str | None]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match[1] in texts:
            return f"{{{match[1]}}}"
        return texts[match[2]] or "" if match[2] in texts else match[0]

    return _BRACES.sub(replace, argument)
