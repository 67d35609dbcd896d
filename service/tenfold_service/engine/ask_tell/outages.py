"""Failures that hit every trial for a while, such as a missing mount or a broken machine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tenfold_service.engine.records import Trial

_LEAST_FAILURES = 4
_LEAST_FOR_A_WORKER = 3
_NUMBER = re.compile(r"[-+.\d]*\d")


@dataclass
class _Cause:
    """The trials that failed with one message, numbers aside."""

    numbers: set[int] = field(default_factory=set)
    spans: dict[str | None, range] = field(default_factory=dict)
    """From the first of them to the last, for each worker."""
    span: range | None = None

    def add(self, trial: Trial) -> None:
        self.numbers.add(trial.number)
        self.spans[trial.worker] = _widened(self.spans.get(trial.worker), trial.number)
        self.span = _widened(self.span, trial.number)

    def is_outage(self, trials: Sequence[Trial]) -> bool:
        if self.span is None or len(self.numbers) < _LEAST_FAILURES:
            return False
        on_few_workers = len(self.numbers) >= _LEAST_FOR_A_WORKER * len(self.spans)
        for trial in map(trials.__getitem__, self.span):
            in_between = not on_few_workers or trial.number in self.spans.get(trial.worker, ())
            if in_between and _ran(trial):
                return False
        return any(_ran(trials[n]) for n in range(len(trials) - 1, self.span.start, -1))


class Outages:
    """Tells which failures are no fault of their trials' parameters.

    A cause is an outage if at least four trials failed with it, and no trial between the first
    and the last of them ran well: in the whole search or, if it struck few workers, on those. A
    later trial must have run well, since a sampler that has walked into a region that fails looks
    the same until then. If the cause comes back among good trials, it is the parameters' after all.
    """

    def __init__(self) -> None:
        self.numbers: set[int] = set()
        """The trials that an outage failed, as of the last `update`."""
        self._causes: dict[str, _Cause] = {}
        self._cause_of: dict[int, str] = {}

    def record(self, trial: Trial) -> None:
        """Take in a new or changed trial."""
        if (known := self._cause_of.pop(trial.number, None)) is not None:
            self._causes[known].numbers.discard(trial.number)
            if not self._causes[known].numbers:
                del self._causes[known]
        if trial.state == "failed" and not trial.abandoned:
            self._cause_of[trial.number] = message = _NUMBER.sub("0", trial.reason or "")
            self._causes.setdefault(message, _Cause()).add(trial)

    def update(self, trials: Sequence[Trial]) -> set[int]:
        """Work `numbers` out again. It returns the trials for which the answer has changed."""
        outages = (cause.numbers for cause in self._causes.values() if cause.is_outage(trials))
        before, self.numbers = self.numbers, set().union(*outages)
        return before ^ self.numbers


def _ran(trial: Trial) -> bool:
    return trial.state in ("complete", "pruned")


def _widened(span: range | None, number: int) -> range:
    span = span or range(number, number + 1)
    return range(min(span.start, number), max(span.stop, number + 1))
