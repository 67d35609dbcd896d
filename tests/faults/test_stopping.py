"""Stopping things on purpose loses no finished work, and leaves no process behind."""

import json
import signal
from collections import Counter

import pytest

from tests.support.cluster import ESTIMATORS, gated_study, small_table
from tests.support.gate import Gate
from tests.support.servers import wait_for


def test_sigterm_makes_a_worker_post_its_results_and_give_its_job_back(make_cluster, gate):
    cluster = make_cluster(lease=3600)
    cluster.start_server()
    worker = cluster.start_worker()
    study = cluster.create("study", gate, candidates=5)
    gate.advance(25)

    assert worker.end() == 0
    assert len(cluster.relay.acknowledged) == 25
    assert cluster.call("GET", "/workers")["running_jobs"] == 0
    assert "No worker" in cluster.study(study)["notice"]
    assert not list(cluster.folder.glob("worker-home/workers/pool-*"))

    worker.start()
    gate.open()
    assert cluster.finish(study)["fits"] == len(gate.fits()) - 1

    # With no server to report to, it gives up in the end.
    gate.allow(len(gate.fits()))
    cluster.create("orphaned", gate, candidates=5)
    gate.advance(2)
    cluster.programs[0].end(signal.SIGKILL)
    assert worker.end() == 0


@pytest.fixture
def run(make_cluster):
    cluster = make_cluster()
    (cluster.folder / "table.csv").write_bytes(small_table())
    (cluster.folder / "mine.py").write_text(
        f"from {ESTIMATORS} import Gated\nclass Mine(Gated): ..."
    )

    def run(gate, **study):
        flat = {"outer_cv": {"type": "none"}, "cv": {"type": "kfold", "folds": 5}}
        spec = gated_study("table.csv", gate, candidates=1, **flat, **study)
        spec["models"]["gated"]["steps"][0]["class"] = "mine.Mine"
        (cluster.folder / "study.yaml").write_text(json.dumps(spec))
        return cluster.run("run", "study.yaml", "--workers", "1", "--allow", "mine")

    return run


def test_after_ctrl_c_at_3_of_5_folds_only_2_run(run, gate):
    command = run(gate)
    gate.advance(3)
    assert command.end(signal.SIGINT) != 0
    first = [fit.what for fit in gate.fits()]

    gate.open()
    assert run(gate).wait() == 0
    runs = Counter(fit.what for fit in gate.fits())
    assert [runs[what] for what in first] == [1, 1, 1, 2]
    assert runs.total() - len(first) == 2 + 1  # and the refit


def test_killing_tenfold_run_in_a_fit_that_hangs_in_c_leaves_nothing(run, tmp_path):
    gate = Gate(tmp_path)
    command = run(gate, acts=["hang"])
    [fit] = wait_for(gate.fits, "the fit")
    assert fit.pid in [process.pid for process in command.family()]
    command.end(signal.SIGKILL)
