"""The training and test rows of an ask/tell run, from its `fold` and `outer`.

Rows are shuffled by a hash, and no library is used, so every machine gives the same split.
"""

import hashlib
import os
import struct
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from tenfold.errors import InvalidInput

T = TypeVar("T")
Column = Iterable[Any] | None
"""A value for each row: a list, an array, a tensor or a column of a data frame."""

_HOLDOUT_FOLDS = 5
"""A study without `folds` tests on one of this many parts."""
RUN_PREFIX = "TENFOLD_TRIAL_"
"""Starts the name of each environment variable that tells a program about its run."""


class Split(NamedTuple):
    """The positions, from 0 and rising, of the rows to train on and of those to score on."""

    train: list[int]
    test: list[int]


@dataclass(frozen=True)
class RunPosition:
    """Where a run stands among the folds of its study."""

    fold: int | None = None
    outer: int | None = None
    purpose: str = "search"
    folds: int | None = None
    outer_folds: int | None = None
    split_seed: int = 0
    """The study's seed. Unlike a run's own, all trials share it, so they meet on the same folds."""

    @classmethod
    def from_environment(cls, variables: Mapping[str, str]) -> "RunPosition":
        """The position that an agent wrote. With no variables, that of a single holdout."""
        given: dict[str, Any] = {}
        for key in cls.__dataclass_fields__:
            if text := variables.get(name := RUN_PREFIX + key.upper()):
                if key != "purpose" and not text.isdecimal():
                    raise InvalidInput(f"{name}: expected a whole number, got {text!r}")
                given[key] = text if key == "purpose" else int(text)
        return cls(**given)

    def split(
        self,
        rows: Any,
        stratify: Column = None,
        groups: Column = None,
        time: Column = None,
        gap: int = 0,
    ) -> Split:
        """This run's rows. `Trial.split` describes the arguments."""
        count = _count(rows)
        splitter = _splitter(count, stratify, groups, time, gap)
        available = list(range(count))
        if self.outer is not None:
            if not self.outer_folds:
                raise InvalidInput(f"{RUN_PREFIX}OUTER needs {RUN_PREFIX}OUTER_FOLDS")
            outer = splitter.split(available, self.outer_folds, self.outer, f"{self.split_seed}")
            if self.purpose == "outer":
                return outer
            available = outer.train
        # Confirming runs go on from the last fold, and so fall into further repeats.
        repeat, fold = divmod(self.fold or 0, self.folds or 1)
        folds, fold = (self.folds, fold) if self.folds else (_HOLDOUT_FOLDS, _HOLDOUT_FOLDS - 1)
        return splitter.split(available, folds, fold, f"{self.split_seed} {self.outer}", repeat)


def split(
    rows: Any, *, stratify: Column = None, groups: Column = None, time: Column = None, gap: int = 0
) -> Split:
    """Give the training and test rows of the run that `tenfold agent` started this program for.

    The arguments are those of `Trial.split`. Without an agent, it holds out a fifth of the rows.

    Example:
        >>> import tenfold
        >>> train, test = tenfold.split(20, stratify=["cat"] * 15 + ["dog"] * 5)
        >>> len(train), len(test), sum(row >= 15 for row in test)
        (16, 4, 1)
    """
    return RunPosition.from_environment(os.environ).split(rows, stratify, groups, time, gap)


@dataclass(frozen=True)
class _Shuffled:
    """Splits at random, keeping each group whole and each class's share in every fold."""

    classes: Sequence[Hashable] | None
    groups: Sequence[Hashable] | None

    def split(self, rows: list[int], folds: int, fold: int, seed: str, repeat: int = 0) -> Split:
        seed = f"{seed} {repeat}"
        if self.groups is None:
            _require(len(rows), folds, "rows")
            by_class = _gathered(_shuffled(rows, seed), self.classes)
            test = {*[row for members in by_class for row in members][fold::folds]}
        else:
            groups = _gathered(rows, self.groups)
            _require(len(groups), folds, "groups")
            test = set(self._balanced(_shuffled(groups, seed), folds)[fold])
        return Split([row for row in rows if row not in test], sorted(test))

    def _balanced(self, groups: list[list[int]], folds: int) -> list[list[int]]:
        """Each fold's rows. A group goes to the fold that has least of the group's classes."""
        classes = [Counter(self.classes and self.classes[row] for row in rows) for rows in groups]
        totals = Counter(self.classes and self.classes[row] for rows in groups for row in rows)
        # Only groups that could unbalance a fold go first: sorting all would undo the shuffle.
        large = totals.total() // (2 * folds)
        order = sorted(zip(groups, classes, strict=True), key=lambda g: -max(len(g[0]), large))
        dealt: list[tuple[list[int], Counter[Hashable]]] = [([], Counter()) for _ in range(folds)]
        for rows, counts in order:
            loads = [
                (sum((held[c] * n << 80) // totals[c] ** 2 for c, n in counts.items()), len(taken))
                for taken, held in dealt
            ]
            taken, held = dealt[loads.index(min(loads))]
            taken += rows
            held.update(counts)
        return [taken for taken, _ in dealt]


@dataclass(frozen=True)
class _Forward:
    """Splits so that every training row is earlier than every test row."""

    times: Sequence[int]
    """Each row's rank among the distinct times."""
    gap: int

    def split(self, rows: list[int], folds: int, fold: int, seed: str, repeat: int = 0) -> Split:
        count = max((self.times[row] + 1 for row in rows), default=0)
        _require(count, folds + 1 + self.gap, "distinct times")
        width = (count - self.gap) // (folds + 1)
        start = count - (folds - fold) * width
        if repeat and width > 1:  # time cannot be shuffled, so a repeat moves the boundaries
            shifts = _shuffled(range(1, width // 2 + 1), seed)
            start -= shifts[(repeat - 1) % len(shifts)]
        return Split(
            [row for row in rows if self.times[row] < start - self.gap],
            [row for row in rows if start <= self.times[row] < start + width],
        )


def _splitter(
    count: int, stratify: Column, groups: Column, time: Column, gap: int
) -> _Shuffled | _Forward:
    if not isinstance(gap, int) or gap < 0 or (gap and time is None):
        raise InvalidInput(f"gap: expected a whole number from 0, with `time`; got {gap!r}")
    if time is None:
        return _Shuffled(
            None if stratify is None else _values("stratify", stratify, count),
            None if groups is None else _values("groups", groups, count),
        )
    if stratify is not None or groups is not None:
        raise InvalidInput(
            "time: rows are split by their time alone; leave out stratify and groups"
        )
    times = _values("time", time, count)
    try:
        moments = {time: _moment(time) for time in set(times)}
        ranks = {moment: rank for rank, moment in enumerate(sorted(set(moments.values())))}
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"time: expected numbers, dates or ISO 8601 text ({error})") from None
    return _Forward([ranks[moments[time]] for time in times], gap)


def _moment(time: Any) -> Any:
    return datetime.fromisoformat(time.replace("Z", "+00:00")) if isinstance(time, str) else time


def _count(rows: Any) -> int:
    try:
        shape = getattr(rows, "shape", None)  # a sparse matrix has no `len`
        count = shape[0] if shape else rows.__index__() if hasattr(rows, "__index__") else len(rows)
    except TypeError:
        count = None
    if count is None or isinstance(rows, str | Mapping):
        raise InvalidInput(f"rows: expected the data or its number of rows, got {rows!r:.80}")
    return int(count)


def _values(name: str, column: Any, count: int) -> list[Hashable]:
    """A column as plain values, of which none is missing."""
    if (
        isinstance(column, str)
        or not isinstance(column, Iterable)
        or getattr(column, "ndim", 1) > 1
    ):
        raise InvalidInput(f"{name}: expected one value for each row, as in {name}=table['column']")
    values = column.tolist() if hasattr(column, "tolist") else list(column)
    if len(values) != count:
        raise InvalidInput(f"{name}: there are {len(values):,} values for {count:,} rows")
    # A tensor is hashed by identity, so a list of them would make every row its own group.
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    for row, value in enumerate(values):
        if not isinstance(value, Hashable):
            raise InvalidInput(f"{name}: row {row} has {value!r:.80}, and not a single value")
        if value is None or (value == value) is not True:  # NaN, NaT and pandas' NA
            raise InvalidInput(f"{name}: row {row} has no value. Fill it in, or drop the row")
    return values


def _require(count: int, least: int, what: str) -> None:
    if count < least:
        raise InvalidInput(
            f"This split needs at least {least} {what}, and has {count}. Use fewer folds."
        )


def _shuffled(items: Sequence[T], seed: str) -> list[T]:
    digest = hashlib.shake_128(seed.encode()).digest(8 * len(items))
    keys = struct.unpack(f"<{len(items)}Q", digest)
    return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__)]


def _gathered(rows: list[int], labels: Sequence[Hashable] | None) -> list[list[int]]:
    """The rows of each label, in order of first appearance."""
    gathered = defaultdict(list)
    for row in rows:
        gathered[labels and labels[row]].append(row)
    return list(gathered.values())
