"""An ensemble of the user's own families, from a real server to the page, terminal and file."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tenfold import Client, load_model
from tests.support.api import TOKEN, served
from tests.support.commands import tenfold


def seeing(column):
    prepare = {"name": "p", "class": "tenfold.Preprocess", "params": {"columns": [column]}}
    return {"steps": [prepare, {"name": "m", "class": "sklearn.linear_model.Ridge"}]}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with served(f"sqlite:///{tmp_path_factory.mktemp('database') / 'db'}", workers=1) as client:
        yield client


@pytest.fixture(scope="module")
def gauges():
    """Two gauges that read the same amount, each with errors of its own."""
    y, *errors = np.random.default_rng(0).normal(size=(3, 300))
    return pd.DataFrame({"left": y + errors[0] / 2, "right": y + errors[1] / 2, "y": y})


def study_of(api, gauges, **fields):
    data = {"dataset": api.upload(gauges), "target": "y"}
    name = api.create(data=data, models={c: seeing(c) for c in ("left", "right")}, **fields)
    return name, api.result(name)


def test_own_families_are_not_mixed_unless_asked(api, gauges):
    _, result = study_of(api, gauges, select="best")
    assert [(m["trial"], m["weight"]) for m in result["members"]] == [(result["best"]["trial"], 1)]
    assert result["ensemble"] is None


def test_an_ensembles_scores_are_not_given_as_one_trials(api, gauges, tab):
    limit = {"model_bytes": {"max": 10**6}}
    name, result = study_of(
        api, gauges, select="ensemble", outer_cv={"folds": 2}, constraints=limit
    )
    hero = tab.sign_in(TOKEN, f"/studies/{name}").locator(".hero")
    expect(hero).to_contain_text("Further cross-validation scores of the best single model")
    size = result["best"]["metrics"]["model_bytes"]
    expect(hero.locator(".facts dd").last).to_have_text(f"{size:,.0f}")
    rows = tab.card("Each outer fold's winner").locator("tbody tr")
    expect(rows).to_contain_text(["Ensemble of 2"] * 2)
    expect(tab.card("The simplest model that is as good")).to_contain_text("best single model")
    expect(tab.card("Timeline")).to_be_visible()
    expect(tab.card("Intermediate values")).to_have_count(0)


def test_the_ensemble_is_shown_and_saved(api, gauges, tab, tmp_path, monkeypatch):
    name, result = study_of(api, gauges, select="ensemble")
    assert [m["weight"] for m in result["members"]] == pytest.approx([0.5, 0.5], abs=0.1)
    assert result["estimate"]["low"] > result["best"]["value"]

    page = tab.sign_in(TOKEN, f"/studies/{name}")
    expect(page.locator(".hero .winner")).to_have_text("ensemble")
    shares = [f"{member['weight']:.0%}" for member in result["members"]]
    expect(page.locator(".hero .facts dd")).to_have_text(shares)
    field = "Choose: The best single model (--select single)"
    message = result["ensemble"]["message"].replace("`--select single`", field)
    expect(page.get_by_text(message)).to_be_visible()

    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)
    shown = " ".join(tenfold("show", name, "--url", api.url).out.split())
    assert "an ensemble of 2" in shown and result["ensemble"]["message"] in shown

    def saved(trial):
        with Client(api.url, TOKEN) as client:
            client.get_study(name).download_model(tmp_path / "model", trial)
        return load_model(tmp_path / "model").predict(gauges)

    mean = sum(member["weight"] * saved(member["trial"]) for member in result["members"])
    assert saved(None) == pytest.approx(mean)
