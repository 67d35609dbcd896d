"""How a search of the default families begins, and what a budget adds."""

import pytest

from tenfold.plan import Portfolio
from tenfold.studies import SELECTION
from tests.engine.driving import MODELS, Store, advance, cross_validated, finish, made_up


def ridge(alpha):
    return {"model": "ridge", "m__alpha": alpha}


FIRST = [{"model": "baseline"}, ridge(0.9), ridge(0.5), {"model": "lasso", "m__alpha": 1.0}]
PORTFOLIO = Portfolio(first=FIRST, follow_ups={1: [ridge(0.95)], 2: [ridge(0.4), ridge(0.35)]})
TRIED = [*FIRST, ridge(0.4), ridge(0.35)]


def test_every_search_tries_the_portfolio_in_full_and_follows_up_its_leaders():
    finish(study := cross_validated(outer=2, portfolio=PORTFOLIO))
    for search in study.searches:
        assert [trial.params for trial in search.trials] == TRIED
        assert search.counts["complete"] == len(TRIED)
    assert study.status.state == "complete"
    assert "default candidates have all been tried" in study.status.reason


@pytest.mark.parametrize(("budget", "queued"), [({}, 4), ({"trials": 3}, 3), ({"parallel": 2}, 2)])
def test_the_first_part_runs_at_once_within_the_budget(budget, queued):
    advance(study := cross_validated(portfolio=PORTFOLIO, budget=budget))
    assert len(list(study.pending_units(()))) == 5 * queued


def test_a_failed_trial_is_not_followed_up():
    study = cross_validated(portfolio=PORTFOLIO)
    finish(study, lambda unit: made_up(unit, lambda unit: unit.params == ridge(0.5)))
    assert [trial.params for trial in study.final.trials] == [*FIRST, ridge(0.95)]


@pytest.mark.parametrize("sampler", ["auto", "random", "coarse_to_fine", "bohb"])
def test_a_budget_goes_on_from_the_portfolio(sampler):
    finish(study := cross_validated(portfolio=PORTFOLIO, sampler=sampler, budget={"trials": 12}))
    assert [trial.params for trial in study.final.trials[:6]] == TRIED
    assert len(study.final.trials) == 12


@pytest.mark.parametrize(("trials", "name"), [(None, "portfolio"), (6, "portfolio"), (7, "gp")])
def test_the_sampler_is_named_only_once_it_has_proposed_a_trial(trials, name):
    finish(study := cross_validated(portfolio=PORTFOLIO, budget={"trials": trials}))
    assert study.status.sampler == name


def test_a_raised_budget_chooses_and_scores_the_ensemble_anew():
    store, study = Store(), cross_validated(outer=2, portfolio=PORTFOLIO, select="ensemble")
    store.results = {unit.key: made_up(unit) for unit in finish(study)}
    before = study.refit_key(SELECTION)
    study = store.restart(study, budget={"trials": 10})
    study.reopen()
    assert study.refit_key(study.chosen_model()) == before  # until there is a new one
    purposes = [unit.key.purpose for unit in finish(study) if unit.key.purpose != "search"]
    assert sorted(purposes) == ["estimate", "outer", "outer", "refit", *["select"] * 3]
    assert study.refit_key(SELECTION) != before


def test_only_a_budget_buys_the_follow_ups_of_a_family_that_lags():
    first = [*FIRST[1:3], {"model": "lasso", "m__alpha": 0.6}, {"model": "weak", "m__alpha": 1.0}]
    later = {"model": "weak", "m__alpha": 0.3}
    portfolio = Portfolio(first=first, follow_ups={1: [ridge(0.4)], 3: [later]})
    models = MODELS | {"weak": MODELS["lasso"]}
    for budget, added in (({}, [ridge(0.4)]), ({"trials": 6}, [ridge(0.4), later])):
        finish(study := cross_validated(models=models, portfolio=portfolio, budget=budget))
        assert [trial.params for trial in study.final.trials[4:]] == added


@pytest.mark.parametrize(("begun", "tried"), [(None, 2), (2, 3)])
def test_past_the_deadline_every_search_tries_what_any_has_begun(begun, tried):
    advance(study := cross_validated(outer=2, portfolio=PORTFOLIO, budget={"seconds": 5}))
    keys = [unit.key for unit in study.pending_units(())]
    assert {key.trial for key in keys} == {0, 1, 2}
    study.record(made_up(study.start(key)) for key in keys if (key.search, key.trial) == (1, begun))
    study.tick(study.now + 6)
    finish(study)
    assert [search.counts["complete"] for search in study.searches] == [tried] * 3
    assert study.status.state == "complete"
