"""The median, halving and Hyperband pruners."""

from bisect import insort
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenfold.errors import InvalidInput
from tenfold.spec import PrunerSpec
from tenfold.trials import NewTrials
from tenfold_service.engine.pruners import make_pruner, make_rungs
from tenfold_service.engine.samplers import Observation
from tests.engine.driving import ask, ask_tell, tell

KINDS = {"median": 0.45, "halving": 0.45, "hyperband": 0.45}
"""Each pruner, with the share of the steps that it must save."""
every_pruner = pytest.mark.parametrize("kind", KINDS)


def rungs_for(kind, **options):
    return make_rungs(PrunerSpec(type=kind, **options))


def study_for(kind, **options):
    return ask_tell(pruner={"type": kind, **options})


def start(study):
    return ask(study).trials[0].number


def report(study, number, step, loss):
    """Add a point to a trial's curve. Gives the reason, if the pruner then stops the trial."""
    return tell(study, {"trial": number, "step": step, "value": loss})[0].reason


def train(study, level, steps, fails=False):
    """One trial from start to end, whose loss falls towards `level`. Gives its state."""
    number = start(study)
    if not any(report(study, number, step, level + 1 / step) for step in steps):
        tell(study, {"trial": number} | ({"error": "no"} if fails else {"value": level}))
    return study.final.trials[number].state


def test_none_has_no_rungs():
    assert rungs_for("none").of(0) == []


@pytest.mark.parametrize(
    ("kind", "options", "field"),
    [("hyperband", {}, "max_step"), ("halving", {"min_step": 9, "max_step": 3}, "min_step")],
)
def test_a_bad_spec_names_its_field(kind, options, field):
    with pytest.raises(InvalidInput, match=f"pruner.{field}"):
        rungs_for(kind, **options)


@pytest.mark.parametrize(
    ("options", "rungs"),
    [
        ({"min_step": 1, "max_step": 10}, [1, 3]),
        ({"min_step": 1, "max_step": 5}, [1, 3]),
        ({"min_step": 1, "max_step": 2}, [1]),
        ({"min_step": 4, "max_step": 4}, []),
        ({"max_step": 50}, [2, 6, 17]),
        ({"min_step": 1000, "factor": 100}, [10**3, 10**5, 10**7, 10**9]),
    ],
)
def test_halvings_rungs(options, rungs):
    assert rungs_for("halving", **options).of(0) == rungs


@pytest.mark.parametrize(
    ("max_step", "factor", "brackets"), [(243, 3, 6), (1000, 10, 4), (1, 3, 1)]
)
def test_the_number_of_brackets(max_step, factor, brackets):
    rungs = rungs_for("hyperband", max_step=max_step, factor=factor)
    assert len({tuple(rungs.of(number)) for number in range(2000)}) == brackets


def test_brackets_have_the_papers_sizes():
    rungs = rungs_for("hyperband", max_step=81)
    sizes = Counter(tuple(rungs.of(number)) for number in range(143))
    expected = {(1, 3, 9, 27): 81, (3, 9, 27): 34, (9, 27): 15, (27,): 8, (): 5}
    assert dict(sizes) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("values", [None, 4, 1], ids=["no ties", "many ties", "all tied"])
def test_about_one_in_three_goes_on_from_a_rung(values):
    rng, pruner, peers, passed = (
        np.random.default_rng(0),
        make_pruner(PrunerSpec(type="halving")),
        [],
        0,
    )
    for loss in rng.integers(values, size=600) if values else rng.random(600):
        passed += pruner.decide(Observation(0, {}, "pending", curve=((1, loss),)), 1, peers) is None
        insort(peers, loss)
    assert passed == pytest.approx(200, abs=30)


@every_pruner
@pytest.mark.parametrize("stride", [1, 4])
def test_steps_are_saved_and_every_new_best_is_fully_trained(kind, stride):
    study, best = study_for(kind, max_step=27), np.inf
    steps = [*range(stride, 27, stride), 27]
    for level in np.random.default_rng(0).random(80).tolist():
        outcome = train(study, level, steps)
        assert outcome == "complete" or level > best
        best = min(best, level)
    assert sum(trial.step for trial in study.final.trials) < (1 - KINDS[kind]) * 80 * 27


@pytest.mark.parametrize("kind", ["median", "halving"])
def test_pruning_without_a_last_step(kind):
    study = study_for(kind)
    outcomes = [train(study, level, range(1, 6)) for level in (5, 4, 3, 2, 9, 1)]
    assert outcomes == ["complete"] * 4 + ["pruned", "complete"]


@every_pruner
@pytest.mark.parametrize("step", [2, 27, 40])
def test_nothing_is_stopped_before_the_first_step_or_from_the_last(kind, step):
    study = study_for(kind, min_step=3, max_step=27)
    for level in range(5, 0, -1):
        train(study, level, range(1, 41))
    assert train(study, 99, [step]) == "complete"
    assert "pruned" in [train(study, 99, [9]) for _ in range(3)]


@every_pruner
def test_equal_curves_all_go_on(kind):
    study = study_for(kind, max_step=9)
    assert {train(study, 0.5, range(1, 10)) for _ in range(12)} == {"complete"}


def test_median_forgives_one_spike():
    study = study_for("median")
    for level in (4, 3, 2, 1):
        train(study, level, range(1, 6))
    start(study)
    reasons = [report(study, 4, step, loss) for step, loss in enumerate([0, 9, 9, 9], 1)]
    assert reasons == [None, None, None, "at step 4, worse than the median of 4 other trials"]


@every_pruner
def test_a_failed_leader_sets_no_bar(kind):
    study = study_for(kind, max_step=9)
    for level in (0.5, 0.4, 0.3, 0.2):
        train(study, level, range(1, 10), fails=True)
    assert [train(study, level, range(1, 10)) for level in (2, 1)] == ["complete"] * 2


@settings(max_examples=60)
@given(kind=st.sampled_from(list(KINDS)), levels=st.permutations(range(7)), data=st.data())
def test_seven_trials_at_once_with_one_failure_leave_a_full_result(kind, levels, data):
    study = study_for(kind, max_step=9)
    ask(study, count=7)
    doomed = (levels.index(data.draw(st.integers(0, 1))), data.draw(st.integers(1, 9)))
    while running := [trial for trial in study.final.trials if trial.is_open]:
        trial = data.draw(st.sampled_from(running))
        step, loss = (trial.step or 0) + 1, levels[trial.number]
        if (trial.number, step) == doomed:
            tell(study, {"trial": trial.number, "error": "no"})
        elif step == 9:
            tell(study, {"trial": trial.number, "value": loss})
        else:
            report(study, trial.number, step, loss)
    assert study.final.best is not None


def test_a_first_wave_is_pruned_before_any_trial_is_complete():
    study = study_for("halving", max_step=9)
    ask(study, count=4)
    stopped = [bool(report(study, number, 1, number)) for number in range(4)]
    assert stopped == [False, False, True, True]


def test_a_new_attempt_replaces_the_old_curve():
    study = study_for("halving", max_step=9)
    train(study, 5, range(1, 10))
    start(study)
    report(study, 1, 1, 0.0)
    tell(study, {"trial": 1, "release": True})
    ask(study)
    report(study, 1, 1, 5.5)
    assert train(study, 4, range(1, 10)) == "complete"


@pytest.mark.parametrize(("loss", "goes_on"), [(3.5, True), (4.5, False)])
def test_within_the_quota_a_trial_must_still_be_able_to_catch_the_best(loss, goes_on):
    study = study_for("halving", max_step=3)
    for early, final in [(2, 1), (5, 2), (3, 2.5)] + [(9, 8)] * 20:
        study.add(NewTrials(trials=[{"params": {"x": 0}, "value": final, "curve": [(1, early)]}]))
    start(study)
    reason = report(study, 23, 1, loss)
    assert reason == (None if goes_on else "at step 1, too far behind to catch trial 0")
