"""The examples and the manual's code, run as they stand against a real server."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import TOKEN

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _environment(api, monkeypatch, tmp_path):
    monkeypatch.setenv("TENFOLD_URL", api.url)
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


def blocks(language, page="ask-tell.md"):
    text = (ROOT / "docs" / page).read_text()
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def test_ask_tell_with_curl_alone(client, monkeypatch):
    command = ["sh", ROOT / "examples" / "ask_tell.sh"]
    best = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["best"]
    trials = client.get_study("curl-example").trials(state="complete")
    assert [t.value for t in trials] == pytest.approx([(t.params["x"] - 2) ** 2 for t in trials])
    assert (len(trials), best["value"]) == (20, min(trial.value for trial in trials))

    monkeypatch.setenv("TENFOLD_TOKEN", "wrong")
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode
    assert "unknown or revoked" in refused.stderr


def test_folds_nesting_and_confirming_with_curl_alone(client):
    result = json.loads(subprocess.check_output(["sh", ROOT / "examples" / "folds.sh"]))
    assert result["best"]["params"]["column"] in (8, 21, 28)
    assert (result["estimate"]["method"], len(result["estimate"]["fold_scores"])) == ("nested", 3)
    assert 0.87 < result["estimate"]["value"] < 0.94
    runs = client.get_study("curl-folds").trial(result["best"]["trial"]).runs
    assert [(run.fold, run.state) for run in runs] == [(fold, "complete") for fold in range(6)]


def test_a_training_loop_with_hyperband(client, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["hyperband.py", "14"])
    runpy.run_path(str(ROOT / "examples" / "hyperband.py"))
    study = client.get_study("digits")
    assert study.best().metrics["accuracy"] > 0.9
    assert {trial.state for trial in study.trials()} == {"complete", "pruned"}
    assert all(trial.step < 27 for trial in study.trials(state="pruned"))
    assert f"Best: trial {study.best().trial}" in capsys.readouterr().out


def test_the_manuals_python(client):
    exec(blocks("python"), {"train_one_epoch": lambda params, epoch: params["lr"] + 1 / epoch})
    assert client.get_study("resnet").info().counts.pruned
    assert Path("trials.parquet").exists()


def test_the_manuals_folds(client, capsys):
    exec(blocks("python", "folds.md"), {})
    assert "method='confirmed'" in capsys.readouterr().out


def test_the_manuals_curl(client):
    subprocess.run(["sh", "-e"], input=blocks("sh"), text=True, capture_output=True, check=True)
    trial = client.get_study("ridge").trial(0)
    assert (trial.value, trial.curve[0].value) == (0.31, 0.52)
