"""The `gp` sampler looks elsewhere when a place has nothing more to give."""

import math

import numpy as np
import pytest

from tenfold_service.engine.samplers import History, gp
from tests.support.sampling import add, best_of, params_of, real, run, sampler_for

SPACE = {"x": real(), "y": real()}


def bowl(p):
    return (p["x"] - 0.4) ** 2 + (p["y"] - 0.55) ** 2


def test_a_stalled_search_spends_fewer_trials_beside_its_best_and_still_refines_it(monkeypatch):
    def late_trials():
        history = run(sampler_for("gp", SPACE), bowl, 40)
        return sum(math.sqrt(bowl(p)) < 0.03 for p in params_of(history)[22:]), best_of(history)

    near, best = late_trials()
    monkeypatch.setattr(gp, "_STALLED_MARGIN", 0)
    assert near < late_trials()[0]
    assert best < 1e-5


@pytest.mark.parametrize(
    ("losses", "stalled"),
    [
        ([*range(20, 0, -1), 5, 5, 5], True),
        ([*range(20, 0, -1), 0.99, 0.98, 0.97], True),
        ([*range(20, 0, -1), 5, 0, 5], False),
        ([3, 2, 1, 5, 5, 5, 5], False),
    ],
    ids=["no gain", "tiny gains", "a recent gain", "too early to tell"],
)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_when_a_search_has_stalled(losses, stalled, scale):
    assert gp._has_stalled(scale * (np.array(losses) - 100)) == stalled


def test_no_near_copy_of_a_pruned_trial_however_doubtful_its_loss(monkeypatch):
    """The first step says little of the last, and the pruned trial sits at the bowl's bottom."""
    history, rng = History(), np.random.default_rng(0)
    for params in sampler_for("random", SPACE).propose(history, 30).params:
        if (loss := bowl(params)) > 0.02:
            add(history, params, loss=loss, curve=[(1, loss + 0.05 * rng.normal()), (2, loss)])
    add(history, {"x": 0.4, "y": 0.55}, "pruned", curve=[(1, 0.02)])

    def distance():
        [params] = sampler_for("gp", SPACE).propose(history, 1).params
        return max(abs(params["x"] - 0.4), abs(params["y"] - 0.55))

    assert distance() >= 0.05
    monkeypatch.setattr(gp, "_COPY_DISTANCE", 0)
    assert distance() < 0.05
