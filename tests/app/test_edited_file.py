"""Editing a named study's file and running it again, and the commands that correct a study."""

import json

import pytest

from tenfold.errors import Conflict
from tests.support.commands import tenfold

RANGE = {"type": "float", "low": 0, "high": 1}
FIRST = {"space": {"x": RANGE}, "sampler": "random", "budget": {"trials": 2}}


@pytest.fixture
def run(client, tmp_path):
    """Runs a file with these fields in place of the first ones."""

    def run(code=0, **fields):
        (file := tmp_path / "study.json").write_text(json.dumps({"name": "net"} | FIRST | fields))
        return tenfold("run", file, code=code)

    run()
    client.get_study("net").optimize(lambda trial: trial.number)
    return run


def test_edits_are_applied_together_and_can_be_taken_back(client, run):
    study = client.get_study("net")
    space = {"x": RANGE | {"high": 0.1}, "dropout": RANGE}
    run(space=space, past_values={"dropout": 0}, sampler="tpe", budget={"trials": 4})
    study.optimize(lambda trial: 5)
    trials = study.trials()
    assert [trial.params["dropout"] for trial in trials[:2]] == [0, 0]
    assert [trial.params["x"] <= 0.1 for trial in trials[2:]] == [True, True]
    assert study.info().sampler == "tpe"

    run(space=space | {"x": RANGE}, budget={"trials": 4})
    spec = study.info().spec
    assert (spec.space["x"].high, spec.sampler.type) == (1, "random")


def test_what_was_not_edited_keeps_a_change_made_in_another_way(client, run):
    study = client.get_study("net")
    study.change(space={"x": RANGE | {"high": 9}}, sampler="tpe")
    run(pruner="median")
    spec = study.info().spec
    assert (spec.space["x"].high, spec.sampler.type, spec.pruner.type) == (9, "tpe", "median")


def test_pruning_over_folds_is_switched_off_and_on_again(client, run):
    fields = {"name": "folded", "folds": 3, "budget": {"trials": 50}}
    for edit, prunes in [({}, True), ({"pruner": "none"}, False), ({}, True)]:
        run(**fields, **edit)
        study = client.get_study("folded")
        study.optimize(lambda trial: trial.number, trials=9)
        assert ("pruned" in [trial.state for trial in study.trials()[-2:]]) == prunes
    with pytest.raises(Conflict, match="pruner"):
        client.create_study(FIRST | fields | {"pruner": "none"})


def test_an_edit_that_would_make_another_study_changes_nothing(client, run):
    before = client.get_study("net").info().spec
    for fields, cause in [
        ({"seed": 3, "sampler": "tpe"}, "seed is 0 there"),
        ({"space": {"y": RANGE}}, "x cannot be removed"),
        ({"space": {"x": RANGE, "y": RANGE}, "budget": {"trials": 9}}, "past_values"),
    ]:
        assert cause in run(code=1, **fields).err
    assert client.get_study("net").info().spec == before


def test_void_change_and_resume(client, run):
    assert "best is now trial 1" in tenfold("void", "net", "0", "--reason", "A leak.").out
    assert client.get_study("net").trials()[0].reason == "Voided: A leak."
    assert "is running" in tenfold("change", "net", "{sampler: tpe, budget: {trials: 9}}").out
    assert "reached the target" in tenfold("resume", "net", "--target-value", "1").out
    assert "sampler" in tenfold("change", "net", "samplr: tpe", code=1).err
