"""A task for an evaluator that does whatever each unit's `act` parameter says."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from tenfold.jobs import UnitResult

_kept = []


def hang():
    """Blocks in C code with the interpreter locked, where no Python signal handler can run."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    ctypes.PyDLL(None).sleep(3600)


def segfault():
    ctypes.string_at(0)


def hog():
    """Takes memory up to 2 GiB, and keeps it."""
    for _ in range(128):
        _kept.append(b"x" * 2**24)
    time.sleep(3600)


def leave_mark(job, *_):
    """An RQ callback that shows whether it was called."""
    Path(job.meta["at"], "callback").touch()


@dataclass
class ScriptedTask:
    """Neighbouring units with the same `shared` parameter are announced as one fit."""

    folder: Path
    fit_timeout: float = 600

    def run(self, evaluator, units, on_fit):
        for _, group in groupby(units, lambda unit: unit.params.get("shared", unit.key)):
            together = list(group)
            on_fit([unit.key for unit in together])
            for unit, answer in zip(together, map(self._act, together), strict=True):
                if unit.params["act"] != "forget":
                    yield UnitResult(key=unit.key, estimate={"pid": os.getpid(), "said": answer})

    def _act(self, unit):
        log = self.folder / f"{unit.key.trial}.log"
        with log.open("a") as file:
            file.write(f"{os.getpid()}\n")
        match unit.params["act"]:
            case "hang":
                hang()
            case "hang_with_helper":
                helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(3600)"])
                (self.folder / "helper").write_text(str(helper.pid))
                hang()
            case "segfault":
                segfault()
            case "hog":
                hog()
            case "keep":
                _kept.append(b"x" * unit.params["bytes"])
                time.sleep(1)
            case "exit":
                os._exit(3)
            case "raise":
                raise RuntimeError("out of order")
            case "killed":
                if len(log.read_text().split()) <= unit.params["times"]:
                    os.kill(os.getpid(), unit.params["signal"])
            case "sleep":
                time.sleep(unit.params["seconds"])
            case "environment":
                return dict(os.environ)
        return None
