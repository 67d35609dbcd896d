"""Fits, studies and jobs that misbehave, all on one cluster that must outlive them."""

import json
import signal
import socket
import zlib

import pytest
import redis
import rq
from rq.command import send_shutdown_command
from rq.serializers import JSONSerializer

from tenfold.jobs import JOB_FUNCTION, QUEUE
from tests.support.cluster import Cluster, is_running
from tests.support.gate import Gate
from tests.support.servers import wait_for

MARK = "tests.support.scripted.leave_mark"
FLAT = {"outer_cv": {"type": "none"}, "cv": {"type": "kfold", "folds": 2}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres_server, redis_server):
    redis_server.flush()
    database = postgres_server.create_database()
    with Cluster(tmp_path_factory.mktemp("cluster"), database, redis_server.url, None) as cluster:
        cluster.start_server()
        cluster.worker = cluster.start_worker("--memory-limit", "400MiB", processes=2)
        cluster.wait_for_workers(2)
        processes = cluster.worker.members("worker")
        yield cluster
        assert cluster.worker.members("worker") == processes
        assert "Traceback" not in cluster.logs()


def test_a_candidate_that_crashes_hogs_or_hangs_fails_alone(cluster, gate):
    gate.open()
    acts = ["behave", "segfault", "hog"]
    crashing = cluster.finish(cluster.create("crashing", gate, candidates=2, acts=acts, **FLAT))
    hanging = cluster.create(
        "hanging", gate, candidates=1, acts=["hang", "behave"], fit_timeout=2, **FLAT
    )
    cluster.finish(hanging)
    undisturbed = cluster.finish(cluster.create("undisturbed", candidates=2, **FLAT))

    reasons = {"segfault": "Segmentation fault", "hog": "400 MiB", "hang": "killed after 2 s"}
    for trial in cluster.trials("crashing") + cluster.trials("hanging"):
        if reason := reasons.get(trial["params"]["m__act"]):
            assert trial["state"] == "failed"
            assert reason in trial["error"]
        else:
            assert trial["state"] == "complete"
    assert crashing["best"]["fold_scores"] == undisturbed["best"]["fold_scores"]
    bad = [fit for fit in gate.fits() if not fit.what.startswith("behave")]
    assert {fit.what.partition("/")[0] for fit in bad} == set(reasons)
    assert max(map([fit.what for fit in bad].count, (fit.what for fit in bad))) <= 2
    assert not any(is_running(fit.pid) for fit in bad)


@pytest.mark.parametrize(("method", "path"), [("POST", "/cancel"), ("DELETE", "")])
def test_cancelling_or_deleting_a_study_stops_its_fits(cluster, gate, method, path):
    gate.open()
    study = cluster.create(f"endless-{method}", gate, acts=["hang"], **FLAT)
    wait_for(lambda: len(gate.fits()) == 2, "both workers to be stuck")
    cluster.call(method, f"/studies/{study}{path}")
    wait_for(lambda: not any(is_running(fit.pid) for fit in gate.fits()), "the fits to end")
    assert cluster.finish(cluster.create(f"after-{method}", candidates=1, **FLAT))["best"]
    assert len(gate.fits()) == 2


def test_a_small_study_is_not_starved_by_a_huge_one(cluster, tmp_path):
    gate = Gate(tmp_path)
    huge = cluster.create("huge", gate, candidates=2000, seconds=0.2, **FLAT)
    wait_for(gate.fits, "the huge study to start")
    cluster.finish(cluster.create("small", candidates=2, **FLAT))
    assert len(gate.fits()) < 400
    cluster.call("POST", f"/studies/{huge}/cancel")


def test_a_job_put_straight_into_redis_can_call_nothing_else(cluster, tmp_path):
    connection = redis.Redis.from_url(cluster.redis)
    queue = rq.Queue(QUEUE, connection=connection, serializer=JSONSerializer)
    marks = tmp_path / "marks"
    marks.mkdir()
    listener = socket.create_server(("127.0.0.1", 0))
    webhook = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    unknown = "1x" + "0" * 24

    class MakesAFolder:
        def __reduce__(self):
            return type(marks).mkdir, (marks / "pickle",)

    def enqueue_with(**fields):
        job = queue.create_job(JOB_FUNCTION, args=[unknown])
        job.save()
        connection.hset(job.key, mapping=fields)
        connection.rpush(queue.key, job.id)

    with connection, listener:
        queue.enqueue("os.mkdir", str(marks / "function"))
        rq.Queue(QUEUE, connection=connection).enqueue(JOB_FUNCTION, MakesAFolder())
        queue.enqueue(JOB_FUNCTION, "../studies/small/cancel?")
        queue.enqueue(JOB_FUNCTION, unknown, "more")
        enqueue_with(data=zlib.compress(json.dumps(["mkdir", "os", [], {}]).encode()))
        enqueue_with(data=b"\xff", status="nonsense")
        callbacks = {f"{on}_callback_name": MARK for on in ("success", "failure", "stopped")}
        hooks = [{"url": webhook, "job_status": status} for status in ("finished", "failed")]
        enqueue_with(**callbacks, webhooks=json.dumps(hooks), meta=json.dumps({"at": str(marks)}))
        workers = rq.Worker.all(connection, serializer=JSONSerializer)
        assert len(workers) == 2
        for worker in workers:
            send_shutdown_command(connection, worker.name)

        assert cluster.finish(cluster.create("after-redis", candidates=1, **FLAT))["best"]
        wait_for(lambda: cluster.worker.output.count("Ignored") == 6, "six jobs to be ignored")
        assert connection.pubsub_channels() == []
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert list(marks.iterdir()) == []


def test_no_evaluator_or_command_line_holds_a_secret(cluster):
    cluster.finish(cluster.create("warm", candidates=2, **FLAT))
    assert cluster.worker.members("evaluator")
    for process in cluster.worker.family()[1:]:
        assert cluster.token not in str([process.cmdline(), process.environ()])
    assert cluster.token not in cluster.logs()


def test_a_worker_with_other_versions_is_kept_out_and_named(cluster, gate, tmp_path):
    study = cluster.create("particular", gate, candidates=20, **FLAT)
    gate.advance(0, held=2)
    disguise = tmp_path / "site" / "scipy-0.1.dist-info"
    disguise.mkdir(parents=True)
    (disguise / "METADATA").write_text("Metadata-Version: 2.1\nName: scipy\nVersion: 0.1\n")
    stranger = cluster.start_worker(PYTHONPATH=str(disguise.parent))
    wait_for(lambda: "scipy 0.1" in (cluster.study(study)["notice"] or ""), "the notice")
    # Until then it has a second evaluator, which hashes its module.
    wait_for(lambda: "still importing" not in cluster.study(study)["notice"], "its module's hash")

    def only_evaluator():
        return found[0] if len(found := stranger.members("evaluator")) == 1 else None

    evaluator = wait_for(only_evaluator, "the stranger to be ready")
    gate.open()
    assert {trial["state"] for trial in cluster.finish(study)["trials"]} == {"complete"}
    assert evaluator.pid not in {fit.pid for fit in gate.fits()}
    assert stranger.end(signal.SIGINT) == 0
    assert len(cluster.workers()) == 2


@pytest.mark.parametrize("wrong", ["token", "url"])
def test_a_worker_that_the_server_will_never_accept_says_so_and_exits(cluster, wrong):
    if wrong == "token":
        worker = cluster.start_worker(TENFOLD_TOKEN="not-the-token")
    else:
        worker = cluster.start_worker("--url", f"{cluster.relay.url}/elsewhere")
    assert worker.wait() == 1
    assert {"token": "TENFOLD_TOKEN", "url": "--url"}[wrong] in worker.output
    assert len(worker.output.splitlines()) == 1
