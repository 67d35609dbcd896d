"""Parquet files, whose columns come with types."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Cells, check_unpacked, check_width, shown

_CELL_BYTES = 8


def read_parquet(path: Path, options: ReadOptions) -> Cells:
    """The columns, each as float64, int64, bool, a timestamp in UTC, or text."""
    try:
        table = _read(path)
        columns = [_plain(*each) for each in zip(table.column_names, table.columns, strict=True)]
    except (pa.ArrowException, OSError) as error:
        raise InvalidInput(
            f"this cannot be read as Parquet ({shown(error)}). Save the table again."
        ) from None
    lines = np.arange(1, table.num_rows + 1)
    if options.skip:
        kept = ~np.isin(lines, options.skip)
        columns, lines = [column.filter(kept) for column in columns], lines[kept]
    return Cells(table.column_names, columns, lines, "row")


def _read(path: Path) -> pa.Table:
    metadata = pq.read_metadata(path)
    check_width(metadata.num_columns)
    for field in metadata.schema.to_arrow_schema():
        if pa.types.is_nested(field.type):
            raise InvalidInput(
                f"column {shown(field.name)} holds lists or records. Give each of its parts a "
                "column of its own, or leave it out."
            )
    size = metadata.num_rows * metadata.num_columns * _CELL_BYTES
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_unpacked(max(size, sum(group.total_byte_size for group in groups)))
    # Text stays in its dictionaries until its full size is known: one long value can fill each row.
    with pq.ParquetFile(path, read_dictionary=metadata.schema.names) as file:
        table = file.read()
    check_unpacked(size + sum(_text_bytes(c) for column in table.columns for c in column.chunks))
    return table


def _text_bytes(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type) or pa.types.is_primitive(chunk.type.value_type):
        return 0
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0


def _plain(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(name, column.cast(kind.value_type))
    if kind in (pa.float64(), pa.bool_()):
        return column
    if pa.types.is_integer(kind) and (pc.max(column).as_py() or 0) < 2**63:
        return column.cast(pa.int64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_duration(kind):
        return pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowException:
        raise InvalidInput(
            f"column {shown(name)} holds {kind}, which is not a number, date or text. Leave it out."
        ) from None
    # By way of text, the float32 0.1 becomes the 0.1 that a CSV of the same table holds.
    fractional = pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale > 0)
    return text.cast(pa.float64()) if fractional else text
