"""Reading users' tables as people save them, and storing them in one clean form."""

from tenfold_ml.tables.columns import (
    KnownType,
    column_type,
    column_types,
    find_column,
    identifies_rows,
)
from tenfold_ml.tables.reading import Table, read_table
from tenfold_ml.tables.stored import load_table, save_table

__all__ = [
    "KnownType",
    "Table",
    "column_type",
    "column_types",
    "find_column",
    "identifies_rows",
    "load_table",
    "read_table",
    "save_table",
]
