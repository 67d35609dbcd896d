"""The median, halving and Hyperband pruners."""

from bisect import insort
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenfold.errors import InvalidInput
from tenfold.spec import PrunerSpec
from tenfold_service.pruners import make_pruner
from tenfold_service.samplers import History
from tests.support.sampling import add, change

KINDS = ["median", "halving", "hyperband"]
every_pruner = pytest.mark.parametrize("kind", KINDS)


def pruner_for(kind, **options):
    return make_pruner(PrunerSpec(type=kind, **options), {})


def report(pruner, history, number, step, loss):
    """Add a point to a trial's curve, and stop the trial if the pruner says so."""
    curve = history.trials[number].curve
    change(history, number, curve=(*curve, (step, loss)))
    if reason := pruner.review(history, number, curve[-1][0] if curve else -1):
        change(history, number, outcome="pruned")
    return reason


def train(pruner, history, level, steps, fails=False):
    """One trial from start to end, whose loss falls towards `level`. Gives its outcome."""
    number = len(history.trials)
    add(history, {"number": number}, "pending")
    if not any(report(pruner, history, number, step, level + 1 / step) for step in steps):
        change(
            history,
            number,
            outcome="failed" if fails else "complete",
            loss=None if fails else level,
        )
    return history.trials[number].outcome


def test_none_is_no_pruner():
    assert pruner_for("none") is None


@pytest.mark.parametrize(
    ("kind", "options", "field"),
    [("hyperband", {}, "max_step"), ("halving", {"min_step": 9, "max_step": 3}, "min_step")],
)
def test_a_bad_spec_names_its_field(kind, options, field):
    with pytest.raises(InvalidInput, match=f"pruner.{field}"):
        pruner_for(kind, **options)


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
    assert pruner_for("halving", **options).rungs(0) == rungs


@pytest.mark.parametrize(
    ("max_step", "factor", "brackets"), [(243, 3, 6), (1000, 10, 4), (1, 3, 1)]
)
def test_the_number_of_brackets(max_step, factor, brackets):
    pruner = pruner_for("hyperband", max_step=max_step, factor=factor)
    assert len({tuple(pruner.rungs(number)) for number in range(2000)}) == brackets


def test_brackets_have_the_papers_sizes():
    pruner = pruner_for("hyperband", max_step=81)
    sizes = Counter(tuple(pruner.rungs(number)) for number in range(143))
    expected = {(1, 3, 9, 27): 81, (3, 9, 27): 34, (9, 27): 15, (27,): 8, (): 5}
    assert dict(sizes) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("values", [None, 4, 1], ids=["no ties", "many ties", "all tied"])
def test_about_one_in_three_goes_on_from_a_rung(values):
    rng, pruner, peers, passed = np.random.default_rng(0), pruner_for("halving"), [], 0
    for loss in rng.integers(values, size=600) if values else rng.random(600):
        passed += pruner.judge(loss, peers) is None
        insort(peers, loss)
    assert passed == pytest.approx(200, abs=30)


@every_pruner
@pytest.mark.parametrize("stride", [1, 4])
def test_steps_are_saved_and_every_new_best_is_fully_trained(kind, stride):
    pruner, history, best = pruner_for(kind, max_step=27), History(), np.inf
    steps = [*range(stride, 27, stride), 27]
    for level in np.random.default_rng(0).random(80).tolist():
        outcome = train(pruner, history, level, steps)
        assert outcome == "complete" or level > best
        best = min(best, level)
    assert sum(trial.curve[-1][0] for trial in history.trials) < 0.55 * 80 * 27


@pytest.mark.parametrize("kind", ["median", "halving"])
def test_pruning_without_a_last_step(kind):
    pruner, history = pruner_for(kind), History()
    outcomes = [train(pruner, history, level, range(1, 6)) for level in (5, 4, 3, 2, 9, 1)]
    assert outcomes == ["complete"] * 4 + ["pruned", "complete"]


@every_pruner
@pytest.mark.parametrize("step", [2, 27, 40])
def test_nothing_is_stopped_before_the_first_step_or_from_the_last(kind, step):
    pruner, history = pruner_for(kind, min_step=3, max_step=27), History()
    for level in range(5, 0, -1):
        train(pruner, history, level, range(1, 41))
    assert train(pruner, history, 99, [step]) == "complete"
    assert "pruned" in [train(pruner, history, 99, [9]) for _ in range(3)]


@every_pruner
def test_equal_curves_all_go_on(kind):
    pruner, history = pruner_for(kind, max_step=9), History()
    assert {train(pruner, history, 0.5, range(1, 10)) for _ in range(12)} == {"complete"}


def test_median_forgives_one_spike():
    pruner, history = pruner_for("median"), History()
    for level in (4, 3, 2, 1):
        train(pruner, history, level, range(1, 6))
    add(history, {}, "pending")
    reasons = [report(pruner, history, 4, step, loss) for step, loss in enumerate([0, 9, 9, 9], 1)]
    assert reasons == [None, None, None, "at step 4, worse than the median of 4 other trials"]


@every_pruner
def test_a_failed_leader_sets_no_bar(kind):
    pruner, history = pruner_for(kind, max_step=9), History()
    for level in (0.5, 0.4, 0.3, 0.2):
        train(pruner, history, level, range(1, 10), fails=True)
    assert [train(pruner, history, level, range(1, 10)) for level in (2, 1)] == ["complete"] * 2


@settings(max_examples=60)
@given(kind=st.sampled_from(KINDS), levels=st.permutations(range(7)), data=st.data())
def test_seven_trials_at_once_with_one_failure_leave_a_full_result(kind, levels, data):
    pruner, history = pruner_for(kind, max_step=9), History()
    for number in range(7):
        add(history, {"number": number}, "pending")
    doomed = (levels.index(data.draw(st.integers(0, 1))), data.draw(st.integers(1, 9)))
    while running := [trial for trial in history.trials if trial.outcome == "pending"]:
        trial = data.draw(st.sampled_from(running))
        step, loss = len(trial.curve) + 1, levels[trial.number]
        if (trial.number, step) == doomed:
            change(history, trial.number, outcome="failed")
        elif step == 9:
            change(history, trial.number, outcome="complete", loss=loss)
        else:
            report(pruner, history, trial.number, step, loss)
    assert any(trial.outcome == "complete" for trial in history.trials)


def test_a_first_wave_is_pruned_before_any_trial_is_complete():
    pruner, history = pruner_for("halving", max_step=9), History()
    for number in range(4):
        add(history, {"number": number}, "pending")
    stopped = [bool(report(pruner, history, number, 1, number)) for number in range(4)]
    assert stopped == [False, False, True, True]


def test_a_new_attempt_replaces_the_old_curve():
    pruner, history = pruner_for("halving", max_step=9), History()
    train(pruner, history, 5, range(1, 10))
    add(history, {}, "pending")
    report(pruner, history, 1, 1, 0.0)
    change(history, 1, curve=())
    assert train(pruner, history, 4, range(1, 10)) == "complete"


@pytest.mark.parametrize(("loss", "goes_on"), [(3.5, True), (4.5, False)])
def test_within_the_quota_a_trial_must_still_be_able_to_catch_the_best(loss, goes_on):
    pruner, history = pruner_for("halving", max_step=3), History()
    for early, final in [(2, 1), (5, 2), (3, 2.5)] + [(9, 8)] * 20:
        add(history, {}, loss=final, curve=[(1, early)])
    add(history, {}, "pending")
    reason = report(pruner, history, 23, 1, loss)
    assert reason == (None if goes_on else "at step 1, too far behind to catch trial 0")
