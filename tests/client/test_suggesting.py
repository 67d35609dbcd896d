"""Objectives that name their own parameters, with and without a declared space."""

import math
import pickle
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenfold.client.transport import Transport
from tenfold.errors import InvalidInput


class TrialPruned(Exception):
    """As Optuna's is named. test_optuna_objectives.py raises the real one."""


@pytest.fixture
def undeclared(new_study):
    return lambda **fields: new_study(space=None, direction="minimize", **fields)


def network(trial):
    for layer in range(trial.suggest_int("layers", 1, 3)):
        trial.suggest_int(f"units_{layer}", 4, 128, log=True)
    if trial.suggest_categorical("optimizer", ["sgd", "adam"]) == "sgd":
        trial.suggest_float("momentum", 0, 0.9, step=0.1)
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    trial.set_user_attr("saw", trial.params)
    return abs(math.log10(rate) + 3)


def conditions(study):
    return {name: p.when for name, p in study.info().spec.space.items() if p.when}


@pytest.mark.parametrize("clients", [1, 6])
def test_loops_and_branches_become_conditions_and_history_has_what_was_used(undeclared, clients):
    study = undeclared(budget={"trials": 40})
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(study.optimize, [network] * clients))
    trials = study.trials(state="complete")
    assert len({trial.params["rate"] for trial in trials}) == 40
    assert all(trial.params == trial.attributes["saw"] for trial in trials)
    assert conditions(study) == {
        "units_1": {"layers": [2, 3]},
        "units_2": {"layers": [3]},
        "momentum": {"optimizer": ["sgd"]},
    }


@pytest.mark.parametrize("declared", [True, False])
def test_a_value_that_the_sampler_chose_costs_no_request(new_study, declared, monkeypatch):
    study = new_study() if declared else new_study(space=None, direction="minimize")
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), trials=1)
    trial = study.ask()
    monkeypatch.setattr(Transport, "_open", lambda *_, **__: pytest.fail("it sent a request"))
    assert trial.suggest_float("x", 0, 1) == trial.params["x"]
    assert not trial.should_prune()


def test_a_range_may_depend_on_an_earlier_value_and_the_sampler_still_learns(undeclared):
    def objective(trial):
        low = trial.suggest_float("low", 0, 10)
        high = trial.suggest_float("high", low, 10)
        return (low - 2) ** 2 + (high - 3) ** 2

    study = undeclared(sampler="gp")
    assert study.optimize(objective, trials=30).value < 0.05
    for trial in study.trials():
        low, high = trial.params["low"], trial.params["high"]
        assert low <= high <= 10
        assert trial.value == (low - 2) ** 2 + (high - 3) ** 2


def test_a_range_widens_with_the_objective_unless_it_is_declared(undeclared):
    study = undeclared()
    study.optimize(lambda trial: trial.suggest_int("k", 0, 1), trials=5)
    study.optimize(lambda trial: trial.suggest_int("k", 0, 1000), trials=4)
    assert len(study.trials()) == 9
    assert max(trial.value for trial in study.trials()) > 1
    study.change(space={"k": {"type": "int", "low": 0, "high": 2000}})
    study.optimize(lambda trial: trial.suggest_int("k", 0, 9000), trials=2)
    assert study.info().spec.space["k"].high == 2000


def test_a_declared_space_gives_values_within_each_call_and_gains_new_names(new_study):
    study = new_study()
    study.optimize(lambda t: t.suggest_float("x", 0.9, 5) + t.suggest_int("k", 1, 9), trials=8)
    for trial in study.trials():
        assert 0.9 <= trial.params["x"] <= 5
        assert trial.value == trial.params["x"] + trial.params["k"]
    spec = study.info().spec
    assert (spec.space["x"].low, spec.space["x"].high, spec.inferred) == (0, 1, ["k"])


def test_choices_come_back_as_the_objects_that_were_given(undeclared):
    choices = [(64, 32), None, True, 1, 1.0, math.inf, dict, lambda: 1, lambda: 2, "a", "a"]
    study, seen = undeclared(), set()

    def objective(trial):
        seen.add(id(trial.suggest_categorical("c", choices)))
        trial.set_user_attr("model", dict)
        return 0

    study.optimize(objective, trials=10)
    assert seen == {id(choice) for choice in choices}
    assert study.info().spec.space["c"].choices[5:9] == ["inf", "dict", "<lambda>", "<lambda> 8"]
    assert study.trial(0).attributes == {"model": "dict"}


def test_all_folds_of_a_trial_get_the_same_values(undeclared):
    study, seen = undeclared(folds=3, outer_folds=2, confirm=2, pruner="none"), defaultdict(list)
    study.change(budget={"trials": 3})
    while runs := study.ask_batch(4):
        values = [network(run) + run.suggest_float("b", run.params["rate"], 2) for run in runs]
        for run, value in zip(runs, values, strict=True):
            seen[run.outer, run.number].append(run.params)
            run.tell(value)
    assert sum(map(len, seen.values())) == 3 * 3 * 3 + 2 + 2
    for (outer, number), params in seen.items():
        stored = study.trial(number, search=0 if outer is None else outer + 1).params
        assert params == [stored] * len(params)


def test_a_further_attempt_and_a_copy_get_the_same_values(undeclared):
    study = undeclared()
    network(first := study.ask())
    first.release()
    second = pickle.loads(pickle.dumps(study.ask()))
    network(second)
    assert (second.attempt, second.params, second.seed) == (2, first.params, first.seed)


def test_values_can_be_queued_and_added_before_any_call_has_named_them(undeclared):
    study = undeclared()
    study.add_result({"rate": 0.5, "optimizer": "adam"}, 9)
    study.enqueue({"rate": 0.001, "optimizer": "adam", "momentum": 0.5})
    best = study.optimize(network, trials=1)
    assert (best.trial, best.value, best.params["optimizer"]) == (1, 0, "adam")
    assert "momentum" not in best.params


def test_a_trial_told_by_its_number_keeps_only_what_it_used(undeclared):
    study = undeclared()
    for _ in range(6):
        trial = study.ask()
        study.tell(trial.number, network(trial))
    assert all(trial.params == trial.attributes["saw"] for trial in study.trials())


@pytest.mark.parametrize("checks", [True, False])
def test_an_objective_gets_its_chance_to_stop_itself(undeclared, checks):
    study, last, cleaned = undeclared(pruner={"type": "halving", "max_step": 9}), {}, []

    def objective(trial):
        trial.suggest_float("x" if trial.number else "y", 0, 1)
        for last[trial.number] in range(1, 10):
            trial.report(trial.number, last[trial.number])
            if checks and trial.should_prune():
                cleaned.append(trial.number)
                raise TrialPruned
        return trial.number

    study.optimize(objective, trials=8, failures_in_a_row=1)
    assert (last[0], last[7], 7 in cleaned) == (9, 1 if checks else 2, checks)
    assert (study.trial(7).state, list(study.trial(7).params)) == ("pruned", ["x"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.suggest_float("y", 2, 1), r"y: low \(2.0\) is above high"),
        (lambda t: t.suggest_float("y", 0, 1, log=True), "y: low must be above 0"),
        (lambda t: t.suggest_int("y", 0.5, 3), "y: expected a whole number"),
        (lambda t: t.suggest_categorical("y", []), "y.choices"),
        (lambda t: t.suggest_categorical("x", ["a"]), "x is of type float"),
        (lambda t: [t.suggest_float("x", 0, 1), t.suggest_int("x", 0, 1)], "already has it"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(new_study, call, message):
    study = new_study()
    with pytest.raises(InvalidInput, match=message):
        call(study.ask())
    assert list(study.info().spec.space) == ["x"]


def test_a_grid_does_not_grow(new_study, undeclared):
    with pytest.raises(InvalidInput, match="sampler: a grid needs"):
        undeclared(sampler="grid")
    with pytest.raises(InvalidInput, match="y is not in the grid"):
        new_study(sampler={"type": "grid", "points": 3}).ask().suggest_float("y", 0, 1)


def test_a_space_grows_over_plain_http(api):
    name = api.post("/studies", json={"direction": "maximize"}).json()["name"]
    call = {"k": {"type": "int", "low": 2, "high": 6}}

    def report(*entries):
        return api.post(f"/studies/{name}/report", json={"results": entries})

    assert api.post(f"/studies/{name}/suggest").json()["trials"][0]["params"] == {}
    assert report({"trial": 0, "suggest": call}, {"trial": 7}).status_code == 404
    assert api.get(f"/studies/{name}").json()["spec"]["space"] == {}
    for _ in range(2):
        assert report({"trial": 0, "suggest": call}).json()["results"][0]["params"] == {"k": 4}
    assert 2 <= api.post(f"/studies/{name}/suggest").json()["trials"][0]["params"]["k"] <= 6


def test_a_study_with_no_parameter_yet_can_be_read(undeclared):
    study = undeclared(sampler="auto")
    study.optimize(lambda trial: trial.number, trials=5)
    assert (study.best().params, study.importances()) == ({}, {})


def test_a_growing_space_can_start_from_an_earlier_study(undeclared):
    earlier = undeclared()
    best = earlier.optimize(lambda trial: abs(trial.suggest_float("x", 0, 99) - 7), trials=12)
    later = undeclared(sampler="auto", start_from=[earlier.name])
    again = later.optimize(lambda trial: abs(trial.suggest_float("x", 0, 99) - 7), trials=2)
    assert again.value == pytest.approx(best.value)


def test_the_winners_runs_never_get_other_values_than_it_had(undeclared):
    study, seen = undeclared(sampler="auto", confirm=2, budget={"trials": 1}), []

    def objective(trial, high):
        seen.append(trial.suggest_float("x", 0, high))
        return seen[-1] + (trial.fold or 0)

    (first := study.ask()).tell(objective(first, high=10))
    study.optimize(lambda trial: objective(trial, high=1))
    assert (seen, study.result().estimate) == ([5], None)
    assert "a result with x = 5.0, which this call does not allow" in study.result().notes[0]
    study.resume(retry_failed=True)
    study.optimize(lambda trial: objective(trial, high=20))
    assert (seen, study.result().estimate.value) == ([5, 5, 5], 6.5)


def test_the_folds_of_a_trial_never_get_different_values(undeclared):
    study = undeclared(folds=2)
    (first := study.ask()).tell(first.suggest_categorical("k", [7]))
    with pytest.raises(InvalidInput, match="k = 7"):
        study.ask().suggest_categorical("k", [8, 9])
    assert study.trial(0).params == {"k": 7}


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("first_to_end", [0, 1])
def test_concurrent_folds_with_different_values_fail_their_trial(new_study, declared, first_to_end):
    space = {"x": {"type": "float", "low": 0, "high": 100}} if declared else None
    study = new_study(space=space, direction="minimize", folds=2, pruner="none")
    study.enqueue({"x": 50})
    runs = study.ask(), study.ask()
    wide, narrow = runs[0].suggest_float("x", 0, 100), runs[1].suggest_float("x", 0, 0.75)
    assert (wide, narrow) == (50, pytest.approx(0.5))
    runs[first_to_end].tell(1)
    runs[1 - first_to_end].tell(1)
    trial = study.trial(0)
    assert (trial.state, trial.value) == ("failed", None)
    assert "It ran with x = 50" in trial.error
