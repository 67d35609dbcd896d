"""Earlier studies guide every sampler, and lose their say when they mislead."""

import numpy as np
import pytest

from tenfold.spec import StudySpec
from tenfold.wire import canonical
from tenfold_service.engine.samplers import History, Observation, make_sampler
from tenfold_service.engine.samplers.warm_start import Source, warm_started

SPACE = {name: {"type": "float", "low": 0, "high": 1} for name in "abcd"}


def bowl(centre, scale=1.0):
    return lambda params: scale * sum((params[name] - centre) ** 2 for name in SPACE)


def source_of(loss, trials=60):
    params = [
        dict(zip(SPACE, row, strict=True))
        for row in np.random.default_rng(0).random((trials, 4)).tolist()
    ]
    return Source(params, [loss(each) for each in params])


def sampler_for(sources, sampler="auto", space=SPACE, seed=0):
    spec = StudySpec(space=space, sampler=sampler)
    return warm_started(
        make_sampler(spec.sampler, spec.space, (seed, 0)), spec.space, (seed, 0), sources
    )


def run(sampler, loss, trials):
    history = History()
    for number in range(trials):
        params = sampler.propose(history, 1).params[0]
        history.record(Observation(number, params, "complete", loss(params)))
    return history


def best(history):
    return min(trial.loss for trial in history.trials)


@pytest.mark.parametrize("name", ["auto", "tpe", "forest", "bohb", "coarse_to_fine"])
def test_a_related_study_on_another_scale_helps_every_sampler_that_learns(name):
    source = source_of(bowl(0.85, scale=1e6))
    warm, cold = (
        np.median([best(run(sampler_for(each, name, seed=s), bowl(0.8), 8)) for s in range(3)])
        for each in ([source], [])
    )
    assert warm < cold / 3
    assert warm < min(map(bowl(0.8), source.params))


def test_a_misleading_study_is_left_behind():
    assert best(run(sampler_for([source_of(bowl(0.1))]), bowl(0.8), 25)) < 0.01


def test_a_space_that_differs_takes_what_fits():
    earlier = [
        {"a": 5.0, "gone": 1, "kind": "x"},
        {"a": 0.5, "kind": "lost"},
        {"a": 0.2, "kind": "y"},
    ]
    space = {
        "a": SPACE["a"],
        "kind": {"type": "categorical", "choices": ["y", "x"]},
        "new": {"type": "int", "low": 1, "high": 3},
    }
    first = sampler_for([Source(earlier, [2, 1, 3])], space=space).propose(History(), 1).params[0]
    assert first == {"a": 1, "kind": "x", "new": first["new"]}


@pytest.mark.parametrize("name", ["auto", "tpe", "random"])
def test_a_batch_has_no_repeats_and_depends_on_the_history_alone(name):
    sources = [source_of(bowl(0.8)), source_of(bowl(0.7), trials=1)]
    history = run(used := sampler_for(sources, name), bowl(0.8), 4)
    batch = used.propose(history, 40).params
    assert batch == sampler_for(sources, name).propose(history, 40).params
    assert len({canonical(p) for p in [*batch, *(t.params for t in history.trials)]}) == 44


def test_a_small_space_is_used_up():
    space = {"n": {"type": "int", "low": 1, "high": 3}}
    proposal = sampler_for([Source([{"n": 3}, {"n": 1}], [0, 1])], space=space).propose(
        History(), 9
    )
    first, *others = (params["n"] for params in proposal.params)
    assert (first, sorted(others), proposal.exhausted) == (3, [1, 2], True)
