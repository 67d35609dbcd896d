"""examples/network.yaml, run by the command in its comment, with no server."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from tenfold import Client
from tests.support.cluster import ROOT, TENFOLD
from tests.support.commands import tenfold
from tests.support.servers import wait_for

EXAMPLES = ROOT / "examples"


def documented_command():
    typed = re.search(r"tenfold (agent .*)\\\n#(.*)", (EXAMPLES / "network.yaml").read_text())
    words = shlex.split(typed[1] + typed[2])
    return [TENFOLD, *(sys.executable if word == "python" else word for word in words)]


def freeze_in_mid_training(agent):
    """Stops the agent's program if it has saved some epochs, and gives it with their count."""
    for process in psutil.Process(agent.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "train.py" in (command := process.cmdline()):
                checkpoint = Path(command[-1], "last.npz")
                if checkpoint.exists():
                    process.suspend()
                    wait_for(lambda p=process: p.status() != "running", "the stop", pause=0.001)
                    with np.load(checkpoint) as saved:
                        if (epoch := int(saved["epoch"])) < 35:
                            return process, command, epoch
                    process.resume()
    return None


@pytest.mark.infrastructure
def test_two_agents_tune_a_network_on_five_folds_though_one_is_preempted(tmp_path, monkeypatch):
    monkeypatch.setenv("TENFOLD_HOME", str(tmp_path))
    environment = os.environ | {"TENFOLD_JSON": "1", "OPENBLAS_NUM_THREADS": "1"}
    options = {"cwd": EXAMPLES, "env": environment, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(documented_command(), **options) as preempted,
        subprocess.Popen(documented_command(), **options) as other,
    ):
        try:
            program, command, epoch = wait_for(
                lambda: freeze_in_mid_training(preempted), "a run to pre-empt", pause=0.005
            )
            preempted.terminate()
            wait_for(lambda: term_is_pending(program), "the agent to pass SIGTERM on")
            with suppress(psutil.NoSuchProcess):
                program.resume()
            assert preempted.wait(120) == 128 + signal.SIGTERM
            result = json.loads(other.communicate(timeout=600)[0])
        finally:
            preempted.kill()
            other.kill()
    assert other.returncode == 0
    estimate = result["estimate"]
    assert (estimate["method"], len(estimate["fold_scores"])) == ("confirmed", 5)
    assert estimate["low"] < estimate["value"] < 0.15  # a constant guess has a loss of 0.66

    number, fold = map(int, re.search(r"trial-(\d+)-\w+/fold-(\d)", command[-1]).groups())
    with Client.local() as client:
        study = client.get_study("network")
        assert (study.info().state, study.info().counts.failed) == ("complete", 0)
        trial = study.trial(number)
    resumed = [point for point in trial.curve if (point.fold, point.attempt) == (fold, 2)]
    assert resumed[0].step == epoch + 1
    undisturbed = subprocess.check_output(command[:-2], cwd=EXAMPLES, text=True).splitlines()
    assert [point.value for point in resumed] == [
        float(line.split()[-1]) for line in undisturbed[epoch : resumed[-1].step]
    ]


def term_is_pending(program):
    with suppress(OSError):
        status = Path("/proc", str(program.pid), "status").read_text()
        return int(re.search(r"ShdPnd:\s*(\w+)", status)[1], 16) >> (signal.SIGTERM - 1) & 1
    return True


def test_a_study_file_needs_no_server_and_the_program_keeps_its_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("TENFOLD_HOME", str(tmp_path))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    file = tmp_path / "study.yaml"
    file.write_text("{space: {k: {type: int, low: 2, high: 4}}, sampler: grid}")
    script = "echo k=$(($1 + ${OMP_NUM_THREADS:-0}))"
    printed = tenfold("agent", file, "--value", r"k=(\d+)", "--", "sh", "-c", script, "-", "{k}")
    assert re.match(r"Best: trial \d, 2.0000, with k=2\n", printed.out)
    assert (
        "`tenfold run` runs it"
        in tenfold("agent", EXAMPLES / "custom.yaml", "--", "sh", code=1).err
    )
    assert "give the command after --" in tenfold("agent", file, "sh", code=2).err
