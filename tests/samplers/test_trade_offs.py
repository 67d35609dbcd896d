"""Samplers with several objectives or constraints."""

import moocore
import numpy as np
import pytest

from tenfold.space import check_params
from tenfold_service.engine.samplers.hypervolume import HypervolumeGain, Scale, open_boxes
from tests.engine.test_runs import ask, one, study_of, tell
from tests.support.sampling import GUIDED, choice, real

PLANE = {"x": real(), "y": real()}
TWO = {"near": "minimize", "far": "maximize"}


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_expected_gain_is_the_mean_gain_in_hypervolume(count):
    rng, reference = np.random.default_rng(count), np.full(count, 6.0)
    front = moocore.filter_dominated(rng.integers(1, 6, (12, count)).astype(float))
    volume = moocore.hypervolume(front, ref=reference)
    low, high = open_boxes(front, reference)
    assert (high - np.maximum(low, 0)).prod(axis=1).sum() == pytest.approx(6**count - volume)

    means, scale = rng.uniform(1, 3, (3, count)), Scale(np.arange(3.0), 10 * np.arange(3.0))
    gain = HypervolumeGain(front, reference, [scale] * count)
    expected = np.exp(gain.log_expected([(mean, np.ones(3)) for mean in means.T]))
    for mean, exact in zip(means, expected, strict=True):
        points = rng.normal(mean, 1, (1500, count))
        gains = [moocore.hypervolume([*front, point], ref=reference) - volume for point in points]
        assert np.mean(gains) == pytest.approx(exact, abs=4 * np.std(gains) / 1500**0.5)


@pytest.mark.parametrize("sampler", GUIDED)
def test_a_sampler_spreads_its_trials_along_the_front(sampler):
    study = study_of(space=PLANE, sampler=sampler, objectives=TWO)
    for _ in range(10):
        for run in ask(study, 4).trials:
            x, off = run.params["x"], 4 * abs(run.params["y"] - 0.8)
            tell(study, run, values={"near": x * x + off, "far": 1000 * (-((1 - x) ** 2) - off)})
    late = [trial.params for trial in study.final.trials[20:]]
    assert np.median([abs(params["y"] - 0.8) for params in late]) < 0.1  # at random, 0.3
    assert np.ptp([each.params["x"] for each in study.result().front]) > 0.3


@pytest.mark.parametrize("sampler", [*GUIDED, "coarse_to_fine"])
@pytest.mark.parametrize("reports_always", [True, False])
def test_a_sampler_keeps_to_the_feasible_side(sampler, reports_always):
    study = study_of(space=PLANE, sampler=sampler, constraints={"sum": {"min": 1.4}})
    for _ in range(60 if sampler == "coarse_to_fine" else 30):
        x, y = (run := one(study)).params.values()
        metrics = {"sum": x + y} if reports_always or x + y >= 1.4 else {}
        tell(study, run, value=x * x + y * y, metrics=metrics)
    late = [sum(trial.params.values()) for trial in study.final.trials[-15:]]
    assert np.median(late) > 1.2  # The values alone would lead to 0.
    assert 0.98 <= study.result().best.value < 1.2


@pytest.mark.parametrize("sampler", GUIDED)
def test_odd_results_in_a_conditional_space_leave_proposals_valid(sampler):
    space = {"kind": choice("a", "b"), "x": real(when={"kind": ["a"]}), "y": real()}
    objectives = dict.fromkeys(["huge", "flat", "ties", "y"], "minimize")
    limits = {"gb": {"min": -1e308, "max": 0}, "y": {"max": 0.9}}
    pruner = {"type": "halving", "max_step": 4}
    study = study_of(
        space=space, sampler=sampler, objectives=objectives, constraints=limits, pruner=pruner
    )
    for _ in range(9):
        for run in ask(study, 2).trials:
            n, y = run.number, check_params(study.final.space, run.params)["y"]
            values = {"huge": 1.7e308 * (-1) ** n * y, "flat": 0, "ties": n % 3, "y": y}
            metrics = {"gb": 1e308 if n < 8 else 0} if n % 5 else {}
            if n % 7 == 3:
                tell(study, run, error="crash")
            elif tell(study, run, step=1, values=values).state == "running":
                tell(study, run, values=values, metrics=metrics, pruned=n % 6 == 2)
    assert len(study.final.trials) == 18 and study.result().front
