"""What is to be learned from a table: the role of each column, and the arrays that follow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import JsonValue

from tenfold.errors import InvalidInput, near_miss
from tenfold.plan import Plan, Task
from tenfold.spec import DataSpec
from tenfold_ml.metrics import METRICS
from tenfold_ml.tables import column_type, find_column, identifies_rows
from tenfold_ml.tables.columns import name_key

MAX_NUMBERED_CLASSES = 10
"""A target of whole numbers with more distinct values than this is a quantity, by default."""
MAX_CLASSES = 1_000
GROUP_LEVEL, TIME_LEVEL = "tenfold_group", "tenfold_time"
"""The levels of the features' index that hold `groups` and `time`, if the plan derives features."""

_NO_AND_YES = {
    (0.0, 1.0),
    (-1.0, 1.0),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("negative", "positive"),
    ("neg", "pos"),
}
"""Pairs of labels with a convention, as `_loosely` spells them: false and true are 0 and 1."""
_PERIOD = r"[12]\d{3}(?:[-/ ]?Q[1-4]|[-/ ]?[MW]\d\d|[-/](?:0[1-9]|1[0-2]))"


@dataclass(frozen=True)
class Roles:
    """The columns by their exact names, and what the target is."""

    task: Task
    target: str
    features: list[str]
    groups: str | None
    time: str | None
    weights: str | None
    classes: list[JsonValue]
    positive: JsonValue


@dataclass(frozen=True, eq=False)
class Problem:
    """A table as arrays for fitting and splitting, with an entry for each stored row, in order."""

    X: Any
    """The features: a DataFrame, or whatever else an estimator takes."""
    y: NDArray[Any]
    """The original labels, or the numbers to predict."""
    task: Task
    classes: Sequence[JsonValue] = ()
    positive: JsonValue = None
    groups: NDArray[np.intp] | None = None
    """Codes from 0, in the sorted order of the groups."""
    time: NDArray[np.intp] | None = None
    """The rank of each row's time among the distinct times."""
    weights: NDArray[np.float64] | None = None
    labelled: NDArray[np.bool_] | None = None
    """Set if some rows have no target. Those are in no fold, and their `y` is only a filler."""

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        """The rows that have a target."""
        return np.arange(len(self.y)) if self.labelled is None else np.flatnonzero(self.labelled)

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Each row's position in `classes`; 0 throughout in a regression."""
        if self.task == "regression":
            return np.zeros(len(self.y), dtype=np.intp)
        classes = pd.Index(list[Any](self.classes))
        return np.asarray(classes.get_indexer(pd.Index(self.y)), dtype=np.intp)

    @cached_property
    def group_count(self) -> int:
        """How many groups `rows` has; 0 if there are no groups."""
        return 0 if self.groups is None else len(pd.unique(self.groups[self.rows]))

    def weights_of(self, rows: NDArray[np.intp]) -> NDArray[np.float64] | None:
        """The weights of these rows, if the study has any."""
        return None if self.weights is None else self.weights[rows]

    def weights_or_ones(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The weights of these rows, which are 1 in a study without any."""
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]


def make_problem(frame: pd.DataFrame, roles: Roles | Plan) -> Problem:
    """The arrays for a table whose columns have their roles."""
    target = frame[roles.target]
    labelled = target.notna().to_numpy()
    if roles.task == "regression":
        y = target.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        codes, values = pd.factorize(target, sort=True)
        labels = _labels(values.tolist())
        y = np.array(labels, dtype=object if isinstance(labels[0], str) else None)[codes]
    groups = None if roles.groups is None else _ranks(frame[roles.groups])
    time = None if roles.time is None else _ranks(frame[roles.time])
    X = frame[roles.features]
    levels = {k: v for k, v in ((GROUP_LEVEL, groups), (TIME_LEVEL, time)) if v is not None}
    if levels and isinstance(roles, Plan) and roles.derived:
        # Any selection of rows then carries them to the steps that cross-fit, however nested.
        X.index = pd.MultiIndex.from_arrays([X.index, *levels.values()], names=[None, *levels])
    return Problem(
        X=X,
        y=y,
        task=roles.task,
        classes=roles.classes,
        positive=roles.positive,
        groups=groups,
        time=time,
        weights=(
            None
            if roles.weights is None
            else frame[roles.weights].to_numpy(dtype=np.float64, na_value=0.0)
        ),
        labelled=None if labelled.all() else labelled,
    )


def _ranks(column: pd.Series) -> NDArray[np.intp]:
    return np.maximum(pd.factorize(column, sort=True)[0], 0)


def _labels(values: list[Any]) -> list[Any]:
    """Distinct target values as scikit-learn takes them: it refuses fractions as classes."""
    if not isinstance(values[0], float):
        return values
    if all(value.is_integer() and abs(value) < 2**63 for value in values):
        return [int(value) for value in values]
    return [repr(value) for value in values]


def assign_roles(
    frame: pd.DataFrame,
    data: DataSpec,
    metric: str | None,
    *,
    drop_ids: bool = False,
    keep_time: bool = False,
) -> tuple[Roles, list[str]]:
    """The roles that `data` gives to the columns, and notes on what was decided.

    With `drop_ids`, columns that only identify rows are not features. With `keep_time`, the time
    column is one. Raises InvalidInput, with the fix, if the table cannot be scored.
    """
    named = _named_columns(frame, data)
    target = named["target"]
    notes = []
    whole = frame
    if missing := int(frame[target].isna().sum()):
        if missing == len(frame):
            raise InvalidInput(f"data.target: column {target!r} has no values.")
        notes.append(f"{missing:,} of {len(frame):,} rows have no {target!r} and are left out.")
        frame = frame[frame[target].notna()]
    for role in ("groups", "time", "weights"):
        if role in named:
            _check_role(role, frame[named[role]])
    classes = _classes(frame[target], data, metric, notes)
    task: Task = "multiclass" if len(classes) > 2 else "binary" if classes else "regression"
    roles = Roles(
        task=task,
        target=target,
        features=_features(whole, data, named, drop_ids, keep_time, notes),
        groups=named.get("groups"),
        time=named.get("time"),
        weights=named.get("weights"),
        classes=classes,
        positive=_positive(data.positive, classes),
    )
    return roles, notes


def word_for_no_column(columns: Iterable[str]) -> str:
    """The value of `groups` or `time` that means that there is no such column.

    That is `none`, in as many parentheses as it takes to differ from every column's name.
    """
    word, taken = "none", set(map(name_key, columns))
    while word in taken:
        word = f"({word})"
    return word


def means_no_column(name: str, columns: Iterable[str]) -> bool:
    """Whether `groups` or `time` says that there is no such column. A real column comes first."""
    key = name_key(name)
    return key.strip("()") == "none" and key not in map(name_key, columns)


def holds_periods(column: pd.Series) -> bool:
    """Whether text is months, quarters or weeks in one form that sorts by time, as 2024-Q1 does."""
    if not column.head(20).dropna().str.fullmatch(_PERIOD).all():
        return False
    values = column.dropna().drop_duplicates()
    forms = values.str.replace(r"\d", "0", regex=True)
    return bool(values.str.fullmatch(_PERIOD).all()) and forms.nunique() == 1


def _named_columns(frame: pd.DataFrame, data: DataSpec) -> dict[str, str]:
    named: dict[str, str] = {}
    for role in ("target", "groups", "time", "weights"):
        name = getattr(data, role)
        if name is None or (role in ("groups", "time") and means_no_column(name, frame.columns)):
            continue
        column = find_column(name, frame.columns, f"data.{role}")
        for other, taken in named.items():
            if taken == column:
                raise InvalidInput(
                    f"data.{role}: column {column!r} is already `data.{other}`; name another."
                )
        named[role] = column
    return named


def _check_role(role: str, column: pd.Series) -> None:
    where, kind = f"data.{role}: column {column.name!r}", column_type(column)
    if (missing := column.isna()).any():
        raise InvalidInput(
            f"{where} is empty in {missing.sum():,} of {len(column):,} rows, first in data row "
            f"{_first_row(missing)}. Fill them in, or remove those rows."
        )
    if role == "time" and kind == "text" and not holds_periods(column):
        raise InvalidInput(
            f"{where} holds text such as {column.iloc[0][:40]!r}, which has no order in time. "
            "Write it as dates (2024-01-31), periods (2024-01, 2024-Q1) or numbers."
        )
    if role != "weights":
        return
    if kind != "number":
        raise InvalidInput(f"{where} must hold numbers, and its type is {kind}.")
    if (negative := column < 0).any():
        raise InvalidInput(
            f"{where} has the weight {column[negative].iloc[0]} in data row "
            f"{_first_row(negative)}. Weights must be 0 or more."
        )
    if not column.any():
        raise InvalidInput(f"{where} is 0 in every row. Some rows must have weight.")


def _first_row(found: pd.Series) -> int:
    return int(found.index[int(found.argmax())]) + 1


def _classes(
    target: pd.Series, data: DataSpec, metric: str | None, notes: list[str]
) -> list[JsonValue]:
    """The sorted labels, or none for a regression."""
    where, kind = f"data.target: column {target.name!r}", column_type(target)
    if kind == "date":
        raise InvalidInput(f"{where} holds dates. Predict a number, such as the days until then.")
    values = target.drop_duplicates()
    if len(values) < 2:
        raise InvalidInput(
            f"{where} is {values.tolist()[0]!r} in every row, so there is nothing to learn. "
            "It needs two values or more."
        )
    asked = _asked_task(data, metric)
    if asked == "regression" and kind == "text":
        cause = "`data.task`" if data.task else f"the metric {metric}"
        raise InvalidInput(
            f"{where} holds text such as {values.iloc[0][:40]!r}, but {cause} is for regression. "
            "Name a number column, or classify."
        )
    if asked == "regression":
        return []
    if asked is None and kind == "number" and len(values) > 2:
        whole = bool((values % 1 == 0).all())
        counted = f"{target.name!r} has {len(values):,} distinct whole numbers, taken as"
        if not whole or len(values) > min(MAX_NUMBERED_CLASSES, len(target) // 2):
            if whole and len(values) <= 100:
                notes.append(f"{counted} amounts; `data.task: classification` makes them classes.")
            return []
        notes.append(f"{counted} classes; `data.task: regression` makes them amounts.")
    if len(values) > min(MAX_CLASSES, max(len(target) // 2, 2)):
        fix = "Use a regression metric" if kind == "number" else "Merge rare classes"
        raise InvalidInput(
            f"{where} has {len(values):,} distinct values in {len(target):,} rows, too many to "
            f"be classes. {fix}, or name another column."
        )
    return sorted(_labels(values.tolist()))


def _asked_task(data: DataSpec, metric: str | None) -> str | None:
    if data.task:
        return data.task
    if metric in METRICS:
        return "regression" if "regression" in METRICS[metric].tasks else "classification"
    return None if data.positive is None else "classification"


def conventional_positive(classes: Sequence[JsonValue]) -> JsonValue:
    """Of two labels such as 0 and 1, or No and yes, the one that means yes. Otherwise None."""
    first, last = map(_loosely, classes)
    if (first, last) in _NO_AND_YES:
        return classes[1]
    return classes[0] if (last, first) in _NO_AND_YES else None


def _positive(given: JsonValue, classes: list[JsonValue]) -> JsonValue:
    if len(classes) != 2:
        if given is not None:
            has = f"has {len(classes)} classes" if classes else "is a regression"
            raise InvalidInput(f"data.positive: this is for two classes, and the target {has}.")
        return None
    if given is None:
        conventional = conventional_positive(classes)
        return classes[-1] if conventional is None else conventional
    # A command line has only text, and YAML turns the text label 1 into a number.
    for spell in (str, _loosely):
        if len(found := [label for label in classes if spell(label) == spell(given)]) == 1:
            return found[0]
    raise InvalidInput(
        f"data.positive: the target has no class {str(given)[:80]!r}. "
        f"{near_miss(given, map(str, classes))}"
    )


def _loosely(label: JsonValue) -> str | float:
    text = str(label).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text


def _features(
    frame: pd.DataFrame,
    data: DataSpec,
    named: dict[str, str],
    drop_ids: bool,
    keep_time: bool,
    notes: list[str],
) -> list[str]:
    dropped = {find_column(name, frame.columns, "data.drop") for name in data.drop}
    if named["target"] in dropped:
        raise InvalidInput(f"data.drop: {named['target']!r} is the target; take it off the list.")
    time = named.get("time") if keep_time else None
    taken = dropped | (set(named.values()) - {time})
    features = [name for name in frame.columns if name not in taken]
    if not features:
        raise InvalidInput(
            "data: no column is left to learn from. The target, groups, time, weights and "
            "dropped columns are not features."
        )
    ids = [name for name in features if drop_ids and name != time and identifies_rows(frame[name])]
    if len(ids) == len(features):
        return features
    notes.extend(
        f"Column {name!r} looks like an id, with another value in each row, and is left out. "
        "Families under `models` would get it."
        for name in ids
    )
    return [name for name in features if name not in ids]
