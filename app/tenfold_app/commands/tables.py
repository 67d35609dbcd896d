"""`tenfold inspect`, and the flags with which any command takes a table's read options."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenfold_app.commands.options import AsJson, option
from tenfold_app.terminal import plain_console, printable
from tenfold_app.threads import default_to_one_thread

if TYPE_CHECKING:
    from tenfold.datasets import ReadOptions, TableInfo

_PANEL = "Reading the table"
_FLAGS: dict[str, tuple[Any, str, str]] = {
    "encoding": (str, "NAME", "The text encoding, such as cp1252 or utf-16. By default utf-8."),
    "separator": (str, "CHAR", "What separates the cells: one character, tab or space."),
    "quote": (str, "double|none", "none if a quotation mark is an ordinary character."),
    "decimal": (str, ".|,", "The decimal mark, where 1.234 could be read in two ways."),
    "header": (int, "LINE", "The line with the column names, from 1; 0 if there is none."),
    "skip": (list[int], "LINE", "A line to leave out. Repeatable."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "dates": (str, "ORDER", "day-first or month-first, where 01/02/2024 could be either."),
    "missing": (list[str], "WORD", "A further word or number for a missing value. Repeatable."),
    "text": (list[str], "COLUMN", "A column to read as text, whatever it holds. Repeatable."),
}


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one flag for each read option, in place of its parameter `read`.

    The command gets them as one ReadOptions, whose `model_fields_set` names those that were given.
    """
    flags = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None,
                option(
                    name.upper(), explanation, f"--{name}", metavar=metavar, rich_help_panel=_PANEL
                ),
            ],
        )
        for name, (kind, metavar, explanation) in _FLAGS.items()
    ]

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        from tenfold.datasets import ReadOptions
        from tenfold.wire import parse

        given = {name: value for name in _FLAGS if (value := arguments.pop(name)) is not None}
        command(**arguments, read=parse(ReadOptions, given))

    own = signature(command)
    parameters = [*(each for each in own.parameters.values() if each.name != "read"), *flags]
    with_flags.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


@with_read_options
def inspect(
    table: Annotated[Path, typer.Argument(help="A CSV, TSV, Parquet or xlsx file.")],
    read: "ReadOptions",
    as_json: AsJson = False,
) -> None:
    """Show how a table is read: its rows, columns, types and missing values."""
    default_to_one_thread()
    from tenfold_ml.tables import read_table

    info = read_table(table, str(table), read).info
    if as_json:
        typer.echo(f"{info.model_dump_json(indent=2)}\n".encode(), nl=False)
    else:
        _print_info(info)


def _print_info(info: "TableInfo") -> None:
    from rich.table import Table

    console = plain_console()

    def shown(text: str) -> str:
        return printable(text).encode(console.encoding, "backslashreplace").decode(console.encoding)

    columns = Table(box=None, pad_edge=False)
    columns.add_column("column", overflow="fold")
    columns.add_column("type")
    columns.add_column("gaps", justify="right")
    columns.add_column("distinct", justify="right")
    for each in info.columns:
        columns.add_row(shown(each.name), each.type, f"{each.gaps:,}", f"{each.distinct:,}")
    console.print(f"{info.rows:,} rows, {len(info.columns):,} columns\n")
    console.print(columns, "")
    for line in [*info.notes, f"digest {info.digest}"]:
        console.print(shown(line), soft_wrap=True)
