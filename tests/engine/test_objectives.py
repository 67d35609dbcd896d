"""Ask/tell studies with several objectives or constraints, on the engine itself."""

import math
import random

import pytest

from tenfold.errors import Conflict, InvalidInput
from tenfold.spec import StudySpec
from tenfold.trials import NewTrials
from tenfold.wire import parse
from tests.engine.test_runs import SPACE, ask, one, study_of, tell

TWO = {"accuracy": "maximize", "ms": "minimize"}
MEMORY = {"gb": {"max": 16}}


def front_of(study):
    return [each.trial for each in study.result().front]


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_front_is_the_feasible_trials_that_none_dominates(count):
    rng = random.Random(count)
    signs = {name: rng.choice([-1, 1]) for name in "dcba"[:count]}
    objectives = {name: "minimize" if sign > 0 else "maximize" for name, sign in signs.items()}
    study, feasible = study_of(objectives=objectives, constraints=MEMORY), {}
    for number in range(60):
        values, gb = {name: rng.randrange(6) for name in sorted(signs)}, rng.randrange(14, 19)
        tell(study, one(study), values=values, metrics={"gb": gb})
        if gb <= 16:
            feasible[number] = [sign * values[name] for name, sign in signs.items()]
        expected = [
            n
            for n, own in sorted(feasible.items(), key=lambda each: each[::-1])
            if not any(p != own and all(map(int.__le__, p, own)) for p in feasible.values())
        ]
        assert front_of(study) == expected
    first = study.result().front[0]
    assert list(first.values) == list(objectives) and list(first.metrics) == ["gb"]
    assert study.result().best is None and study.summarize().best_value is None


def test_a_trial_that_breaks_a_constraint_or_lacks_its_metric_never_leads():
    study = study_of(constraints={"gb": {"min": 2, "max": 16}})
    reported = [{"gb": 16.0000001}, {}, {"gb": math.nan}, {"gb": 1}, {"gb": 16}, {"gb": 2}]
    verdicts = [tell(study, one(study), value=n, metrics=m) for n, m in enumerate(reported)]
    assert {verdict.state for verdict in verdicts} == {"complete"}
    assert [verdict.reason for verdict in verdicts] == [
        "It is infeasible: gb is 16.0000001, above its max of 16.",
        *["It is infeasible: gb has no value."] * 2,
        "It is infeasible: gb is 1, below its min of 2.",
        *[None] * 2,
    ]
    assert [trial.feasible for trial in study.final.trials] == [False] * 4 + [True] * 2
    assert study.result().best.trial == study.summarize().best_trial == 4
    assert study.result().notes == ["The constraints rule out 4 of 6 complete trials."]


@pytest.mark.parametrize("folds", [None, 2])
def test_a_metric_that_follows_the_value_changes_the_best(folds):
    study = study_of(constraints=MEMORY, folds=folds, pruner="none")
    for value, metrics in [(5, {"gb": 1}), (1, {})]:
        for run in (runs := ask(study, folds or 1).trials):
            tell(study, run, value=value, metrics=metrics)
    for gb, best in [(3, 1), (30, 0)]:
        for run in runs:
            tell(study, run, metrics={"gb": gb})
        assert study.summarize().best_trial == best


def test_a_study_says_that_none_is_feasible_and_confirms_nothing():
    study = study_of(constraints=MEMORY, confirm=3, budget={"trials": 4})
    for entry in ({"error": "crash"}, *({"value": 1, "metrics": {"gb": n}} for n in (40, 17, 20))):
        tell(study, one(study), **entry)
    why = "No trial meets the constraints. Trial 2 is closest: gb is 17, above its max of 16."
    assert ask(study).status == "finished" and study.status.state == "complete"
    assert why in study.status.reason
    assert (study.result().best, study.result().notes) == (None, [why])


def test_outer_and_confirming_runs_are_of_feasible_winners_and_are_checked_again():
    study = study_of(constraints=MEMORY, outer_folds=2, confirm=2, budget={"trials": 3})
    winners = set()
    for run in iter(lambda: next(iter(ask(study).trials), None), None):
        if run.purpose != "search":
            winners.add((run.outer, run.number))
        broken = run.number == 0 or run.outer == 1 or run.purpose == "confirm"
        tell(study, run, value=run.number, metrics={"gb": 20 if broken else 8})
    assert winners == {(None, 1), (0, 1)}
    notes = " ".join(study.result().notes)
    assert "constraints in outer fold 1, so the estimate leaves it out" in notes
    assert "In the confirming runs, the mean of gb is 20, above its max of 16." in notes


def test_values_and_constrained_metrics_are_means_over_the_folds():
    study = study_of(objectives=TWO, constraints=MEMORY, folds=2, pruner="none")
    for sizes in [(20, 10), (20, 14), (1, None)]:
        for run, gb in zip(ask(study, 2).trials, sizes, strict=True):
            values = {"accuracy": run.number + run.fold, "ms": 10 + 4 * run.fold}
            tell(study, run, values=values, metrics={"gb": gb} if gb else {})
    assert [trial.feasible for trial in study.final.trials] == [True, False, False]
    (only,) = study.result().front
    assert (only.values, only.metrics) == ({"accuracy": 0.5, "ms": 12}, {"gb": 15})


@pytest.mark.parametrize(("pruner", "folds"), [("median", 0), ("halving", 0), ("halving", 9)])
def test_pruning_stops_dominated_trials_and_spares_every_trade_off(pruner, folds):
    how = {"folds": folds} if folds else {"pruner": {"type": pruner, "max_step": 9}}
    study = study_of(objectives=TWO, **how)
    points = [(9, 9), (8, 7), (7, 6), (6, 5), (5, 4), (4, 8), (1, 1), (0, 2), (10, 99)]
    for accuracy, ms in points:
        values, run = {"accuracy": accuracy, "ms": ms}, one(study)
        steps = () if folds else range(1, 9)
        if all(tell(study, run, step=n, values=values).state == "running" for n in steps):
            tell(study, run, values=values)
        while study.final.running:
            tell(study, one(study), values=values)
    pruned = [trial for trial in study.final.trials if trial.state == "pruned"]
    assert [trial.number for trial in pruned] == [5, 7]
    assert "by Pareto rank" in pruned[0].reason
    assert front_of(study) == [8, 0, 1, 2, 3, 4, 6]


@pytest.mark.parametrize("pruner", ["median", "halving"])
@pytest.mark.parametrize("early", [False, True])
def test_infeasible_trials_set_no_bar_for_the_pruner(pruner, early):
    study = study_of(constraints=MEMORY, pruner={"type": pruner, "max_step": 9})

    def train(loss, gb, run):
        metrics = {"gb": gb}
        for step in range(1, 9):
            verdict = tell(study, run, step=step, value=loss, metrics=metrics if early else {})
            if verdict.state != "running":
                return verdict.state
        return "running" if gb == 99 else tell(study, run, value=loss, metrics=metrics).state

    for gb in [32] * 6 + [99] * 6:  # of which the last six never finish
        train(0.0, gb, one(study))
    assert [train(loss, 8, one(study)) for loss in (5, 4, 3, 2, 1)] == ["complete"] * 5
    assert train(6, 8, one(study)) == "pruned"


def test_a_pruned_trial_is_revived_if_all_that_beat_it_prove_infeasible():
    study = study_of(constraints=MEMORY, folds=3, budget={"trials": 2})
    for run in iter(lambda: next(iter(ask(study).trials), None), None):
        if (run.number, run.fold) == (0, 0):
            tell(study, run, value=1, metrics={"gb": 8})
            rest = ask(study, 2).trials
            tell(study, one(study), value=2, metrics={"gb": 8})
            assert study.final.trials[1].state == "pruned"
            for each in rest:
                tell(study, each, value=1, metrics={"gb": 80})
        else:
            tell(study, run, value=2, metrics={"gb": 8})
    assert study.result().best.trial == 1


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"value": 1}, "give `values`, with a number for each of accuracy, ms"),
        ({"values": {"accuracy": 1}}, "`values` lacks ms"),
        ({"values": {"accuracy": 1}, "step": 1}, "`values` lacks ms"),
        ({"values": {"acuracy": 1, "ms": 2}}, "Did you mean 'accuracy'"),
        ({"metrics": {"ms": 2}}, "ms is an objective"),
    ],
)
def test_a_result_must_name_every_objective(entry, message):
    study = study_of(objectives=TWO)
    with pytest.raises(InvalidInput, match=message):
        tell(study, one(study), **entry)
    assert study.final.trials[0].state == "running"


def test_values_count_once_and_must_be_finite():
    study, values = study_of(objectives=TWO), {"accuracy": 1, "ms": 2}
    run = one(study)
    for entry in (
        {"values": values},
        {"values": values},
        {"values": values | {"ms": 9}, "step": 1},
    ):
        assert tell(study, run, **entry).state == "complete"
    with pytest.raises(Conflict, match="already has the ms 2"):
        tell(study, run, values=values | {"ms": 3})
    assert "ms was inf" in tell(study, one(study), values=values | {"ms": math.inf}).reason
    study.add(NewTrials(trials=[{"params": {"x": 0.5}, "values": {"ms": 1, "accuracy": 0}}]))
    assert [each.values for each in study.result().front] == [values, {"accuracy": 0, "ms": 1}]
    plain = study_of()
    with pytest.raises(InvalidInput, match="no `objectives`"):
        tell(plain, one(plain), values=values)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"objectives": {"a": "minimize"}}, "two to four"),
        ({"objectives": dict.fromkeys("abcde", "minimize")}, "may be 4 entries"),
        ({"objectives": TWO, "direction": "minimize"}, "leave it out"),
        ({"objectives": TWO, "confirm": 3}, "`confirm` needs one best trial"),
        ({"objectives": TWO, "outer_folds": 3}, "`outer_folds` needs one best trial"),
        ({"objectives": TWO, "sampler": "coarse_to_fine"}, "needs one best trial"),
        ({"objectives": TWO, "space": None, "data": {"dataset": "d", "target": "y"}}, "`metric`"),
        ({"constraints": {"gb": {}}}, "give `min`, `max` or both"),
        ({"constraints": {"gb": {"min": 2, "max": 1}}}, "is above `max`"),
        ({"constraints": {"gb": {"max": math.nan}}}, "finite"),
    ],
)
def test_what_has_no_meaning_is_refused(spec, message):
    with pytest.raises(InvalidInput, match=message):
        parse(StudySpec, {"space": SPACE} | spec)
