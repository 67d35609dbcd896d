import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenfold import Pruned, TenfoldError
from tenfold.client.transport import Transport
from tenfold.errors import InvalidInput, NotFound


def x_of(trial):
    return trial.params["x"]


def states(study):
    return [trial.state for trial in study.trials()]


def test_it_runs_its_own_trials_and_gives_the_best(new_study, capsys):
    study = new_study()
    study.optimize(x_of, trials=4)
    best = study.optimize(x_of, trials=3)
    assert states(study) == ["complete"] * 7
    assert best.value == min(trial.params["x"] for trial in study.trials())
    assert capsys.readouterr() == ("", "")


def test_the_bar_counts_what_the_budget_leaves_and_shows_the_best(new_study, capsys):
    study = new_study(budget={"trials": 4}, direction="maximize")
    study.add_result({"x": 0}, 0)
    study.optimize(lambda trial: 10 - trial.number, trials=100, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert "3/3" in err
    assert err.rstrip().endswith("best 9]")


def test_seconds_end_a_wait(new_study):
    study = new_study()
    study.pause()
    assert study.optimize(x_of, seconds=0.05) is None


def test_threads_share_a_budget_exactly(new_study):
    study = new_study(budget={"trials": 15, "parallel": 3})
    ran = []

    def objective(trial):
        ran.append(trial.number)
        return x_of(trial)

    with ThreadPoolExecutor(8) as pool:
        bests = list(pool.map(study.optimize, [objective] * 8))
    assert sorted(ran) == list(range(15))
    assert {best.trial for best in bests} == {study.best().trial}


@pytest.mark.parametrize("habit", ["plain", "wraps", "swallows"])
def test_pruning_needs_no_code_in_the_objective(new_study, habit):
    study, epochs = new_study(pruner={"type": "halving", "max_step": 9}), {}

    def objective(trial):
        try:
            for epochs[trial.number] in range(1, 10):
                trial.report(trial.number, step=epochs[trial.number])
        except Pruned as stop:
            if habit == "wraps":
                raise RuntimeError("a callback failed") from stop
            if habit == "plain":
                raise
        return trial.number

    study.optimize(objective, trials=8, failures_in_a_row=1)
    assert (states(study)[0], states(study)[-1]) == ("complete", "pruned")
    assert (epochs[0], epochs[7]) == (9, 1)
    assert set(states(study)) == {"complete", "pruned"}


def test_outside_optimize_a_report_returns_the_decision(new_study):
    study = new_study(pruner={"type": "halving", "max_step": 9})
    study.add_trials({"params": {"x": 0}, "value": 0, "curve": [(1, 0)]} for _ in range(6))
    decision = study.ask().report(5, step=1)
    assert decision
    assert (decision.stop, decision.state) == (True, "pruned")
    assert decision.reason


def test_exceptions_and_nan_fail_their_trials_and_the_loop_goes_on(new_study, caplog):
    def objective(trial):
        if trial.number == 3:
            trial.report(math.nan, step=1)
            pytest.fail("it trained on after diverging")
        return [lambda: 1 / 0, lambda: math.nan, lambda: None, None, lambda: "1", lambda: 0.5][
            trial.number
        ]()

    study = new_study()
    assert study.optimize(objective, trials=6).trial == 5
    causes = ["ZeroDivisionError", "nan", "returned None", "nan", "expected one number"]
    for trial, cause, record in zip(
        study.trials(state="failed"), causes, caplog.records, strict=True
    ):
        assert cause in trial.error
        assert cause in record.getMessage()


def test_an_objective_that_keeps_failing_ends_the_loop(new_study):
    study = new_study()
    with pytest.raises(TenfoldError, match=r"10 trials in a row.*KeyError: 'y'") as raised:
        study.optimize(lambda trial: trial.params["y"] if trial.number != 4 else 1)
    assert isinstance(raised.value.__cause__, KeyError)
    assert states(study).count("failed") == 14


def test_a_short_run_in_which_nothing_succeeds_is_an_error(new_study):
    with pytest.raises(TenfoldError, match=r"2 trials in a row.*not a finite number"):
        new_study().optimize(lambda trial: math.inf, trials=2)


def test_an_objective_may_tell_its_own_value(new_study):
    def objective(trial):
        trial.tell(1, metrics={"f1": 0.5})
        if trial.number:
            raise OSError("the checkpoint was not saved")

    study = new_study()
    with pytest.raises(OSError, match="checkpoint"):
        study.optimize(objective, trials=3)
    assert states(study) == ["complete"] * 2


@pytest.mark.parametrize("ending", ["returns", "tells", "raises", "reports"])
def test_the_loop_goes_on_if_another_value_came_first(new_study, ending):
    study = new_study()

    def objective(trial):
        study.tell(trial.number, 1.0)
        if ending == "raises":
            raise MemoryError
        if ending == "reports":
            trial.report(2.0, step=1)
        if ending == "tells":
            trial.tell(2.0)
        return 2.0

    study.optimize(objective, trials=2, failures_in_a_row=1)
    assert [trial.value for trial in study.trials()] == [1.0, 1.0]


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_trial_is_given_back_however_often(new_study, interruption):
    def interrupted(trial):
        raise interruption

    study = new_study(budget={"trials": 1})
    for _ in range(4):
        with pytest.raises(interruption):
            study.optimize(interrupted)
        assert states(study) == ["queued"]
    assert study.optimize(x_of).trial == 0


def test_a_trial_is_given_back_if_ctrl_c_loses_the_reply_that_held_it(new_study, monkeypatch):
    study, read, calls = new_study(), Transport._read, itertools.count()

    def interrupted_once(*arguments):
        if next(calls) == 0:
            raise KeyboardInterrupt
        return read(*arguments)

    monkeypatch.setattr(Transport, "_read", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        study.ask()
    assert states(study) == ["queued"]


def test_a_value_that_cannot_be_stored_is_in_the_error(new_study):
    study = new_study()
    with pytest.raises(NotFound, match=r"the value 0\.125 of trial 0"):
        study.optimize(lambda trial: study.delete() or 0.125)


def test_cancelling_stops_the_training_and_the_loop(new_study):
    study = new_study()

    def objective(trial):
        study.cancel()
        trial.report(1, step=1)
        pytest.fail("it trained on")

    assert study.optimize(objective) is None
    assert states(study) == ["pruned"]


@pytest.mark.parametrize("options", [{"trials": -1}, {"trials": 1.5}, {"failures_in_a_row": 0}])
def test_bad_options_are_refused(new_study, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        new_study().optimize(x_of, **options)


@pytest.mark.parametrize("further", [{}, {"outer_folds": 2}, {"confirm": 2}])
def test_trials_counts_trials_and_runs_all_their_folds(new_study, capsys, further):
    study = new_study(folds=3, pruner="none", budget={"trials": 3}, **further)
    searches = range(1 + further.get("outer_folds", 0))
    study.optimize(lambda trial: trial.seed, trials=2, progress=True)
    assert f"{2 * len(searches)}/{2 * len(searches)}" in capsys.readouterr().err
    for search in searches:
        assert [len(trial.fold_scores) for trial in study.trials(search=search)] == [3, 3]
    study.optimize(lambda trial: trial.seed, trials=1)
    assert (study.info().state, states(study)) == ("complete", ["complete"] * 3)
    assert len(study.result().estimate.fold_scores) == (2 if further else 0)


def test_a_call_that_has_had_its_trials_leaves_later_ones_to_others(new_study):
    study, elsewhere = new_study(folds=2, pruner="none"), []

    def objective(trial):
        if trial.fold == 1:
            elsewhere.append(study.ask())
        return 1

    study.optimize(objective, trials=1)
    assert [(run.number, run.fold) for run in (*elsewhere, study.ask())] == [(1, 0), (1, 1)]


def test_threads_that_share_folds_leave_no_trial_half_done(new_study):
    study = new_study(folds=5, budget={"parallel": 2})
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: study.optimize(x_of, trials=3), range(3)))
    assert len(ended := states(study)) == 9 and set(ended) <= {"complete", "pruned"}
