"""The rules that both kinds of study share: time, endings, and reviving a pruned trial."""

import subprocess
import sys

import pytest

from tenfold.errors import Conflict
from tenfold.trials import NewTrials
from tenfold_service.engine.records import Trial
from tests.engine.driving import (
    MODELS,
    Store,
    advance,
    ask,
    ask_tell,
    cross_validated,
    finish,
    made_up,
    tell,
)

both_kinds = pytest.mark.parametrize("make", [ask_tell, cross_validated])


@both_kinds
def test_time_is_spent_only_while_the_study_runs_and_its_driver_is_up(make):
    study = make(budget={"seconds": 100})
    study.tick(10)
    study.pause()
    study.tick(500)
    study.resume()
    study.tick(520)
    study.tick(9_005, up_since=9_000)
    assert (study.status.elapsed, study.late) == (35, False)
    study.tick(9_070, up_since=9_000)
    assert study.late


def test_time_without_a_worker_is_not_spent():
    study = cross_validated(budget={"seconds": 100}, workers=0)
    study.tick(5_000)
    study.workers = 1
    study.tick(5_003)
    assert study.status.elapsed == 3


@both_kinds
def test_time_counts_once_under_two_clocks_and_goes_on_after_a_step_back(make):
    study = make(budget={"seconds": 100})
    study.status.running_since = 10_000
    for second in range(1, 11):
        study.tick(10_000 + second)
        study.tick(10_000 + second - 7)
    assert study.status.elapsed == 10
    study.tick(2_000)
    study.tick(2_004)
    assert study.status.elapsed == 14


@both_kinds
def test_a_cancelled_study_stays_so(make):
    study = make()
    study.cancel()
    for command in (study.pause, study.resume, study.reopen):
        with pytest.raises(Conflict, match="cancelled"):
            command()
    study.advance()
    assert study.status.state == "cancelled"


def test_trials_that_a_cancel_stops_are_not_shown_as_beaten():
    study = cross_validated(sampler="random", budget={"trials": 30})
    search = study.final
    while not (search.best and any(trial.is_open and trial.step for trial in search.trials)):
        study.record([made_up(study.start(unit.key)) for unit in list(study.pending_units(()))])
        advance(study)
    before = study.result()
    study.cancel()
    assert study.result() == before


def test_trials_that_a_cancel_stops_are_no_evidence_of_an_edge():
    study = ask_tell()
    study.add(NewTrials(trials=[{"params": {"x": 0}, "value": 0}]))
    ask(study, count=12)
    study.cancel()
    assert (study.final.counts["pruned"], study.result().edges) == (12, [])


def test_ask_tell_revives_its_best_pruned_trial_when_the_others_fail():
    study = ask_tell(pruner="halving", budget={"trials": 4})
    ask(study, count=4)
    states = [tell(study, {"trial": n, "step": 1, "value": n})[0].state for n in range(4)]
    assert states == ["running", "running", "pruned", "pruned"]
    tell(study, {"trial": 0, "error": "no"}, {"trial": 1, "error": "no"})
    assert [(trial.number, trial.attempt) for trial in ask(study).trials] == [(2, 2)]
    assert tell(study, {"trial": 2, "step": 1, "value": 9})[0].state == "running"
    tell(study, {"trial": 2, "value": 9})
    assert (study.status.state, study.final.best.number) == ("complete", 2)


def test_a_search_over_folds_revives_its_best_pruned_trial_and_keeps_its_folds():
    def run(fails):
        study = cross_validated(
            models={"ridge": MODELS["ridge"]}, sampler="random", budget={"trials": 9}
        )
        return study, finish(study, lambda unit: made_up(unit, fails))

    trials = run(lambda unit: False)[0].final.trials
    pruned = [trial for trial in trials if trial.state == "pruned"]
    winners = {trial.number for trial in trials if trial.state == "complete"}
    study, ran = run(lambda unit: unit.key.trial in winners and unit.key.fold == 4)
    assert study.status.state == "complete"
    assert study.final.best.number == max(pruned, key=lambda t: (t.step, t.partial_value)).number
    assert len({unit.key for unit in ran}) == len(ran)


def test_a_raised_budget_gives_the_trials_of_the_larger_study_and_repeats_no_fold():
    whole = cross_validated(sampler="tpe", budget={"trials": 20})
    finish(whole)
    study, store = cross_validated(sampler="tpe", budget={"trials": 8}), Store()
    store.results = {unit.key: made_up(unit) for unit in finish(study)}
    assert study.status.reason == "The budget of 8 trials is spent."
    study = store.restart(study, budget={"trials": 20})
    study.reopen()
    assert store.results.keys().isdisjoint(unit.key for unit in finish(study))
    assert [t.params for t in study.final.trials] == [t.params for t in whole.final.trials]
    assert study.result().best == whole.result().best


def test_an_outer_fold_is_scored_with_its_own_searchs_winner_alone():
    study = cross_validated(outer=3, sampler="random", budget={"trials": 6})
    outer = [unit for unit in finish(study) if unit.key.purpose == "outer"]
    assert [(unit.key.fold, unit.params) for unit in sorted(outer, key=lambda unit: unit.key)] == [
        (fold, study.searches[fold + 1].best.params) for fold in range(3)
    ]


def test_past_its_deadline_a_search_finishes_one_trial():
    study = cross_validated(sampler="random", budget={"seconds": 1})
    advance(study)
    study.tick(2)
    finish(study)
    assert study.status.reason == "The budget of 1 seconds is spent."
    assert study.final.counts["complete"] == 1


def test_a_complete_trial_never_changes_state():
    trial = Trial(0, 0, {}, 0.0)
    trial.complete(1.0, 0.5)
    for change in (trial.requeue, trial.revive, trial.resume, lambda: trial.fail(2.0, "no")):
        with pytest.raises(AssertionError):
            change()


def test_a_whole_study_loads_no_database_network_or_estimator():
    code = (
        "import sys; from tests.engine.driving import cross_validated, finish;"
        "finish(study := cross_validated(outer=2, budget={'trials': 12})); study.result();"
        "print([n for n in ('sqlalchemy', 'fastapi', 'redis', 'sklearn') if n in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
