"""The stored form of a table that was read, and the digest of its values."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tenfold import limits
from tenfold.datasets import ReadOptions
from tenfold_ml.tables.columns import TEXT, column_type, name_key

_READ_OPTIONS = b"tenfold.read"
_GROUP_CELLS = 2**24
"""A large table is written in row groups of this many cells, which bounds the memory needed."""
_GROUP_ROWS = 2**20
_LARGE_CELLS = 10**7


def is_large(rows: int, columns: int) -> bool:
    """Whether a table is large enough for its whole numbers to be worth a smaller type."""
    return rows * columns > _LARGE_CELLS


def compact(values: Any) -> Any:
    """A column of int64 in the smallest type that holds it. Any other column stays as it is."""
    if values.dtype != np.int64:
        return values
    # Twice the largest value must fit, so that no difference between two of them overflows.
    span = 2 * max(-int(values.min()), int(values.max()))
    fitting = (kind for kind in (np.int8, np.int16, np.int32) if span <= np.iinfo(kind).max)
    return values.astype(next(fitting, np.int64), copy=False)


def save_table(frame: pd.DataFrame, path: Path, read: ReadOptions | None = None) -> None:
    """Write a table as Parquet, with the options that a model of it must apply to new rows."""
    texts = [name for name in frame.columns if column_type(frame[name]) == "text"]
    narrow = [name for name, kind in frame.dtypes.items() if kind.kind == "i" and kind != np.int64]
    step = min(max(_GROUP_CELLS // len(frame.columns), 1), _GROUP_ROWS)

    def rows_from(start: int) -> pa.Table:
        rows = frame.iloc[start : start + step]
        rows = rows.astype(dict.fromkeys(narrow, np.int64)) if narrow else rows
        return pa.Table.from_pandas(rows, preserve_index=False)

    first = rows_from(0)
    schema = first.schema
    if read is not None and read != ReadOptions():
        options = read.model_dump_json(exclude_defaults=True)
        schema = schema.with_metadata(schema.metadata | {_READ_OPTIONS: options})
    with pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=texts) as writer:
        writer.write_table(first)
        del first
        for start in range(step, len(frame), step):
            writer.write_table(rows_from(start))


def load_table(
    path: Path, columns: Sequence[str] | None = None, *, small_integers: bool = False
) -> pd.DataFrame:
    """A table that `save_table` wrote, or some of its columns. See `read_columns`."""
    with pq.ParquetFile(path) as file:
        values = read_columns(file, columns, small_integers=small_integers)
    pa.default_memory_pool().release_unused()
    return pd.DataFrame(values, copy=False)


def read_columns(
    file: pq.ParquetFile, columns: Sequence[str] | None, *, small_integers: bool = False
) -> dict[str, Any]:
    """The arrays of these columns of a stored table, or of all, in the table's order.

    With `small_integers`, a large table's whole numbers are `compact`: enough to plan a study, but
    not for estimators, whose arithmetic could overflow.
    """
    names = file.schema.names
    wanted = set(names if columns is None else columns)
    shrink = small_integers and is_large(file.metadata.num_rows, len(wanted))
    values = {}
    # One column at a time, so that the table is never in memory twice.
    for index, name in enumerate(names):
        if name in wanted:
            column = _to_pandas(file.reader.read_column(index))
            values[name] = compact(column) if shrink else column
    return values


def _to_pandas(column: pa.ChunkedArray) -> Any:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pd.array(column.cast(pa.large_string()), dtype=TEXT)
    if column.type == pa.bool_() and column.null_count:
        return pd.BooleanDtype().__from_arrow__(column)  # type: ignore[attr-defined]
    return np.require(column.to_numpy(), requirements="W")


def stored_description(file: pq.ParquetFile) -> tuple[list[str], ReadOptions]:
    """The names of a stored table's columns, and the read options that were saved with it."""
    schema = file.schema_arrow
    options = (schema.metadata or {}).get(_READ_OPTIONS, b"{}")
    return schema.names, ReadOptions.model_validate_json(options)


def stored_ranges(file: pq.ParquetFile, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The lowest and highest value of these columns of numbers, from the file's metadata alone."""
    metadata, wanted = file.metadata, set(names)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    ranges = {}
    for index, name in enumerate(file.schema.names):
        if name in wanted:
            known = [s for g in groups if (s := g.column(index).statistics) and s.has_min_max]
            if known:
                ranges[name] = min(s.min for s in known), max(s.max for s in known)
    return ranges


def digest(frame: pd.DataFrame) -> str:
    """SHA-256 of the values, whatever the order of the columns and the case of their names."""
    columns = [(name_key(str(name)), column_type(c), _hash(c)) for name, c in frame.items()]
    return hashlib.sha256(json.dumps(sorted(columns)).encode()).hexdigest()


def _hash(column: pd.Series) -> str:
    gaps = column.isna().to_numpy()
    hashed = hashlib.sha256(np.packbits(gaps).data)
    kind = column_type(column)
    if kind == "text":
        texts = pa.chunked_array(pa.array(column, pa.large_string())).fill_null("").combine_chunks()
        hashed.update(pc.binary_length(texts).to_numpy().astype("<i8"))
        ends = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :]
        hashed.update(texts.buffers()[2][ends[0] : ends[len(texts)]])
    elif kind == "date":
        hashed.update(column.to_numpy("datetime64[us]").astype("<i8").data)
    elif column.dtype.kind == "i" and column.abs().max() >= limits.INTEGER:
        hashed.update(column.to_numpy().astype("<i8").data)
    else:
        # Adding zero turns -0.0 into 0.0.
        values = column.to_numpy(np.float64, na_value=0.0) if gaps.any() else column.to_numpy()
        hashed.update(np.add(values, 0.0, dtype=np.float64).astype("<f8", copy=False).data)
    return hashed.hexdigest()
