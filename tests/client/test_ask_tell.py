import math

import numpy as np
import pytest

from tenfold.errors import Conflict, InvalidInput, NotFound
from tenfold.spec import Budget, StudySpec
from tests.support.api import UNIT_SPACE


class Tensor:
    """What the client may rely on in a PyTorch tensor that needs gradients."""

    def __init__(self, *values):
        self.values = values

    def item(self):
        if len(self.values) != 1:
            raise RuntimeError("a Tensor with several elements cannot be converted to Scalar")
        return self.values[0]

    def __float__(self):
        raise AssertionError("PyTorch warns here")


def test_a_trial_is_asked_reported_and_told(new_study):
    study = new_study()
    trial = study.ask(worker="gpu-1")
    assert not trial.report(0.9, step=1, metrics={"accuracy": 0.1})
    trial.annotate(attributes={"checkpoint": "a.pt"})
    assert trial.tell(0.5, metrics={"f1": 0.7}).state == trial.state == "complete"

    stored = study.trial(trial.number)
    assert (stored.params, stored.value, stored.worker) == (trial.params, 0.5, "gpu-1")
    assert [(point.step, point.value) for point in stored.curve] == [(1, 0.9)]
    assert stored.metrics == {"accuracy": 0.1, "f1": 0.7}
    assert stored.attributes == {"checkpoint": "a.pt"}
    assert (study.best().trial, study.best().value) == (trial.number, 0.5)


def test_the_same_value_counts_once_and_another_is_a_conflict(new_study):
    study = new_study()
    trial = study.ask()
    trial.tell(1)
    study.tell(trial.number, 1.0)
    with pytest.raises(Conflict, match=r"already has the value 1\.0"):
        trial.tell(2)
    assert (study.info().counts.complete, trial.value) == (1, 1.0)


def test_ask_gives_none_once_the_study_is_finished_until_its_budget_is_raised(new_study):
    study = new_study(budget={"trials": 5})
    trials = study.ask_batch(8)
    decisions = study.tell_batch((trial, trial.params["x"]) for trial in trials)
    assert [decision.state for decision in decisions] == ["complete"] * 5
    assert (study.ask(), study.ask_batch(2)) == (None, [])
    assert study.change(budget=Budget(trials=6)).state == "running"
    assert study.ask().number == 5


def test_a_batch_past_the_limit_of_a_request_is_split(new_study):
    study = new_study()
    trials = study.ask_batch(1000) + study.ask_batch(3)
    study.tell_batch((trial, trial.number) for trial in trials)
    assert [trial.value for trial in study.trials()] == list(range(1003))
    assert (
        len(study.add_trials({"params": {"x": n / 1002}, "value": n} for n in range(1002))) == 1002
    )


def test_ask_times_out_with_the_reason_for_waiting(new_study):
    study = new_study()
    study.pause()
    with pytest.raises(TimeoutError, match="paused"):
        study.ask(timeout=0.05)
    study.resume()
    assert study.ask(timeout=0).number == 0


def test_a_trial_of_another_study_is_refused(new_study):
    one, other = new_study(), new_study()
    trial, _ = one.ask(), other.ask()
    with pytest.raises(InvalidInput, match=one.name):
        other.tell(trial, 1.0)
    assert other.info().counts.complete == 0


def test_a_released_trial_is_the_next_to_be_handed_out(new_study):
    study = new_study(budget={"trials": 1})
    first = study.ask()
    first.release()
    assert study.trial(0).state == first.state == "queued"
    again = study.ask(timeout=0)
    assert (again.number, again.attempt, again.params) == (0, 2, first.params)
    first.release()
    assert study.trial(0).state == "running"


@pytest.mark.parametrize(
    "value", [np.float32(0.25), np.float64(0.25), np.array(0.25), np.array([0.25]), Tensor(0.25)]
)
def test_scalars_of_numpy_and_torch_are_values(new_study, value):
    study = new_study()
    trial = study.ask()
    trial.report(value, step=np.int64(3))
    trial.tell(value, metrics={"loss": value}, attributes={"shape": np.arange(2), "ok": np.True_})
    stored = study.trial(0)
    assert (stored.value, stored.step, stored.metrics) == (0.25, 3, {"loss": 0.25})
    assert stored.attributes == {"shape": [0, 1], "ok": True}


@pytest.mark.parametrize(
    "value", [None, "0.5", True, np.True_, [1.0], np.ones(2), Tensor(1, 2), 1j]
)
def test_what_is_not_one_number_is_refused_and_the_trial_stays_open(new_study, value):
    trial = new_study().ask()
    with pytest.raises(InvalidInput, match="value: expected one number"):
        trial.tell(value)
    assert trial.tell(1).state == "complete"


@pytest.mark.parametrize("value", [math.nan, math.inf, np.float32("-inf")])
def test_a_value_that_is_not_finite_fails_the_trial(new_study, value):
    study = new_study()
    decision = study.ask().tell(value)
    assert decision.state == "failed"
    assert "not a finite number" in decision.reason
    assert study.best() is None


def test_an_error_is_stored_with_its_own_line_first(new_study):
    study = new_study()
    try:
        raise OSError("no file \udcff.csv")
    except OSError as error:
        study.ask().fail(error)
    first, *rest = study.trial(0).error.splitlines()
    assert first == r"OSError: no file \udcff.csv"
    assert any(__file__ in line for line in rest)


def test_a_space_may_hold_numpy_values_and_choices_keep_their_types(new_study):
    choices = [np.int64(1), 1.0, np.True_, None, np.str_("1"), (64, 32), {"a": np.float32(0.5)}]
    space = {
        "mixed": {"type": "categorical", "choices": choices},
        "c": {"type": "categorical", "choices": np.logspace(0, 1, 2)},
        "n": {"type": "int", "low": np.int32(1), "high": np.int32(1)},
        "k": {"type": "categorical", "choices": range(1)},
    }
    trials = new_study(space=space, sampler="grid").ask_batch(20)
    assert len(trials) == 14
    assert {repr(trial.params["mixed"]) for trial in trials} == {
        repr(choice) for choice in [1, 1.0, True, None, "1", [64, 32], {"a": 0.5}]
    }


def test_an_object_that_json_lacks_is_refused_with_the_way_out(new_study):
    with pytest.raises(InvalidInput, match=r"float32.* is not a JSON value.*send a name"):
        new_study(space={"dtype": {"type": "categorical", "choices": [np.float32]}})


def test_a_study_is_made_from_a_spec_and_keywords_and_found_again(client):
    spec = StudySpec(name="again", space=UNIT_SPACE)
    study = client.create_study(spec, direction="maximize")
    study.add_result({"x": 0.5}, 1)
    assert client.create_study(spec, direction="maximize").info().counts.complete == 1
    with pytest.raises(Conflict, match="direction"):
        client.create_study(spec)
    with pytest.raises(InvalidInput, match="Did you mean 'sampler'"):
        client.create_study(spec, samplr="tpe")
    with pytest.raises(InvalidInput, match="as keywords"):
        client.create_study("again")
    study.delete()
    with pytest.raises(NotFound):
        study.delete()


@pytest.mark.parametrize("name", ["missing", "known/trials", "../tokens", "known?x=", ""])
def test_a_name_is_never_taken_for_a_path(new_study, client, name):
    new_study(name="known")
    with pytest.raises(NotFound, match="no study"):
        client.get_study(name)


def test_queued_parameters_come_first_and_added_results_count(new_study):
    study = new_study()
    assert study.add_result({"x": 0.5}, -1, metrics={"f1": 1}).state == "complete"
    assert study.enqueue({"x": np.float64(0.25)}).state == "queued"
    with pytest.raises(InvalidInput, match="outside the range"):
        study.enqueue({"x": 10})
    assert study.ask().params == {"x": 0.25}
    assert study.best().params == {"x": 0.5}


def test_only_a_result_may_be_added_as_it_is(new_study):
    study = new_study(sampler="tpe")
    with pytest.raises(InvalidInput, match="`as_is` needs"):
        study.add_trials([{"params": {}, "as_is": True}])
    odd = [{}, {"x": "high"}, {"x": 7}, {"x": 0.5, "y": 1}] * 5
    study.add_trials({"params": p, "value": n, "as_is": True} for n, p in enumerate(odd))
    assert [trial.params for trial in study.trials()] == odd
    assert 0 <= study.ask().params["x"] <= 1


def test_a_run_is_told_by_its_number_fold_and_outer_fold(new_study):
    study = new_study(folds=2, outer_folds=2, budget={"trials": 1})
    while run := study.ask():
        with pytest.raises(InvalidInput, match="go with a number"):
            study.tell(run, 0, fold=run.fold + 1)
        study.tell(run.number, run.fold + 10 * (run.outer or 0), fold=run.fold, outer=run.outer)
    assert study.best().fold_scores == [0, 1]
    assert study.result().estimate.fold_scores == [2, 12]


def test_a_batch_names_runs_by_number_fold_and_outer_fold(new_study):
    study = new_study(folds=2, outer_folds=2, budget={"trials": 1})
    while runs := study.ask_batch(10):
        study.tell_batch(((r.number, r.fold, r.outer), r.fold + 10 * (r.outer or 0)) for r in runs)
    assert study.best().fold_scores == [0, 1]
    assert study.result().estimate.fold_scores == [2, 12]


@pytest.mark.parametrize("runs", ["folds", "outer_folds", "confirm"])
def test_a_batch_refuses_a_number_that_several_runs_share(new_study, runs):
    study = new_study(**{runs: 2})
    first, second = study.ask(), study.ask()
    with pytest.raises(InvalidInput, match=r"\(number, fold, outer\)"):
        study.tell_batch([(first, 1), (second.number, 2)])
    assert study.info().counts.complete == 0


def test_a_batch_takes_plain_numbers_without_folds(new_study):
    study = new_study()
    study.tell_batch((np.int64(trial.number), trial.number) for trial in study.ask_batch(2))
    assert [trial.value for trial in study.trials()] == [0, 1]


def test_a_conflict_names_change_only_where_that_would_help(new_study):
    new_study(name="edited", budget={"trials": 2})
    with pytest.raises(Conflict, match=r"study\.change"):
        new_study(name="edited", budget={"trials": 3})
    with pytest.raises(Conflict, match=r"Use another name\.$"):
        new_study(name="edited", budget={"trials": 3}, seed=1)
