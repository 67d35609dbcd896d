"""The stored form of a table that was read, and the digest of its values."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tenfold import limits
from tenfold_ml.tables.columns import column_type, name_key


def save_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a table as Parquet, so that `load_table` gives back the same values and types."""
    texts = [name for name in frame.columns if column_type(frame[name]) == "text"]
    frame.to_parquet(path, index=False, compression="zstd", use_dictionary=texts)


def load_table(path: Path) -> pd.DataFrame:
    """A table that `save_table` wrote."""
    with pq.ParquetFile(path) as file:
        frame: pd.DataFrame = file.read(use_threads=False).to_pandas(use_threads=False)
    pa.default_memory_pool().release_unused()
    return frame


def digest(frame: pd.DataFrame) -> str:
    """SHA-256 of the values, whatever the order of the columns and the case of their names."""
    columns = [(name_key(str(name)), column_type(c), _hash(c)) for name, c in frame.items()]
    return hashlib.sha256(json.dumps(sorted(columns)).encode()).hexdigest()


def _hash(column: pd.Series) -> str:
    hashed = hashlib.sha256(np.packbits(column.isna().to_numpy()).data)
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
        hashed.update((column.to_numpy(np.float64, na_value=0.0) + 0.0).astype("<f8").data)
    return hashed.hexdigest()
