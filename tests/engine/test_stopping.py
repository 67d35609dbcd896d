"""`budget.plateau` and `budget.target`, in both kinds of study."""

import random

import pytest

from tenfold.jobs import UnitResult
from tenfold_service.engine.records import UnitRecord
from tests.engine.driving import (
    Store,
    advance,
    ask,
    ask_tell,
    cross_validated,
    finish,
    made_up,
    tell,
)


def feed(study, values):
    """Give each value to a new trial, until the study hands out none. Gives how many ran."""
    for count, value in enumerate(values):
        if not (handed := ask(study).trials):
            return count
        tell(study, {"trial": handed[0].number, "value": value})
    return len(values)


def test_a_plateau_counts_from_the_last_gain_and_a_tie_is_none():
    study = ask_tell(budget={"plateau": 3})
    assert feed(study, [5, 6, 6, 4, 4, 7, 8, 1, 1]) == 7
    assert study.status.state == "complete"
    assert study.status.reason == "The last 3 trials brought no gain (budget.plateau: 3)."

    study = Store().restart(study, budget={"plateau": 4})
    study.reopen()
    assert feed(study, [3, 9, 9, 9, 9, 1]) == 5


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_target_ends_the_study_once_running_trials_have(direction, sign):
    study = ask_tell(direction=direction, budget={"target": 0, "trials": 50})
    ask(study, count=3)
    tell(study, {"trial": 0, "value": sign}, {"trial": 1, "value": 0})
    waiting = ask(study)
    assert (waiting.status, waiting.nothing_left) == ("wait", True)
    tell(study, {"trial": 2, "value": 2 * sign})
    assert study.status.reason == "Trial 1 reached the target of 0, with 0."


def test_neither_a_step_nor_an_infeasible_trial_reaches_a_target():
    study = ask_tell(budget={"target": 1}, constraints={"gb": {"max": 2}})
    ask(study)
    tell(study, {"trial": 0, "step": 1, "value": 0}, {"trial": 0, "value": 0, "metrics": {"gb": 3}})
    assert ask(study).status == "ok"


def test_a_slow_trial_that_gains_starts_the_plateau_again():
    study = ask_tell(budget={"plateau": 2})
    ask(study)
    study.tick(1)
    assert feed(study, [5, 6, 7, 8]) == 3
    study.tick(2)
    tell(study, {"trial": 0, "value": 1})
    study.tick(3)
    assert feed(study, [2, 2, 2]) == 2


def test_with_several_objectives_a_gain_is_a_new_point_of_the_front():
    study = ask_tell(objectives={"a": "minimize", "b": "minimize"}, budget={"plateau": 2})
    for a, b in [(1, 5), (2, 6), (3, 1), (4, 4), (3, 1)]:
        tell(study, {"trial": ask(study).trials[0].number, "values": {"a": a, "b": b}})
    assert ask(study).status == "finished"


def trials_of(study):
    return [[(t.params, t.state, t.value) for t in search.trials] for search in study.searches]


def finish_in_any_order(study, seed):
    rng, running = random.Random(seed), {}
    while True:
        advance(study)
        for unit in [*study.pending_units(running), *study.likely_units(running)]:
            running[unit.key] = study.start(unit.key)
        if not running:
            return
        study.record([made_up(running.pop(rng.choice(sorted(running))))])


@pytest.mark.parametrize("sampler", ["random", "tpe"])
@pytest.mark.parametrize("budget", [{"plateau": 6}, {"target": 1.015}])
def test_each_search_stops_by_itself_whatever_order_results_come_in(sampler, budget):
    study, shuffled = (cross_validated(3, 2, sampler=sampler, budget=budget) for _ in range(2))
    finish(study)
    finish_in_any_order(shuffled, seed=1)
    assert trials_of(shuffled) == trials_of(study)
    assert shuffled.status.reason == study.status.reason
    for search in study.searches:
        if "plateau" in budget:
            assert len(search.trials) == search.best.number + 1 + 6
        else:
            first = next(t.number for t in search.trials if (t.value or 0) >= 1.015)
            assert len(search.trials) == first + 4
    assert len({len(search.trials) for search in study.searches}) > 1
    assert next(iter(budget)) in study.status.reason


def test_a_plateau_lifts_the_default_of_60_trials():
    def ever_better(unit):
        scores = {"r2": min(unit.key.trial, 70)}
        is_search = unit.key.purpose == "search"
        return (
            UnitRecord.of(UnitResult(key=unit.key, scores=scores)) if is_search else made_up(unit)
        )

    study = cross_validated(2, sampler="random", pruner="none", budget={"plateau": 2})
    finish(study, ever_better)
    assert len(study.final.trials) == 73


def test_the_reason_names_the_budget_that_was_spent():
    study = cross_validated(2, sampler="random", budget={"trials": 5, "plateau": 9, "target": 7})
    finish(study)
    assert study.status.reason == "The budget of 5 trials is spent."
