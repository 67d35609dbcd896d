"""A long search goes on refining its best trial."""

import pytest

from tenfold_service.engine.samplers import tpe
from tests.support.sampling import best_of, choice, params_of, real, run, sampler_for, whole

SPACE = {"x": real(), "y": real(), "z": real()}


def valley(p):
    """Narrow, and along no axis."""
    return 1e3 * ((p["x"] - p["y"]) ** 2 + (p["y"] + p["z"] - 1) ** 2) + (p["x"] - 0.37) ** 2


def continued(space, objective, trials):
    history = run(sampler_for("random", space), objective, 1000, batch=1000)
    return run(sampler_for("auto", space), objective, trials, history, batch=8)


def test_it_follows_a_valley_that_parzen_kernels_are_too_wide_for(monkeypatch):
    evolving = best_of(continued(SPACE, valley, 600))
    monkeypatch.setattr(tpe, "_EVOLVED_SHARE", 0)
    assert evolving < best_of(continued(SPACE, valley, 600)) / 1000


def test_it_keeps_to_a_conditional_space_and_depends_on_the_history_alone():
    space = {"k": choice("a", "b"), "n": whole(1, 9), "x": real(when={"k": ["a"]})}
    space["y"] = real(when={"k": ["b"]})

    def objective(p):
        return abs(p.get("x", p.get("y")) - 0.3) + 0.01 * abs(p["n"] - 4)

    history = continued(space, objective, 200)
    for params in params_of(history)[1000:]:
        assert params.keys() == {"k", "n", "x" if params["k"] == "a" else "y"}
        assert params["n"] in range(1, 10)
    assert best_of(history) == pytest.approx(0, abs=1e-3)
    first, second = (sampler_for("auto", space).propose(history, 5) for _ in range(2))
    assert first == second
