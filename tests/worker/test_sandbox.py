"""Real evaluator processes, made to misbehave."""

import os
import pickle
import signal
import threading
from types import SimpleNamespace

import psutil
import pytest

from tenfold.jobs import Unit, UnitKey, UnitResult
from tenfold_worker import evaluator_process
from tenfold_worker.fork_server import ForkServer
from tenfold_worker.sandbox import MAX_KILLS, Sandbox
from tenfold_worker.settings import MIB
from tenfold_worker.tasks import FitStarted, TaskEnded
from tests.support.scripted import ScriptedTask
from tests.support.servers import wait_for

LIMIT = 512 * MIB


@pytest.fixture(scope="module")
def fork_server():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENFOLD_TOKEN", "a-secret")
        patch.setenv("PGPASSWORD", "a-secret")
        patch.setenv("OMP_NUM_THREADS", "8")
        fork_server = ForkServer([], LIMIT)
    yield fork_server
    fork_server.close()


@pytest.fixture
def cancelled():
    return threading.Event()


@pytest.fixture
def run(fork_server, cancelled, tmp_path):
    sandbox = Sandbox(fork_server)

    def run(*acts, fit_timeout=600):
        units = [
            Unit(
                key=UnitKey("search", 0, trial, 0, 0),
                params={"act": act} if isinstance(act, str) else act,
            )
            for trial, act in enumerate(acts)
        ]
        results = list(sandbox.run(ScriptedTask(tmp_path, fit_timeout), units, cancelled))
        assert len({result.key for result in results}) == len(results)
        return sorted(results, key=lambda result: result.key)

    yield run
    sandbox.kill()


def runs(folder, trial):
    """The process id of each attempt at a unit."""
    log = folder / f"{trial}.log"
    return [int(pid) for pid in log.read_text().split()] if log.exists() else []


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_one_evaluator_serves_job_after_job(run):
    assert len({result.estimate["pid"] for result in run("ok", "ok") + run("ok")}) == 1


def test_an_evaluator_has_one_thread_and_no_secrets(run):
    environment = run("environment")[0].estimate["said"]
    assert environment["OMP_NUM_THREADS"] == "1"
    assert "a-secret" not in environment.values()


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        ("segfault", "Segmentation fault"),
        ("exit", "exit code 3"),
        ("hog", "limit of 512 MiB"),
        ("raise", "RuntimeError: out of order"),
        ("forget", "no result"),
    ],
)
def test_a_unit_fails_alone_with_the_reason(run, tmp_path, act, reason):
    before, guilty, after = run("ok", act, "ok")
    assert reason in guilty.error
    assert before.error is after.error is None
    assert len(runs(tmp_path, 0)) == len(runs(tmp_path, 2)) == 1


def test_a_fit_that_hangs_in_c_is_killed_with_what_it_started(run, tmp_path):
    guilty, after = run("hang_with_helper", "ok", fit_timeout=2)
    assert "killed after 2 s" in guilty.error
    assert after.error is None
    [pid] = runs(tmp_path, 0)
    assert gone(pid)
    wait_for(lambda: gone(int((tmp_path / "helper").read_text())), "the helper to end")


def test_the_time_limit_is_for_each_fit(run):
    results = run(*[{"act": "sleep", "seconds": 0.5}] * 6, fit_timeout=2.5)
    assert [result.error for result in results] == [None] * 6


@pytest.mark.parametrize("culprit", range(3))
def test_units_that_shared_a_crashed_fit_run_alone(run, culprit):
    shared = [{"act": "segfault" if n == culprit else "ok", "shared": 1} for n in range(3)]
    results = run(*shared, "ok")
    assert [result.key.trial for result in results if result.error] == [culprit]
    assert len(results) == 4


def test_a_slow_shared_fit_hands_over_each_result_as_it_comes(run, tmp_path):
    results = run({"act": "sleep", "seconds": 0.1, "shared": 1}, {"act": "exit", "shared": 1})
    assert [result.error is None for result in results] == [True, False]
    assert len(runs(tmp_path, 0)) == 1


def test_a_unit_is_not_blamed_for_memory_that_an_earlier_one_kept(run, tmp_path):
    results = run(*[{"act": "keep", "bytes": LIMIT // 2}] * 2)
    assert [result.error for result in results] == [None, None]
    assert len(runs(tmp_path, 1)) == 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_from_outside_is_retried_but_not_for_ever(run, tmp_path, number):
    lucky, unlucky = run(
        {"act": "killed", "signal": number, "times": MAX_KILLS - 1},
        {"act": "killed", "signal": number, "times": 1000},
    )
    assert lucky.error is None
    assert f"killed {MAX_KILLS} times" in unlucky.error
    assert len(runs(tmp_path, 1)) == MAX_KILLS


def test_an_evaluator_that_died_while_idle_is_replaced(run):
    pid = run("ok")[0].estimate["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: gone(pid), "the evaluator to die")
    assert run("ok")[0].error is None


def test_cancelling_kills_the_fit_and_keeps_what_was_finished(run, cancelled, tmp_path):
    def cancel_in_mid_fit():
        wait_for(lambda: runs(tmp_path, 1), "the second fit")
        cancelled.set()

    threading.Thread(target=cancel_in_mid_fit).start()
    assert [(result.key.trial, result.error) for result in run("ok", "hang", "ok")] == [(0, None)]
    assert gone(runs(tmp_path, 1)[0])


def test_quick_fits_for_the_same_units_wake_the_worker_once(monkeypatch):
    monkeypatch.setattr(evaluator_process, "_HOLD_SECONDS", 1000)
    a, b, c = (UnitKey("search", 0, trial, 0) for trial in range(3))
    shared = [FitStarted([a, b]), UnitResult(key=a), FitStarted([b]), UnitResult(key=b)]
    events = [FitStarted([a, b]), *shared, FitStarted([c]), FitStarted([a, c]), TaskEnded()]
    sent = []
    pipe = SimpleNamespace(send_bytes=lambda message: sent.append(pickle.loads(message)))
    batcher = evaluator_process._EventBatcher(pipe)
    for event in events:
        batcher.send(event)
    assert sent == [events[:1], shared, *([event] for event in events[-3:])]
