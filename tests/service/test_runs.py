"""Runs over HTTP: what is stored of them, and what another server makes of that."""

import pytest


def named(run, **entry):
    return {"trial": run["number"], "fold": run["fold"], "outer": run["outer"]} | entry


def forget(api, name):
    with api.service.studies.hold(name) as slot:
        slot.study = None


def test_a_nested_study_with_folds_goes_on_from_sql_after_every_request(api):
    name = api.create(folds=3, outer_folds=2, confirm=2, sampler="random", budget={"trials": 3})
    while (reply := api.suggest(name, count=2))["status"] == "ok":
        for run in reply["trials"]:
            forget(api, name)
            value = run["params"]["x"] if run["purpose"] == "search" else 7 + (run["outer"] or 0)
            api.report(name, named(run, step=1, value=value), named(run, value=value))
    assert reply["status"] == "finished"
    result = api.ok("GET", f"/studies/{name}/result")
    assert (result["estimate"]["method"], result["estimate"]["value"]) == ("nested", 7.5)
    best = api.ok("GET", f"/studies/{name}/trials/{result['best']['trial']}")
    assert [(run["fold"], run["state"]) for run in best["runs"]] == [
        (fold, "complete") for fold in range(5)
    ]
    assert best["value"] == pytest.approx(best["params"]["x"])
    assert {point["fold"] for point in best["curve"]} == {None, 0, 1, 2, 3, 4}


def test_each_metric_has_a_curve_and_the_end_of_the_log_is_kept(api):
    name = api.create()
    (run,) = api.suggest(name)["trials"]
    for step, loss in ((1, 9), (2, 8), (2, 7)):
        log = "\0" + "x" * 20_000 + f"step {step}"
        api.report(name, named(run, step=step, value=step, metrics={"loss": loss}, log=log))
    trial = api.ok("GET", f"/studies/{name}/trials/0")
    assert [(p["step"], p["value"]) for p in trial["metric_curves"]["loss"]] == [(1, 9), (2, 7)]
    ((fold, text),) = [log.values() for log in trial["logs"]]
    assert (fold, len(text), text[-6:]) == (None, 10_000, "step 2")
    assert (trial["metrics"], trial["runs"]) == ({"loss": 7}, [])


def test_failed_trials_can_be_retried_within_the_budget(api):
    name = api.create(budget={"trials": 2})
    first = api.suggest(name, count=2)["trials"]
    api.report(name, *(named(run, error="no mount") for run in first))
    assert api.study(name)["state"] == "failed"
    assert api.ok("POST", f"/studies/{name}/resume", {"retry_failed": True})["state"] == "running"
    again = api.suggest(name, count=5)["trials"]
    assert [(run["params"], run["attempt"]) for run in again] == [(r["params"], 2) for r in first]


def test_a_viewer_reads_the_notes_errors_and_folds_of_a_study_that_has_no_table(api):
    name = api.create(folds=2, constraints={"gb": {"max": 1}}, pruner="none")
    *runs, crashed = api.suggest(name, count=3)["trials"]
    api.report(name, *(named(run, value=3, metrics={"gb": 2}) for run in runs))
    api.report(name, named(crashed, error="no mount"))
    notes = api.ok("GET", f"/studies/{name}/result?redact=true")["notes"]
    assert notes == [
        "No trial meets the constraints. Trial 0 is closest: gb is 2, above its max of 1."
    ]
    failed, complete = api.ok("GET", f"/trials?study={name}&redact=true")["trials"]
    assert (failed["error"], complete["fold_scores"]) == ("no mount", [3, 3])
