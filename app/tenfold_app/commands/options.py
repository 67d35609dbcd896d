"""Options that several commands take."""

from typing import Annotated, Any

import typer


def option(name: str, explanation: str, *flags: str, **more: Any) -> Any:
    """A command's option, which the environment variable TENFOLD_`name` can also set."""
    return typer.Option(*flags, envvar=f"TENFOLD_{name}", help=explanation, **more)


StudyName = Annotated[str, typer.Argument(metavar="STUDY", help="The study's name.")]
Url = Annotated[
    str | None,
    option("URL", "A server's address. Without it, the database in TENFOLD_HOME is used."),
]
DatabaseUrl = Annotated[
    str | None,
    option(
        "DATABASE",
        "postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE.",
        metavar="URL",
        show_default="SQLite in TENFOLD_HOME",
    ),
]
AsJson = Annotated[bool, option("JSON", "Print the result alone, as JSON.", "--json")]
Plateau = Annotated[
    int | None, option("PLATEAU", "Stop after this many trials without a gain.", metavar="N")
]
TargetValue = Annotated[
    float | None, option("TARGET_VALUE", "Stop once a trial's value is this good.", metavar="X")
]
Allow = Annotated[
    list[str] | None,
    option("ALLOW", "Also build estimators from this module. May be repeated.", metavar="MODULE"),
]
MemoryLimit = Annotated[
    str | None,
    option(
        "MEMORY_LIMIT",
        "Memory for each worker process, such as 4GiB. A fit that passes it fails.",
        metavar="SIZE",
        show_default="a share of the machine's",
    ),
]
