"""Reading a user's table."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tenfold.datasets import Column, ColumnType, ReadOptions, TableInfo
from tenfold_ml.tables.columns import column_type


@dataclass(frozen=True)
class Table:
    """A table's values, and how they were read."""

    frame: pd.DataFrame
    info: TableInfo


def read_table(
    path: Path, filename: str, options: ReadOptions, types: Mapping[str, ColumnType] | None = None
) -> Table:
    """The table in a file."""
    if filename.endswith(".parquet"):
        frame = pd.read_parquet(path)
    else:
        text = {name: "str" for name, kind in (types or {}).items() if kind == "text"}
        frame = pd.read_csv(path, float_precision="round_trip", dtype=text)
    columns = [
        Column(name=n, type=column_type(c), gaps=int(c.isna().sum()), distinct=c.nunique())
        for n, c in frame.items()
    ]
    digest = hashlib.sha256(frame.to_csv().encode()).hexdigest()
    return Table(frame, TableInfo(rows=len(frame), columns=columns, digest=digest))
