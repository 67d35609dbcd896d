"""The default preprocessing: from a table's raw columns to a dense matrix of scaled numbers.

It is made of scikit-learn's transformers and a few functions of numpy and pandas, so that a saved
model needs no Tenfold. Everything that it learns, it learns from the rows that it is fitted on.
"""

from collections.abc import Callable
from typing import Any, Literal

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

Encoding = Literal["boolean", "date", "one_hot", "target"]

_ONE_HOT_WIDTH = 48
"""One-hot columns in all, beyond which the text columns with most values are target-encoded."""
_MOST_CATEGORIES = 32
_ONE_HOT_CELLS = 5 * 10**7
_MOST_TARGET_CLASSES = 20
_FEWEST_TARGET_ROWS = 100
_NOT_A_TIME = float(np.iinfo(np.int64).min)


def choose_encodings(frame: pd.DataFrame, roles: Roles) -> dict[str, Encoding]:
    """How each feature that is not a number is encoded. The target's values play no part."""
    encodings: dict[str, Encoding] = {}
    for name in roles.features:
        if (kind := column_type(frame[name])) != "number":
            encodings[name] = "one_hot" if kind == "text" else kind
    # Target encoding splits the rows itself, and takes no weights.
    if roles.groups or roles.time or roles.weights:
        return encodings
    if len(roles.classes) > _MOST_TARGET_CLASSES or len(frame) < _FEWEST_TARGET_ROWS:
        return encodings
    sizes = {name: frame[name].nunique() for name, how in encodings.items() if how == "one_hot"}
    width = 0
    for name in sorted(sizes, key=sizes.__getitem__):
        width += sizes[name]
        too_wide = width > _ONE_HOT_WIDTH or sizes[name] > _MOST_CATEGORIES
        if too_wide and sizes[name] > max(len(roles.classes), 2):
            encodings[name] = "target"
    return encodings


def preprocessor(plan: Plan, field: str, given: Settings, columns: Columns) -> ColumnTransformer:
    """The unfitted `tenfold.Preprocess` step."""
    if "columns" in given and given["columns"].value is not None:
        picked, _ = picked_columns(given["columns"], columns)
        columns = picked if isinstance(picked, list) else [picked]
    if columns is None:
        raise Unbuildable(
            f"{field}: {PREPROCESS} needs the table's own columns. Put it first, or name its "
            "`columns`."
        )
    by_encoding: dict[str, list[str]] = {"number": [], "one_hot": [], "target": [], "date": []}
    for name in columns:
        by_encoding.get(plan.encodings.get(name, ""), by_encoding["number"]).append(name)
    parts: list[tuple[str, Pipeline, Any]] = []
    if names := by_encoding["number"]:
        parts.append(("numbers", _numbers(), names))
    if names := by_encoding["one_hot"]:
        most = given["max_categories"].value if "max_categories" in given else None
        parts.append(("categories", _one_hot(most or most_categories(plan)), names))
    if names := by_encoding["target"]:
        steps = [_as_text(), ("encode", target_encoder(plan)), ("scale", StandardScaler())]
        parts.append(("many_categories", Pipeline(steps), names))
    parts += [(f"date{i}", _date(), name) for i, name in enumerate(by_encoding["date"])]
    return ColumnTransformer(parts, sparse_threshold=0)


def most_categories(plan: Plan) -> int:
    """The one-hot columns that one text column gets: fewer, if the matrix would be huge."""
    texts = max(sum(how == "one_hot" for how in plan.encodings.values()), 1)
    return min(max(_ONE_HOT_CELLS // (plan.rows * texts), 4), _MOST_CATEGORIES)


def _apply(function: Callable[..., Any], **options: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=options, feature_names_out="one-to-one")


def _scale_and_fill() -> list[tuple[str, Any]]:
    # After scaling, 0 is the (weighted) mean. Filling last also leaves the gap markers at 0 and 1.
    fill = SimpleImputer(
        strategy="constant", fill_value=0.0, add_indicator=True, keep_empty_features=True
    )
    return [("scale", StandardScaler()), ("fill", fill)]


def _numbers() -> Pipeline:
    return Pipeline(
        [
            ("floats", _apply(check_array, dtype="float64", ensure_all_finite=False)),
            ("finite", _apply(np.nan_to_num, nan=np.nan, posinf=np.nan, neginf=np.nan)),
            *_scale_and_fill(),
        ]
    )


def _as_text() -> tuple[str, FunctionTransformer]:
    # pandas reads a text column as numbers when the rows at hand are all digits or all gaps.
    return "text", _apply(pd.DataFrame, dtype="str")


def _one_hot(most: int) -> Pipeline:
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=most, sparse_output=False
    )
    return Pipeline([_as_text(), ("encode", encoder)])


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
