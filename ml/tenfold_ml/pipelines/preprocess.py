"""The default preprocessing: from a table's raw columns to a dense matrix of scaled numbers.

It is made of scikit-learn's transformers and a few functions of numpy and pandas, so that a saved
model needs no Tenfold. Everything that it learns, it learns from the rows that it is fitted on.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import check_array

from tenfold.plan import Plan
from tenfold_ml.pipelines.arguments import target_encoder
from tenfold_ml.pipelines.classes import PREPROCESS, Unbuildable
from tenfold_ml.pipelines.settings import Columns, Settings, picked_columns
from tenfold_ml.problem import Roles
from tenfold_ml.tables import column_type

_ONE_HOT_WIDTH = 48
"""One-hot columns in all, beyond which the text columns with most values are target-encoded."""
_MOST_CATEGORIES = 32
_ONE_HOT_CELLS = 5 * 10**7
_MOST_TARGET_CLASSES = 20
_FEWEST_TARGET_ROWS = 100
_NOT_A_TIME = float(np.iinfo(np.int64).min)


def columns_to_target_encode(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """The text features with too many values for one-hot columns. No label plays a part."""
    # Target encoding splits the rows itself, and takes no weights.
    if roles.groups or roles.time or roles.weights:
        return []
    if len(roles.classes) > _MOST_TARGET_CLASSES or len(frame) < _FEWEST_TARGET_ROWS:
        return []
    texts = [name for name in roles.features if column_type(frame[name]) == "text"]
    sizes = {name: frame[name].nunique() for name in texts}
    width, chosen = 0, []
    for name in sorted(texts, key=sizes.__getitem__):
        width += sizes[name]
        too_wide = width > _ONE_HOT_WIDTH or sizes[name] > _MOST_CATEGORIES
        if too_wide and sizes[name] > max(len(roles.classes), 2):
            chosen.append(name)
    return chosen


def preprocessor(plan: Plan, field: str, given: Settings, columns: Columns) -> ColumnTransformer:
    """The unfitted `tenfold.Preprocess` step."""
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
    by_encoding = _by_encoding(plan, columns)
    parts: list[tuple[str, Pipeline, Any]] = []
    if names := by_encoding["number"]:
        parts.append(("numbers", _numbers(), names))
    if names := by_encoding["one_hot"]:
        most = given["max_categories"].value if "max_categories" in given else None
        if most is None:
            most = min(max(_ONE_HOT_CELLS // (plan.rows * len(names)), 4), _MOST_CATEGORIES)
        parts.append(("categories", _one_hot(len(names), most), names))
    if names := by_encoding["target"]:
        steps = [("encode", target_encoder(plan)), ("scale", StandardScaler())]
        parts.append(("many_categories", Pipeline(_as_text(len(names)) + steps), names))
    parts += [(f"date{i}", _date(), name) for i, name in enumerate(by_encoding["date"])]
    return ColumnTransformer(parts, sparse_threshold=0)


def _by_encoding(plan: Plan, columns: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {"number": [], "one_hot": [], "target": [], "date": []}
    target_encoded = set(plan.target_encoded)
    for name in columns:
        match plan.feature_types.get(name):
            case "text" | "verbatim":
                found["target" if name in target_encoded else "one_hot"].append(name)
            case "date":
                found["date"].append(name)
            case _:
                found["number"].append(name)
    return found


def _apply(function: Callable[..., Any], **options: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=options, feature_names_out="one-to-one")


def _numbers() -> Pipeline:
    # After scaling, 0 is the (weighted) mean. Filling last also leaves the gap markers at 0 and 1.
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
    """pandas reads a text column as numbers when the rows at hand are all digits or all gaps.

    Of its functions, only `array` casts to text and keeps gaps, and that takes one dimension.
    """
    return [
        ("objects", _apply(pd.DataFrame, dtype="object")),
        ("cells", _apply(np.ravel)),
        ("text", _apply(pd.array, dtype="str")),
        ("array", _apply(np.asarray)),
        ("columns", _apply(np.reshape, shape=(-1, width))),
    ]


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
