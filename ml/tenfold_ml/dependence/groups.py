"""Finding a column that marks repeated rows of one subject, such as a patient or a machine.

A category, such as a region, also repeats and also bears on the target. A subject differs in that
it has such a name, or few rows that were collected together, or other columns that describe it.

A sign is strong, and stops a study, by the column's name:

- A subject's (`patient`, `user_id`): the target or another column is alike within its groups.
- Another id's (`lot_id`): it fixes the target. Or the target is alike within its groups, and
  there are many small ones or other columns describe them.
- A category's (`region`): it has many small groups that two other columns describe, and it nearly
  fixes the target.
- Any other: the target is alike within groups (intraclass correlation of 0.3 or more), and these
  look like subjects: many, small and collected together, or described by other columns.

With 4 to 9 values, or a category's name, it is also strong if the target never varies within a
group, and the groups are of equal size or are described by other columns. Many small groups are
20 or more, of at most 30 rows on average.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tenfold_ml.dependence.evidence import (
    Dependence,
    LabelledRows,
    correlation,
    group_means,
    holds_labels,
)
from tenfold_ml.dependence.names import Meaning, meaning_of
from tenfold_ml.folds import Rows
from tenfold_ml.tables import column_type

_MIN_GROUPS = 4
_FEW_GROUPS = 10
"""With fewer, a column that is not named like a subject is nearly always a category."""
_MANY_GROUPS = 20
_SMALL_GROUP = 30
"""Rows in an average group, up to which a model can learn each group by heart."""
_CHANCE = 1e-4
_CHANCE_IF_NAMED = 5e-3
_MAX_CANDIDATES = 40
_CANDIDATE_CELLS = 5_000_000
_COMPARED_COLUMNS = 60
_COMPARED_PAIRS = 500
_RELATED = "marks sets of related rows with a similar target"
_FIXES = "fixes the target: rows with the same value agree on it"
_PRIORITY: list[Meaning] = ["subject", "identifier", "unknown", "category", "time"]


def find_groups(table: LabelledRows) -> Dependence | None:
    """The column that is likeliest to mark subjects, if there is one."""
    best: tuple[tuple[bool, int, bool, int], Dependence] | None = None
    for name in _candidates(table):
        grouping = _Grouping(table, name)
        if sign := _judge(grouping):
            named = -_PRIORITY.index(grouping.meaning)
            rank = (sign.strong, named, grouping.is_text, grouping.count)
            if best is None or rank > best[0]:
                best = rank, sign
    return best[1] if best else None


def _candidates(table: LabelledRows) -> list[str]:
    """Columns of labels with enough distinct values, the most promising first."""

    def priority(name: str) -> tuple[int, bool, bool]:
        is_number = column_type(table.sample[name]) == "number"
        return min(_PRIORITY.index(meaning_of(name)), 2), name in table.features, is_number

    most = int(np.clip(_CANDIDATE_CELLS // table.size, 5, _MAX_CANDIDATES))
    # In a wide table, an id stands at one end.
    ends = table.names[: most // 4] + table.names[-(most // 4) :]
    likely: list[str] = []
    few: list[str] = []
    for name in sorted(dict.fromkeys(ends + table.names), key=priority):
        column, meaning = table.sample[name], meaning_of(name)
        is_taken = name in (table.roles.groups, table.roles.time)
        if is_taken or meaning == "time" or not holds_labels(column):
            continue
        distinct = column.nunique()
        if distinct >= _MIN_GROUPS and (distinct < len(column) or len(column) < table.size):
            (likely if distinct >= _FEW_GROUPS or meaning == "subject" else few).append(name)
        if len(likely) == most:
            break
    return (likely + few)[:most]


def _judge(grouping: "_Grouping") -> Dependence | None:
    """A sign, strong or weak, if this column marks subjects."""
    is_subject = grouping.meaning == "subject"
    if grouping.repeated < (0.1 if is_subject else 0.3) or grouping.largest > 0.35:
        return None
    if grouping.count < 2 * grouping.classes and grouping.fixes_target:
        return None  # the classes under other names, which is a leak of the target
    if is_subject and grouping.count > _MIN_GROUPS:
        return _judge_subject(grouping)
    if grouping.count < _FEW_GROUPS:
        return _judge_by_label(grouping)
    if grouping.meaning == "identifier":
        return _judge_identifier(grouping)
    if grouping.target_likeness < 0.1:
        return None
    sign = _judge_category(grouping) if grouping.meaning == "category" else _judge_other(grouping)
    # Last, because these compare every other column, and few candidates get this far.
    return None if not sign or grouping.is_measurement or grouping.rows_are_copies else sign


def _judge_by_label(grouping: "_Grouping") -> Dependence | None:
    """What seems a category holds subjects if it leaves the target no freedom at all.

    So does a grade of which the target is a summary, but its rows are not collected by grade.
    """
    if grouping.target_likeness < 0.999 or grouping.is_measurement or grouping.rows_are_copies:
        return None
    is_subject = grouping.described >= (1 if grouping.is_collected else 3) or grouping.is_balanced
    return grouping.sign(_FIXES, strong=True) if is_subject else None


def _judge_subject(grouping: "_Grouping") -> Dependence | None:
    """Judge a column with a name such as `patient`.

    The name is nearly enough, but `subject` and `device` may also hold categories.
    """
    if grouping.is_a_few_kinds:
        return None
    strong = grouping.target_likeness > 0 or grouping.described > 0
    if not (strong or grouping.is_feature):
        return None  # nothing relates a subject's rows, and no model sees whose they are
    return grouping.sign("names subjects that have several rows each", strong)


def _judge_identifier(grouping: "_Grouping") -> Dependence | None:
    """Judge a column with a name such as `store_id`, which may be a subject or a category."""
    if not (grouping.is_small or grouping.described or grouping.fixes_target):
        return None
    is_many = grouping.count >= _MANY_GROUPS and grouping.target_likeness >= 0.1
    strong = is_many or grouping.fixes_target
    strong = strong or (grouping.target_likeness >= 0.3 and grouping.described >= 3)
    return grouping.sign("is an id that repeats", strong)


def _judge_category(grouping: "_Grouping") -> Dependence | None:
    """Judge a column with a name such as `city`: a feature, unless its rows are near copies."""
    if not grouping.is_fine or grouping.described < 2:
        return _judge_by_label(grouping)
    strong = grouping.fixes_target or (grouping.is_balanced and grouping.target_likeness >= 0.7)
    return grouping.sign(_RELATED, strong)


def _judge_other(grouping: "_Grouping") -> Dependence | None:
    """Judge a column whose name says nothing. Both the target and the layout must agree."""
    if grouping.repeated < 0.6 or grouping.largest > max(0.1, 3 / grouping.count):
        return None  # subjects have comparable numbers of rows, and amounts pile up at a few values
    is_apart = grouping.is_small or grouping.is_collected
    if grouping.fixes_target:
        strong = is_apart or grouping.described > 0
        return grouping.sign(_FIXES, strong)
    is_alike = grouping.target_likeness >= 0.3
    if not (is_apart or is_alike):
        return None
    is_designed = grouping.is_collected and grouping.is_fine
    if not is_designed and grouping.described < (1 if grouping.is_collected else 2):
        return None
    is_many = grouping.count >= (_MANY_GROUPS if is_apart else 50)
    return grouping.sign(_RELATED, is_alike and (is_many or (is_apart and grouping.described >= 3)))


class _Grouping:
    """The rows of a table as one column groups them. A missing value is in no group."""

    def __init__(self, table: LabelledRows, name: str) -> None:
        self._table = table
        self.name = name
        self.meaning = meaning_of(name)
        self.classes = len(table.roles.classes)
        self.is_feature = name in table.features
        column = table.column(name)
        self.is_text = column_type(column) == "text"
        cells: Any = column.values  # With a Series, pandas would also build an index.
        codes, self._values = pd.factorize(cells, sort=not self.is_text)
        self._rows = np.flatnonzero(codes >= 0)
        self._codes = codes[self._rows]
        self._sizes = np.bincount(self._codes)
        self.count = len(self._sizes)
        self.size = len(self._rows) / self.count
        self.is_small = self.size <= _SMALL_GROUP
        self.is_fine = self.is_small and self.count >= _MANY_GROUPS
        """Whether there are many groups, of few rows each."""
        self.repeated = float(self._sizes[self._sizes > 1].sum() / table.size)
        """The share of rows that are not alone in their group."""
        self.largest = float(self._sizes.max() / len(self._rows))

    def sign(self, clause: str, strong: bool) -> Dependence:
        counts = f"{self.count:,} values in {len(self._rows):,} rows"
        return Dependence("groups", self.name, f"Column {self.name!r} ({counts}) {clause}.", strong)

    @cached_property
    def target_likeness(self) -> float:
        """The target's intraclass correlation, from a one-way ANOVA; 0 if it could be chance."""
        target = self._table.target[self._rows]
        total = float(((target - target.mean(axis=0)) ** 2).sum())
        within = float(((target - group_means(self._codes, target)[self._codes]) ** 2).sum())
        freedom = (self.count - 1, len(target) - self.count)
        if total < 1e-9:
            return 0.0
        between, within = (total - within) / freedom[0], max(within / freedom[1], 1e-12)
        chance = _CHANCE_IF_NAMED if self.meaning == "subject" else _CHANCE
        if special.fdtrc(*freedom, between / within) > chance:
            return 0.0
        size = (len(target) - float((self._sizes**2).sum()) / len(target)) / freedom[0]
        return (between - within) / (between + (size - 1) * within)

    @property
    def fixes_target(self) -> bool:
        return self.target_likeness > 0.95

    @property
    def is_a_few_kinds(self) -> bool:
        """Whether a few plain words or small counts are spread over the rows, as in a category."""
        if self.count >= _MANY_GROUPS or self.is_collected or self.fixes_target:
            return False
        if self.is_text:
            return not pd.Series(self._values).str.contains(r"\d").any()
        return self.count < _FEW_GROUPS and bool(self._values.max() < _MANY_GROUPS)

    @cached_property
    def is_balanced(self) -> bool:
        """Whether the groups are far nearer to one size than rows drawn at random would be."""
        return bool(
            self.size >= 1.9
            and self._sizes.var() <= 0.2 * (self.size - 1) * min(1, self.count / 30)
        )

    @cached_property
    def is_collected(self) -> bool:
        """Whether rows seem collected by group: equally many of each, or one after another."""
        runs = 1 + int(np.count_nonzero(np.diff(self._codes)))
        return self.is_balanced or runs <= self.count + 0.05 * (len(self._rows) - self.count)

    @cached_property
    def is_measurement(self) -> bool:
        """Whether these are amounts: numbers that are neither named nor laid out like ids."""
        if self.is_text:
            return False
        means = group_means(self._codes, self._table.target[self._rows])
        # Amounts that are close have a similar target. So do ids that were given out by class.
        is_smooth = correlation(means[:-1], means[1:]) > 0.5
        is_numbering = float(np.mean(np.diff(self._values) == 1)) >= 0.7
        if self.is_collected:
            return is_smooth and not (is_numbering and self.described > 0)
        return (is_smooth or not (is_numbering or self.fixes_target)) and self.described < 3

    @cached_property
    def _pairs(self) -> tuple[Rows, Rows, Rows]:
        """Some rows, for each another row of its group, and for each a row of the next group."""
        random = np.random.default_rng(0)
        shuffled = random.permutation(len(self._codes))
        order = shuffled[np.argsort(self._codes[shuffled], kind="stable")]
        codes = self._codes[order]
        first = random.permutation(np.flatnonzero(np.diff(codes) == 0))[:_COMPARED_PAIRS]
        other = (first + self._sizes[codes[first]]) % len(order)
        rows = self._rows[order]
        return rows[first], rows[first + 1], rows[other]

    @cached_property
    def _distances(self) -> list[tuple[float, float]]:
        """For other columns, how far apart rows are within a group, and between adjacent ones."""
        rows, found = np.concatenate(self._pairs), []
        others = [name for name in self._table.names if name != self.name]
        for name in others[:: len(others) // _COMPARED_COLUMNS + 1]:
            column = self._table.column(name, rows)
            is_text = column_type(column) == "text"
            codes, values = pd.factorize(column, sort=not is_text)
            row, mate, stranger = codes.reshape(3, -1)
            if is_text or len(values) <= 2:
                within, between = (row != mate).mean(), (row != stranger).mean()
            else:
                within, between = (np.abs(row - o).mean() / len(values) for o in (mate, stranger))
            found.append((float(within), float(between)))
        return found

    @cached_property
    def described(self) -> int:
        """How many other columns describe a group: they vary far less in one than between two."""
        return sum(
            between >= 0.1 and within <= 0.35 * between for within, between in self._distances
        )

    @cached_property
    def rows_are_copies(self) -> bool:
        """Whether the groups are just duplicate rows, which have a finding of their own."""
        same = [within <= 0.01 for within, between in self._distances if between >= 0.1]
        return bool(same) and all(same) and not (self.is_text and self.is_small)
