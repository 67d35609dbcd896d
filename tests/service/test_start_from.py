"""`start_from`: what a study takes from earlier ones, and what it must not."""

import pandas as pd
import pytest

from tests.support.api import UNIT_SPACE
from tests.support.studies import family, regression_table, step


def earlier(api, values, **spec):
    """A study with these values, by x."""
    name = api.create(**spec)
    trials = [{"params": {"x": x}, "value": value} for x, value in values.items()]
    api.ok("POST", f"/studies/{name}/trials", {"trials": trials})
    return name


def test_a_source_guides_but_counts_for_nothing_and_may_be_deleted(api):
    source = earlier(api, {0.1: 5, 0.77: 900, 0.4: 7, 0.9: 9999}, direction="maximize")
    api.ok("POST", f"/studies/{source}/trials/3/void", {"reason": "A bug."})
    spec = {"name": "warm", "start_from": [source], "sampler": "auto", "budget": {"trials": 3}}
    name = api.create(**spec)
    api.ok("DELETE", f"/studies/{source}")
    assert api.create(**spec) == name
    assert api.study(name)["best_value"] is None
    handed = api.suggest(name, count=9)["trials"]
    assert [trial["number"] for trial in handed] == [0, 1, 2]
    assert handed[0]["params"] == {"x": pytest.approx(0.77)}
    api.report(name, *({"trial": number, "value": 1000 + number} for number in range(3)))
    assert api.result(name)["best"]["value"] == 1000


def test_a_source_that_cannot_guide_is_refused(api):
    source = earlier(api, {0.5: 1})
    for spec, cause in [
        ({"start_from": ["nowhere"]}, "There is no study"),
        ({"start_from": [api.create()]}, "no complete trial"),
        ({"start_from": [source], "space": {"y": UNIT_SPACE["x"]}}, "has x"),
        ({"start_from": [source], "sampler": "grid"}, "a grid"),
    ]:
        assert cause in api.refused(422, "POST", "/studies", {"space": UNIT_SPACE} | spec)


def test_an_infeasible_trial_of_a_source_is_not_its_best(api):
    source = api.create(constraints={"gb": {"max": 1}})
    trials = [{"params": {"x": x}, "value": -x, "metrics": {"gb": 2 * x}} for x in (0.1, 0.5, 1)]
    api.ok("POST", f"/studies/{source}/trials", {"trials": trials})
    name = api.create(start_from=[source], constraints={"gb": {"max": 1}}, sampler="auto")
    assert api.suggest(name)["trials"][0]["params"] == {"x": 0.5}


def test_ask_tell_outer_searches_start_cold(api):
    source = earlier(api, {0.77: 1, 0.2: 2})
    warm, cold = (
        {t["outer"]: t["params"] for _ in range(3) for t in api.suggest(name)["trials"]}
        for name in (api.create(outer_folds=2, start_from=each) for each in ([source], []))
    )
    assert warm == cold | {None: {"x": pytest.approx(0.77)}}


def test_no_outer_search_is_guided_by_a_search_that_saw_its_test_rows(cluster):
    table = regression_table()
    alpha = {"type": "float", "low": 1e-3, "high": 1e3, "log": True}

    def study(frame=table, family_name="ridge", trials=1, **fields):
        """Its name, each search's first and best alpha, and its notes."""
        name = cluster.create(
            data={"dataset": cluster.upload(frame), "target": "y"},
            models={family_name: family(step("m", "sklearn.linear_model.Ridge"), m__alpha=alpha)},
            budget={"trials": trials},
            **{"sampler": "random", "curves": [], "cv": {"type": "kfold", "folds": 2}} | fields,
        )
        result = cluster.result(name)
        searches = [cluster.trials(name, search=k) for k in range(1 + len(result["outer_folds"]))]
        best = [
            max(each, key=lambda t: t["value"] or -9)["params"]["m__alpha"] for each in searches
        ]
        return name, best, " ".join(result["notes"])

    def outer(seed):
        return {"outer_cv": {"type": "kfold", "folds": 2, "seed": seed}}

    source, winners, _ = study(trials=5, seed=7, **outer(1))
    _, cold, _ = study(**outer(1))
    assert len({*winners, *cold}) == 6

    _, same_folds, notes = study(family_name="renamed", start_from=[source], **outer(1))
    assert same_folds == pytest.approx(winners)
    assert "inside the same fold" in notes
    link, other_folds, notes = study(start_from=[source], **outer(2))
    assert "did without" in notes
    _, chained, _ = study(start_from=[link], **outer(2))
    _, reordered, _ = study(table[::-1], start_from=[source], **outer(1))
    _, grown, _ = study(pd.concat([table, table[:5] + 1]), start_from=[source], **outer(1))
    for found in (other_folds, chained, reordered, grown):
        assert found == pytest.approx([winners[0], *cold[1:]])

    by_default, _, _ = study(start_from=[source])
    assert cluster.result(by_default)["estimate"]["method"] == "nested"
    assert "the estimate is too high" in study(start_from=[source], outer_cv="none")[2]
