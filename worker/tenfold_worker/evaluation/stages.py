"""A fold's rows as they pass through a pipeline's prefix, and the cache that keeps them."""

import copy
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache
from scipy import sparse
from sklearn import get_config

from tenfold_worker.evaluation.candidates import Candidate
from tenfold_worker.evaluation.workload import Rows, Workload
from tenfold_worker.sharing.base import Estimator, Matrix

_ENTRY_BYTES = 4096
"""A generous allowance for an entry's key and wrappers, which bounds the number of entries."""
_FIRST_BYTES = 2**28
_COPIES = 64
"""Of a table: a nested study has 30 splits, each with its raw rows and their prepared form."""

T = TypeVar("T")


class Cache:
    """The most recently used values that fit under a cap on their bytes.

    The cap starts low and grows with the largest table. A prefix with a continuous parameter is
    seldom asked for twice, and would otherwise fill any cap, however small the table.
    """

    def __init__(self, most_bytes: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(
            most_bytes, getsizeof=lambda entry: entry[1]
        )
        self._cap = min(most_bytes, _FIRST_BYTES)

    def make_room_for(self, table_bytes: int) -> None:
        """Raise the cap to suit a table of this size."""
        wanted = _FIRST_BYTES + _COPIES * table_bytes
        self._cap = max(self._cap, min(wanted, int(self._entries.maxsize)))

    def get(self, key: Hashable, make: Callable[[], T], size: Callable[[T], int]) -> T:
        """The value under `key`, made if need be, and kept unless it is too large."""
        if (entry := self._entries.get(key)) is None:
            made = make()
            entry = made, size(made) + _ENTRY_BYTES
            if entry[1] <= self._cap:
                self._entries[key] = entry
                while self._entries.currsize > self._cap:
                    self._entries.popitem()
        value: T = entry[0]
        return value


def _is_sparse(values: Matrix) -> bool:
    return sparse.issparse(values)


def size_of(values: Matrix) -> int:
    """The bytes that rows of features keep alive."""
    if isinstance(values, pd.DataFrame | pd.Series):
        return int(np.sum(values.memory_usage(deep=True)))
    if _is_sparse(values):
        return int(values.nnz * (values.dtype.itemsize + 16) + 8 * values.shape[0])
    if isinstance(values, np.ndarray) and values.dtype != object:
        return max(values.nbytes, getattr(values.base, "nbytes", 0))
    items = values.ravel() if isinstance(values, np.ndarray) else values
    return sum(8 + sys.getsizeof(item) for item in items)


def private(values: Matrix) -> Matrix:
    """A copy, in the same memory order, for an estimator that may write to its input.

    A read-only flag would not do: some estimators refuse such arrays, and some reset the flag.
    """
    return values.copy(order="K") if isinstance(values, np.ndarray) else copy.deepcopy(values)


@dataclass(frozen=True)
class Stage:
    """The output of a fitted prefix. Nothing may write to it."""

    train: Matrix
    """From `fit_transform`, which need not equal `transform` on the same rows."""
    scored: tuple[Matrix, ...]
    key: Hashable

    def size(self) -> int:
        """Its bytes."""
        return sum(map(size_of, (self.train, *self.scored)))


@dataclass(frozen=True)
class Split:
    """The rows to fit on, and one or more sets of rows to score."""

    workload: Workload
    cache: Cache
    key: Hashable
    """Tells it from every other split of this workload."""
    train: Rows
    scored: tuple[Rows, ...]

    def stage(self, candidate: Candidate, before_fit: Callable[[], None]) -> Stage:
        """What the candidate's final step is given. Only steps not in the cache are fitted."""
        return self._after(len(candidate.prefix), candidate, before_fit)

    def _after(self, steps: int, candidate: Candidate, before_fit: Callable[[], None]) -> Stage:
        as_array = candidate.takes_array and self._is_plain_numbers
        key = self.workload.key, self.key, as_array, candidate.prefix_key[:steps]

        def make() -> Stage:
            if not steps:
                train, *scored = self._raw(as_array)
            else:
                stage = self._after(steps - 1, candidate, before_fit)
                before_fit()
                train, *scored = self._through(copy.deepcopy(candidate.prefix[steps - 1]), stage)
            return Stage(train, tuple(scored), key)

        return self.cache.get(key, make, Stage.size)

    @cached_property
    def _is_plain_numbers(self) -> bool:
        X = self.workload.problem.X
        return (
            isinstance(X, pd.DataFrame)
            and get_config()["transform_output"] == "default"
            and set(X.dtypes) <= {np.dtype(np.float64), np.dtype(np.int64)}
        )

    def _raw(self, as_array: bool) -> list[Matrix]:
        # Sliced first, so that the array has the memory order that scikit-learn would give it.
        parts = (self.workload.features(rows, self.train) for rows in (self.train, *self.scored))
        return [part.to_numpy() if as_array else part for part in parts]

    def _through(self, step: Estimator, stage: Stage) -> list[Matrix]:
        train = self.workload.fit_transform(step, private(stage.train), self.train)
        return [train, *(step.transform(private(X)) for X in stage.scored)]
