"""Suggest and report, as a bare HTTP client sees them, on both databases."""

import json
import time

import pytest

from tenfold_service.storage.uptime import Uptime
from tests.support.servers import wait_for

CHOICES = {"c": {"type": "categorical", "choices": ["a", "b"]}}


def ask(api, name, **request):
    (trial,) = api.suggest(name, **request)["trials"]
    return trial


def trial_of(api, name, number):
    return api.ok("GET", f"/studies/{name}/trials/{number}")


def refused_report(api, status, name, *entries):
    return api.refused(status, "POST", f"/studies/{name}/report", {"results": entries})


def test_a_study_runs_to_its_budget_and_says_why_it_ended(api):
    name = api.create(direction="maximize", budget={"trials": 3})
    trials = api.suggest(name, count=5)["trials"]
    assert [trial["number"] for trial in trials] == [0, 1, 2]
    assert api.suggest(name)["status"] == "wait"
    api.report(name, *({"trial": n, "value": value} for n, value in enumerate([1, 7, 7])))

    assert api.suggest(name)["status"] == "finished"
    study = api.study(name)
    assert (study["state"], study["reason"]) == ("complete", "The budget of 3 trials is spent.")
    best = {"trial": 1, "params": trials[1]["params"], "value": 7}
    assert api.ok("GET", f"/studies/{name}/result") == {"study": name, "best": best}


def test_curl_needs_no_content_type_and_suggest_no_body(api):
    name = api.create()
    assert api.post(f"/studies/{name}/suggest").json()["status"] == "ok"
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = api.post(f"/studies/{name}/suggest", content='{"count": 2}', headers=form)
    assert len(reply.json()["trials"]) == 2


def test_choices_come_back_with_their_exact_type(api):
    choices = [1, 1.0, True, "1", None, [1, 2], {"b": 1, "a": "\0"}, 2**70, ""]
    name = api.create(space={"c": {"type": "categorical", "choices": choices}}, sampler="grid")
    for trials in (api.suggest(name, count=20)["trials"], api.trials(name)):
        assert json.dumps([trial["params"]["c"] for trial in trials]) == json.dumps(choices)


def test_the_same_report_counts_once_and_another_value_conflicts(api):
    name = api.create()
    ask(api, name)
    entries = {"trial": 0, "step": 1, "value": 0.9}, {"trial": 0, "value": 0.5}
    assert api.report(name, *entries) == ["complete", "complete"]
    revision = api.study(name)["revision"]
    assert api.report(name, *entries) == ["complete", "complete"]

    assert "already has the value 0.5" in refused_report(api, 409, name, {"trial": 0, "value": 0.6})
    assert "cannot fail" in refused_report(api, 409, name, {"trial": 0, "error": "late"})
    study = api.study(name)
    assert (study["counts"]["complete"], study["revision"]) == (1, revision)


def test_one_bad_entry_refuses_the_batch_and_is_named(api):
    name = api.create()
    api.suggest(name, count=2)
    good = {"trial": 0, "step": 3, "value": 1}, {"trial": 1, "value": 1}
    assert "results.2 (trial 9)" in refused_report(api, 404, name, *good, {"trial": 9, "value": 1})
    assert "results.2" in refused_report(api, 409, name, *good, {"trial": 1, "value": 2})
    assert "results.2" in refused_report(api, 422, name, *good, {"trial": 0, "step": 4})
    assert "is null" in refused_report(api, 422, name, {"trial": 0, "value": None})
    assert "no attempt 2" in refused_report(api, 422, name, {"trial": 0, "attempt": 2})

    assert [trial["state"] for trial in api.trials(name)] == ["running", "running"]
    assert api.report(name, {"trial": 0, "step": 3, "value": 5}) == ["running"]


@pytest.mark.parametrize("spelling", ["NaN", "-Infinity", '"nan"', '"inf"', "1e999"])
@pytest.mark.parametrize("step", ["", '"step": 2,'])
def test_a_value_that_is_not_finite_fails_its_trial(api, spelling, step):
    name = api.create()
    ask(api, name)
    body = f'{{"results": [{{"trial": 0, {step} "value": {spelling}}}]}}'
    for _ in range(2):
        assert (
            api.ok("POST", f"/studies/{name}/report", content=body)["results"][0]["state"]
            == "failed"
        )
    trial = trial_of(api, name, 0)
    assert (trial["value"], trial["curve"]) == (None, [])
    assert "not a finite number" in trial["error"]
    assert api.ok("GET", f"/studies/{name}/result")["best"] is None


def test_metrics_attributes_and_odd_text_are_kept(api):
    name = api.create()
    ask(api, name, worker="gpu\0one")
    api.report(name, {"trial": 0, "metrics": {"f1": 0.5}, "attributes": {"gpu": ["a"]}})
    api.report(name, {"trial": 0, "error": "\0" + "x" * 50_000 + "end", "metrics": {"g": "nan"}})
    trial = trial_of(api, name, 0)
    assert (trial["metrics"], trial["attributes"]) == ({"f1": 0.5, "g": None}, {"gpu": ["a"]})
    assert trial["error"].endswith("end") and len(trial["error"]) < 11_000


def test_suggest_with_the_same_key_gives_the_same_trials(api):
    name, path = (name := api.create()), f"/studies/{name}/suggest"
    first, again, other = (
        api.ok("POST", path, {"count": 2}, headers={"Idempotency-Key": key}) for key in "aab"
    )
    assert first == again != other
    assert len(api.trials(name)) == 4


def test_creating_without_a_name_is_safe_to_retry_with_a_key(api):
    spec = {"space": CHOICES}
    replies = [api.post("/studies", json=spec, headers={"Idempotency-Key": "k"}) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [201, 200]
    assert len({replies[1].json()["name"], api.create(**spec), api.create(**spec)}) == 3


def test_an_existing_name_with_another_spec_shows_the_difference(api):
    spec = {"name": "twice", "space": CHOICES}
    assert api.post("/studies", json=spec).status_code == 201
    assert api.post("/studies", json=spec | {"direction": "minimize"}).status_code == 200
    detail = api.refused(409, "POST", "/studies", spec | {"direction": "maximize"})
    assert 'direction is "minimize" there and "maximize" here' in detail

    api.ok("PATCH", "/studies/twice", {"budget": {"trials": 9}})
    assert api.post("/studies", json=spec).status_code == 200


def test_a_vanished_clients_trial_is_handed_out_again_a_bounded_number_of_times(api):
    name = api.create(budget={"trials": 1})
    handed = []
    for _ in range(3):
        handed.append(ask(api, name, lease_seconds=0.01))
        time.sleep(0.02)
    assert [(trial["number"], trial["attempt"]) for trial in handed] == [(0, 1), (0, 2), (0, 3)]
    assert handed[0]["params"] == handed[2]["params"]
    assert api.ended(name)["state"] == "failed"  # with no further request

    assert api.report(name, {"trial": 0, "attempt": 1, "value": 4}) == ["complete"]
    assert api.study(name)["state"] == "complete"


def test_curves_are_kept_per_attempt_and_the_first_final_value_wins(api):
    name = api.create()
    ask(api, name, lease_seconds=0.01)
    api.report(name, {"trial": 0, "attempt": 1, "step": 1, "value": 1})
    time.sleep(0.02)
    ask(api, name)
    api.report(name, {"trial": 0, "attempt": 2, "step": 1, "value": 2})
    assert api.report(name, {"trial": 0, "attempt": 1, "error": "stale"}) == ["pruned"]
    assert trial_of(api, name, 0)["state"] == "running"
    assert api.report(name, {"trial": 0, "attempt": 1, "value": 10}) == ["complete"]
    refused_report(api, 409, name, {"trial": 0, "attempt": 2, "value": 20})

    trial = trial_of(api, name, 0)
    assert trial["value"] == 10
    assert [(point["attempt"], point["value"]) for point in trial["curve"]] == [(1, 1), (2, 2)]


def test_a_renewal_extends_the_lease_and_is_no_change_to_history(api):
    name = api.create()
    ask(api, name)
    revision = api.study(name)["revision"]

    def lease_ends():
        with api.service.database.read() as connection:
            sql = f"SELECT runs FROM trials, studies WHERE study_id = id AND name = '{name}'"
            return json.loads(connection.exec_driver_sql(sql).scalar_one())[0]["lease_ends"]

    before = lease_ends()
    assert before == pytest.approx(time.time() + 86_400, abs=600)
    api.report(name, {"trial": 0})
    assert lease_ends() > before
    assert api.study(name)["revision"] == revision


def test_a_client_that_comes_back_before_another_asks_keeps_its_trial(api):
    name = api.create()
    ask(api, name, lease_seconds=0.5)
    wait_for(lambda: api.study(name)["counts"]["queued"] == 1, "the lease to run out")
    assert api.report(name, {"trial": 0, "attempt": 1}) == ["running"]


def test_the_parallel_budget_makes_clients_wait(api):
    name = api.create(budget={"parallel": 2})
    assert len(api.suggest(name, count=5)["trials"]) == 2
    assert api.suggest(name)["status"] == "wait"
    api.report(name, {"trial": 1, "value": 0})
    assert [trial["number"] for trial in api.suggest(name, count=5)["trials"]] == [2]


def test_the_failure_budget_ends_a_study_and_raising_it_reopens(api):
    name = api.create(budget={"failures": 2})
    api.suggest(name, count=2)
    api.report(name, {"trial": 0, "error": "CUDA out of memory"})
    assert api.study(name)["state"] == "running"
    api.report(name, {"trial": 1, "error": "CUDA out of memory"})
    reply = api.suggest(name)
    assert reply["status"] == "finished" and "CUDA out of memory" in reply["reason"]
    assert api.ok("PATCH", f"/studies/{name}", {"budget": {"failures": None}})["state"] == "running"


def test_a_failed_studys_running_trials_can_be_stopped_and_their_partial_scores_never_count(api):
    name = api.create(budget={"failures": 1})
    api.suggest(name, count=2)
    api.report(name, {"trial": 0, "error": "no"})
    api.ok("POST", f"/studies/{name}/cancel")
    assert api.report(name, {"trial": 1, "step": 1, "value": 0}) == ["pruned"]
    assert api.report(name, {"trial": 1, "value": 0}) == ["pruned"]


def test_a_lease_that_ended_while_no_server_was_up_gets_time_to_be_renewed(api, monkeypatch):
    name = api.create()
    ask(api, name, lease_seconds=60)
    with api.service.studies.edit(name) as (study, _):
        trial = study.engine.final.changes.renewed[0] = study.engine.final.trials[0]
        study.engine.status.wake_at = trial.runs[0].lease_ends = time.time() - 100
        monkeypatch.setattr(api.service.studies, "uptime", Uptime())
    assert ask(api, name)["number"] == 1


def test_a_step_can_thin_a_range_out_and_fill_it_in_again(api):
    name = api.create(space={"x": {"type": "float", "low": 0, "high": 1, "step": 0.5}})

    def with_step(step):
        return {"space": {"x": {"type": "float", "low": 0, "high": 1, "step": step}}}

    for step, new in [(1, [0, 1]), (0.25, [0.25, 0.5, 0.75])]:
        api.ok("PATCH", f"/studies/{name}", with_step(step))
        assert sorted(t["params"]["x"] for t in api.suggest(name, count=9)["trials"]) == new


def test_the_time_budget_ends_a_study_that_nobody_asks(api):
    name = api.create(budget={"seconds": 0.2, "trials": 5})
    assert api.ended(name)["reason"] == "The budget of 0.2 seconds is spent."
    study = api.ok("PATCH", f"/studies/{name}", {"budget": {"seconds": 1000}})
    assert (study["state"], study["spec"]["budget"]["trials"]) == ("running", 5)
    assert api.suggest(name)["status"] == "ok"


def test_pause_resume_cancel_and_delete(api):
    name = api.create()
    api.suggest(name, count=3)
    for _ in range(2):
        assert api.ok("POST", f"/studies/{name}/pause")["state"] == "paused"
    assert api.suggest(name)["status"] == "wait"
    assert api.report(name, {"trial": 0, "value": 1}) == ["complete"]
    assert api.ok("POST", f"/studies/{name}/resume")["state"] == "running"
    for _ in range(2):
        assert api.ok("POST", f"/studies/{name}/cancel")["state"] == "cancelled"
    assert api.suggest(name)["status"] == "finished"
    stopped, late = {"trial": 1, "step": 1, "value": 1}, {"trial": 2, "value": 0}
    assert api.report(name, stopped, late) == ["pruned", "complete"]
    assert "cancelled" in api.refused(409, "POST", f"/studies/{name}/resume")

    api.ok("DELETE", f"/studies/{name}")
    api.refused(404, "POST", f"/studies/{name}/suggest")
    api.create(name=name)
    assert ask(api, name)["number"] == 0


def test_queued_parameters_come_first_and_results_from_elsewhere_count(api):
    name, path = (name := api.create(budget={"trials": 3})), f"/studies/{name}/trials"
    detail = api.refused(
        422, "POST", path, {"trials": [{"params": {"x": 0}}, {"params": {"x": 10}}]}
    )
    assert detail == "trials.1: x: 10 is outside the range 0.0 to 1.0"
    batch = {"trials": [{"params": {"x": 0.25}}, {"params": {"x": 1}, "value": -3}]}
    for _ in range(2):
        added = api.ok("POST", path, batch, headers={"Idempotency-Key": "k"})["trials"]
        assert [(t["number"], t["state"]) for t in added] == [(0, "queued"), (1, "complete")]
    assert [trial["number"] for trial in api.suggest(name, count=9)["trials"]] == [0, 2]
    assert api.study(name)["best_value"] == -3
    assert "budget" in api.refused(409, "POST", path, {"trials": [{"params": {"x": 0.5}}]})


@pytest.mark.parametrize("sampler", ["random", "tpe", "auto"])
def test_a_new_choice_is_explored_and_history_kept(api, sampler):
    name = api.create(
        space=CHOICES | {"x": {"type": "float", "low": 0, "high": 1}}, sampler=sampler
    )

    def run(count):
        for _ in range(count):
            trial = ask(api, name)
            api.report(name, {"trial": trial["number"], "value": trial["params"]["x"]})
        return api.trials(name)

    before = run(20)
    wider = {
        "c": {"type": "categorical", "choices": ["a", "b", "new"]},
        "depth": {"type": "int", "low": 1, "high": 9, "when": {"c": ["new"]}},
    }
    api.ok("PATCH", f"/studies/{name}", {"space": wider})
    after = run(15)
    assert after[:20] == before
    assert any(t["params"]["c"] == "new" and "depth" in t["params"] for t in after[20:])


def test_widening_a_space_reopens_a_used_up_one(api):
    name = api.create(space=CHOICES | {"n": {"type": "int", "low": 1, "high": 1}}, sampler="grid")
    api.report(
        name, *({"trial": t["number"], "value": 1} for t in api.suggest(name, count=9)["trials"])
    )
    assert api.study(name)["reason"] == "Every configuration has been tried."
    for space, cause in [
        ({"n": {"type": "float", "low": 0, "high": 3}}, "of type int"),
        ({"m": {"type": "int", "low": 0, "high": 3}}, "Trial 0 has no m"),
    ]:
        assert cause in api.refused(422, "PATCH", f"/studies/{name}", {"space": space})

    api.ok("PATCH", f"/studies/{name}", {"space": {"n": {"type": "int", "low": 1, "high": 2}}})
    new = [trial["params"] for trial in api.suggest(name, count=9)["trials"]]
    assert new == [{"c": "a", "n": 2}, {"c": "b", "n": 2}]


def climb(api, name, number, values):
    """Report a value at steps 1, 2, ... until told to stop; the last state."""
    for step, value in enumerate(values, 1):
        if api.report(name, {"trial": number, "step": step, "value": value}) == ["pruned"]:
            return "pruned"
    return "running"


def test_a_partial_score_never_leads(api):
    name = api.create(direction="maximize", pruner={"type": "halving", "max_step": 9})
    for number in range(4):
        ask(api, name)
        assert climb(api, name, number, [0.99] * 8 + [0.9]) == "running"
        api.report(name, {"trial": number, "value": 0.9})
    ask(api, name)
    assert climb(api, name, 4, [0.95] * 8) == "pruned"
    assert api.report(name, {"trial": 4, "value": 0.95}) == ["pruned"]

    assert api.study(name)["best_value"] == 0.9
    trial = trial_of(api, name, 4)
    assert (trial["value"], trial["partial_value"]) == (None, 0.95)


def test_a_study_ends_fully_trained_even_if_every_survivor_fails(api):
    name = api.create(pruner={"type": "halving", "max_step": 9}, budget={"trials": 7})
    api.suggest(name, count=7)
    states = [climb(api, name, number, [number]) for number in range(7)]
    assert "pruned" in states
    survivors = [number for number, state in enumerate(states) if state == "running"]
    api.report(name, *({"trial": number, "error": "diverged"} for number in survivors))

    revived = ask(api, name)
    assert (revived["number"], revived["attempt"]) == (states.index("pruned"), 2)
    assert climb(api, name, revived["number"], [100] * 9) == "running"
    api.report(name, {"trial": revived["number"], "value": 100})
    assert api.study(name)["state"] == "complete"
