"""The server's side of the worker protocol, with the test in the workers' place."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold.jobs import UnitKey, WorkerInfo
from tenfold_service.commands import leasing
from tenfold_service.engine.cross_validation.bundling import PendingUnit, bundle
from tenfold_service.storage.jobs import queued
from tests.engine import driving
from tests.support.servers import wait_for
from tests.support.studies import choices, family, regression_table, step

LASSOS = {"m": family(step("m", "sklearn.linear_model.Lasso"), m__alpha=choices(*range(1, 41)))}


@pytest.fixture
def start(api):
    """Starts studies, and deletes them afterwards so that their jobs do not linger."""
    names = set()

    def start(**spec):
        data = {"dataset": api.upload(regression_table()), "target": "y"}
        name = api.create(data=data, models=LASSOS, metric="r2", **{"sampler": "grid"} | spec)
        names.add(name)
        return name

    yield start
    for name in names:
        api.ok("DELETE", f"/studies/{name}")
    for worker in api.ok("GET", "/workers")["workers"]:
        api.ok("DELETE", f"/workers/{worker['id']}")


def identity(worker, version="1.9"):
    return {"id": worker, "host": "test", "versions": {"scikit-learn": version}}


def claim(api, worker, wait=10, **versions):
    return api.ok("POST", f"/jobs/claim?wait={wait}", identity(worker, **versions))["assignment"]


def post(api, worker, job, score=None, **more):
    results = [{"key": unit["key"], "scores": {"r2": score}, "fits": 1} for unit in job["units"]]
    body = {"worker": worker, "study": job["study"], "results": [] if score is None else results}
    return api.ok("POST", f"/jobs/{job['job']}/results", body | more)["proceed"]


def stored_scores(api, name):
    pages = api.pages(f"/studies/{name}/units")
    units = [unit for page in pages for unit in page["units"]]
    assert all(len(unit["key"]) == 5 for unit in units)
    return [unit["scores"]["r2"] for unit in units]


def test_a_repeated_claim_gives_the_same_job_and_only_to_its_holder(api, start):
    start()
    job = claim(api, "a")
    assert claim(api, "a") == job
    assert api.ok("POST", f"/jobs/{job['job']}/claim", identity("b"))["assignment"] is None
    assert claim(api, "b")["job"] != job["job"]


def test_workers_that_claim_together_each_get_their_own_answer(api, start):
    start()
    job = claim(api, "a")["job"]
    asking = [identity("b"), identity("old", version="1.7"), identity("a")]
    answers = leasing.claim(api.service, [(job, WorkerInfo(**each)) for each in asking])
    assert [each.assignment and each.assignment.job for each in answers] == [None, None, job]

    with api.service.database.read() as connection:
        other = queued(connection)[0]
    answers = leasing.claim(api.service, [(other, WorkerInfo(**each)) for each in asking[::-1]])
    assert [(bool(each.assignment), each.declined) for each in answers] == [
        (True, False),
        (False, True),
        (False, False),
    ]


def test_a_worker_whose_id_is_stored_with_another_spelling_keeps_its_job(api, start):
    start()
    assert post(api, "a\0b", claim(api, "a\0b")) is True


def test_the_first_result_counts_whoever_holds_the_lease(api, start):
    name = start()
    job = claim(api, "slow")
    api.ok("DELETE", "/workers/slow")
    path = f"/jobs/{job['job']}/claim"
    wait_for(lambda: api.ok("POST", path, identity("next"))["assignment"], "the lease to end")

    assert post(api, "slow", job, 0.25, done=True) is False
    assert post(api, "next", job, 0.75) is True
    assert stored_scores(api, name) == [0.25] * len(job["units"])


def test_a_last_report_can_take_the_next_job_and_is_safe_to_repeat(api, start):
    name = start()
    job = claim(api, "a")
    results = [{"key": unit["key"], "scores": {"r2": 0.5}} for unit in job["units"]]
    body = {"worker": "a", "study": name, "results": results, "next_for": identity("a")}
    path = f"/jobs/{job['job']}/results"
    assert api.ok("POST", path, body) == {"proceed": True, "assignment": None}

    following = api.ok("POST", path, body | {"done": True})["assignment"]
    assert following["job"] != job["job"]
    assert api.ok("POST", path, body | {"done": True})["assignment"] == following
    assert post(api, "a", following) is True
    assert len(stored_scores(api, name)) == len(results)


@pytest.mark.parametrize("budget", [{"seconds": 600}, {"trials": 40}])
def test_only_against_the_clock_does_the_sampler_go_on_past_a_slow_trial(api, start, budget):
    name = start(sampler="tpe", pruner="none", cv={"folds": 2}, budget=budget)
    for worker in range(30):
        if (job := claim(api, str(worker), wait=0.3)) is None:
            break
        # Trial 0 stays with workers that never answer.
        if others := [unit for unit in job["units"] if unit["key"][2]]:
            post(api, str(worker), job | {"units": others}, 0.5, done=others == job["units"])
    assert (len(api.trials(name)) > 4) == ("seconds" in budget)


def test_a_late_result_never_lands_in_a_new_study_of_the_same_name(api, start):
    start(name="reborn")
    job = claim(api, "a")
    api.ok("DELETE", "/studies/reborn")
    start(name="reborn")
    assert post(api, "a", job, 0.5) is False
    assert stored_scores(api, "reborn") == []


def test_a_pause_lets_a_job_finish_and_a_cancel_stops_it(api, start):
    name = start()
    job = claim(api, "a")
    api.ok("POST", f"/studies/{name}/pause")
    assert claim(api, "b", wait=0) is None
    assert post(api, "a", job) is True
    api.ok("POST", f"/studies/{name}/cancel")
    assert post(api, "a", job) is False


def test_a_lowered_budget_holds_for_trials_that_were_drawn_already(api, start):
    name = start(cv={"folds": 2})
    wait_for(lambda: api.study(name)["counts"]["queued"], "the grid to be drawn")
    api.ok("PATCH", f"/studies/{name}", {"budget": {"trials": 9}})
    while (job := claim(api, "a"))["units"][0]["key"][0] == "search":
        post(api, "a", job, 0.5, done=True)
    counts = api.study(name)["counts"]
    assert (counts["complete"], counts["queued"]) == (9, 31)


def test_a_small_study_takes_turns_with_a_huge_one(api, start):
    huge = start(cv={"folds": 30})
    post(api, "a", claim(api, "a"), 0.5, done=True)
    small, served = start(), []
    wait_for(lambda: api.study(small)["counts"]["running"], "the small study's jobs")
    for _ in range(4):
        served.append((job := claim(api, "a"))["study"])
        post(api, "a", job, done=True)
    assert {huge, small} == set(served)


def test_other_library_versions_are_kept_out_until_the_owner_mixes_them(api, start):
    name = start()
    assert "No worker is alive" in api.study(name)["notice"]
    post(api, "old", claim(api, "old"), 0.5, done=True)
    api.ok("POST", "/workers", identity("new", "2.0"))
    assert claim(api, "new", wait=0.2, version="2.0") is None
    study = api.study(name)
    assert (
        study["blocked_by_versions"]
        and "scikit-learn 2.0 where the study has 1.9" in study["notice"]
    )

    api.ok("PATCH", f"/studies/{name}", {"mix_versions": True})
    assert claim(api, "new", version="2.0")["study"] == name
    assert "scikit-learn 1.9" in api.ok("GET", f"/studies/{name}/result")["notes"][-1]
    (worker,) = api.ok("GET", "/workers")["workers"]
    assert (worker["alive"], worker["study"]) == (True, name)


@pytest.mark.parametrize("trouble", [None, "The worker's disk is full."])
def test_nothing_is_retried_for_ever(api, start, trouble):
    name = start(budget={"trials": 1})
    job = claim(api, "a")
    with api.service.database.write() as connection:  # as if this were its tenth worker
        connection.exec_driver_sql(f"UPDATE jobs SET losses = 9 WHERE id = '{job['job']}'")
    if trouble:
        post(api, "a", job, done=True, trouble=trouble)
        study = api.ended(name)
        assert (study["state"], study["reason"], study["counts"]["failed"]) == (
            "failed",
            trouble,
            0,
        )
    else:
        api.ok("DELETE", "/workers/a")
        (failed,) = wait_for(lambda: api.trials(name, state="failed"), "the trial to fail")
        assert "vanished 10 times" in failed["error"]


@given(
    costs=st.lists(st.sampled_from([None, math.inf]) | st.floats(0, 2), min_size=1, max_size=30),
    folds=st.integers(1, 4),
    groups=st.integers(1, 8),
    workers=st.integers(1, 4),
)
def test_bundles_hold_each_unit_once_and_keep_shared_fits_together(costs, folds, groups, workers):
    wanted = [
        PendingUnit(UnitKey("search", 0, trial, fold, 0), trial % groups, cost)
        for trial, cost in enumerate(costs)
        for fold in range(folds)
    ]
    jobs = bundle(wanted, 1000, workers)
    assert sorted(key for job in jobs for key in job) == sorted(unit.key for unit in wanted)
    assert jobs[0][0] == wanted[0].key
    homes = {(key.fold, key.trial % groups, n) for n, job in enumerate(jobs) for key in job}
    assert len(homes) == len({home[:2] for home in homes})
    assert bundle(wanted, 2, workers) == jobs[:2]


def test_tiny_fits_are_bundled_and_slow_ones_spread():
    def sizes(seconds, workers=2):
        wanted = [PendingUnit(UnitKey("search", 0, n, 0, 0), n, seconds) for n in range(64)]
        return {len(job) for job in bundle(wanted, 100, workers)}

    assert (sizes(2**-13), sizes(2**-6), sizes(3.0), sizes(math.inf)) == ({64}, {16}, {1}, {1})
    assert sizes(2**-10) == {32}  # a last sixteenth of a second is shared out too
    # Unmeasured fits go a few together, but only while every worker still gets two jobs.
    assert (sizes(None), sizes(None, workers=16), sizes(None, workers=20)) == ({4}, {2}, {1})


def test_a_thousand_workers_get_several_fits_to_a_job():
    models = {"lasso": driving.MODELS["lasso"]}
    study = driving.cross_validated(
        models=models, workers=1000, sampler="random", pruner="none", budget={"trials": 50_000}
    )
    driving.advance(study)
    waiting = [unit._replace(seconds=1.0) for unit in study.pending_units(())]
    assert {len(job) >= 5 for job in bundle(waiting, 1000, study.workers)} == {True}
