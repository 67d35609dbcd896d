"""One attempt at a run: its program, the reports on its progress, and what came of it."""

import logging
import math
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tenfold.agent.options import AgentOptions
from tenfold.agent.output import Fields, Output
from tenfold.agent.process import STOP_SECONDS, Ending, Launcher, Process
from tenfold.agent.server import Server
from tenfold.client.retries import ServerError
from tenfold.errors import InvalidInput, TenfoldError, TooLarge, Unavailable
from tenfold.trials import OPEN_STATES, Suggestion, Verdict

log = logging.getLogger("tenfold.agent")

_ERROR_LINES = 20


@dataclass(frozen=True)
class Outcome:
    """What came of an attempt, with the last entry to send for it.

    `crashed` is a failure that may be the machine's; `failed` is one that the server has seen.
    """

    kind: Literal["complete", "pruned", "failed", "crashed", "released", "superseded"]
    text: str
    entry: Fields = field(default_factory=dict)


def run_name(run: Suggestion) -> str:
    """How messages name a run."""
    outer = "" if run.outer is None else f" of outer fold {run.outer}"
    if run.purpose == "outer":
        return f"Trial {run.number}{outer}, on that fold's test rows"
    fold = "" if run.fold is None else f", fold {run.fold}"
    return f"Trial {run.number}{outer}{fold}" + (", confirming" if run.purpose == "confirm" else "")


class Attempt:
    """Runs a program, and passes its progress to the server while it goes on.

    A thread of its own reads the output, so a slow or absent server never holds the program up.
    """

    def __init__(
        self, server: Server, options: AgentOptions, run: Suggestion, folder: Path, gpu: str | None
    ) -> None:
        self.run, self.gpu = run, gpu
        self.began = time.monotonic()
        self._server, self._options = server, options
        # A program that saved nothing starts again from its first step.
        self._resumes = run.step is not None and any(folder.iterdir())
        steps_done = run.step or 0 if self._resumes else 0
        echo = self._echo if options.show_output else None
        self._output = Output(options.value, steps_done, echo, server.objectives)
        self._news = threading.Event()
        self._ending: Ending | None = None
        self._verdict: Verdict | None = None
        self._refusal: str | None = None
        self._interrupted = False
        self._sent_log, self._log_sent_at = "", self.began

    def start(self, launcher: Launcher, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Start the program."""
        self._process = Process(launcher, command, env, self._options.timeout, self._options.grace)
        threading.Thread(target=self._read, name="tenfold-output", daemon=True).start()

    def interrupt(self, seconds: float = math.inf) -> None:
        """Tell the program to save and exit, and kill it after `seconds` or the grace period."""
        # Whatever it prints from now on, and however it exits, its training was cut short.
        self._interrupted = self._interrupted or not self._ending
        self._process.stop(seconds)

    def abandon(self) -> None:
        """Stop the program and wait for its end, when the server can be told nothing more."""
        self.interrupt()
        while not self._ending:
            self._news.wait(0.1)
            self._news.clear()

    def finish(self) -> Outcome:
        """Report progress until the program has ended."""
        progress: list[Fields] = []
        while True:
            # Often at first, so that a short run is seen to start and a cancelled one stops soon.
            pause = max(1.0, (time.monotonic() - self.began) / 10)
            self._news.wait(min(pause, self._options.lease_seconds / 4))
            self._news.clear()
            ending = self._ending
            progress += self._output.take_progress()
            if ending:
                return self._conclude(ending, progress)
            with suppress(Unavailable, ServerError):  # the training is worth more than the wait
                self._send_progress(progress)

    def _read(self) -> None:
        def take(stream: int, chunk: bytes) -> None:
            if self._output.write(stream, chunk):
                self._news.set()

        ending = Ending()
        try:
            ending = self._process.follow(take)
            self._output.close()
        finally:
            self._ending = ending
            self._news.set()

    def _echo(self, lines: str) -> None:
        log.info("%s", "\n".join(f"{run_name(self.run)} | {line}" for line in lines.split("\n")))

    def _send_progress(self, progress: list[Fields]) -> None:
        """Send and empty the list, renew the lease, and stop the program if the server says so."""
        if self._verdict or self._refusal:
            progress.clear()
            return
        tail = self._output.tail()
        # The tail goes with renewals, and with steps only if those leave no time for renewals.
        due = not progress or time.monotonic() - self._log_sent_at > 2
        entries = progress + ([{"log": tail}] if due and tail != self._sent_log else [])
        self._send(entries or [{}])
        if due:
            self._sent_log, self._log_sent_at = tail, time.monotonic()
        progress.clear()
        if self._verdict or self._refusal:
            self._process.stop(0 if self._verdict and self._verdict.superseded else STOP_SECONDS)

    def _send(self, entries: list[Fields]) -> None:
        try:
            verdict = self._server.report(self.run, entries)
        except (InvalidInput, TooLarge) as error:
            self._refusal = f"The server refused the program's report: {error}"
        else:
            if verdict.state not in OPEN_STATES:
                self._verdict = verdict

    def _conclude(self, ending: Ending, progress: list[Fields]) -> Outcome:
        tail = {"log": self._output.tail()}
        if self._verdict:
            self._send([tail])
            return _as_outcome(self._verdict, {})
        if (self._interrupted or ending.preempted) and not ending.overdue:
            self._send([*progress, tail | {"release": True}])
            return Outcome("released", "given back, for the next attempt to go on")
        final, failure = self._final(ending)
        if not self._refusal and (progress or final):
            try:
                self._send([*progress, tail | final] if final else progress)
            except TenfoldError as lost:
                lost.args = (f"{lost}\nNot stored: {run_name(self.run)}: {final or failure}",)
                raise
        if self._verdict:
            if not final:
                self._send([tail])
            return _as_outcome(self._verdict, final)
        headline = self._refusal or failure or "The server did not take the final value."
        last_lines = "\n".join(tail["log"].rstrip().split("\n")[-_ERROR_LINES:])[-2000:]
        error = f"{headline}\n\n{last_lines}".rstrip()
        if ending.overdue:
            self._send([tail | {"error": error}])
            return Outcome("failed", error)
        return Outcome("crashed", error, tail | {"error": error})

    def _final(self, ending: Ending) -> tuple[Fields, str | None]:
        """The entry that completes the run, or else why there is none."""
        output = self._output
        if ending.unstarted:
            return {}, f"The program could not be started: {ending.unstarted}."
        if ending.overdue:
            return {}, f"The program timed out: it ran for over {self._options.timeout:g} seconds."
        if ending.status != 0:
            return {}, _exit_text(ending.status, output.last_words().strip()[:200])
        if output.unreadable:
            return {}, f"The program's last report, {output.unreadable}"
        if output.final:
            return output.final, None
        if output.last_step:
            return {k: v for k, v in output.last_step.items() if k != "step"}, None
        if self._resumes and (result := self._server.last_result(self.run)):
            return result, None  # its checkpoint was of the last step
        if self._options.value:
            return {}, f"The program printed nothing that matches {self._options.value.pattern}"
        return {}, 'The program printed no value. Print `tenfold: {"value": 0.5}`, or use --value.'


def _as_outcome(verdict: Verdict, final: Fields) -> Outcome:
    if verdict.superseded:
        return Outcome("superseded", "stopped, since a later attempt has it")
    if verdict.state == "failed":
        return Outcome("failed", verdict.reason or "")
    if verdict.state == "pruned":
        return Outcome("pruned", f"pruned. {verdict.reason or ''}".strip())
    return Outcome("complete", str(final.get("value", final.get("values", "complete"))))


def _exit_text(status: int | None, last: str) -> str:
    if status is None:
        return "The process that watched the program was killed."
    if status > 0:
        return f"The program exited with status {status}" + (f": {last}" if last else ".")
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    hint = ", which often means that memory ran out" if name == "SIGKILL" else ""
    return f"The program was killed by {name}{hint}."
