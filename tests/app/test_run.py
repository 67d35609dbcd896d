"""`tenfold run`, as a user's shell runs it."""

import json
import os
import signal
import subprocess
from collections import Counter

import pytest

from tests.support import commands
from tests.support.api import TOKEN, served
from tests.support.cluster import ESTIMATORS, ROOT, TENFOLD, Program
from tests.support.gate import Gate
from tests.support.studies import (
    RIDGE,
    choices,
    classification_table,
    family,
    regression_table,
    step,
)


def tenfold(*arguments, status=0, **environment):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    done = subprocess.run(
        [TENFOLD, *map(str, arguments)],
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def write_study(folder, models, **spec):
    regression_table().to_csv(folder / "table.csv", index=False)
    data = {"dataset": "table.csv", "target": "y"}
    path = folder / "study.yaml"
    path.write_text(json.dumps({"data": data, "models": models, "sampler": "grid"} | spec))
    return path


def test_the_example_prints_its_estimate_and_how_to_save_its_model(tmp_path, monkeypatch):
    done = tenfold("run", ROOT / "examples/breast_cancer.yaml")
    for expected in ("0.9916 ± 0.0100", "svm__C = 10", "svm__gamma = 0.01"):
        assert expected in done.stdout
    _, *save = done.stderr.partition("To save the model: ")[2].split()
    monkeypatch.chdir(tmp_path)
    commands.tenfold(*save)
    assert (tmp_path / "model.skops").exists()


def test_ctrl_c_stops_cleanly_and_the_same_command_refits_no_finished_fold(tmp_path):
    gate = Gate(tmp_path / "gate")
    gated = step("m", f"{ESTIMATORS}.Gated", gate=str(gate.folder))
    study = write_study(tmp_path, {"m": family(gated, m__alpha=choices(1, 2))})
    command = ["run", str(study), "--workers", "1", "--allow", ESTIMATORS, "--json"]
    gate.allow(0)
    program = Program(
        [TENFOLD, *command], tmp_path / "log", {"TENFOLD_HOME": os.environ["TENFOLD_HOME"]}
    )
    try:
        (held,) = gate.advance(3)
        assert program.end(signal.SIGINT) == 130
    finally:
        program.destroy()
    assert "run the same command" in program.output and "Traceback" not in program.output

    gate.open()
    resumed = tenfold(*command)
    assert "with 3 fits done" in resumed.stderr
    assert json.loads(resumed.stdout)["fits"] == 2 * 5 + 1
    repeated = [
        what for what, times in Counter(fit.what for fit in gate.fits()).items() if times > 1
    ]
    assert repeated == [held.what]


def test_an_edited_file_is_a_new_study_unless_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)

    def run(*alphas, status=0, **spec):
        study = write_study(tmp_path, {"m": family(RIDGE, ridge__alpha=choices(*alphas))}, **spec)
        done = commands.tenfold("run", study, "--json", "--url", api.url, code=status)
        return json.loads(done.out)["study"] if status == 0 else done.err

    with served(workers=1) as api:
        assert run(1, 2) == run(1, 2) != run(1, 3)
        for trials, complete in [(2, 2), (3, 3), (2, 3)]:
            run(1, 2, 4, name="named", budget={"trials": trials})
            study = api.study("named")
            assert (study["spec"]["budget"]["trials"], study["counts"]["complete"]) == (
                trials,
                complete,
            )
        refusal = run(1, 2, 4, name="named", seed=5, status=1)
        assert "seed is 0 there and 5 here" in refusal and "budget" not in refusal
        assert run(1, 3, name="named", budget={"trials": 4}) == "named"
        assert [t["params"]["ridge__alpha"] for t in api.trials("named")][3:] == [3]
        assert "Every candidate failed" in run(-1, status=1)


def test_a_table_gives_a_nested_estimate_and_a_model_that_predicts_labels(tmp_path):
    table = classification_table(90).assign(patient=lambda t: t.index // 3)
    table["y"] = table["y"].map({0: "alive", 1: "dead"})
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    command = ["--target", "y", "--groups", "patient", "--trials", "6", "--json"]
    result = json.loads(tenfold("run", path, *command).stdout)
    assert (result["estimate"]["method"], result["positive"]) == ("nested", "dead")
    assert len(result["leaderboard"]) == 6

    table.to_csv(saved_again := tmp_path / "copy.csv", index=False, sep=";", decimal=",")
    assert json.loads(tenfold("run", saved_again, *command).stdout) == result

    tenfold("model", result["study"], "--output", model := tmp_path / "model.skops")
    header, *rows = tenfold("predict", model, path).stdout.splitlines()
    column = header.split(",").index("prediction")
    assert {row.split(",")[column] for row in rows} == {"alive", "dead"} and len(rows) == 90


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere.yaml"], "No such file"),
        (["nowhere.csv", "--target", "y"], "There is no file nowhere.csv"),
        ([ROOT / "examples/breast_cancer.csv"], "--target COLUMN"),
        ([ROOT / "examples/breast_cancer.csv", "--target", "tagret"], "Did you mean 'target'?"),
        ([ROOT / "examples/breast_cancer.yaml", "--select", "simple"], "Did you mean 'simplest'?"),
    ],
)
def test_a_mistake_gets_a_message_and_a_failing_status(arguments, cause):
    done = tenfold("run", *arguments, status=1)
    assert cause in done.stderr and done.stdout == ""
