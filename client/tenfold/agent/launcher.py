"""The process that starts an agent's programs, and ends whatever they leave behind.

It is a script that needs only the standard library, so that it starts and forks quickly. For each
program, the agent sends three descriptors on standard input: a connection, and the program's two
outputs. A forked *guard* then runs the program. The guard outlives an agent that is killed, sees
the connection close, and kills the program with all its descendants.
"""

import ctypes
import math
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

_LEFTOVER_SECONDS = 2.0
"""How long the processes that outlive a program get to exit, after SIGTERM."""
_UNKILLABLE_SECONDS = 10.0
"""A process that is stuck in a driver, or is another user's, is waited for this long."""
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_libc = ctypes.CDLL(None)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _libc.prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _descendants() -> list[int]:
    """The ids of all processes below this one. Only Linux lists them."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            parent = int((stat / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.name))
    found = [os.getpid()]
    for process in found:
        found += children.pop(process, [])
    return found[1:]


class Guard:
    """Runs one program until it and all its descendants have ended.

    It gets the order to start, and then any number of orders to stop, each of which is the seconds
    between SIGTERM and SIGKILL. It replies with the program's id, and then with how it ended.
    """

    def __init__(self, agent: Connection) -> None:
        self._agent = agent
        self._ending: dict[str, Any] = {}
        self._group = 0
        self._kill_at = math.inf
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        # A scheduler may signal every process of a job, and this one before the agent.
        signal.signal(signal.SIGTERM, lambda *_: self._ending.update(preempted=True))
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans become its children, even after `setsid`

    def run(self, stdout: int, stderr: int) -> None:
        """Start the program, watch it, and tell the agent how it ended."""
        command, environment, timeout, grace = self._agent.recv()
        try:
            program = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        except (OSError, ValueError) as error:
            self._tell({"unstarted": getattr(error, "strerror", None) or str(error)})
            return
        self._group = program.pid
        self._tell(program.pid)
        self._watch(time.monotonic() + timeout, grace)
        self._tell(self._ending)

    def _tell(self, message: object) -> None:
        with suppress(OSError):
            self._agent.send(message)

    def _watch(self, deadline: float, grace: float) -> None:
        sources: list[Any] = [self._signals, self._agent]
        while self._any_left() and (now := time.monotonic()) < self._kill_at + _UNKILLABLE_SECONDS:
            stopping = self._kill_at < math.inf
            if now >= self._kill_at:
                self._signal_all(signal.SIGKILL)
            elif not stopping and "status" in self._ending:
                self._stop(_LEFTOVER_SECONDS)
            elif not stopping and now >= deadline:
                self._ending["overdue"] = True
                self._stop(grace)
            ready = wait(sources, 0.05 if self._kill_at < math.inf else min(deadline - now, 60))
            if self._signals in ready:
                os.read(self._signals, 4096)
            if self._agent in ready:
                try:
                    self._stop(self._agent.recv())
                except (EOFError, OSError):
                    sources.remove(self._agent)
                    self._stop(0)

    def _stop(self, grace: float) -> None:
        if grace and self._kill_at == math.inf:
            self._signal_all(signal.SIGTERM)
        self._kill_at = min(self._kill_at, time.monotonic() + grace)

    def _any_left(self) -> bool:
        """Collect the children that have ended; whether any descendant remains."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._group:
                    self._ending["status"] = os.waitstatus_to_exitcode(ended[1])
            return True
        with suppress(OSError):  # outside Linux, orphans are not its children
            os.killpg(self._group, 0)
            return True
        return False

    def _signal_all(self, number: int) -> None:
        others = _descendants()
        with suppress(OSError):
            os.killpg(self._group, number)
        for process in others:
            with suppress(OSError):
                if os.getpgid(process) != self._group:
                    os.kill(process, number)


def _collect_guards(*_: object) -> None:
    """Wait for the guards that have ended, so that `time` counts their programs' CPU."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main() -> None:
    """Fork a guard for each program, until the agent closes standard input."""
    signal.signal(signal.SIGCHLD, _collect_guards)
    signal.signal(signal.SIGTERM, lambda *_: None)
    agent = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(agent, 1, 3)[1]:
        if os.fork() == 0:
            try:
                Guard(Connection(descriptors[0])).run(*descriptors[1:])
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    main()
