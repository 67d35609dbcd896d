"""A running program, as the agent sees it. `launcher.py` is the other side."""

import fcntl
import os
import selectors
import signal
import socket
import struct
import subprocess
import sys
import termios
import threading
import tty
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from tenfold.errors import TenfoldError

STOP_SECONDS = 5.0
"""The most that a pruned or overdue program gets between SIGTERM and SIGKILL."""
_ROWS_AND_COLUMNS = struct.pack("4H", 24, 160, 0, 0)


@dataclass(frozen=True)
class Ending:
    """How a program ended."""

    status: int | None = None
    """Its exit status, or minus the number of the signal that killed it. None if it was lost."""
    unstarted: str | None = None
    """Why it could not be started."""
    overdue: bool = False
    """It was stopped at its time limit."""
    preempted: bool = False
    """Something outside the agent sent SIGTERM to its guard, and so probably to it."""


class Launcher:
    """The process that starts programs. Closing it does not end them."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._socket, theirs = socket.socketpair()
        script = Path(__file__).with_name("launcher.py")
        with theirs:
            # In a session of its own, it is spared a signal to the agent's process group.
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", str(script)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            )

    def fork_guard(self, stdout: int, stderr: int) -> Connection:
        """Start a guard for a program with these outputs, and give the connection to it."""
        ours, theirs = Pipe()
        with theirs:
            try:
                socket.send_fds(self._socket, [b"."], [theirs.fileno(), stdout, stderr])
            except OSError:
                ours.close()
                raise TenfoldError("The agent's launcher was killed. Start it again.") from None
        return ours

    def close(self) -> None:
        """End the process."""
        self._socket.close()
        self._process.wait()


class Process:
    """One execution of a command, with all the processes that it starts.

    Its standard output is a terminal, to which programs in most languages write each line at once.
    Into a pipe, they would hold their reports back until it was too late to prune.
    """

    def __init__(
        self,
        launcher: Launcher,
        command: Sequence[str],
        environment: Mapping[str, str],
        timeout: float,
        grace: float,
    ) -> None:
        self._lock = threading.Lock()
        self._grace = grace
        terminal, stdout = os.openpty()
        pipe, stderr = os.pipe()
        self._outputs = (terminal, pipe)
        try:
            tty.setraw(stdout)
            fcntl.ioctl(stdout, termios.TIOCSWINSZ, _ROWS_AND_COLUMNS)
            self._guard = launcher.fork_guard(stdout, stderr)
        finally:
            os.close(stdout)
            os.close(stderr)
        self._send((list(command), dict(environment), timeout, min(grace, STOP_SECONDS)))

    def stop(self, seconds: float) -> None:
        """Send SIGTERM, and SIGKILL after `seconds` or the grace period. 0 kills at once."""
        self._send(min(seconds, self._grace))

    def _send(self, order: object) -> None:
        with self._lock, suppress(OSError):  # it has ended
            self._guard.send(order)

    def follow(self, take: Callable[[int, bytes], None]) -> Ending:
        """Pass output to `take`, with 0 for stdout and 1 for stderr, until every process ends."""
        group, ending = None, None
        try:
            with selectors.DefaultSelector() as sources:
                sources.register(self._guard, selectors.EVENT_READ)
                for stream, descriptor in enumerate(self._outputs):
                    sources.register(descriptor, selectors.EVENT_READ, stream)
                while sources.get_map() and (ready := sources.select(1 if ending else None)):
                    for source, _ in ready:
                        if source.data is not None:
                            if chunk := _read(source.fd):
                                take(source.data, chunk)
                                continue
                        elif isinstance(message := self._receive(group), int):
                            group = message
                            continue
                        else:
                            ending = message
                        sources.unregister(source.fileobj)
        finally:
            with self._lock:
                self._guard.close()
            for descriptor in self._outputs:
                os.close(descriptor)
        assert ending
        return ending

    def _receive(self, group: int | None) -> int | Ending:
        try:
            message = self._guard.recv()
        except (EOFError, OSError):  # the guard was killed
            if group:
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
            return Ending()
        return message if isinstance(message, int) else Ending(**message)


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 2**16)
    except OSError:  # a terminal's way to say that it has no writer left
        return b""
