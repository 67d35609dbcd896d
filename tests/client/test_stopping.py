"""How `optimize` ends: callbacks, SIGTERM, and a study that has nothing to run."""

import os
import signal
import subprocess
import sys

import pytest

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
    assert "No trial was run" in caplog.text
    assert 'study.change(budget={"trials": 7})' in caplog.text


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
