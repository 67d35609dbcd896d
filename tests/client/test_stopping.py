"""How `optimize` ends: callbacks, SIGTERM, and a study that has nothing to run."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from tenfold import Client, Pruned
from tenfold.errors import InvalidInput
from tests.support.api import TOKEN

PROGRAM = """
import hashlib, multiprocessing, sys, time, tenfold

def objective(trial):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
    child.start(), time.sleep(0.1), child.terminate(), child.join()
    try:
        print(child.exitcode, flush=True)
        {training}
    except SystemExit:
        print("saved", flush=True)
        return 1

tenfold.Client().get_study(sys.argv[1]).optimize(objective)
"""


@pytest.mark.parametrize(
    ("training", "output"),
    [("time.sleep(60)", "saved\n"), ("hashlib.pbkdf2_hmac('sha1', b'', b'', 10**9)", "")],
    ids=["python", "compiled"],
)
def test_sigterm_gives_the_trial_back(api, new_study, training, output):
    study = new_study()
    command = [sys.executable, "-c", PROGRAM.format(training=training), study.name]
    environment = os.environ | {"TENFOLD_URL": api.url, "TENFOLD_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdout.readline() == f"{-signal.SIGTERM}\n"
        study.info(wait=0.3)
        program.terminate()
        assert (program.stdout.read(), program.wait()) == (output, 143)
    assert [trial.state for trial in study.trials()] == ["queued"]


def test_signal_handlers_are_put_back(new_study):
    before = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGURG)]
    new_study().optimize(lambda trial: 1, trials=1)
    assert [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGURG)] == before
    assert signal.set_wakeup_fd(-1) == -1


def test_a_finished_study_says_so_and_how_to_go_on(new_study, caplog):
    study = new_study(budget={"trials": 2})
    best = study.optimize(lambda trial: trial.number)
    assert not caplog.text
    assert study.optimize(lambda trial: -1, trials=5) == best
    assert "The budget of 2 trials is spent" in caplog.text
    assert 'study.change(budget={"trials": 4})' in caplog.text


def test_callbacks_see_each_ended_trial_and_may_stop_the_loop(new_study):
    study, seen = new_study(), []

    def stop_at_zero(study, trial):
        if trial.value == study.best_value == 0:
            study.stop()

    callbacks = [stop_at_zero, lambda _, trial: seen.append((trial.state, trial.value))]
    study.optimize(lambda trial: [2, None, 0, 5][trial.number], callbacks=callbacks)
    assert seen == [("complete", 2), ("failed", None), ("complete", 0)]
    study.optimize(lambda trial: trial.study.stop() or 7)
    assert [trial.value for trial in study.trials()] == [2, None, 0, 7]
    assert (study.best_trial.number, study.best_params) == (2, study.trial(2).params)
    with pytest.raises(InvalidInput, match="callbacks"):
        study.optimize(lambda trial: 1, callbacks=stop_at_zero)


def test_an_idle_client_leaves_while_the_last_trial_runs_elsewhere(new_study, caplog):
    study = new_study(budget={"trials": 2})
    elsewhere = study.ask()
    assert study.optimize(lambda trial: 1).trial == 1
    assert study.optimize(lambda trial: 0).value == 1
    assert "running elsewhere" in caplog.text
    assert elsewhere.tell(2).state == "complete"


def test_an_objective_that_hangs_past_its_time_limit_is_stopped(api, new_study):
    def objective(trial):
        with suppress(Pruned):
            time.sleep(0 if trial.number else 60)
        return trial.number

    name = new_study(budget={"trials": 2, "run_seconds": 1}).name
    with Client(api.url, TOKEN, lease_seconds=2) as client:
        study = client.get_study(name)
        study.optimize(objective)
        assert [trial.state for trial in study.trials()] == ["failed", "complete"]
        assert "run_seconds" in study.trial(0).reason


def test_a_superseded_attempt_stops_at_its_next_report(api, new_study):
    study, later = new_study(), []

    def objective(trial):
        trial.suggest_float("x", 0, 1)
        trial.report(1, step=3)
        api.post(f"/studies/{study.name}/report", json={"results": [{"trial": 0, "release": True}]})
        later.append(study.ask())
        trial.report(1, step=4)
        pytest.fail("it trained on")

    study.optimize(objective, trials=1)
    assert (later[0].attempt, later[0].step, study.trial(0).state) == (2, 3, "running")


def test_every_attempt_of_a_run_has_the_same_folder_and_rows(new_study, tmp_path, monkeypatch):
    monkeypatch.setenv("TENFOLD_CHECKPOINTS", str(tmp_path))
    study = new_study(folds=2, pruner="none")
    first, other = study.ask_batch(2)
    (first.directory / "weights").write_text("kept")
    first.release()
    again = study.ask()
    assert (again.fold, (again.directory / "weights").read_text()) == (first.fold, "kept")
    assert not any(other.directory.iterdir())
    assert again.split(10).test == other.split(10).train


@pytest.mark.parametrize("budget", [{"plateau": 1}, {"target": 0}])
def test_the_change_that_is_advised_reopens_the_study(new_study, caplog, budget):
    study = new_study(budget=budget)
    for _ in range(2):
        study.optimize(lambda trial: trial.number)
    advice = re.search(r"study\.change\(.*?\)", caplog.text)[0]
    assert eval(advice).state == "running"
