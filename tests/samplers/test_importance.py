"""Parameter importances."""

import pytest

from tenfold_service.engine.samplers import importances
from tenfold_service.engine.samplers.base import Observation
from tests.support.sampling import choice, real, run, sampler_for, space_of


def shares(space, objective, trials=200):
    history = run(sampler_for("random", space), objective, trials, batch=trials)
    return importances(space_of(space), history.trials)


def test_shares_are_those_of_the_variance():
    found = shares({name: real() for name in "cab"}, lambda p: 2 * p["a"] + p["b"])
    assert list(found) == ["a", "b", "c"]
    assert sum(found.values()) == pytest.approx(1)
    assert found == pytest.approx({"a": 0.8, "b": 0.2, "c": 0.0}, abs=0.07)


def test_a_parents_effect_is_not_credited_to_its_children():
    space = {"model": choice("a", "b")} | {f: real(when={"model": [f]}) for f in "ab"}
    assert shares(space, lambda p: float(p["model"] == "a"))["model"] > 0.95


def test_a_child_that_kept_to_one_value_or_a_narrow_stretch_does_not_stand_for_its_parent():
    space = {"model": choice(*"abc")} | {f: real(when={"model": ["a"]}) for f in ("fixed", "near")}
    tried = [{"model": "a", "fixed": 0.9, "near": 0.1 + n / 500} for n in range(8)]
    tried += [{"model": "b"}, {"model": "c"}]
    trials = [
        Observation(number=n, params=params, state="complete", loss=float(params["model"] != "a"))
        for n, params in enumerate(tried)
    ]
    found = importances(space_of(space), trials)
    assert found["fixed"] == 0 and found["model"] > 0.95


def test_a_few_diverged_runs_do_not_decide():
    found = shares({"a": real(), "b": real()}, lambda p: 1e300 if p["b"] > 0.99 else p["a"])
    assert found["a"] > 0.5


@pytest.mark.parametrize(
    ("objective", "trials"), [(lambda p: p["a"], 3), (lambda p: 1.0, 20), (lambda p: None, 20)]
)
def test_nothing_to_learn_from(objective, trials):
    assert shares({"a": real()}, objective, trials) == {}
