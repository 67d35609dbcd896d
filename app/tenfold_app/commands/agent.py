"""`tenfold agent`, which is the client's, with study files and the embedded server added."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from tenfold.client import Study


class Unparsed(TyperCommand):
    """A command that gets its arguments as they were typed, `--` and `--help` included."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.args = args
        return args


def agent(context: typer.Context) -> None:
    """Run a command for each trial of an ask/tell study."""
    from tenfold.agent import cli

    raise typer.Exit(cli.main(context.args, _open_study))


@contextmanager
def _open_study(argument: str, url: str | None) -> Iterator["Study"]:
    from tenfold.agent.cli import is_study_file
    from tenfold_app.connection import connected

    if not is_study_file(argument):
        with connected(url, threads=True) as client:
            yield client.get_study(argument)
        return

    from tenfold_app.running import ask_tell_study_from, open_study

    spec, budget = ask_tell_study_from(Path(argument))
    with connected(url, threads=True) as client:
        yield open_study(client, None, spec, budget)
