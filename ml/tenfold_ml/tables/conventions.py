"""Settling 1.234 and 01/02/2024: by an option, or by what the file's other columns show."""

from collections.abc import Mapping
from typing import Any

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_ml.tables.cells import Cells, option, shown
from tenfold_ml.tables.dates import ORDERS
from tenfold_ml.tables.numbers import MARKS
from tenfold_ml.tables.values import Typed


def settle(columns: Mapping[str, Typed], cells: Cells, options: ReadOptions) -> dict[str, Any]:
    """One reading of each column, or InvalidInput that names the option which decides."""
    seen = {key for typed in columns.values() if len(typed.readings) == 1 for key in typed.readings}
    if "," in seen:
        names = [name for name, typed in columns.items() if list(typed.readings) == [","]]
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        cells.notes.append(f"Read decimal commas in {', '.join(map(shown, names[:5]))}{more}.")
    values = {}
    for name, typed in columns.items():
        row, text = typed.doubt
        where = f"column {shown(name)} has {shown(text)} in {cells.where(row)}"
        if len(typed.readings) == 1:
            (key,) = typed.readings
        elif "." in typed.readings:
            key = options.decimal or _decimal_mark(text, seen & {*MARKS}, cells, where)
        else:
            key = options.dates or _date_order(text, seen & {*ORDERS}, where)
        values[name] = typed.readings[key]
    return values


def _decimal_mark(text: str, seen: set[str | None], cells: Cells, where: str) -> str | None:
    # A workbook's own numbers come with a point, and say nothing of the marks in its text cells.
    own = seen == {"."} and cells.doubts_points
    if len(seen) == 1 and (cells.separator or (seen <= set(text) and not own)):
        return next(iter(seen))
    if not seen and "," not in text and not cells.doubts_points:
        return "."
    raise InvalidInput(
        f"{where}, where the mark could stand before decimals or between thousands. Name the "
        f"decimal mark: {option('decimal', '.')} or {option('decimal', ',')}."
    )


def _date_order(text: str, seen: set[str | None], where: str) -> str | None:
    if len(seen) == 1:
        return next(iter(seen))
    # Nobody writes the month first with points.
    if "." in text[:3]:
        return "day-first"
    raise InvalidInput(
        f"{where}, and nothing shows whether the day or the month comes first. Give "
        f"{option('dates', 'day-first')} or {option('dates', 'month-first')}."
    )
