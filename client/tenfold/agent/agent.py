"""`Agent`: slots that each take one run after another, until nothing is left."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from tenfold.agent.attempt import Attempt, Outcome, run_name
from tenfold.agent.command import Command, run_facts, variables
from tenfold.agent.failures import FailureStreak
from tenfold.agent.options import AgentOptions
from tenfold.agent.process import Launcher
from tenfold.agent.server import Server
from tenfold.agents import HEARTBEAT_SECONDS, AgentHeartbeat, AgentRun
from tenfold.client import Study
from tenfold.client.checkpoints import remove_losers, run_folder
from tenfold.client.retries import ServerError
from tenfold.errors import InvalidInput, TenfoldError, Unavailable
from tenfold.formatting import value_text
from tenfold.trials import Suggestion, Suggestions

log = logging.getLogger("tenfold.agent")

_RELEASE_SECONDS = 4.0
"""After the grace period, how long a stopping agent waits for the server."""


class Agent:
    """Runs a command for the runs of one ask/tell study.

    Args:
        environment: What each program inherits.
    """

    def __init__(self, study: Study, options: AgentOptions, environment: Mapping[str, str]) -> None:
        info = study.info()
        if info.kind != "ask_tell":
            raise InvalidInput(
                f"{study.name} is a cross-validated study, which `tenfold worker` runs. "
                "An agent needs a study with a `space`."
            )
        self._spec, self._options, self._environment = info.spec, options, environment
        self._command = Command(options.command, info.spec)
        if left_out := self._command.left_out():
            log.warning(
                "The command has no placeholder for %s. Unless the program reads "
                "TENFOLD_TRIAL_PARAMS, searching that changes nothing.",
                ", ".join(left_out),
            )
        objectives = list(info.spec.objectives or ())
        if options.value and (
            lacking := [n for n in objectives if n not in options.value.groupindex]
        ):
            raise InvalidInput(
                f"--value needs a group named for each objective, as in (?P<{lacking[0]}>\\S+)."
            )
        self._server = Server(study, options.lease_seconds, objectives)
        limit = options.failures_in_a_row
        self._streaks = {gpu: FailureStreak(self._server, limit) for gpu in options.gpus}
        self._lock = threading.RLock()  # a signal's handler may interrupt its holder
        self._attempts: set[Attempt] = set()
        self._busy_slots = 0
        self._closing = threading.Event()
        """Set once no more runs are to be taken."""
        self._give_up_at = math.inf
        self._error: BaseException | None = None
        self._seen: dict[str, datetime] = {}
        """Other agents' heartbeats, as they stood when this one ran out of work."""
        self._removed_after = 0
        """How many runs had ended here when checkpoints were last removed."""

    def stop(self, seconds: float = math.inf) -> None:
        """Take no more runs, and give back those that run. This is safe in a signal's handler.

        Programs get SIGTERM, and SIGKILL after `seconds` or the grace period.
        """
        with self._lock:
            limit = time.monotonic() + min(seconds, self._options.grace) + _RELEASE_SECONDS
            self._give_up_at = min(self._give_up_at, limit)
            self._closing.set()
            for attempt in self._attempts:
                attempt.interrupt(seconds)

    def run(self) -> None:
        """Work until nothing is left or `stop` is called.

        Raises:
            TenfoldError: Every run fails here, or the server is gone or refuses this agent.
        """
        ended = threading.Event()
        self._server.beat(self._heartbeat())
        with closing(Launcher(self._environment)) as launcher:
            slots = [self._thread(self._fill_slot, launcher, gpu) for gpu in self._options.gpus]
            chores = [self._thread(self._repeat, self._beat, ended)]
            if self._options.remove_checkpoints:
                chores.append(self._thread(self._repeat, self._remove_losers, ended))
            self._join(slots)
            ended.set()
            self._join(chores)
            self._join([self._thread(self._leave)])
        if self._error:
            raise self._error

    def _thread(self, work: Callable[..., None], *arguments: object) -> threading.Thread:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                self._error = self._error or error
                self.stop()

        thread = threading.Thread(target=guarded, name="tenfold-agent", daemon=True)
        thread.start()
        return thread

    def _join(self, threads: list[threading.Thread]) -> None:
        for thread in threads:
            while thread.is_alive() and time.monotonic() < self._give_up_at:
                thread.join(0.1)

    def _fill_slot(self, launcher: Launcher, gpu: str | None) -> None:
        streak = self._streaks[gpu]
        idle_since, explained = time.monotonic(), False
        while not (self._closing.is_set() or streak.broken):
            if streak.length >= streak.limit:
                if self._running_on(gpu):  # which may yet show that the machine works
                    self._closing.wait(0.1)
                else:
                    self._retire(gpu)
                continue
            with self._lock:
                self._busy_slots += 1
            try:
                reply = self._ask()
                for run in reply.trials:
                    self._work_on(run, launcher, gpu)
            finally:
                with self._lock:
                    self._busy_slots -= 1
                    alone = not self._busy_slots
            if reply.trials:
                idle_since, explained = time.monotonic(), False
            elif not (alone and self._settle(reply)):
                idle = time.monotonic() - idle_since
                if alone and idle > 5 and not explained and not self._closing.is_set():
                    log.info("No trial to run yet. %s", reply.reason or "")
                    explained = True
                self._closing.wait(min(2.0, max(0.02, idle / 4)))

    def _running_on(self, gpu: str | None) -> list[Attempt]:
        with self._lock:
            return [attempt for attempt in self._attempts if attempt.gpu == gpu]

    def _retire(self, gpu: str | None) -> None:
        streak = self._streaks[gpu]
        if gpu and not streak.broken:
            log.warning("Every run fails on GPU %s, so it gets no more.", gpu)
        streak.broken = True
        streak.give_back()

    def _ask(self) -> Suggestions:
        try:
            return self._server.ask()
        except Unavailable as error:
            if not self._attempts:
                raise
            return Suggestions(status="wait", reason=str(error))  # the other slots train on

    def _settle(self, reply: Suggestions) -> bool:
        """Act on a reply without a run, while no slot is busy; whether to ask again at once."""
        if at_fault := self._at_fault():
            for gpu in at_fault:
                self._retire(gpu)
            return True
        if sum(streak.blame_parameters() for streak in self._streaks.values()):
            return True
        if reply.status == "finished" or (reply.nothing_left and self._may_leave()):
            if not self._closing.is_set():
                log.info("Nothing is left for this agent. %s", reply.reason or "")
            self._closing.set()
        return False

    def _at_fault(self) -> list[str | None]:
        """The GPUs that look broken, when no run is left with which to make sure."""
        streaks = {gpu: streak for gpu, streak in self._streaks.items() if not streak.broken}
        failed = sum(streak.length for streak in self._streaks.values())
        if all(not each.finished and failed >= each.limit for each in self._streaks.values()):
            return list(streaks)
        suspects = [gpu for gpu, streak in streaks.items() if streak.is_suspect]
        return suspects if suspects and self._any_complete() else []

    def _any_complete(self) -> bool:
        return self._server.study.info().counts.complete > 0

    def _may_leave(self) -> bool:
        """Whether every other agent has shown that it lives, or has lost its leases by now.

        Otherwise an agent that replaces a killed one would exit before the lost run came back.
        """
        if self._options.wait:
            return False
        unproven = [
            agent
            for agent in self._server.other_agents()
            if self._seen.setdefault(agent.id, agent.last_heartbeat) == agent.last_heartbeat
            and agent.silent_seconds < agent.lease_seconds + 2 * HEARTBEAT_SECONDS
            and not agent.error
        ]
        return not unproven

    def _work_on(self, run: Suggestion, launcher: Launcher, gpu: str | None) -> None:
        self._seen = {}
        try:
            folder = run_folder(self._server.study.name, run, self._options.checkpoints)
            attempt = self._start(run, folder, launcher, gpu)
        except (OSError, TenfoldError):
            self._server.report(run, [{"release": True}])
            raise
        try:
            outcome = attempt.finish()
            seconds = time.monotonic() - attempt.began
            log.info("%s", _describe(run, outcome, seconds))
            self._streaks[gpu].note(run, outcome, seconds)
        except TenfoldError:
            attempt.abandon()
            raise
        finally:
            with self._lock:
                self._attempts.discard(attempt)
        if outcome.kind not in ("superseded", "released"):
            with suppress(OSError):  # unless the program has saved something
                folder.rmdir()
                if not self._spec.folds:  # another fold might be making its own
                    folder.parent.rmdir()

    def _start(self, run: Suggestion, folder: Path, launcher: Launcher, gpu: str | None) -> Attempt:
        facts = run_facts(self._spec, run, folder)
        environment = {**self._environment, **variables(facts)}
        environment |= {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}
        attempt = Attempt(self._server, self._options, run, folder, gpu)
        with self._lock:
            attempt.start(launcher, self._command.filled(run.params, facts), environment)
            self._attempts.add(attempt)
            if self._give_up_at < math.inf:
                attempt.interrupt(0)
        return attempt

    def _repeat(self, chore: Callable[[], None], ended: threading.Event) -> None:
        while not ended.wait(min(HEARTBEAT_SECONDS, self._options.lease_seconds / 4)):
            with suppress(Unavailable, ServerError):
                chore()

    def _beat(self) -> None:
        self._server.beat(self._heartbeat())
        for gpu, streak in self._streaks.items():
            ages = [time.monotonic() - attempt.began for attempt in self._running_on(gpu)]
            streak.review(max(ages, default=0.0))

    def _heartbeat(self, error: str | None = None) -> AgentHeartbeat:
        with self._lock:
            running = [
                AgentRun(
                    trial=each.run.number, fold=each.run.fold, outer=each.run.outer, gpu=each.gpu
                )
                for each in self._attempts
            ]
        return AgentHeartbeat(
            host=self._server.host,
            slots=len(self._options.gpus),
            lease_seconds=self._options.lease_seconds,
            running=running,
            finished=sum(streak.finished for streak in self._streaks.values()),
            failed=sum(streak.failed for streak in self._streaks.values()),
            error=error,
        )

    def _remove_losers(self) -> None:
        ended = sum(streak.finished + streak.failed for streak in self._streaks.values())
        if ended > self._removed_after:
            remove_losers(self._server.study, self._options.checkpoints)
            self._removed_after = ended

    def _leave(self) -> None:
        streaks, stopped = self._streaks.values(), self._give_up_at < math.inf
        for streak in streaks:
            streak.give_back()
        errors = [streak.last_error for streak in streaks if streak.failed]
        worked = any(streak.finished for streak in streaks)
        if all(streak.broken for streak in streaks):
            why = "Every run fails on this machine, so the agent has stopped. Those that crashed "
            why += "are back in the study's queue."
        elif errors and not (worked or stopped or self._any_complete()):
            why = "Every run failed. Once that is fixed, use `tenfold resume --retry-failed`."
        else:
            self._server.leave()
            if self._options.remove_checkpoints and not stopped:
                remove_losers(self._server.study, self._options.checkpoints)
            return
        self._error = TenfoldError(f"{why} The last failure:\n{errors[-1]}"[:5000])
        self._server.beat(self._heartbeat(str(self._error)))


def _describe(run: Suggestion, outcome: Outcome, seconds: float) -> str:
    params = ", ".join(f"{name}={value_text(value)}" for name, value in run.params.items())
    failed = "failed. " if outcome.kind in ("failed", "crashed") else ""
    headline = outcome.text.partition("\n")[0]
    return f"{run_name(run)} ({params[:200]}) after {seconds:.1f} s: {failed}{headline}"
