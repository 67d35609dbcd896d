"""Voiding a result, and changing a study's space, sampler or pruner."""

import pytest

from tests.support.api import UNIT_SPACE
from tests.support.studies import choices, family, regression_table, step

RANGE = UNIT_SPACE["x"]


def run(api, name, *values):
    """Run a trial for each value. Gives their parameters."""
    handed = api.suggest(name, count=len(values))["trials"]
    api.report(
        name, *({"trial": t["number"], "value": v} for t, v in zip(handed, values, strict=True))
    )
    return [trial["params"] for trial in handed]


def void(api, name, number, reason="A bug."):
    return api.ok("POST", f"/studies/{name}/trials/{number}/void", {"reason": reason})


def change(api, name, **fields):
    return api.ok("PATCH", f"/studies/{name}", fields)


def test_a_voided_result_stays_in_the_history_and_never_counts_again(api):
    name = api.create(budget={"target": 0.1, "failures": 1})
    run(api, name, 0.5, 0.0)
    assert api.study(name)["state"] == "complete"
    voided = void(api, name, 1)
    assert (voided["state"], voided["value"], voided["reason"]) == (
        "failed",
        None,
        "Voided: A bug.",
    )
    assert voided["voided"] == {"state": "complete", "value": 0}
    assert void(api, name, 1, "Again.") == voided

    assert api.report(name, {"trial": 1, "value": 0.0})
    api.ok("POST", f"/studies/{name}/resume", {"retry_failed": True})
    study = api.study(name)
    assert (study["state"], study["best_trial"], study["counts"]["queued"]) == ("running", 0, 0)
    assert api.ok("GET", f"/studies/{name}/result")["best"]["value"] == 0.5
    void(api, name, 0)
    assert api.study(name)["best_value"] is None
    assert api.ok("GET", f"/studies/{name}/result")["best"] is None


def test_only_an_ended_trial_is_voided_and_only_with_a_reason(api):
    name = api.create()
    api.suggest(name)
    path = f"/studies/{name}/trials/%d/void"
    assert "is running" in api.refused(409, "POST", path % 0, {"reason": "Why not."})
    assert "no trial 7" in api.refused(404, "POST", path % 7, {"reason": "Why not."})
    assert "reason" in api.refused(422, "POST", path % 0, {"reason": " "})


def test_a_voided_value_teaches_the_sampler_nothing(api):
    after = []
    for wrong in (-100, 100):
        name = api.create(sampler="tpe")
        run(api, name, 1, 2, wrong, 3, 4, 5)
        void(api, name, 2)
        after.append(run(api, name, 0, 0, 0))
    assert after[0] == after[1]


def test_a_voided_curve_prunes_no_other_trial(api):
    name = api.create(pruner={"type": "halving", "max_step": 9})
    api.suggest(name, count=8)
    for number in range(6):
        api.report(name, {"trial": number, "step": 1, "value": 0}, {"trial": number, "value": 0})
    assert api.report(name, {"trial": 6, "step": 1, "value": 5}) == ["pruned"]
    for number in range(6):
        void(api, name, number)
    assert api.report(name, {"trial": 7, "step": 1, "value": 4}) == ["running"]


def test_the_next_best_trial_is_confirmed_in_place_of_a_voided_one(api):
    name = api.create(budget={"trials": 2}, confirm=2)
    run(api, name, 1, 2)
    for number, value in [(0, 1.0), (1, 2.0)]:
        runs = api.suggest(name, count=9)["trials"]
        assert [(each["number"], each["purpose"]) for each in runs] == [(number, "confirm")] * 2
        api.report(name, *({"trial": number, "fold": r["fold"], "value": value} for r in runs))
        assert api.result(name)["estimate"]["value"] == value
        void(api, name, 0)


def test_narrowing_keeps_past_trials_and_drops_what_can_no_longer_apply(api):
    space = UNIT_SPACE | {"kind": choices("a", "b"), "depth": RANGE | {"when": {"kind": ["b"]}}}
    name = api.create(space=space, sampler="tpe")
    past = run(api, name, *range(12))
    api.ok("POST", f"/studies/{name}/trials", {"trials": [{"params": {"x": 0.9, "kind": "a"}}]})
    study = change(api, name, space={"x": RANGE | {"high": 0.1}, "kind": choices("a")})
    assert list(study["spec"]["space"]) == ["x", "kind"]
    assert all(p["x"] <= 0.1 and p["kind"] == "a" for p in run(api, name, *[9] * 10))
    trials = api.trials(name)
    assert [trial["params"] for trial in trials[:12]] == past
    assert trials[12]["reason"] == "The space was narrowed before it ran."
    assert api.study(name)["best_trial"] == 0


def test_a_new_parameter_gives_past_trials_their_value(api):
    name = api.create(space={"n": choices(1, 2)}, sampler="grid")
    run(api, name, 1, 2)
    space = {"norm": choices(None, "batch"), "size": choices(8) | {"when": {"norm": ["batch"]}}}
    for values, cause in [({}, "has no norm"), ({"norm": "x"}, "choices"), ({"nrm": 1}, "norm")]:
        body = {"space": space, "past_values": values}
        assert cause in api.refused(422, "PATCH", f"/studies/{name}", body)
    change(api, name, space=space, past_values={"norm": None})
    assert run(api, name, 3, 4) == [{"n": n, "norm": "batch", "size": 8} for n in (1, 2)]
    assert api.result(name)["best"]["params"] == {"n": 1, "norm": None}


def test_past_trials_teach_although_their_value_lies_beyond_the_new_range(api):
    name = api.create(sampler="gp")
    results = [{"params": {"x": x / 10}, "value": (x / 10 - 0.83) ** 2} for x in range(11)]
    api.ok("POST", f"/studies/{name}/trials", {"trials": results})
    decay = {"type": "float", "low": 1e-6, "high": 1, "log": True}
    change(api, name, space={"decay": decay}, past_values={"decay": 0})
    assert run(api, name, 0)[0]["x"] == pytest.approx(0.83, abs=0.15)
    assert api.trials(name)[0]["params"] == {"x": 0, "decay": 0}


def test_another_sampler_and_pruner_go_on_from_the_history(api):
    name = api.create(space={"n": {"type": "int", "low": 1, "high": 9}})
    past = [trial["params"]["n"] for trial in api.suggest(name, count=6)["trials"]]
    for number in range(6):
        api.report(name, {"trial": number, "step": 1, "value": 0}, {"trial": number, "value": 0})
    study = change(api, name, sampler="grid", pruner={"type": "halving", "max_step": 9})
    assert study["sampler"] == "grid"
    rest = [trial["params"]["n"] for trial in api.suggest(name, count=9)["trials"]]
    assert rest == sorted(set(range(1, 10)) - set(past))
    assert api.report(name, {"trial": 6, "step": 1, "value": 5}) == ["pruned"]


def ridge(**space):
    return {"ridge": family(step("m", "sklearn.linear_model.Ridge"), **space)}


def table_study(cluster, **fields):
    data = {"dataset": cluster.upload(regression_table()), "target": "y"}
    return cluster.create(data=data, cv={"type": "kfold", "folds": 3}, curves=[], **fields)


@pytest.mark.parametrize("select", ["single", "ensemble"])
def test_a_table_gets_the_answer_that_it_would_have_had_without_the_voided_trial(cluster, select):
    fields = {"sampler": "grid", "select": select, "outer_cv": "none"}
    name = table_study(cluster, models=ridge(m__alpha=choices(300, 100, 0.1)), **fields)
    assert cluster.result(name)["best"]["trial"] == 2
    void(cluster, name, 2)
    without = table_study(cluster, models=ridge(m__alpha=choices(300, 100)), **fields)
    result, expected = cluster.result(name), cluster.result(without)
    assert result["best"]["trial"] == 1
    assert result["members"] == expected["members"]
    assert result["estimate"] == expected["estimate"]


def test_a_family_is_narrowed_and_gains_a_parameter_whose_past_value_is_known(cluster):
    name = table_study(cluster, models=ridge(m__alpha=choices(1, 10, 100, 1000)), sampler="grid")
    cluster.result(name)
    models = ridge(m__alpha=choices(10, 30), m__fit_intercept=choices(True, False))
    change(cluster, name, models=models)
    assert any("narrowed" in note for note in cluster.result(name)["notes"])
    tried = [
        (t["params"]["m__alpha"], t["params"]["m__fit_intercept"]) for t in cluster.trials(name)
    ]
    assert tried[:4] == [(1, True), (10, True), (100, True), (1000, True)]
    assert tried[4:] == [(10, False), (30, True), (30, False)]

    by_rows = {"pruner": {"type": "halving", "resource": "rows", "max_step": 9}}
    assert "other steps" in cluster.refused(409, "PATCH", f"/studies/{name}", by_rows)
