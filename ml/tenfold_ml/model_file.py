"""The file of a trained model.

It is a skops file of a plain scikit-learn Pipeline with further attributes: `column_types_`, and
`training_table_` and `study_`, which are JSON. One more member of the archive, `versions.json`, can
be read even where the pipeline cannot be loaded.
The oldest files have `column_types_` alone.

If `pandas.read_csv` would misread the training table, the saved pipeline starts with one more step,
`read_as_in_training`. It serves those who open the file with skops and pass it such a frame.
"""

import copy
import json
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold.plan import Plan
from tenfold.wire import Reply
from tenfold_ml.model_check import ModelCheck, make_check, passes_check
from tenfold_ml.pipelines.preprocess import adapt_text_step
from tenfold_ml.pipelines.trust import is_trusted
from tenfold_ml.tables import KnownType, TrainingFormat, column_types, read_new_rows
from tenfold_ml.tables.columns import hardly_repeats
from tenfold_ml.tables.frames import pandas_would_misread
from tenfold_ml.tables.gaps import MISSING_IN_PANDAS
from tenfold_ml.tables.new_rows import log_notes
from tenfold_ml.tables.stored import digest, read_columns, stored_description, stored_ranges

_VERSIONS = "versions.json"
_READ_STEP = "read as in training"
_LIBRARIES = ("scikit-learn", "skops", "numpy", "scipy", "pandas")
_DIGESTED_FEATURES = 8
"""With the target, enough to tell one table from another without reading all of a wide one."""
_BOOSTERS = ("lightgbm", "xgboost")
_SKLEARN_VERSION = re.compile(rb'"_sklearn_version": \{[^{}]*?"content": "\\"([\w.+]+)\\""')


class _TrainingTable(Reply):
    """What a model's file holds about its table, besides the types of its features."""

    columns: list[str] = []
    read: ReadOptions = ReadOptions()
    categories: dict[str, list[str]] = {}
    periods: str | None = None
    """The time column, if it is text such as 2024-Q1. New rows are expected to have new values."""
    thousands: list[str] = []
    ranges: dict[str, tuple[float, float]] = {}
    check: ModelCheck | None = None
    digest: str | None = None
    """Of the target and the first features."""


class SavedStudy(NamedTuple):
    """What a model's file holds about its study, in order to score it on other rows."""

    plan: Plan
    """Without its candidates, notes and findings."""
    types: dict[str, KnownType]
    """Of the target, and of any time and weights."""


_STUDY = TypeAdapter(SavedStudy)


@dataclass(frozen=True)
class SavedModel:
    """The contents of a model's file."""

    pipeline: Pipeline
    training: TrainingFormat
    versions: dict[str, str]
    version_advice: str
    """Which libraries differ from those of the fit, and what to install; empty if none does."""
    notes: list[str] = field(default_factory=list)
    table_digest: str | None = None

    @property
    def study(self) -> SavedStudy | None:
        """None for a file from before studies were described in them."""
        stored = getattr(self.pipeline, "study_", None)
        return _STUDY.validate_json(stored) if stored else None

    def was_trained_on(self, rows: pd.DataFrame, target: pd.Series) -> bool:
        """Whether these are its training table's rows, all of them and in order."""
        features = {name: rows[name] for name in list(self.training.types)[:_DIGESTED_FEATURES]}
        return _table_digest(features, target) == self.table_digest

    def inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The pipeline's input: `rows`, with NaN in place of the features that it ignores."""
        return rows.reindex(columns=list(self.pipeline.column_types_))


def save_model(pipeline: Pipeline, plan: Plan, path: Path, table: Path) -> None:
    """Write a fitted pipeline, with what it must know of the stored `table` to read new rows."""
    import skops.io  # Its import takes a second, which only a refit should pay.

    types: dict[str, KnownType] = {
        name: plan.feature_types.get(name, "number") for name in plan.features
    }
    saved = copy.copy(pipeline)
    saved.column_types_ = types
    used = _used(pipeline, list(types))
    with pq.ParquetFile(table) as file:
        saved.study_ = _STUDY.dump_json(_study(plan, file)).decode()
        described = _describe(pipeline, types, used, plan, file)
    saved.training_table_ = described.model_dump_json()
    if pandas_would_misread(_training_format(types, used, described)):
        saved.steps = [(_READ_STEP, _read_step(types, used, described)), *pipeline.steps]
    skops.io.dump(saved, path, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
    with zipfile.ZipFile(path, "a") as archive:
        schema = archive.read("schema.json")
        boosters = [name for name in _BOOSTERS if f'"__module__": "{name}.'.encode() in schema]
        versions = {name: _installed(name) for name in (*_LIBRARIES, *boosters)}
        archive.writestr(_VERSIONS, json.dumps(versions))


def _table_digest(features: dict[str, Any], target: Any) -> str:
    # No column has an empty name, and a holdout may give its target another.
    return digest(pd.DataFrame(features | {"": target}, copy=False))


def _study(plan: Plan, table: pq.ParquetFile) -> SavedStudy:
    roles = [name for name in (plan.target, plan.time, plan.weights) if name]
    types = column_types(pd.DataFrame(read_columns(table, roles)))
    unneeded: dict[str, Any] = {"models": {}, "portfolio": None, "notes": [], "findings": []}
    return SavedStudy(plan.model_copy(update=unneeded), types)


def _read_step(
    types: dict[str, KnownType], used: list[str], table: _TrainingTable
) -> FunctionTransformer:
    arguments = {"types": types, "used": used, "table": table.model_dump_json(exclude={"check"})}
    step = FunctionTransformer(
        read_as_in_training, kw_args=arguments, feature_names_out="one-to-one"
    )
    return step.fit(pd.DataFrame(columns=list(types)))


def read_as_in_training(rows: Any, types: dict[str, KnownType], used: list[str], table: str) -> Any:
    """A frame as the fitted pipeline takes it. Model files name this function, so it must stay."""
    if not isinstance(rows, pd.DataFrame):
        return rows
    training = _training_format(types, used, _TrainingTable.model_validate_json(table))
    new = read_new_rows(rows, training, ReadOptions())
    log_notes(new.notes)
    return new.frame.reindex(columns=list(types)).set_axis(rows.index)


def without_read_step(saved: Pipeline) -> Pipeline:
    """A pipeline that was loaded from a model's file, with the steps that were fitted alone."""
    fitted = copy.copy(saved)
    fitted.steps = [step for step in saved.steps if step[0] != _READ_STEP]
    return fitted


def _training_format(
    types: dict[str, KnownType],
    used: list[str],
    table: _TrainingTable,
    encoded: dict[str, Any] | None = None,
) -> TrainingFormat:
    """How to read the `used` columns. `encoded` stands in for categories that `table` lacks."""
    missing_in_pandas = {
        name: sorted(MISSING_IN_PANDAS.intersection(values))
        for name, values in (table.categories or encoded or {}).items()
    }
    needed = {name: types[name] for name in used}
    known = {name: values for name, values in table.categories.items() if name != table.periods}
    return TrainingFormat(
        needed, table.read, known, table.columns, missing_in_pandas, table.thousands, table.ranges
    )


def _describe(
    pipeline: Pipeline,
    types: dict[str, KnownType],
    used: list[str],
    plan: Plan,
    table: pq.ParquetFile,
) -> _TrainingTable:
    columns, read = stored_description(table)
    texts = [name for name in used if types[name] in ("text", "verbatim")]
    texts = [name for name in texts if not (plan.derived and name in plan.derived.free_text)]
    periods = plan.time if plan.time in texts else None
    categories = _categories(table, texts, plan.target, periods) if texts else {}
    numbers = [name for name, kind in types.items() if kind == "number" and read.decimal == ","]
    thousands = [
        str(name)
        for name, column in read_columns(table, numbers, small_integers=True).items()
        if np.nanmax(np.abs(column), initial=0) >= 1000 and not (column % 1 > 0).any()
    ]
    check = make_check(pipeline, types, categories, table)
    digested = read_columns(table, [plan.target, *used[:_DIGESTED_FEATURES]])
    target = digested.pop(plan.target)
    return _TrainingTable(
        columns=columns,
        read=read,
        categories=categories,
        periods=periods,
        thousands=thousands,
        ranges=stored_ranges(table, [name for name, kind in types.items() if kind == "number"]),
        check=check,
        digest=_table_digest(digested, target),
    )


def _categories(
    table: pq.ParquetFile, texts: list[str], target: str, periods: str | None
) -> dict[str, list[str]]:
    frame = pd.DataFrame(read_columns(table, [*texts, target]), copy=False)
    frame = frame[frame[target].notna()]
    return {
        name: sorted(frame[name].dropna().unique())
        for name in texts
        if name == periods or not hardly_repeats(frame[name])
    }


def read_model_file(path: Path, allow: Sequence[str]) -> SavedModel:
    """A saved model. Nothing is built from a file that holds a type that is not trusted.

    Under other library versions than those of its fit, it must predict as it did then.
    """
    versions = _saved_versions(path)
    advice = _version_advice(versions)
    pipeline = _load_pipeline(path, allow, advice)
    for step in _estimators_in(pipeline, set()):
        if isinstance(step, FunctionTransformer):
            adapt_text_step(step)
    table = _TrainingTable.model_validate_json(getattr(pipeline, "training_table_", "{}"))
    types, notes = pipeline.column_types_, []
    if advice and table.check is None:
        notes.append(f"The predictions of {path} could not be checked against its fit. {advice}")
    elif (
        advice and table.check and not passes_check(pipeline, types, table.categories, table.check)
    ):
        raise InvalidInput(f"{path} does not predict here as it did when it was fitted. {advice}")
    used = _used(pipeline, list(types))
    training = _training_format(types, used, table, _encoded_categories(pipeline))
    return SavedModel(pipeline, training, versions, advice, notes, table.digest)


def _saved_versions(path: Path) -> dict[str, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            if _VERSIONS in archive.namelist():
                saved = json.loads(archive.read(_VERSIONS))
                # These end up in a command that the user is told to run.
                return {
                    name: each for name, each in saved.items() if re.fullmatch(r"[\w.+]+", each)
                }
            found = _SKLEARN_VERSION.search(archive.read("schema.json"))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except Exception:  # A damaged archive is reported by whatever its parser raises.
        raise _not_a_model(path) from None
    return {"scikit-learn": found[1].decode()} if found else {}


def _version_advice(saved: dict[str, str]) -> str:
    here = {name: _installed(name) for name in (*_LIBRARIES, *_BOOSTERS) if name in saved}
    if not (names := [name for name, version in here.items() if version != saved[name]]):
        return ""
    fitted = ", ".join(f"{name} {saved[name]}" for name in names)
    installed = ", ".join(f"{name} {here[name]}" if here[name] else f"no {name}" for name in names)
    pins = " ".join(f"{name}=={saved[name]}" for name in names)
    return (
        f"It was fitted with {fitted}, and this environment has {installed}. Install the same "
        f"(`pip install {pins}`), or run the study again here."
    )


def _installed(name: str) -> str | None:
    try:
        return str(import_module("sklearn" if name == "scikit-learn" else name).__version__)
    except ImportError:
        return None


def _load_pipeline(path: Path, allow: Sequence[str], advice: str) -> Pipeline:
    import skops.io

    try:
        names = skops.io.get_untrusted_types(file=path)
    except Exception as error:  # skops reports a damaged file by whatever its parser raises.
        raise (_cannot_load(path, error, advice) if advice else _not_a_model(path)) from None
    if refused := [name for name in names if not is_trusted(name, allow)]:
        raise InvalidInput(
            f"{path} was not loaded: it holds {', '.join(refused[:10])}, which Tenfold does not "
            f"trust. If that is your own code, pass its module to --allow. {advice}".strip()
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)
            pipeline = skops.io.load(path, trusted=names)
    except ImportError as error:
        needs = f"{path} needs the package {error.name}; install it. {advice}"
        raise InvalidInput(needs.strip()) from None
    except Exception as error:
        raise _cannot_load(path, error, advice or "Download it again.") from None
    if not isinstance(pipeline, Pipeline) or not hasattr(pipeline, "column_types_"):
        raise _not_a_model(path)
    return without_read_step(pipeline)


def _cannot_load(path: Path, error: Exception, advice: str) -> InvalidInput:
    return InvalidInput(f"{path} cannot be loaded. {advice} ({type(error).__name__}: {error})")


def _not_a_model(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} is not a Tenfold model. `tenfold model STUDY` downloads one.")


def _used(step: Any, columns: list[str]) -> list[str]:
    """The columns that a fitted step looks at: all, unless it starts by picking some."""
    if isinstance(step, Pipeline):
        return _used(next(each for _, each in step.steps if each != "passthrough"), columns)
    if not isinstance(step, ColumnTransformer):
        return columns
    names, picked = pd.Index(columns), set[str]()
    for _, transformer, choice in step.transformers_:
        if transformer != "drop":
            choice = np.atleast_1d(choice)
            picked.update(names[choice] if choice.dtype.kind in "ib" else choice.tolist())
    return [name for name in columns if name in picked]


def _encoded_categories(pipeline: Pipeline) -> dict[str, Any]:
    """The categories that the default preprocessing learned, for files that do not list them."""
    found: dict[str, Any] = {}
    for step in _estimators_in(pipeline, set()):
        for _, part, names in (
            getattr(step, "transformers_", ()) if isinstance(step, ColumnTransformer) else ()
        ):
            if isinstance(part, Pipeline) and {"text", "encode"} <= part.named_steps.keys():
                found |= zip(names, getattr(part["encode"], "categories_", ()), strict=False)
    return found


def _estimators_in(value: Any, seen: set[int]) -> Iterator[BaseEstimator]:
    if isinstance(value, BaseEstimator) and id(value) not in seen:
        seen.add(id(value))
        yield value
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _estimators_in(item, seen)
