"""The accounts of one job: whom each fit is for, and what each result cost."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from tenfold import limits
from tenfold.jobs import Unit, UnitKey, UnitResult
from tenfold_ml.pipelines import Unbuildable

OnFit = Callable[[list[UnitKey]], None]

_ERROR_CHARACTERS = min(2_000, limits.TEXT_CHARACTERS)


class Ledger:
    """Announces fits, counts them, and writes results that carry their share of the cost."""

    def __init__(self, on_fit: OnFit) -> None:
        self._on_fit = on_fit
        self._fits: Counter[UnitKey] = Counter()
        self._billed = time.perf_counter()

    def begin(self, units: Sequence[Unit], fits: int = 1) -> None:
        """Work on which these units depend is about to start. Its fits count for the first."""
        self._fits[units[0].key] += fits
        self._on_fit([unit.key for unit in units])

    def result(self, unit: Unit, **fields: Any) -> UnitResult:
        """It carries the time since the result before, so that a job's results sum to its time."""
        billed, self._billed = self._billed, time.perf_counter()
        return UnitResult(
            key=unit.key, fits=self._fits[unit.key], seconds=self._billed - billed, **fields
        )

    def failure(self, unit: Unit, error: Exception) -> UnitResult:
        """The result of a unit that raised `error`."""
        return self.result(unit, error=describe(error), fatal=isinstance(error, Unbuildable))


def describe(error: Exception) -> str:
    """`Type: message`, bounded, and free of what JSON or a database would refuse."""
    text = f"{type(error).__name__}: {error}".strip().removesuffix(":")
    text = text[: _ERROR_CHARACTERS + 1].replace("\0", " ").encode(errors="replace").decode()
    return text if len(text) <= _ERROR_CHARACTERS else text[: _ERROR_CHARACTERS - 1] + "…"


def finite(scores: dict[str, float]) -> dict[str, float]:
    """The scores that have a finite value."""
    return {name: float(score) for name, score in scores.items() if math.isfinite(score)}
