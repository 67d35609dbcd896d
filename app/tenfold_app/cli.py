"""The `tenfold` command."""

import gc
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tenfold.errors import TenfoldError
from tenfold_app.commands import backups, corrections, datasets, sharing, studies, tokens
from tenfold_app.commands.agent import Unparsed, agent
from tenfold_app.commands.import_optuna import import_optuna
from tenfold_app.commands.model import model
from tenfold_app.commands.predict import predict
from tenfold_app.commands.report import report
from tenfold_app.commands.run import run
from tenfold_app.commands.schema import schema
from tenfold_app.commands.score import score
from tenfold_app.commands.serve import serve
from tenfold_app.commands.tables import inspect
from tenfold_app.commands.worker import worker

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


class _Commands(TyperGroup):
    """A group whose help, like that of its commands, shows no type beside a flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _hide_flag_types(self, ctx)
        return super().parse_args(ctx, args)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if command := super().get_command(ctx, cmd_name):
            _hide_flag_types(command, ctx)
        return command


def _hide_flag_types(command: Any, ctx: Any) -> None:
    for parameter in command.get_params(ctx):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""  # or Typer shows `<bool>`, as if it took a value


app = typer.Typer(
    cls=_Commands,
    help="Hyperparameter tuning and model selection that knows what a fold is.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS: dict[str, list[tuple[Callable[..., None], str]]] = {
    "Choose a model": [
        (run, "tenfold run visits.csv --target died --groups patient"),
        (inspect, "tenfold inspect visits.csv"),
        (model, "tenfold model died-3f9a1c27be --output model.skops"),
        (predict, "tenfold predict model.skops new_visits.csv > predictions.csv"),
        (score, "tenfold score model.skops holdout.csv"),
        (studies.predictions, "tenfold predictions died-3f9a1c27be > held_out.csv"),
        (schema, "tenfold schema > study.schema.json"),
    ],
    "Manage studies": [
        (studies.list_studies, "tenfold list --state running"),
        (studies.show, "tenfold show resnet"),
        (studies.export, "tenfold export resnet --output trials.parquet"),
        (report, "tenfold report resnet --output report.html"),
        (studies.pause, "tenfold pause resnet --url http://api:8000"),
        (studies.resume, "tenfold resume resnet --trials 200"),
        (corrections.change, "tenfold change resnet 'sampler: tpe'"),
        (corrections.void, "tenfold void resnet 12 --reason 'It trained on the test set'"),
        (studies.cancel, "tenfold cancel resnet"),
        (sharing.share, "tenfold share resnet bob carol"),
        (sharing.tag, "tenfold tag resnet vision --remove draft"),
        (studies.delete, "tenfold delete resnet --yes"),
        (import_optuna, "tenfold import-optuna sqlite:///optuna.db"),
    ],
    "Run a service": [
        (serve, "tenfold serve --port 8000"),
        (worker, "tenfold worker --url http://api:8000 --redis redis://queue:6379"),
        (backups.backup, "tenfold backup /mnt/backups/tenfold"),
        (backups.restore, "tenfold restore /mnt/backups/tenfold"),
    ],
}
for panel, commands in _COMMANDS.items():
    for command, example in commands:
        name = example.split()[1]
        app.command(name, rich_help_panel=panel, epilog=f"Example: {example}")(command)
app.command(
    cls=Unparsed,
    rich_help_panel="Tune your own code",
    epilog="Example: tenfold agent resnet -- python train.py --lr {lr}",
)(agent)
app.add_typer(
    datasets.app,
    name="datasets",
    cls=_Commands,
    rich_help_panel="Manage studies",
    epilog="Example: tenfold datasets delete --unused",
)
app.add_typer(
    tokens.app,
    name="token",
    cls=_Commands,
    rich_help_panel="Run a service",
    epilog="Example: tenfold token create ci --role member",
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("tenfold"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command. A failure is a message and exit status 1, with no traceback."""
    # Most objects come from imports and live for good, so looking for cycles often is wasted.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="tenfold")
    except (TenfoldError, OSError) as error:
        from tenfold_app.terminal import printable

        typer.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # or the interpreter searches them all again as it exits
