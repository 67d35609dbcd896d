"""Spaces and conditions, inferred from objectives that Optuna runs."""

import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenfold.space import check_params
from tenfold_app.optuna_import.notes import Notes
from tenfold_app.optuna_import.spaces import infer_space

optuna.logging.set_verbosity(optuna.logging.ERROR)


def infer(draw, trials=60, seed=0):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    study.optimize(lambda trial: draw(trial) or 0, trials, catch=[MemoryError])
    space = infer_space(study.trials, notes := Notes())
    return space, "\n".join(notes.lines()), study.trials


def conditions(space):
    return {name: parameter.when for name, parameter in space.items() if parameter.when}


@pytest.mark.parametrize("seed", range(5))
def test_nested_branches_and_layers(seed):
    def draw(trial):
        trial.suggest_int("seed", 0, 10**6)
        model = trial.suggest_categorical("model", ["svm", "forest", "net"])
        if model == "svm":
            if trial.suggest_categorical("kernel", ["rbf", "poly"]) == "poly":
                trial.suggest_int("degree", 2, 5)
            trial.suggest_float("C", 1, 10)
        if model != "svm":
            trial.suggest_float("subsample", 0, 1)
        if model == "net":
            for layer in range(trial.suggest_int("layers", 1, 3)):
                trial.suggest_int(f"units{layer}", 4, 512)

    space, notes, trials = infer(draw, seed=seed)
    assert conditions(space) == {
        "kernel": {"model": ["svm"]},
        "C": {"model": ["svm"]},
        "degree": {"kernel": ["poly"]},
        "subsample": {"model": ["forest", "net"]},
        "layers": {"model": ["net"]},
        "units0": {"model": ["net"]},
        "units1": {"layers": [2, 3]},
        "units2": {"layers": [3]},
    }
    assert 'degree applies when kernel is "poly"' in notes
    assert all(check_params(space, trial.params) == trial.params for trial in trials)


def test_two_parents_at_once():
    def draw(trial):
        sgd = trial.suggest_categorical("optimizer", ["sgd", "adam"]) == "sgd"
        if trial.suggest_categorical("warm", [True, False]) and sgd:
            trial.suggest_float("ramp", 0, 1)

    assert conditions(infer(draw)[0]) == {"ramp": {"optimizer": ["sgd"], "warm": [True]}}


def test_a_choice_never_tried_leaves_the_parameter_active():
    def draw(trial):
        trial.study.enqueue_trial({"kind": "ab"[trial.number % 2]})
        if trial.suggest_categorical("kind", ["a", "b", "c"]) == "a":
            trial.suggest_float("x", 0, 1)

    space, _, trials = infer(draw, 6, seed=1)
    assert "c" not in {trial.params.get("kind") for trial in trials}
    assert space["x"].when == {"kind": ["a", "c"]}


def test_a_crash_is_no_condition_but_a_branch_that_is_always_pruned_is():
    def draw(trial):
        kind = trial.suggest_categorical("kind", ["good", "crashes", "pruned"])
        if kind == "crashes":
            raise MemoryError
        if kind == "pruned":
            raise optuna.TrialPruned
        trial.suggest_float("x", 0, 1)

    assert infer(draw)[0]["x"].when == {"kind": ["good", "crashes"]}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rule", ["float", "either", "later"])
def test_what_no_condition_explains_is_always_active_and_reported(rule, seed):
    def draw(trial):
        trial.suggest_int("seed", 0, 999), trial.suggest_categorical("id", range(500))
        a, b = (trial.suggest_categorical(name, [0, 1]) for name in "ab")
        rate = trial.suggest_float("rate", 0, 1)
        if {"float": rate > 0.5, "either": a or b, "later": trial.number >= 20}[rule]:
            trial.suggest_float("x", 0, 1)

    space, notes, _ = infer(draw, 30, seed)
    assert conditions(space) == {}
    assert ("added later" if rule == "later" else "no int or categorical parameter") in notes


def test_a_condition_that_was_added_later():
    def draw(trial):
        if trial.suggest_categorical("kind", ["a", "b"]) == "a" and trial.number >= 20:
            trial.suggest_float("x", 0, 1)

    assert conditions(infer(draw)[0]) == {"x": {"kind": ["a"]}}


def test_choices_and_kinds_that_changed_are_merged():
    def trial_of(**distributions):
        params = {
            n: d.choices[0] if hasattr(d, "choices") else d.low for n, d in distributions.items()
        }
        return optuna.trial.create_trial(params=params, distributions=distributions, value=0)

    kinds = optuna.distributions
    trials = [
        trial_of(c=kinds.CategoricalDistribution(["a", "b"]), n=kinds.IntDistribution(0, 4)),
        trial_of(
            c=kinds.CategoricalDistribution(["c", "b"]), n=kinds.FloatDistribution(1, 9, log=True)
        ),
    ]
    space = infer_space(trials, notes := Notes())
    assert sorted(space["c"].choices) == ["a", "b", "c"]
    assert space["n"].model_dump(exclude_defaults=True) == {"type": "float", "low": 0, "high": 9}
    assert "n had 2 definitions, and now takes 0 to 9.0." in notes.lines()


RANGES = st.lists(
    st.tuples(st.integers(-30, 30), st.integers(1, 12), st.integers(0, 6)), min_size=1, max_size=3
)


@settings(max_examples=40)
@given(RANGES, st.sampled_from([1, 10, 100]))
def test_a_stepped_range_that_changed_takes_every_past_value(ranges, scale):
    def draw(trial):
        low, step, steps = ranges[trial.number % len(ranges)]
        if scale == 1:
            trial.suggest_int("x", low, low + step * steps, step=step)
        else:
            trial.suggest_float("x", low / scale, (low + step * steps) / scale, step=step / scale)

    space, _, trials = infer(draw, 9)
    assert space["x"].step is not None
    for trial in trials:
        assert check_params(space, trial.params) == pytest.approx(trial.params)
