"""`tenfold agent` with real programs, against a real server."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tenfold.agent.cli import main
from tenfold.errors import TenfoldError
from tests.support.api import TOKEN
from tests.support.servers import wait_for

VALUE = ["--value", r"loss=(\S+)"]
ONE = {"trials": 1}
ESCAPE = "setsid sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 300' & echo $$ >>pids; "
"""Starts a grandchild that leaves the process group and ignores SIGTERM."""


@pytest.fixture(autouse=True)
def _environment(api, monkeypatch, tmp_path):
    monkeypatch.setenv("TENFOLD_URL", api.url)
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)
    monkeypatch.setenv("TENFOLD_CHECKPOINTS", str(tmp_path / "checkpoints"))
    monkeypatch.chdir(tmp_path)


def agent(study, script, *options, arguments=("{x}",)):
    assert main([study.name, *options, "--", "sh", "-c", script, "sh", *arguments]) == 0


@pytest.fixture
def start_agent():
    started = []

    def start(study, script, *options):
        command = [sys.executable, "-m", "tenfold", "agent", study.name, *options]
        started.append(subprocess.Popen([*command, "--", "sh", "-c", script]))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def words(name):
    return Path(name).read_text().split() if Path(name).exists() else []


def survivors():
    return [pid for pid in words("pids") if Path("/proc", pid, "cwd").exists()]


def test_values_arrive_as_single_arguments_and_the_token_does_not(new_study, capsys):
    choices = ["a b", "$(touch hacked)", "; touch hacked", "-rf", "'\"\n", "é{x}", ""]
    study = new_study(space={"x": {"type": "categorical", "choices": choices}}, sampler="grid")
    script = (
        'printf %s "$1" >arg-$TENFOLD_TRIAL_NUMBER; env >>env; echo "tenfold: {\\"value\\": $#}"'
    )
    agent(study, script, "--json")
    trials = study.trials()
    assert [Path(f"arg-{t.number}").read_text() for t in trials] == [t.params["x"] for t in trials]
    assert [trial.value for trial in trials] == [1] * len(choices)
    assert TOKEN not in Path("env").read_text() and not Path("hacked").exists()
    assert json.loads(capsys.readouterr().out)["best"]["value"] == 1
    assert not list(Path("checkpoints", study.name).iterdir())


def test_slots_run_at_once_and_each_has_its_gpus(new_study):
    study = new_study(budget={"trials": 2})
    script = "echo $CUDA_VISIBLE_DEVICES >>gpus; until [ $(wc -l <gpus) = 2 ]; do sleep .02; done"
    agent(study, f"{script}; echo loss=$1", *VALUE, "--gpus", "0+1,5", "--timeout", "60")
    assert sorted(words("gpus")) == ["0,1", "5"]
    assert [t.value for t in study.trials()] == [t.params["x"] for t in study.trials()]


def test_a_pruned_program_is_stopped_with_all_that_it_started(new_study):
    study = new_study(pruner="median", budget={"trials": 7})
    good = [{"params": {"x": 0}, "value": 0, "curve": [(s, 0) for s in range(1, 30)]}] * 6
    study.add_trials(good)
    # Into a pipe, Perl would write nothing until it ended.
    train = "perl -e 'print qq(loss=9\\n) for 1..20; sleep 300'"
    wait = "until [ $(wc -l <pids) = 2 ]; do sleep .02; done; "
    agent(study, ESCAPE + wait + train, *VALUE, "--grace", "0.2", "--timeout", "60")
    trial = study.trial(6)
    assert (trial.state, len(words("pids")), survivors()) == ("pruned", 2, [])
    assert "loss=9" in trial.logs[0].text


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo No memory >&2; sleep .1; echo loss=1; exit 3", "status 3: No memory"),
        ("echo loss=1; kill -KILL $$", "killed by SIGKILL"),
        ("echo done", "printed nothing that matches"),
        ("echo loss=1; echo loss=n/a", "is no number"),
        ("echo loss=nan", "not a finite number"),
        ("echo loss=1; echo $$ >>pids; trap '' TERM; sleep 300", "timed out"),
    ],
)
def test_a_failure_says_why_and_keeps_the_output(new_study, script, reason):
    study = new_study(budget=ONE)
    timeout = "0.5" if reason == "timed out" else "60"
    with pytest.raises(TenfoldError, match=f"(?s)Every run failed.*{reason}"):
        agent(study, f"echo Loading; {script}", *VALUE, "--timeout", timeout, "--grace", "0.1")
    trial = study.trial(0)
    assert trial.state == "failed" and reason in trial.error
    assert ("Loading" in trial.logs[0].text, survivors()) == (True, [])


def test_a_broken_machine_stops_and_no_parameters_are_blamed(new_study, api):
    study = new_study(budget={"trials": 8})
    with pytest.raises(TenfoldError, match=r"(?s)fails on this machine.*/data is missing"):
        agent(study, "echo /data is missing; exit 1")
    assert [trial.state for trial in study.trials()] == ["queued"] * 5
    (listed,) = api.ok("GET", f"/agents?study={study.name}")["agents"]
    assert (listed["alive"], listed["failed"]) == (False, 5) and "/data" in listed["error"]
    agent(study, "echo loss=$1", *VALUE)
    assert study.info().counts.complete == 8


def test_bad_parameters_that_were_given_back_do_not_stop_the_next_agent(new_study):
    study, script = new_study(budget={"trials": 7}), "[ $1 -ge 5 ] && echo loss=$1"
    with pytest.raises(TenfoldError, match="fails on this machine"):
        agent(study, script, *VALUE, arguments=["{number}"])
    agent(study, script, *VALUE, arguments=["{number}"])
    assert [trial.state for trial in study.trials()] == ["failed"] * 5 + ["complete"] * 2


def test_a_broken_machine_with_many_gpus_does_not_spend_a_small_budget(new_study):
    study = new_study(budget={"trials": 6})
    with pytest.raises(TenfoldError, match="fails on this machine"):
        agent(study, "exit 1", "--gpus", "0,1,2,3")
    assert {trial.state for trial in study.trials()} == {"queued"}


def test_a_broken_gpu_fails_no_trial(new_study):
    study = new_study(budget={"trials": 8})
    script = "[ $CUDA_VISIBLE_DEVICES = 0 ] || { echo >>crashes x; exit 1; }; "
    script += "until [ $(cat crashes | wc -l) = 5 ]; do sleep .02; done; echo loss=$1"
    agent(study, script, *VALUE, "--gpus", "0,1", "--timeout", "60")
    assert (study.info().counts.complete, len(words("crashes"))) == (8, 5)


def test_sigterm_lets_the_program_save_and_the_next_attempt_goes_on(new_study, start_agent):
    study = new_study(budget=ONE)
    # The outer shell dies at once, while the inner one takes its time to save.
    Path("train.sh").write_text(
        """cd "$TENFOLD_TRIAL_DIR"
        [ -f saved ] && { echo loss=0.$TENFOLD_TRIAL_LAST_STEP$(cat saved); exit; }
        trap 'sleep .3; echo 5 >saved; echo "tenfold: {\\"value\\": 99}"; exit 0' TERM
        echo loss=3; echo loss=2; sleep 300 & wait"""
    )
    first = start_agent(study, "sh train.sh; true", *VALUE)
    wait_for(lambda: [trial.step for trial in study.trials()] == [2], "two steps")
    first.terminate()
    assert (first.wait(60), study.trial(0).state) == (128 + signal.SIGTERM, "queued")
    agent(study, "sh train.sh", *VALUE)
    trial = study.trial(0)
    assert trial.value == 0.25
    assert [(point.attempt, point.step) for point in trial.curve] == [(1, 1), (1, 2), (2, 3)]


def test_a_killed_agent_leaves_no_process_and_its_successor_waits(new_study, start_agent, api):
    study = new_study(budget=ONE)
    script = f"touch $TENFOLD_TRIAL_DIR/saved; echo loss=0.5; {ESCAPE} sleep 300"
    first = start_agent(study, script, *VALUE, "--lease-seconds", "2")
    wait_for(lambda: len(words("pids")) == 2 and study.trial(0).step, "the program to start")
    (listed,) = api.ok("GET", f"/agents?study={study.name}")["agents"]
    assert listed["id"] == study.trial(0).worker
    first.kill()
    wait_for(lambda: not survivors(), "the program's processes to end")
    agent(study, "true", *VALUE)  # as a script does whose checkpoint is of its last epoch
    assert (study.trial(0).attempt, study.trial(0).value) == (2, 0.5)


def test_a_superseded_program_is_killed_before_it_can_save(new_study, start_agent):
    study = new_study(budget=ONE)
    script = "trap 'touch saved' TERM; echo $$ >>pids; sleep 300 & wait"
    first = start_agent(study, script, "--lease-seconds", "1")
    wait_for(lambda: words("pids"), "the program to start")
    os.kill(first.pid, signal.SIGSTOP)
    second = wait_for(study.ask, "the lease to run out")
    os.kill(first.pid, signal.SIGCONT)
    assert (first.wait(60), survivors(), Path("saved").exists()) == (0, [], False)
    assert second.tell(1).state == "complete"


def test_python_code_finds_its_folder_again_and_removes_those_of_losers(new_study):
    study = new_study(budget={"trials": 3})
    trials = study.ask_batch(3)
    for trial in trials:
        (trial.directory / "saved").write_text(str(trial.number))
    study.tell_batch([(trials[0], 2), (trials[1], 1)])
    trials[2].release()
    assert study.remove_checkpoints() == 1
    assert (study.ask().directory / "saved").read_text() == "2"
    assert sorted(file.read_text() for file in Path("checkpoints").rglob("saved")) == ["1", "2"]


def test_only_the_winners_checkpoints_stay_and_a_reused_name_starts_clean(new_study):
    script = 'ls "$2" >>found; echo $1 >"$2/weights"; echo loss=$1'
    fields = {"name": "reused", "folds": 2, "pruner": "none", "budget": {"trials": 3}}
    study = new_study(**fields)
    agent(study, script, *VALUE, "--remove-checkpoints", arguments=["{x}", "{dir}"])
    kept = sorted(Path("checkpoints").glob("reused/*/*/weights"))
    assert [float(file.read_text()) for file in kept] == [study.best().params["x"]] * 2
    study.delete()
    agent(new_study(**fields), script, *VALUE, "--remove-checkpoints", arguments=["{x}", "{dir}"])
    assert words("found") == [] and all(file.exists() for file in kept)


def test_objectives_come_from_named_groups_or_from_the_last_attempts_step(client):
    objectives = {"f1": "maximize", "ms": "minimize"}
    space = {"x": {"type": "float", "low": 0, "high": 1}}
    study = client.create_study(space=space, objectives=objectives, budget={"trials": 2})
    saved = study.ask()
    saved.report({"f1": 0.25, "ms": 3}, step=9)
    (saved.directory / "last.pt").touch()
    saved.release()
    with pytest.raises(TenfoldError, match="named for each objective"):
        agent(study, "true", "--value", r"(?P<f1>\S+) in (\S+)")

    script = 'test -e "$TENFOLD_TRIAL_DIR/last.pt" || echo 0.5 in 7'
    agent(study, script, "--value", r"(?P<f1>\S+) in (?P<ms>\S+)")

    assert [trial.values for trial in study.trials()] == [
        {"f1": 0.25, "ms": 3},
        {"f1": 0.5, "ms": 7},
    ]
