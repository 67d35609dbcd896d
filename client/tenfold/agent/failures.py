"""Tells a broken machine from bad parameters."""

import threading
from dataclasses import dataclass

from tenfold.agent.attempt import Outcome
from tenfold.agent.server import Server
from tenfold.trials import Suggestion

FAILURES_AT_FIRST, FAILURES_AFTER_SUCCESS = 5, 15
"""By default, how many trials may fail in a row before the machine is taken to be at fault."""


@dataclass(frozen=True)
class _Crash:
    run: Suggestion
    outcome: Outcome
    seconds: float


class FailureStreak:
    """The trials that have failed on one GPU, or one machine, since a run last worked there.

    A crash is held back, with its lease, until it is known whose fault it was. If another run then
    works, or there is none to try, the parameters get the blame. If runs keep failing, all that are
    held are given back for other machines, and the sampler never learns of them.

    Attributes:
        broken: Whether the machine or GPU has been found at fault.
    """

    def __init__(self, server: Server, limit: int | None) -> None:
        self.finished = self.failed = 0
        self.last_error = ""
        self.broken = False
        self._server, self._limit = server, limit
        self._lock = threading.Lock()
        self._trials: set[tuple[int | None, int]] = set()
        self._held: list[_Crash] = []

    @property
    def length(self) -> int:
        """How many trials have failed in a row."""
        return len(self._trials)

    @property
    def limit(self) -> int:
        """The length at which no more runs should be taken."""
        return self._limit or (FAILURES_AFTER_SUCCESS if self.finished else FAILURES_AT_FIRST)

    @property
    def is_suspect(self) -> bool:
        """Whether no run has ever worked, and crashes of several trials are held."""
        return not self.finished and self.length > 1 and len(self._held) > 1

    def note(self, run: Suggestion, outcome: Outcome, seconds: float) -> None:
        """Count a run that has ended."""
        if outcome.kind in ("complete", "pruned"):
            with self._lock:
                self.finished += 1
            self._end()
        elif outcome.kind in ("failed", "crashed"):
            with self._lock:
                self.failed += 1
                self.last_error = outcome.text
                # Runs that were given back do not count, or a few bad configurations at the head
                # of the queue would stop one agent after another.
                if run.attempt == 1:
                    self._trials.add((run.outer, run.number))
                if outcome.kind == "crashed":
                    self._held.append(_Crash(run, outcome, seconds))

    def review(self, longest_running: float) -> None:
        """Renew the held leases, unless a program has by now run much longer than those did."""
        held = list(self._held)
        if held and longest_running > 2 * max(crash.seconds for crash in held) + 2:
            self._end()
            return
        for crash in held:
            self._server.report(crash.run, [{}])

    def _end(self) -> None:
        self._trials = set()
        self.blame_parameters()

    def blame_parameters(self) -> bool:
        """Report the held runs as failed; whether there were any."""
        held = self._take()
        for crash in held:
            self._server.report(crash.run, [crash.outcome.entry])
        return bool(held)

    def give_back(self) -> None:
        """Release the held runs, with their output."""
        for crash in self._take():
            self._server.report(crash.run, [{"log": crash.outcome.entry["log"], "release": True}])

    def _take(self) -> list[_Crash]:
        with self._lock:
            held, self._held = self._held, []
        return held
