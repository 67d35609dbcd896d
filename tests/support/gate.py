"""Counts the fits of a study across processes, and holds them until a test lets them through."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.servers import wait_for

_RECORD = 64


class Fit(NamedTuple):
    pid: int
    what: str
    """The candidate and its training rows."""


class Gate:
    """Open, until `allow` or `advance` is first called."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._log, self._allowance = folder / "fits", folder / "allowance"
        folder.mkdir(exist_ok=True)
        self._log.touch()

    def enter(self, what: str) -> None:
        """In a fit: signs in, and waits for its turn."""
        with self._log.open("ab", buffering=0) as log:
            log.write(f"{os.getpid()} {what}".ljust(_RECORD - 1).encode() + b"\n")
            number = log.tell() // _RECORD
        while self._allowance.exists() and number > int(self._allowance.read_text()):
            time.sleep(0.02)

    def fits(self) -> list[Fit]:
        """Every fit that has begun, in order."""
        lines = self._log.read_text().split("\n")[:-1]
        return [Fit(int(pid), what) for pid, what in map(str.split, lines)]

    def allow(self, fits: int) -> None:
        """Lets the first `fits` through, and holds the rest."""
        draft = self.folder / "draft"
        draft.write_text(str(fits))
        draft.replace(self._allowance)

    def open(self) -> None:
        self.allow(10**9)

    def advance(self, fits: int, held: int = 1) -> list[Fit]:
        """Lets more fits through, and returns when `held` others are in mid-fit."""
        allowed = len(self.fits()) + fits
        self.allow(allowed)
        wait_for(lambda: len(self.fits()) >= allowed + held, f"{held} fits after number {allowed}")
        return self.fits()[allowed:]
