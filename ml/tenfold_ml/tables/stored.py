"""The stored form of a table that was read: Parquet."""

from pathlib import Path

import pandas as pd


def save_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a table so that `load_table` gives back the same values and types."""
    frame.to_parquet(path, index=False, compression="zstd")


def load_table(path: Path) -> pd.DataFrame:
    """A table that `save_table` wrote."""
    return pd.read_parquet(path)
