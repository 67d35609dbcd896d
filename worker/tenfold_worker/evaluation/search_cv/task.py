"""A local SearchCV's jobs, as they go down the private pipe to one of its own evaluators."""

import math
import os
import pickle
import sys
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import cloudpickle

from tenfold.errors import TenfoldError
from tenfold.jobs import Unit, UnitResult
from tenfold_ml.folds import FoldSet
from tenfold_worker.evaluation.meter import describe_error
from tenfold_worker.evaluation.search_cv.workload import SearchCVWorkload
from tenfold_worker.tasks import OnFit

if TYPE_CHECKING:
    from tenfold_worker.evaluation import Evaluator

_opened: dict[str, SearchCVWorkload] = {}
"""The workload of this evaluator process, which serves one search and then ends."""


class SearchCVPayload(NamedTuple):
    """What an evaluator process is sent once: the caller's import path, folder and objects."""

    path: list[str]
    folder: str
    objects: bytes
    """The SearchCVSetup, the Plan and the stored folds, pickled by cloudpickle."""


class LocalResult(UnitResult):
    """A result, with what the caller would have seen had the fit run in its own process."""

    warned: bytes = b""
    """The pickled (category, message) of each warning since the last result."""
    raised: bytes = b""
    """A pickled exception that ends the search."""


@dataclass(frozen=True)
class SearchCVTask:
    """Evaluates units. Without a `payload`, the evaluator must have had one before."""

    payload: SearchCVPayload | None
    fit_timeout: float = math.inf

    def run(self, evaluator: "Evaluator", units: list[Unit], on_fit: OnFit) -> Iterator[UnitResult]:
        waiting = dict.fromkeys(unit.key for unit in units)
        with warnings.catch_warnings(record=True, action="default") as caught:
            try:
                for result in evaluator.evaluate(self._workload(), units, on_fit):
                    del waiting[result.key]
                    warned = [(each.category, str(each.message)) for each in caught]
                    caught.clear()
                    yield LocalResult(
                        **dict(result), warned=_pickled(warned, []) if warned else b""
                    )
            except Exception as error:
                frames = "".join(traceback.format_tb(error.__traceback__))
                error.add_note(f"It was raised in one of the search's processes:\n{frames}")
                raised = _pickled(error, TenfoldError(describe_error(error)))
                yield from (LocalResult(key=key, raised=raised) for key in waiting)

    def _workload(self) -> SearchCVWorkload:
        if self.payload:
            sys.path[:] = self.payload.path
            os.chdir(self.payload.folder)
            setup, plan, folds = pickle.loads(self.payload.objects)
            _opened["search"] = SearchCVWorkload("search", setup, plan, FoldSet.from_bytes(folds))
        return _opened["search"]


def _pickled(value: Any, otherwise: Any) -> bytes:
    """`value` as a pickle, or `otherwise` if it cannot be pickled or cannot be read back."""
    try:
        pickle.loads(pickled := cloudpickle.dumps(value))
    except Exception:
        pickled = cloudpickle.dumps(otherwise)
    return cast(bytes, pickled)
