"""Counts the fits and seconds of a job's units, and words their errors."""

import time
import traceback
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tenfold import limits
from tenfold.jobs import Unit, UnitKey, UnitResult
from tenfold_ml.pipelines import Unbuildable
from tenfold_worker.tasks import OnFit

_ERROR_CHARACTERS = min(2_000, limits.TEXT_CHARACTERS)
_TRACEBACK_CHARACTERS = 4_000
_PACKAGE = str(Path(__file__).parents[1])


class CostMeter:
    """Announces fits, counts them, and writes results that carry their share of the cost."""

    def __init__(self, on_fit: OnFit) -> None:
        self._on_fit = on_fit
        self._fits: Counter[UnitKey] = Counter()
        self._clock = time.perf_counter()

    def begin(self, units: Sequence[Unit], fits: int = 1) -> None:
        """Announce work on which these units depend. Its fits count for the first of them."""
        self._fits[units[0].key] += fits
        self._on_fit([unit.key for unit in units])

    def result(self, unit: Unit, **fields: Any) -> UnitResult:
        """A unit's result. Its seconds are those since the last, so that they sum to the job's."""
        before, self._clock = self._clock, time.perf_counter()
        return UnitResult(
            key=unit.key, fits=self._fits[unit.key], seconds=self._clock - before, **fields
        )

    def failure(self, unit: Unit, error: Exception, fatal: bool = False) -> UnitResult:
        """The result of a unit that raised `error`. One that cannot be built is always fatal."""
        fatal = fatal or isinstance(error, Unbuildable)
        return self.result(unit, error=describe_error(error), fatal=fatal)


def describe_error(error: Exception) -> str:
    """An error as `Type: message`, short enough and safe to store."""
    return _storable(f"{type(error).__name__}: {error}".strip().removesuffix(":"))


def describe_frames(error: Exception) -> str:
    """An error's traceback, without the evaluator's own frames and without the message."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(_PACKAGE)]
    lines = "".join(traceback.format_list(theirs))
    # The innermost frames say most, so a long traceback loses its start.
    while len(lines) > _TRACEBACK_CHARACTERS:
        lines = lines.partition("\n")[2]
    return _storable(lines, _TRACEBACK_CHARACTERS)


def _storable(text: str, most: int = _ERROR_CHARACTERS) -> str:
    """Text cut to `most` characters, and free of what JSON or a database would refuse."""
    text = text[: most + 1].replace("\0", " ").encode(errors="replace").decode()
    return text if len(text) <= most else text[: most - 1] + "…"
