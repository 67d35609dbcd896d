"""Renews the leases of trials that the user's code still holds."""

import logging
import os
import threading
from collections import defaultdict
from weakref import WeakSet

from tenfold import limits
from tenfold.client.transport import Transport
from tenfold.client.trial import Trial, run_naming
from tenfold.errors import Conflict, InvalidInput, NotFound, TenfoldError
from tenfold.trials import OPEN_STATES, Verdicts

log = logging.getLogger("tenfold.client")

_RENEWALS_IN_A_LEASE = 4


class LeaseRenewer:
    """Renews trials' leases from a background thread, which runs only while there are trials.

    A trial that is garbage-collected is no longer renewed.
    """

    def __init__(self, transport: Transport, seconds: float) -> None:
        self.seconds = seconds
        self._transport = transport
        self._start_afresh()
        _ALL.add(self)

    def __reduce__(self) -> tuple[object, ...]:
        return LeaseRenewer, (self._transport, self.seconds)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._held: WeakSet[Trial] = WeakSet()
        self._running = False

    def hold(self, trial: Trial) -> None:
        """Renew a trial's lease from now on."""
        with self._lock:
            self._held.add(trial)
            if not self._running:
                threading.Thread(target=self._run, name="tenfold-leases", daemon=True).start()
                self._running = True

    def drop(self, trial: Trial) -> None:
        """Stop renewing a trial's lease."""
        with self._lock:
            self._held.discard(trial)

    def held(self, study_id: int) -> list[Trial]:
        """A study's trials whose leases are being renewed."""
        with self._lock:
            return [trial for trial in self._held if trial.study_id == study_id]

    def close(self) -> None:
        """Stop renewing any."""
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(self.seconds / _RENEWALS_IN_A_LEASE) and self._renew_all():
            pass

    def _renew_all(self) -> bool:
        by_study: dict[tuple[str, int], list[Trial]] = defaultdict(list)
        with self._lock:
            for trial in self._held:
                by_study[trial.study, trial.study_id].append(trial)
            self._running = bool(by_study)
        for (study, _), trials in by_study.items():
            for start in range(0, len(trials), limits.BATCH):
                self._renew(study, trials[start : start + limits.BATCH])
        return bool(by_study)

    def _renew(self, study: str, trials: list[Trial]) -> None:
        body = {"results": [run_naming(trial._given) for trial in trials]}
        try:
            reply = self._transport.send(Verdicts, "POST", trials[0]._path, body)
        except (NotFound, Conflict, InvalidInput):  # the study was deleted, or restored
            if len(trials) == 1:
                self.drop(trials[0])
                return
            for trial in trials:  # a backup may have had some of them
                self._renew(study, [trial])
        except TenfoldError as error:
            if not self._closed.is_set():
                log.warning("Could not renew leases: %s", error, extra={"study": study})
        else:
            for trial, verdict in zip(trials, reply.results, strict=True):
                if verdict.state not in OPEN_STATES:
                    trial._note_renewal(verdict)


_ALL: WeakSet[LeaseRenewer] = WeakSet()


def _after_fork() -> None:
    # A child that renewed its parent's leases would keep them alive after the parent's death.
    for leases in _ALL:
        leases._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
