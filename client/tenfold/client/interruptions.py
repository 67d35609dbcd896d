"""Stopping an objective from outside: on SIGTERM, and when its attempt has lost the run."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tenfold.client.trial import Pruned, Trial

_EXIT_CODE = 128 + signal.SIGTERM
_ANSWER_SECONDS = 1.0
"""A main thread that has not taken SIGTERM after this long is inside compiled code."""

_installed = ExitStack()


class Interruptions:
    """Signal handlers for one call of `Study.optimize`, and the trial that they act on."""

    def __init__(self) -> None:
        self.trial: Trial | None = None
        """The trial whose objective is running."""
        self._terminated = threading.Event()
        self._active = False

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Handle signals in this block, unless the program does, or this is not its main thread."""
        if (
            os.name != "posix"
            or threading.current_thread() is not threading.main_thread()
            or signal.getsignal(signal.SIGURG) != signal.SIG_DFL
        ):
            yield
            return
        with _installed:
            # SIGURG does nothing by default, so one that comes too late is harmless.
            signal.signal(signal.SIGURG, self._stop_objective)
            _installed.callback(signal.signal, signal.SIGURG, signal.SIG_DFL)
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
                self._handle_sigterm()
            self._active = True
            yield

    def lost(self) -> None:
        """Called from any thread: end the objective, whose trial was taken from this attempt."""
        if self._active:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)

    def exit_if_terminated(self) -> None:
        """Raise SystemExit if SIGTERM has come, even if the objective caught the first one."""
        if self._terminated.is_set():
            raise SystemExit(_EXIT_CODE)

    def _stop_objective(self, *_: object) -> None:
        if self.trial and self.trial.ended:
            self.trial._cut_short = True
            raise Pruned(self.trial.reason)

    def _terminate(self, *_: object) -> None:
        if not self._terminated.is_set():  # a second one must not cut the release short
            self._terminated.set()
            self.exit_if_terminated()

    def _handle_sigterm(self) -> None:
        signal.signal(signal.SIGTERM, self._terminate)
        _installed.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        reader, writer = socket.socketpair()
        _installed.enter_context(writer).setblocking(False)
        if (earlier := signal.set_wakeup_fd(writer.fileno())) != -1:
            signal.set_wakeup_fd(earlier)  # an event loop needs it
        _installed.callback(signal.set_wakeup_fd, earlier)
        threading.Thread(target=self._watch, args=[reader], name="sigterm", daemon=True).start()

    def _watch(self, signals: socket.socket) -> None:
        """Release and exit for a main thread that cannot: Python runs no handler during a fit."""
        with signals:
            while numbers := signals.recv(64):
                ours = signal.getsignal(signal.SIGTERM) == self._terminate
                if (
                    ours
                    and signal.SIGTERM in numbers
                    and not self._terminated.wait(_ANSWER_SECONDS)
                ):
                    if trial := self.trial:
                        trial.release()
                    os._exit(_EXIT_CODE)


if hasattr(os, "register_at_fork"):  # a data loader's workers must die on SIGTERM as usual
    os.register_at_fork(after_in_child=_installed.close)
