import csv
import io
import json

import pandas as pd
import pytest
import typer

from tenfold import Client
from tenfold.errors import Forbidden, Unauthorized
from tenfold_app.cli import app
from tenfold_app.connection import connected
from tenfold_app.hosting import LocalWorkers
from tenfold_ml.models import load_model
from tests.support.api import UNIT_SPACE
from tests.support.commands import Terminal, tenfold

NEIGHBORS = {
    "steps": [{"name": "knn", "class": "sklearn.neighbors.KNeighborsClassifier"}],
    "space": {"knn__n_neighbors": {"type": "categorical", "choices": [1, 15]}},
}


@pytest.fixture
def study(client):
    study = client.create_study(name="tuned", space=UNIT_SPACE, direction="maximize")
    for x in 0.25, 0.75, 0.5:
        study.add_result({"x": x}, 10 * x)
    return study


def test_every_command_has_an_example():
    def commands(group, path):
        for name, command in group.commands.items():
            yield [*path, name], command
            if hasattr(command, "commands"):
                yield from commands(command, [*path, name])

    found = list(commands(typer.main.get_command(app), ["tenfold"]))
    assert ["tenfold", "token", "revoke"] in [path for path, _ in found]
    for path, command in found:
        assert f"Example: {' '.join(path)}" in command.epilog


def test_list_gives_whole_names_and_filters(client):
    assert tenfold("list") == ("", "There are no studies.\n")
    client.create_study(name="n" * 128, space=UNIT_SPACE).pause()
    client.create_study(name="short", space=UNIT_SPACE).add_result({"x": 1}, 0.5)
    rows = [line.split()[:4] for line in tenfold("list").out.splitlines()]
    assert rows[1:] == [["short", "running", "1", "0.5"], ["n" * 128, "paused", "0", "-"]]
    listed = json.loads(tenfold("list", "--state", "paused", "--json").out)["studies"]
    assert [each["name"] for each in listed] == ["n" * 128]


def test_show_has_the_best_trials_and_keeps_users_text_as_text(study):
    study.change(description="[bold]x[/bold] \x1b[2J", budget={"trials": 3})
    out = tenfold("show", "tuned").out
    assert "[bold]x[/bold] \\x1b[2J" in out
    assert "complete. The budget of 3 trials is spent." in out
    assert [line.split()[:2] for line in out.splitlines()[-3:]] == [
        ["1", "7.5"],
        ["2", "5"],
        ["0", "2.5"],
    ]
    shown = json.loads(tenfold("show", "tuned", "--json").out)
    assert (shown["state"], shown["result"]["best"]["trial"]) == ("complete", 1)
    assert "Did you mean 'tuned'" in tenfold("show", "tuner", code=1).err


def test_export_to_standard_output_or_a_file(study, tmp_path):
    rows = csv.DictReader(io.StringIO(tenfold("export", "tuned").out))
    assert [row["params.x"] for row in rows] == ["0.25", "0.75", "0.5"]
    assert tenfold("export", "tuned", "-o", tmp_path / "t.parquet").out == ""
    assert list(pd.read_parquet(tmp_path / "t.parquet")["value"]) == [2.5, 7.5, 5]


def test_pause_resume_and_cancel(study):
    assert tenfold("pause", "tuned").out == "tuned is paused.\n"
    assert tenfold("resume", "tuned") == ("tuned is running.\n", "")
    study.change(budget={"trials": 3, "parallel": 2})
    assert "--trials" in tenfold("resume", "tuned").err
    resumed = json.loads(tenfold("resume", "tuned", "--trials", 5, "--json").out)
    assert resumed["state"] == "running"
    assert resumed["spec"]["budget"] == {
        "trials": 5,
        "parallel": 2,
        "seconds": None,
        "failures": None,
        "run_seconds": None,
        "plateau": None,
        "target": None,
    }
    assert "budget.trials" in tenfold("resume", "tuned", "--trials", 0, code=1).err
    assert tenfold("cancel", "tuned").out == "tuned is cancelled.\n"
    assert "cannot be resumed" in tenfold("resume", "tuned", code=1).err


@pytest.mark.parametrize(
    ("stdin", "options", "asks", "deletes"),
    [
        (None, [], False, True),
        ("n\n", [], True, False),
        ("y\n", [], True, True),
        ("", ["-y"], False, True),
    ],
)
def test_delete_asks_on_a_terminal_only(client, study, stdin, options, asks, deletes):
    typed = None if stdin is None else Terminal(stdin)
    printed = tenfold("delete", "tuned", *options, stdin=typed, code=0 if deletes else 1)
    assert ("its 3 trials" in printed.err) == asks
    assert (client.list_studies() == []) == deletes


def test_a_token_is_printed_alone_listed_and_revoked(client):
    token, nothing = tenfold("token", "create", "ci", "--role", "viewer")
    assert (token.split(), nothing) == ([token.strip()], "")
    viewer = Client(token=token)
    with pytest.raises(Forbidden, match="yours is viewer"):
        viewer.list_tokens()
    for listing in tenfold("token", "list").out, tenfold("token", "list", "--json").out:
        assert "viewer" in listing
        assert token.strip() not in listing
    assert "exists" in tenfold("token", "create", "ci", "--role", "admin", code=1).err
    tenfold("token", "create", "other", "--role", "root", code=2)
    tenfold("token", "revoke", "ci")
    with pytest.raises(Unauthorized):
        viewer.list_studies()


def test_an_ask_tell_study_has_no_model(study, tmp_path):
    assert "ask/tell" in tenfold("model", "tuned", "--output", tmp_path / "m", code=1).err
    assert list(tmp_path.iterdir()) == []


def test_a_local_study_is_shown_refitted_and_resumed_with_no_server(tmp_path):
    table = pd.DataFrame({"x": [n % 20 + n / 100 for n in range(60)], "y": [0, 0, 1] * 20})
    with connected(None, LocalWorkers(1)) as client:
        spec = {"data": {"dataset": client.upload_dataset(table).id, "target": "y"}}
        spec |= {"models": {"knn": NEIGHBORS}, "sampler": "grid", "cv": {"folds": 2}}
        study = client.create_study(spec, name="local")
        assert study.info(wait=300).state == "complete"
        chosen, trials = study.result().pick.trial, study.trials()
    with connected(None) as client:
        client.create_study(spec, name="idle").pause()

    assert "knn" in tenfold("show", "local").out
    shown = json.loads(tenfold("show", "local", "--json").out)
    assert shown["plan"]["models"]["knn"]["steps"][0]["class"] == NEIGHBORS["steps"][0]["class"]
    for trial in trials:
        options = [] if trial.number == chosen else ["--trial", trial.number]
        said = tenfold("model", "local", "--output", path := tmp_path / "model.skops", *options).err
        assert ("Fitting" in said) == bool(options)
        assert load_model(path)["knn"].n_neighbors == trial.params["knn__n_neighbors"]
    assert "no trial 9" in tenfold("model", "local", "-o", path, "--trial", 9, code=1).err

    out, err = tenfold("resume", "idle", "--mix-versions")
    assert out == "idle is running.\n"
    assert "`tenfold run`" in err


@pytest.mark.parametrize("command", ["", "resume", "token", "token list", "datasets delete"])
def test_help_shows_no_type_for_a_flag(command):
    out = tenfold(*command.split(), "--help").out
    assert "Show this message" in out and "<bool>" not in out
