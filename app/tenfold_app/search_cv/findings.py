"""What a search's study has found, wherever it ran."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tenfold.errors import InvalidInput
from tenfold.result import Estimate
from tenfold.searches import Marks
from tenfold.wire import Params


class Deferred:
    """An estimate that is worked out when it is first asked for, or pickled.

    A search inside a cross-validation is thereby spared a bootstrap that nobody reads.
    """

    def __init__(self, source: Callable[[], Estimate] | Estimate | None) -> None:
        self._source = source

    def get(self) -> Estimate | None:
        """None if the folds are too few, or no candidate has a score."""
        if callable(work_out := self._source):
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._source = work_out()
            except InvalidInput:
                self._source = None
        assert not callable(self._source)
        return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self.get(),)


@dataclass(frozen=True)
class Findings:
    """Of the final search."""

    trials: list[Params]
    marks: dict[tuple[int, int], Marks]
    """By trial and fold. A pruned trial has only its first folds."""
    estimate: Deferred
    study: str | None = None
    """Its name on a cluster."""


def marks_of(details: Marks | dict[str, Any] | None, error: str | None) -> Marks:
    """A unit has no details if its fit crashed or was killed."""
    return Marks(fit_error=error) if details is None else Marks.model_validate(details)
