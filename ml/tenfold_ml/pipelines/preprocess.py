"""The default preprocessing: from a table's raw columns to a dense matrix of scaled numbers.

Numbers and categories go through scikit-learn's transformers and a few functions of numpy and
pandas. A default study adds those of `tenfold_ml.features`. Everything that the preprocessing
learns, it learns from the rows that it is fitted on.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from tenfold.plan import DerivedFeatures, Plan
from tenfold_ml.features.calendar import Calendar
from tenfold_ml.features.categories import CategoryEncoder
from tenfold_ml.features.text import TextEncoder
from tenfold_ml.pipelines.arguments import target_encoder
from tenfold_ml.pipelines.classes import PREPROCESS, Unbuildable
from tenfold_ml.pipelines.derived import has_history, history_of
from tenfold_ml.pipelines.settings import Columns, Settings, picked_columns
from tenfold_ml.pipelines.sklearn_versions import seeded_encoder_folds
from tenfold_ml.problem import MAX_NUMBERED_CLASSES, Roles
from tenfold_ml.tables import column_type, find_column
from tenfold_ml.tables.columns import TEXT

_ONE_HOT_WIDTH = 48
"""One-hot columns in all, beyond which the text columns with most values are target-encoded."""
_MAX_CATEGORIES = 32
_ONE_HOT_CELLS = 5 * 10**7
_MAX_TARGET_CLASSES = 20
_MIN_TARGET_ROWS = 100
_MAX_FULL_CALENDARS = 2
_MAX_CONTROLS = 30
"""The columns of numbers that a test of the calendar allows for."""
_SHAPE = "shape" if np.lib.NumpyVersion(np.__version__) >= "2.1.0" else "newshape"
"""The keyword of `numpy.reshape`."""
_NOT_A_TIME = float(np.iinfo(np.int64).min)


class Preprocess(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The default preprocessing as a scikit-learn transformer, from a data frame to a dense matrix.

    Numbers, booleans and dates are standardised, and their missing values filled. Text is one-hot
    encoded, or target-encoded if it has many values and `fit` is given `y`. A study's step
    `tenfold.Preprocess` does the same.

    Args:
        columns: The names of the columns to use. By default, all.
        max_categories: The most one-hot columns for each text column. By default 32, and fewer on
            huge tables.

    Attributes:
        transformer_: The fitted ColumnTransformer.

    Example:
        >>> make_pipeline(tenfold.Preprocess(), Ridge()).fit(frame, y)
    """

    def __init__(self, columns: Sequence[str] | None = None, max_categories: int | None = None):
        self.columns = columns
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the scales and categories of these rows."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and transform the same rows. Target encoding is cross-fitted for them."""
        frame = _as_frame(X)
        validate_data(self, X, skip_check_array=True)
        given = [self.columns] if isinstance(self.columns, str) else self.columns
        names = list(frame.columns)
        names = [find_column(name, names, "columns") for name in given] if given else names
        types = {name: column_type(frame[name]) for name in names}
        texts = [name for name in names if types[name] == "text"]
        classes = _class_count(y) if np.ndim(y) == 1 else None
        encoder = TargetEncoder(
            target_type="auto" if classes else "continuous", **seeded_encoder_folds(5, seed=0)
        )
        self.transformer_ = _column_transformer(
            types,
            [] if classes is None else _with_many_values(frame, texts, classes),
            encoder,
            len(frame),
            self.max_categories,
        ).set_output(transform="default")
        return self.transformer_.fit_transform(frame, y)

    def transform(self, X: Any) -> Any:
        """The rows as a matrix of numbers."""
        check_is_fitted(self)
        return self.transformer_.transform(_as_frame(X))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the matrix's columns."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _as_frame(X: Any) -> pd.DataFrame:
    """A frame with names for its columns, and with NaN for each kind of missing value."""
    frame: pd.DataFrame = pd.DataFrame(X).rename(columns=str).infer_objects()
    for name, column in frame.items():
        if column_type(column) == "text":
            frame[name] = column.astype(TEXT)
    return frame


def _class_count(y: Any) -> int:
    """How many classes a target has; 0 if it holds amounts."""
    values = pd.Series(np.asarray(y)).infer_objects().drop_duplicates()
    if column_type(values) != "number" or len(values) <= 2:
        return len(values)
    return len(values) if len(values) <= MAX_NUMBERED_CLASSES and (values % 1 == 0).all() else 0


def columns_to_target_encode(
    frame: pd.DataFrame, roles: Roles, derived: DerivedFeatures | None
) -> list[str]:
    """The text features with too many values for one-hot columns. No label plays a part."""
    if derived is None and _needs_own_encoder(roles):
        return []
    others = {roles.time, *(derived.free_text if derived else ())}
    texts = [name for name in roles.features if column_type(frame[name]) == "text"]
    return _with_many_values(frame, [n for n in texts if n not in others], len(roles.classes))


def _needs_own_encoder(roles: Roles | Plan) -> bool:
    """scikit-learn's target encoding splits the rows at random, and takes no weights."""
    return bool(roles.groups or roles.time or roles.weights)


def _with_many_values(frame: pd.DataFrame, texts: list[str], classes: int) -> list[str]:
    if classes > _MAX_TARGET_CLASSES or len(frame) < _MIN_TARGET_ROWS:
        return []
    sizes = {name: frame[name].nunique() for name in texts}
    width, chosen = 0, []
    for name in sorted(texts, key=sizes.__getitem__):
        width += sizes[name]
        too_wide = width > _ONE_HOT_WIDTH or sizes[name] > _MAX_CATEGORIES
        if too_wide and sizes[name] > max(classes, 2):
            chosen.append(name)
    return chosen


def preprocessor(
    plan: Plan, field: str, given: Settings, columns: Columns, forecaster: bool = False
) -> ColumnTransformer:
    """A study's unfitted `tenfold.Preprocess` step, for the column types of its whole table.

    For a `forecaster`, it leaves out the earlier targets of each series, and keeps every cycle.
    """
    if "columns" in given and given["columns"].value is not None:
        picked, _ = picked_columns(given["columns"], columns)
        columns = picked if isinstance(picked, list) else [picked]
        if not columns or not isinstance(columns[0], str):
            raise Unbuildable(f"{given['columns'].field}: give the names of one or more columns.")
    if columns is None:
        raise Unbuildable(
            f"{field}: {PREPROCESS} needs the table's own columns. Put it first, or name its "
            "`columns`."
        )
    types = {name: plan.feature_types.get(name, "number") for name in columns}
    most = given["max_categories"].value if "max_categories" in given else None
    derived = _derived_parts(plan, types, forecaster)
    taken = {names[0] for _, _, names in derived}
    # A test row's group is new, so a training row must not learn from its own group's past.
    if not forecaster and has_history(plan) and not plan.groups and plan.time in types:
        past = history_of(plan)
        derived.append(("history", past, [past.time, *(past.series or ())]))
    plain = {name: kind for name, kind in types.items() if name not in taken}
    step = _column_transformer(plain, plan.target_encoded, target_encoder(plan), plan.rows, most)
    step.transformers += derived
    return step


def _derived_parts(
    plan: Plan, types: Mapping[str, str], forecaster: bool
) -> list[tuple[str, Any, list[str]]]:
    """A transformer for each column that a default study treats in a way of its own."""
    if (derived := plan.derived) is None:
        return []
    brief = list(types.values()).count("date") > _MAX_FULL_CALENDARS
    numbers = [name for name, kind in types.items() if kind == "number" and name != plan.time]
    controls = numbers[:_MAX_CONTROLS]
    parts: list[tuple[str, Any, list[str]]] = []
    for index, (name, kind) in enumerate(types.items()):
        if name == plan.time and derived.time_format:
            # The differences among series would hide their cycles from a test.
            tested = not (forecaster or derived.series)
            calendar = Calendar(derived.time_format, tested=tested, classes=plan.classes)
            parts.append(("time", calendar, [name, *controls]))
        elif kind == "date":
            calendar = Calendar(brief=brief, tested=True, classes=plan.classes)
            parts.append((f"date{index}", calendar, [name, *controls]))
        elif name in derived.free_text:
            parts.append((f"text{index}", TextEncoder(plan.classes, plan.seed), [name]))
        elif name in plan.target_encoded and _needs_own_encoder(plan):
            parts.append((f"category{index}", CategoryEncoder(plan.classes, plan.seed), [name]))
    return parts


def _column_transformer(
    types: Mapping[str, str],
    target_encoded: Sequence[str],
    encoder: TargetEncoder,
    rows: int,
    most_categories: int | None,
) -> ColumnTransformer:
    texts = [name for name, kind in types.items() if kind in ("text", "verbatim")]
    many = set(target_encoded)
    parts: list[tuple[str, Pipeline, Any]] = []
    if names := [name for name, kind in types.items() if kind in ("number", "boolean")]:
        parts.append(("numbers", _numbers(), names))
    if names := [name for name in texts if name not in many]:
        if most_categories is None:
            most_categories = min(max(_ONE_HOT_CELLS // (rows * len(names)), 4), _MAX_CATEGORIES)
        parts.append(("categories", _one_hot(len(names), most_categories), names))
    if names := [name for name in texts if name in many]:
        steps = [*_as_text(len(names)), ("encode", encoder), ("scale", StandardScaler())]
        parts.append(("many_categories", Pipeline(steps), names))
    dates = [name for name, kind in types.items() if kind == "date"]
    parts += [(f"date{i}", _date(), name) for i, name in enumerate(dates)]
    return ColumnTransformer(parts, sparse_threshold=0)


def _apply(function: Callable[..., Any], **options: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=options, feature_names_out="one-to-one")


def _numbers() -> Pipeline:
    # After scaling, 0 is the (weighted) mean. Filling last also leaves their markers at 0 and 1.
    fill = SimpleImputer(
        strategy="constant", fill_value=0.0, add_indicator=True, keep_empty_features=True
    )
    return Pipeline(
        [
            ("floats", _apply(check_array, dtype="float64", ensure_all_finite=False)),
            ("finite", _apply(np.nan_to_num, nan=np.nan, posinf=np.nan, neginf=np.nan)),
            ("scale", StandardScaler(copy=False)),
            ("fill", fill),
        ]
    )


def _as_text(width: int) -> list[tuple[str, FunctionTransformer]]:
    """Steps that give an array of strings, with NaN for missing values, from any column.

    Of pandas' casts to text, only that of `Series` keeps missing values on pandas 2 and 3 alike,
    and it takes one dimension.
    """
    return [
        ("objects", _apply(pd.DataFrame, dtype="object")),
        ("cells", _apply(np.ravel)),
        ("text", _apply(pd.Series, dtype="str")),
        ("array", _apply(np.asarray)),
        ("columns", _apply(np.reshape, **{_SHAPE: (-1, width)})),
    ]


def adapt_text_step(step: FunctionTransformer) -> None:
    """Make a saved step of the default preprocessing work with the installed numpy and pandas."""
    if step.func is pd.array:  # On pandas 2, it would turn a missing value into the word `nan`.
        step.func = pd.Series
    elif step.func is np.reshape and len(step.kw_args or ()) == 1:
        step.kw_args = {_SHAPE: next(iter(step.kw_args.values()))}


def _one_hot(width: int, most: int) -> Pipeline:
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=most, sparse_output=False
    )
    return Pipeline([*_as_text(width), ("encode", encoder)])


def _date() -> Pipeline:
    """One column of dates, or of ISO 8601 text, as seconds."""
    return Pipeline(
        [
            ("parse", _apply(pd.to_datetime, format="ISO8601", utc=True)),
            ("times", _apply(np.asarray, dtype="datetime64[s]")),
            ("seconds", _apply(np.asarray, dtype="float64")),
            ("column", _apply(np.expand_dims, axis=1)),
            ("fill", SimpleImputer(missing_values=_NOT_A_TIME, keep_empty_features=True)),
            ("scale", StandardScaler()),
        ]
    )
