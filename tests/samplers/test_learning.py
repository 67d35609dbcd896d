"""Model-based samplers learn, from results of every kind."""

from statistics import geometric_mean, median

import numpy as np
import pytest

from tenfold_service.engine.samplers import History, Observation
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.history_arrays import HistoryArrays
from tenfold_service.engine.samplers.runtimes import RuntimeModel
from tests.support.sampling import (
    GUIDED,
    add,
    best_of,
    choice,
    params_of,
    real,
    run,
    sampler_for,
    space_of,
    whole,
)

every_model = pytest.mark.parametrize("kind", GUIDED)
PLANE = {"x": real(), "y": real()}


def bowl(params):
    return (params["x"] - 0.2) ** 2 + (params["y"] - 0.75) ** 2


def typical_best(kind, space, objective, trials, seeds):
    runs = (run(sampler_for(kind, space, seed), objective, trials) for seed in range(seeds))
    return geometric_mean(best_of(history) + 1e-6 for history in runs)


def next_losses(kind, history, space=PLANE, objective=bowl):
    """The median true loss of the next proposal, over a few seeds."""
    return median(
        objective(sampler_for(kind, space, s).propose(history, 1).params[0]) for s in range(3)
    )


@every_model
def test_beats_random_search_despite_outliers(kind):
    space = PLANE | {"n": whole(1, 9), "k": choice(*"abc")}

    def objective(p):
        return 1e12 if p["x"] > 0.85 else bowl(p) + 0.01 * abs(p["n"] - 7) + 0.1 * (p["k"] != "b")

    seeds = 2 if kind in ("gp", "forest") else 6
    random = typical_best("random", space, objective, 40, 30)
    assert typical_best(kind, space, objective, 40, seeds) < random / 2


@pytest.mark.parametrize("winner", ["a", "b"])
def test_gp_beats_random_search_within_each_family(winner):
    space = {"model": choice("a", "b")}
    space |= {f"{family}/{x}": real(when={"model": [family]}) for family in "ab" for x in "xy"}

    def objective(p):
        family = p["model"]
        return bowl({x: p[f"{family}/{x}"] for x in "xy"}) + 0.1 * (family != winner)

    random = typical_best("random", space, objective, 30, 30)
    assert typical_best("gp", space, objective, 30, 1) < random / 5


@pytest.mark.parametrize("cheap", ["a", "b"])
def test_gp_spends_its_trials_where_they_are_cheap_if_it_knows_their_seconds(cheap):
    space = {"family": choice("a", "b")}
    space |= {f + axis: real() | {"when": {"family": [f]}} for f in "ab" for axis in "xy"}
    sampler, history = sampler_for("gp", space, 0), History()
    for number in range(24):
        [params] = sampler.propose(history, 1).params
        family = params["family"]
        loss = bowl({axis: params[family + axis] for axis in "xy"})
        seconds = 1.0 if family == cheap else 1000.0
        history.record(Observation(number, params, "complete", loss, seconds=seconds))
    assert sum(trial.params["family"] == cheap for trial in history.trials[6:]) >= 13


def test_runtimes_follow_choices_and_ranges():
    arrays = HistoryArrays(Encoding(space_of({"x": real(), "k": choice("a", "b")})))
    for number, x in enumerate(np.linspace(0, 1, 40).tolist()):
        seconds = 8**x * (1, 20)[number % 2]
        params = {"x": x, "k": "ab"[number % 2]}
        arrays.record(Observation(number, params, "complete", 0.0, seconds=seconds))
    corners = [{"x": 0.0, "k": "a"}, {"x": 1.0, "k": "a"}, {"x": 0.0, "k": "b"}]
    logs = RuntimeModel(arrays).log_seconds(
        np.array([arrays.encoding.encode(each) for each in corners])
    )
    assert np.exp(logs - logs[0]) == pytest.approx([1, 8, 20], rel=0.1)


def test_gp_sees_through_noise():
    rng = np.random.default_rng(0)
    history = run(sampler_for("random", PLANE), lambda p: bowl(p) + 0.05 * rng.normal(), 60)
    assert next_losses("gp", history) < 0.02


@every_model
@pytest.mark.parametrize("optimum", [0.3, 1.0], ids=["away", "on the edge"])
def test_fails_no_more_often_than_random_search(kind, optimum):
    share = 0.25

    def objective(p):
        return None if p["x"] > 1 - share else (p["x"] - optimum) ** 2 + (p["y"] - 0.6) ** 2

    history = run(sampler_for(kind, PLANE), objective, 40)
    assert sum(trial.state == "failed" for trial in history.trials) <= share * 40
    assert best_of(history) < max(optimum - 0.75, 0) ** 2 + 0.06


def test_gp_learns_of_a_failing_region_inside_the_space():
    def objective(p):
        inside = max(abs(p["x"] - 0.5), abs(p["y"] - 0.6)) < 0.25
        return None if inside else (p["x"] - 0.3) ** 2 + (p["y"] - 0.6) ** 2

    history = run(sampler_for("gp", PLANE), objective, 40)
    assert sum(trial.state == "failed" for trial in history.trials) <= 10
    assert best_of(history) < 0.02


def test_gp_is_not_put_off_by_failures_at_random():
    rng = np.random.default_rng(0)
    assert (
        typical_best("gp", PLANE, lambda p: None if rng.random() < 0.3 else bowl(p), 25, 3) < 1e-3
    )


@every_model
def test_a_lost_trial_teaches_nothing(kind):
    proposals = []
    for place in (0.2, 0.9):
        history = run(sampler_for("random", PLANE), bowl, 15)
        for step in range(5):
            add(history, {"x": place, "y": 0.7 + step / 50}, "lost")
        proposals.append(sampler_for(kind, PLANE).propose(history, 1))
    assert proposals[0] == proposals[1]


@every_model
@pytest.mark.parametrize("first_fold", [-5.0, 5.0], ids=["easy", "hard"])
def test_learns_from_pruned_trials_whatever_their_steps_offset(kind, first_fold):
    history = History()
    for number, params in enumerate(sampler_for("random", PLANE).propose(history, 60).params):
        loss = bowl(params)
        curve = [(1, loss + first_fold), (3, loss + first_fold / 3)]
        if number < 2 or loss < 0.02:
            add(history, params, loss=loss, curve=curve)
        else:
            add(history, params, "pruned", curve=curve[: 1 + number % 2])
    assert next_losses(kind, history) < 0.03


def test_gp_explores_further_where_a_bad_guess_is_stopped_early():
    """The two histories have the same losses. They differ only in what the bad trials cost."""

    def distance_from_best(stopped_at, seed):
        history = History()
        near = {"x": real(0.05, 0.45), "y": real(0.5, 0.95)}
        for params in sampler_for("random", near, seed).propose(history, 20).params:
            last = 50 if bowl(params) < 0.02 else stopped_at
            curve = [(step, bowl(params)) for step in range(1, last + 1)]
            if last == 50:
                add(history, params, loss=bowl(params), curve=curve)
            else:
                add(history, params, "pruned", curve=curve)
        return bowl(sampler_for("gp", PLANE, seed).propose(history, 1).params[0])

    cheap, dear = (median(distance_from_best(step, seed) for seed in range(5)) for step in (2, 49))
    assert dear < 0.01 < cheap


@every_model
def test_learns_from_pruned_trials_alone(kind):
    history = History()
    for params in sampler_for("random", PLANE).propose(history, 50).params:
        add(history, params, "pruned", curve=[(1, bowl(params))])
    assert next_losses(kind, history) < 0.03


@every_model
def test_pending_trials_repel(kind):
    space = {"x": real()}

    def twins(params):
        return min(abs(params["x"] - 0.25), abs(params["x"] - 0.75))

    shares = []
    for crowded in (0.25, 0.75):
        history = History()
        for x in np.linspace(0, 1, 19).tolist():
            add(history, {"x": x}, loss=twins({"x": x}))
        for offset in np.linspace(-0.06, 0.06, 12).tolist():
            add(history, {"x": crowded + offset}, "pending")
        proposals = [sampler_for(kind, space, s).propose(history, 1).params[0] for s in range(3)]
        shares.append(sum(abs(params["x"] - crowded) < 0.06 for params in proposals))
    assert shares == [0, 0]


def test_a_gp_batch_is_spread_out():
    history = run(sampler_for("random", PLANE), bowl, 6)
    batch = np.array(
        [list(p.values()) for p in sampler_for("gp", PLANE).propose(history, 5).params]
    )
    gaps = np.linalg.norm(batch[:, None] - batch, axis=2)[np.triu_indices(5, 1)]
    assert gaps.min() > 0.01


@every_model
def test_a_long_history_still_guides(kind):
    history = run(sampler_for("random", PLANE), bowl, 3000, batch=1000)
    assert next_losses(kind, history) < 0.01


def test_auto_says_what_it_chose():
    sampler = sampler_for("auto", PLANE)
    history = run(sampler_for("random", PLANE), bowl, 20)
    assert sampler.describe(history) == "gp"
    assert sampler.propose(history, 1) == sampler_for("gp", PLANE).propose(history, 1)
    run(sampler_for("random", PLANE), bowl, 1000, history, batch=1000)
    assert sampler.describe(history) == "tpe"
    assert sampler.propose(history, 1) == sampler_for("tpe", PLANE).propose(history, 1)


def test_random_search_is_uniform_on_each_scale():
    space = {"lr": real(1e-4, 1, log=True), "n": whole(1, 4), "k": choice(*"ab")}
    drawn = params_of(run(sampler_for("random", space), lambda p: 0.0, 2000, batch=1000))
    for name, low, share in [("lr", 1e-3, 0.25), ("n", 1, 0.25), ("n", 3, 0.75), ("k", "a", 0.5)]:
        assert np.mean([params[name] <= low for params in drawn]) == pytest.approx(share, abs=0.04)
