"""Ask/tell studies with folds or nesting that are retried, changed or read again from storage."""

from tenfold.trials import NewTrials
from tests.engine.driving import Store
from tests.engine.test_runs import ask, finish, later, one, study_of, tell


def test_a_retried_trial_goes_on_although_it_has_the_runs_of_its_next_rung():
    study = study_of(folds=5, budget={"trials": 1})
    runs = ask(study, 5).trials
    for run in runs[:2]:
        tell(study, run, value=1)
    tell(study, runs[4], error="no mount")
    tell(study, runs[2], value=1)  # it was told too late to stop
    assert study.status.state == "failed"

    study.retry_failed()

    assert [run.fold for run in finish(study, lambda run: 6)] == [3, 4]
    assert (study.status.state, study.final.best.value) == ("complete", 3)


def test_a_retry_leaves_out_what_the_space_no_longer_allows():
    study = study_of(budget={"trials": 2})
    study.add(NewTrials(trials=[{"params": {"x": x}} for x in (0.9, 0.1)]))
    for run in ask(study, 2).trials:
        tell(study, run, error="out of memory")
    study = Store().restart(study, space={"x": {"type": "float", "low": 0, "high": 0.5}})

    study.retry_failed()

    assert [run.params for run in finish(study, lambda run: 1)] == [{"x": 0.1}]


def test_a_nested_study_whose_searches_ended_for_different_causes_stays_ended():
    space = {"x": {"type": "int", "low": 1, "high": 3}}
    study = study_of(space=space, sampler="grid", outer_folds=2, budget={"target": 0})
    finish(study, lambda run: 0 if run.outer == 0 else run.params["x"])
    assert study.result().estimate.fold_scores == [0, 1]

    again = Store().restart(study)

    assert again.result() == study.result()
    again.advance()
    assert again.status.state == "complete"


def test_a_nested_study_that_ran_out_of_time_says_why_it_has_no_estimate():
    study = study_of(outer_folds=3, budget={"seconds": 10})
    runs = [one(study), one(study)]
    later(study, 11)
    for run in runs:
        tell(study, run, value=1)
    finish(study, lambda run: 2)

    result = study.result()

    assert (study.status.state, result.estimate) == ("complete", None)
    assert result.notes == [
        "Of the 3 outer folds, 1 gave a score, and a nested estimate needs two."
    ]


def test_a_cancelled_study_does_not_advise_a_retry():
    study = study_of(confirm=2, budget={"trials": 1})
    tell(study, one(study), value=1)
    tell(study, one(study), value=1)
    one(study)
    study.cancel()
    assert study.result().notes == ["1 of the 2 runs for the estimate gave no value."]
