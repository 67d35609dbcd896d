"""The arguments of `tenfold agent`, its signals, and what it prints.

It uses argparse, since tenfold-client does not depend on the other commands' parser.
"""

import argparse
import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenfold import limits
from tenfold.agent.options import AgentOptions
from tenfold.errors import InvalidInput
from tenfold.formatting import score_text, value_text
from tenfold.terminal import printable

if TYPE_CHECKING:
    from tenfold.agent.agent import Agent
    from tenfold.client import Study

OpenStudy = Callable[[str, str | None], AbstractContextManager["Study"]]
"""Gives the study that the command line names, from that argument and `--url`."""

EXAMPLE = "tenfold agent resnet --gpus 0,1 -- python train.py --lr {lr}"
SUMMARY = "Run a command for each trial of an ask/tell study."

log = logging.getLogger("tenfold.agent")


def is_study_file(argument: str) -> bool:
    """Whether the command line names a study by its file."""
    return Path(argument).suffix.lower() in (".yaml", ".yml", ".json")


@contextmanager
def remote_study(name: str, url: str | None) -> Iterator["Study"]:
    """A study on a server, which is all that tenfold-client can open."""
    from tenfold.client import Client

    if is_study_file(name):
        raise InvalidInput(
            "A study file needs the full Tenfold package, and only tenfold-client is installed. "
            f"Create the study from there with `tenfold run {name} --url URL`, and give its name."
        )
    with Client(url) as client:
        yield client.get_study(name)


def _number(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"expected {low:g} to {high:g}, got {text}")
        return value

    return number


def _pattern(text: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"this is no regular expression: {error}") from None
    if pattern.groups <= ("step" in pattern.groupindex):
        raise argparse.ArgumentTypeError(r"put a group around the number, as in 'loss=(\S+)'")
    return pattern


def _gpus(text: str) -> list[str]:
    if not re.fullmatch(r"[\w/-]{1,80}(?:[,+][\w/-]{1,80}){0,63}", text):
        raise argparse.ArgumentTypeError("write it like 0,1, or like 0+1,2+3 for two in each slot")
    return [each.replace("+", ",") for each in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tenfold agent",
        usage="tenfold agent STUDY [OPTIONS] -- COMMAND [ARGUMENT]...",
        description=f"{SUMMARY} {{name}} in an argument stands for that parameter's value. The "
        'program reports by printing `tenfold: {"step": 3, "value": 0.41}`, or such a line with no '
        "step for its final value. Each option has a variable: --gpus is TENFOLD_GPUS.",
        epilog=f"Example: {EXAMPLE}",
        allow_abbrev=False,
    )
    parser.add_argument("study", metavar="STUDY", help="its name or, with the full package, file")

    def option(flag: str, explanation: str, metavar: str = "", kind: Any = str) -> None:
        given = os.environ.get(f"TENFOLD_{flag[2:].upper().replace('-', '_')}") or None
        if metavar:
            parser.add_argument(flag, help=explanation, metavar=metavar, type=kind, default=given)
        else:
            is_on = (given or "").lower() in ("1", "true", "t", "yes", "y", "on")
            parser.add_argument(flag, help=explanation, action="store_true", default=is_on)

    count, seconds = _number(int, 1, limits.BATCH), _number(float, 0.001, 1e9)
    option("--url", "the server's address", "URL")
    option("--parallel", "programs to run at once (1, or one for each GPU)", "N", count)
    option("--gpus", "GPUs to share out among the slots, such as 0,1", "LIST", _gpus)
    option(
        "--value",
        "each match's first group is a step's value; the last is final",
        "REGEX",
        _pattern,
    )
    option("--timeout", "fail a run whose program takes longer", "SECONDS", seconds)
    option("--grace", "time to save after SIGTERM (25)", "SECONDS", _number(float, 0, 1e9))
    option("--lease-seconds", "how long a killed agent keeps its runs (60)", "SECONDS", seconds)
    option("--failures-in-a-row", "stop after so many (5; 15 once a run has worked)", "N", count)
    option("--checkpoints", "where runs' folders are (TENFOLD_HOME/checkpoints)", "FOLDER", Path)
    option("--remove-checkpoints", "delete the folders of trials that cannot win")
    option("--wait", "stay until the study has finished")
    option("--show-output", "copy the programs' output to standard error")
    option("--json", "print the result as JSON")
    return parser


def _parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, AgentOptions]:
    parser = _parser()
    split = arguments.index("--") if "--" in arguments else len(arguments)
    given, unknown = parser.parse_known_args(arguments[:split])
    if not (command := arguments[split + 1 :]):
        parser.error(f"give the command after --, as in: {EXAMPLE}")
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    gpus = given.gpus or [None]
    slots = [gpus[slot % len(gpus)] for slot in range(given.parallel or len(gpus))]
    names = set(AgentOptions.__dataclass_fields__) - {"gpus"}
    chosen = {name: v for name, v in vars(given).items() if name in names and v is not None}
    return given, AgentOptions(command, slots, **chosen)


def main(arguments: Sequence[str], open_study: OpenStudy = remote_study) -> int:
    """Run an agent, and give its exit status: 0, or 128 plus the signal that stopped it."""
    given, options = _parse(arguments)
    if sys.platform == "win32":
        raise InvalidInput("An agent needs Linux or macOS. On Windows, run it in WSL.")
    from tenfold.agent.agent import Agent
    from tenfold.agent.command import inherited
    from tenfold.settings import Settings

    environment = dict(os.environ)  # before an embedded server limits threads through it
    with _printing_logs(), open_study(given.study, given.url) as study:
        agent = Agent(study, options, inherited(environment, Settings().token))
        with _stopping_on_signals(agent) as received:
            agent.run()
        if received:
            return 128 + received[0]
        _print_result(study, options, as_json=given.json)
    return 0


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage().expandtabs())


@contextmanager
def _printing_logs() -> Iterator[None]:
    logger, handler = logging.getLogger("tenfold"), logging.StreamHandler()
    handler.setFormatter(_Formatter())
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]


@contextmanager
def _stopping_on_signals(agent: "Agent") -> Iterator[list[int]]:
    """Stop the agent on SIGTERM, Ctrl-C or a hang-up, and at once on a second Ctrl-C."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            agent.stop()
        elif number == signal.SIGINT:  # a scheduler may well repeat SIGTERM
            agent.stop(0)

    numbers = [signal.SIGTERM, signal.SIGINT]
    numbers += [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []  # nohup
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _print_result(study: "Study", options: AgentOptions, *, as_json: bool) -> None:
    from tenfold.client.checkpoints import trial_folder
    from tenfold.remarks import remarks

    result = study.result()
    if as_json:
        sys.stdout.buffer.write(
            f"{result.model_dump_json(indent=2, exclude_unset=True)}\n".encode()
        )
        return
    lines = []
    if best := result.best:
        params = ", ".join(f"{name}={value_text(value)}" for name, value in best.params.items())
        so_far = " so far" if study.info().state in ("running", "paused") else ""
        lines.append(f"Best{so_far}: trial {best.trial}, {score_text(best.value)}, with {params}")
        folder = trial_folder(study.name, study.trial(best.trial), options.checkpoints)
        if any(folder.glob("*/*")):
            lines.append(f"Its checkpoints: {folder}")
    for each in result.front:
        values = ", ".join(f"{name} {score_text(value)}" for name, value in each.values.items())
        lines.append(f"On the front: trial {each.trial}, {values}")
    lines += remarks(result)
    sys.stdout.writelines(f"{printable(line)}\n" for line in lines)
