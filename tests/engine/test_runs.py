"""Ask/tell studies with folds, nesting and confirmation, on the engine itself."""

import random

import pytest

from tenfold.errors import InvalidInput
from tenfold.spec import StudySpec
from tenfold.trials import NewTrials, Report, SuggestRequest
from tenfold_service.engine import AskTellStudy

SPACE = {"x": {"type": "float", "low": 0, "high": 1}}


def study_of(**spec):
    return AskTellStudy("s", StudySpec(**{"space": SPACE, "sampler": "random"} | spec))


def ask(study, count=1, **request):
    while isinstance(reply := study.suggest(SuggestRequest(count=count, **request)), int):
        study.propose(reply)
    return reply


def one(study, **request):
    (run,) = ask(study, **request).trials
    return run


def tell(study, run, **entry):
    name = {"trial": run.number, "fold": run.fold, "outer": run.outer, "attempt": run.attempt}
    return study.report(Report(results=[name | entry])).results[0]


def finish(study, value):
    """Run a study to its end, one run at a time, and return the runs."""
    runs = []
    while handed := ask(study).trials:
        runs += handed
        tell(study, handed[0], value=value(handed[0]))
    return runs


def later(study, seconds):
    study.tick(study.now + seconds)
    study.advance()


def test_each_fold_is_leased_by_itself_and_the_value_is_their_mean():
    study = study_of(folds=3, budget={"trials": 1})
    runs = [one(study, worker=name) for name in "abc"]
    assert [(run.number, run.fold) for run in runs] == [(0, 0), (0, 1), (0, 2)]
    assert len({run.seed for run in runs}) == 3
    for run, value in zip(reversed(runs), (6, 2, 1), strict=True):
        assert study.final.best is None
        tell(study, run, value=value, metrics={"ms": 10 * value})
    best = study.result().best
    assert (best.value, best.fold_scores, best.metrics) == (3, [1, 2, 6], {"ms": 30})
    assert [seen.loss for seen in study.final.history().trials] == [3]
    assert study.status.state == "complete"


def test_a_lost_fold_costs_only_itself_and_keeps_its_seed():
    study = study_of(folds=2, budget={"trials": 1})
    kept, lost = one(study), one(study, lease_seconds=5)
    tell(study, kept, value=1)
    later(study, 6)
    again = one(study)
    assert (again.fold, again.attempt, again.seed) == (1, 2, lost.seed)
    tell(study, again, value=3)
    assert study.final.best.value == 2


@pytest.mark.parametrize(("pruner", "prunes"), [(None, True), ("none", False)])
def test_weak_trials_stop_after_their_first_fold(pruner, prunes):
    study = study_of(folds=5, pruner=pruner, budget={"trials": 30})
    runs = finish(study, lambda run: run.params["x"] + run.fold / 1000)
    stopped = [trial for trial in study.final.trials if trial.step == 1]
    assert (len(stopped) > 15, len(runs) < 80) == (prunes, prunes)
    assert all(trial.reason.startswith("after 1 of 5 folds") for trial in stopped)
    assert study.final.best.params["x"] == min(run.params["x"] for run in runs)


def test_a_trial_pruned_within_its_first_fold_stops_on_all_of_them():
    study = study_of(folds=2, pruner={"type": "halving", "max_step": 9}, budget={"trials": 2})
    for _ in range(2):
        run = one(study)
        assert tell(study, run, step=1, value=0).state == "running"
        tell(study, run, value=0)
    first, second = ask(study, 2).trials
    assert tell(study, first, step=1, value=5).state == "pruned"
    assert tell(study, second, step=1, value=0).state == "pruned"
    assert tell(study, second, value=0).state == "pruned"
    assert study.final.trials[1].reason.startswith("at step 1")
    assert study.final.history().trials[1].curve == ((1, 5),)


def test_a_failed_fold_fails_its_trial_and_only_that_fold_is_retried():
    study = study_of(folds=3, pruner="none", budget={"trials": 1})
    good, bad, other = ask(study, 3).trials
    tell(study, good, value=1)
    tell(study, bad, error="no mount")
    assert tell(study, other).state == "pruned"
    assert study.status.state == "failed"
    study.retry_failed()
    assert [run.fold for run in finish(study, lambda run: 4)] == [1, 2]
    assert study.final.best.value == 3


def test_confirming_runs_are_fresh_and_give_the_estimate():
    study = study_of(folds=2, confirm=3, budget={"trials": 4})
    runs = finish(study, lambda run: run.params["x"] if run.fold < 2 else run.fold)
    result = study.result()
    confirming = [(run.number, run.fold, run.purpose) for run in runs[-3:]]
    assert confirming == [(result.best.trial, fold, "confirm") for fold in (2, 3, 4)]
    assert len({run.seed for run in runs}) == len(runs)
    assert result.best.value == result.best.params["x"]
    estimate = result.estimate
    assert (estimate.method, estimate.value, estimate.fold_scores) == ("confirmed", 3, [2, 3, 4])
    assert estimate.high - 3 == pytest.approx(4.303 / 3**0.5, rel=1e-3)


def test_a_new_winner_is_confirmed_anew():
    study = study_of(confirm=2, budget={"trials": 1})
    assert [run.fold for run in finish(study, lambda run: 5)] == [None, 1, 2]
    study.add(NewTrials(trials=[{"params": {"x": 0.5}, "value": 1}]))
    assert (study.status.state, study.result().estimate) == ("running", None)
    finish(study, lambda run: run.fold)
    assert (study.result().best.value, study.result().estimate.value) == (1, 1.5)


@pytest.mark.parametrize("sampler", ["random", "gp"])
def test_an_outer_folds_search_sees_its_own_results_alone(sampler):
    def outcome(outer_value):
        study = study_of(folds=2, outer_folds=3, sampler=sampler, budget={"trials": 12})

        def value(run):
            if run.purpose == "outer":
                return outer_value + run.outer
            return abs(run.params["x"] - (0.9 if run.outer is None else run.outer / 3))

        return study, finish(study, value)

    (study, runs), (_, other_runs) = outcome(10), outcome(-10)
    assert runs == other_runs
    result = study.result()
    assert (result.estimate.method, result.estimate.value) == ("nested", 11)
    scored = {run.outer: run for run in runs if run.purpose == "outer"}
    for fold in result.outer_folds:
        assert (scored[fold.fold].params, scored[fold.fold].fold) == (fold.winner.params, 2)
        assert fold.winner.params["x"] == pytest.approx(fold.fold / 3, abs=0.2)


def test_a_nested_grid_ends():
    space = {"x": {"type": "int", "low": 1, "high": 3}}
    study = study_of(space=space, sampler="grid", folds=2, outer_folds=2)
    assert len(finish(study, lambda run: run.params["x"])) == 3 * 3 * 2 + 2
    assert study.status.state == "complete"


@pytest.mark.parametrize(
    ("entry", "message"),
    [({}, "give the `fold`"), ({"fold": 1}, "not been handed out"), ({"outer": 0}, "0 outer")],
)
def test_an_entry_must_name_a_run_that_was_handed_out(entry, message):
    study = study_of(folds=2)
    one(study)
    with pytest.raises(InvalidInput, match=message):
        study.report(Report(results=[{"trial": 0, "value": 1} | entry]))


@pytest.mark.parametrize("seed", range(12))
def test_runs_that_come_late_twice_or_never_count_once(seed):
    rng = random.Random(seed)
    kinds = [{}, {"folds": 4}, {"folds": 2, "outer_folds": 2}, {"folds": 3, "confirm": 2}]
    pruner = rng.choice([None, {"type": "halving", "max_step": 3}])
    study = study_of(budget={"trials": 8, "parallel": 3}, pruner=pruner, **kinds[seed % 4])
    held, told = [], []

    def value(run):
        return run.params["x"] + (run.fold or 0) / 8

    for _ in range(5000):
        if study.status.state != "running":
            break
        held += ask(study, rng.randint(1, 3), lease_seconds=20).trials
        later(study, rng.random() * 3)
        if told and rng.random() < 0.2:
            tell(study, run := rng.choice(told), value=value(run))
        if held and rng.random() < 0.8:
            run, fate = held.pop(rng.randrange(len(held))), rng.random()
            if fate < 0.1:
                tell(study, run, release=True)
            elif fate < 0.9 and tell(study, run, step=1, value=value(run)).state != "pruned":
                tell(study, run, value=value(run))
                told.append(run)
        assert all(len(search.running) <= 3 for search in study.searches)
    assert study.status.state == "complete"
    for search in study.searches:
        assert (len(search.trials), search.leased) == (8, set())
        for trial in search.trials:
            if trial.state == "complete":
                assert trial.value == pytest.approx(
                    trial.params["x"] + (len(search.folds) - 1) / 16
                )


def test_only_losses_without_progress_count():
    study = study_of(budget={"trials": 1})
    for step in range(1, 8):
        run = one(study, lease_seconds=5)
        assert run.step == (step - 1 or None)
        tell(study, run, step=step, value=1 / step)
        later(study, 6)
    assert [step for step, _ in study.final.history().trials[0].curve] == list(range(1, 8))
    for _ in range(3):
        tell(study, one(study, lease_seconds=5), step=2, value=1)
        later(study, 6)
    assert "3 attempts that made no progress" in study.final.trials[0].reason


def test_a_release_is_never_a_loss():
    study = study_of(budget={"trials": 1})
    for _ in range(6):
        tell(study, one(study), release=True)
    one(study, lease_seconds=5)
    later(study, 6)
    assert one(study).attempt == 8


def test_a_superseded_attempt_is_told_to_stop_and_its_partial_value_never_counts():
    study = study_of(budget={"trials": 1})
    old = one(study, lease_seconds=5)
    later(study, 6)
    new = one(study)
    verdict = tell(study, old, step=1, value=9)
    assert (verdict.state, verdict.superseded) == ("pruned", True)
    tell(study, old, value=9)
    assert tell(study, new, value=1).state == "complete"
    assert study.final.best.value == 1


def test_a_hung_run_cannot_renew_past_its_time_limit():
    study = study_of(budget={"trials": 2, "run_seconds": 100})
    run = one(study, lease_seconds=60)
    for _ in range(3):
        later(study, 30)
        assert tell(study, run).state == "running"
    later(study, 30)
    assert (tell(study, run).state, study.final.history().trials[0].state) == ("failed", "failed")
    assert tell(study, run, value=1).state == "complete"


@pytest.mark.parametrize(("spec", "may_exit"), [({}, True), ({"confirm": 2}, False)])
def test_idle_clients_learn_that_nothing_is_left(spec, may_exit):
    study = study_of(budget={"trials": 2, "parallel": 1}, **spec)
    first = one(study)
    assert not ask(study).nothing_left
    tell(study, first, value=1)
    one(study)
    assert (ask(study).status, ask(study).nothing_left) == ("wait", may_exit)


def test_a_step_reported_twice_keeps_the_later_value():
    study = study_of()
    run = one(study)
    assert [tell(study, run, step=1, value=v).state for v in (3, 2)] == ["running"] * 2
    assert study.final.history().trials[0].curve == ((1, 2),)


@pytest.mark.parametrize(
    ("outcomes", "workers", "blamed"),
    [
        ("FFFFFFok", "a" * 8, 0),  # a missing mount at first
        ("okFFFFok", "abcdefgh", 0),  # and later, with a new name for each job
        ("FoFoFoFo", "abababab", 0),  # a broken machine
        ("FoFoFoFo", "a" * 8, 4),
        ("FoFoFoFo", "abcdefgh", 4),
        ("FFFFokFo", "a" * 8, 5),
        ("okokFFFF", "a" * 8, 4),  # it may have walked into a region that fails
    ],
)
def test_parameters_are_not_blamed_for_what_hit_every_trial(outcomes, workers, blamed):
    study = study_of()
    for number, (outcome, worker) in enumerate(zip(outcomes, workers, strict=True)):
        entry = {"error": f"/data/{number} is missing"} if outcome == "F" else {"value": number}
        tell(study, one(study, worker=worker), **entry)
    one(study)
    assert sum(seen.state == "failed" for seen in study.final.history().trials) == blamed


def test_a_grid_with_failures_says_so_and_can_try_them_again():
    study = study_of(space={"x": {"type": "int", "low": 1, "high": 3}}, sampler="grid")
    tell(study, one(study), error="no mount")
    finish(study, lambda run: run.params["x"])
    assert "1 trial failed. `tenfold resume s --retry-failed`" in study.status.reason
    study.retry_failed()
    assert [run.params["x"] for run in finish(study, lambda run: run.params["x"])] == [1]
    assert (study.status.reason, study.final.best.value) == (
        "Every configuration has been tried.",
        1,
    )


@pytest.mark.parametrize("sampler", ["gp", "random"])
def test_the_sampler_fills_in_a_partly_given_trial(sampler):
    kind = {"type": "categorical", "choices": ["a", "b", "c"]}
    space = SPACE | {
        "kind": kind,
        "depth": {"type": "int", "low": 1, "high": 9, "when": {"kind": ["c"]}},
    }
    study = study_of(space=space, sampler=sampler)
    given = [{"x": 0.25}, {"kind": "c"}, {"depth": 4}, {"kind": "a"}, {"kind": "a"}]
    study.add(NewTrials(trials=[{"params": params} for params in given]))
    handed = [run.params for run in ask(study, 5).trials]
    assert all(part.items() <= params.items() for part, params in zip(given, handed, strict=True))
    assert all(("depth" in params) == (params["kind"] == "c") for params in handed)
    assert handed[3]["x"] != handed[4]["x"]


def test_the_luck_in_a_noisy_best_is_named_and_none_in_a_clean_one():
    def result(noise):
        study = study_of(direction="maximize", budget={"trials": 80})
        finish(
            study,
            lambda run: (
                0.9 - (run.params["x"] - 0.5) ** 2 / 20 + random.Random(run.seed).gauss(0, noise)
            ),
        )
        return study.result()

    noisy = result(0.01)
    assert noisy.best.value > 0.912
    assert noisy.luck.expected == pytest.approx(0.899, abs=0.005)
    assert result(0).luck is None


def test_a_best_value_at_the_end_of_its_range_is_named():
    space = {"n": {"type": "int", "low": 1, "high": 12}}
    for peak, sides in ((12, ["high"]), (6, [])):
        study = study_of(space=space)
        finish(study, lambda run, peak=peak: abs(run.params["n"] - peak))
        assert [edge.side for edge in study.result().edges] == sides


def test_folds_alone_give_an_estimate_with_the_luck_taken_off():
    study = study_of(folds=4, budget={"trials": 60})
    finish(study, lambda run: 1 + random.Random(run.seed).gauss(0, 0.1))
    result = study.result()
    assert result.best.value < 0.92
    assert result.estimate.method == "smoothed"
    assert result.estimate.value == pytest.approx(1, abs=0.04)


def test_a_best_result_from_elsewhere_is_named_as_the_cause_of_no_estimate():
    study = study_of(folds=2, budget={"trials": 3})
    finish(study, lambda run: 1 + run.params["x"] + run.fold)
    assert (study.result().estimate.method, study.result().notes) == ("smoothed", [])
    study.add(NewTrials(trials=[{"params": {"x": 0.5}, "value": 0}]))
    (note,) = study.result().notes
    assert study.result().estimate is None and "trial, 3, was added with its value" in note


@pytest.mark.parametrize("folds", [None, 2])
def test_a_constraint_named_value_limits_the_final_value(folds):
    study = study_of(constraints={"value": {"min": 0.1}}, folds=folds, pruner="none")
    for value in (0.5, 0.01, 0.2):
        for _ in range(folds or 1):
            tell(study, run := one(study), step=1, value=0.0)
            tell(study, run, value=value)
    study.add(NewTrials(trials=[{"params": {"x": 0.5}, "value": 0.05}]))
    assert [trial.feasible for trial in study.final.trials] == [True, False, True, False]
    assert study.result().best.value == 0.2
    with pytest.raises(InvalidInput, match="rename that metric"):
        tell(study, one(study), value=1, metrics={"value": 2})


def test_the_winner_is_confirmed_with_its_own_values_after_the_space_is_narrowed():
    study = study_of(confirm=2, budget={"trials": 1})
    study.add(NewTrials(trials=[{"params": {"x": 0.9}}]))
    tell(study, one(study), value=1)
    narrow = {"x": SPACE["x"] | {"high": 0.5}}
    assert study.amend(StudySpec(**study.spec.model_dump() | {"space": narrow}), None)
    assert [run.params for run in finish(study, lambda run: run.fold)] == [{"x": 0.9}] * 2
    assert study.result().estimate.method == "confirmed"


def test_a_result_says_that_its_estimate_waits_for_a_budget():
    for budget, notes in (({}, 1), ({"plateau": 5}, 0)):
        study = study_of(confirm=2, budget=budget)
        tell(study, one(study), value=1)
        assert ["no `budget`" in note for note in study.result().notes] == [True] * notes


@pytest.mark.parametrize("budget", [{}, {"trials": 1}, {"trials": 5}])
def test_a_cancelled_study_promises_no_estimate(budget):
    study = study_of(confirm=2, budget=budget)
    tell(study, one(study), value=1)
    study.cancel()
    assert study.result().notes == [
        "There is no estimate: the study was cancelled before the runs for it were done."
    ]


def test_a_result_counts_the_runs_that_its_estimate_awaits():
    study = study_of(confirm=3, budget={"trials": 1})
    for _ in range(2):
        tell(study, one(study), value=1)
    assert study.result().notes == [
        "The search has ended. The estimate awaits 2 runs of your code."
    ]
    finish(study, lambda run: run.fold)
    assert (study.result().notes, study.status.reason) == ([], "The budget of 1 trial is spent.")


@pytest.mark.parametrize("setting", ["folds", "confirm", "outer_folds"])
def test_an_interval_of_no_width_is_questioned(setting):
    study = study_of(**{setting: 3}, budget={"trials": 3})
    finish(study, lambda run: 1)
    estimate = study.result().estimate
    assert estimate.low == estimate.high == 1
    assert "gave the same value. Does your code use" in estimate.notes[-1]
