import json

import pytest
import typer
from typer.testing import CliRunner

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_app.commands.tables import inspect


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(inspect)
    path = tmp_path / "t.csv"
    path.write_text("[/red]dose\x1b[2J;n\n1,234;x1\n2,000;x2\n7;3\n")

    def run(*arguments, **env):
        arguments = [str(path), *arguments]
        return CliRunner().invoke(app, arguments, env=env, catch_exceptions=False).stdout

    return run


def test_flags_and_variables_reach_the_reader(run):
    with pytest.raises(InvalidInput, match="--decimal"):
        run()
    info = json.loads(run("--json", "--missing", "x1", "--missing", "x2", TENFOLD_DECIMAL=","))
    assert info["rows"] == 3
    assert info["columns"][1] == {"name": "n", "type": "number", "gaps": 2, "distinct": 1}


def test_names_stay_text_in_the_terminal(run):
    assert "[/red]dose\\x1b[2J" in run("--decimal", ",")


def test_every_read_option_is_a_flag(run):
    listed = run("--help", COLUMNS="200")
    assert all(f"TENFOLD_{name.upper()}" in listed for name in ReadOptions.model_fields)


def test_a_bad_flag_gets_the_near_miss(run):
    with pytest.raises(InvalidInput, match="Did you mean 'day-first'"):
        run("--dates", "dayfirst")
