"""Studies with a real worker, in a real browser: from a file to a model, and as offline reports."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tenfold.formatting import score_text
from tenfold_ml.models import load_model
from tests.support.api import TOKEN, served
from tests.support.browser import traces
from tests.support.commands import tenfold

MARKUP = '<a href="//x.example">$a$</a><img src=x>%{x}&lt;</script>'
SHORT = "<b>%{x}</b>"
INJECTED = "main img, main script, main b, main a[*|href*='example'], svg tspan[style*=bold]"
PHONE = {"width": 375, "height": 700}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with served(f"sqlite:///{tmp_path_factory.mktemp('database') / 'db'}", workers=1) as client:
        yield client


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(0)
    dose = rng.normal(size=120)
    outcome = np.where(dose + rng.normal(size=120) > 0, SHORT, "0")
    columns = {"patient": np.arange(120) // 3, "dose": dose, "later": rng.normal(size=120)}
    return pd.DataFrame(columns | {MARKUP: outcome})


@pytest.fixture(scope="module")
def nested(api, visits):
    steps = [{"name": "knn", "class": "sklearn.neighbors.KNeighborsClassifier"}]
    space = {
        "knn__n_neighbors": {"type": "categorical", "choices": [1, 9, 25]},
        "knn__p": {"type": "categorical", "choices": [1, 2]},
    }
    baseline = {"steps": [{"name": "dummy", "class": "sklearn.dummy.DummyClassifier"}]}
    name = api.create(
        description=MARKUP,
        data={"dataset": api.upload(visits), "target": MARKUP, "groups": "patient"},
        models={"knn": {"steps": steps, "space": space}, "baseline": baseline},
        cv={"folds": 3},
        outer_cv={"folds": 2},
        sampler="grid",
        curves=["validation", "learning"],
    )
    return name, api.result(name)


def all_drawn(tab):
    tab.chart("History")
    expect(tab.page.locator(".chart:not([data-drawn])")).to_have_count(0)


def test_from_a_csv_to_a_model(api, tab, visits, tmp_path):
    visits.to_csv(tmp_path / "visits.csv", index=False, encoding="utf-16")
    page = tab.sign_in(
        api.ok("POST", "/tokens", {"name": "ada", "role": "member"})["token"], "/new"
    )
    page.get_by_label("Upload a file").set_input_files(tmp_path / "visits.csv")
    expect(page.get_by_role("alert")).to_contain_text("encoding")
    assert "422" in tab.errors.pop()
    page.get_by_text("How to read the file").click()
    page.get_by_label("Encoding").fill("utf-16")
    page.keyboard.press("Enter")
    page.get_by_label("Target").select_option(MARKUP)
    page.get_by_label("Groups").select_option("patient")
    page.get_by_label("Learn from later").uncheck()
    page.get_by_label("Name").fill("visits")
    page.get_by_label("Trials").fill("3")
    page.get_by_text("More options").click()
    page.get_by_label("Folds").fill("3")
    page.get_by_label("Estimate by").select_option("none")
    page.get_by_label("Positive class").fill("0")
    expect(page.locator(INJECTED)).to_have_count(0)
    page.get_by_role("button", name="Start the study").click()

    with page.expect_download() as caught:
        page.get_by_role("link", name="Download the model").click()
    study, result = api.study("visits"), api.result("visits")
    plan = study["plan"]
    assert (study["owner"], study["spec"]["budget"]["trials"]) == ("ada", 3)
    assert (plan["features"], plan["groups"], plan["positive"]) == (["dose"], "patient", "0")
    expect(page.locator(".hero .tile strong")).to_have_text(
        [score_text(result["estimate"]["value"]), score_text(result["best"]["value"])]
    )
    assert caught.value.suggested_filename == "visits.skops"
    assert set(load_model(caught.value.path()).predict(visits[["dose"]])) == {SHORT, "0"}

    page.get_by_role("link", name="Workers").click()
    expect(tab.column("Workers", 1)).to_have_text(["Idle"])


def test_a_nested_study_is_one_page_that_fits_a_phone(api, nested, open_tab):
    name, result = nested
    tab = open_tab(api.url, viewport=PHONE, color_scheme="dark")
    viewer = api.ok("POST", "/tokens", {"name": "vic", "role": "viewer"})["token"]
    page = tab.sign_in(viewer, f"/studies/{name}")
    all_drawn(tab)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    expect(page.locator(".hero")).to_contain_text(f"predicts {MARKUP} = {SHORT}")
    expect(page.get_by_role("link", name="Download the model")).to_have_count(0)
    expect(page.locator(INJECTED)).to_have_count(0)

    expect(tab.column("Families", 0)).to_have_text([row["model"] for row in result["leaderboard"]])
    scores = [score_text(fold["score"]) for fold in result["outer_folds"]]
    expect(tab.column("Outer folds", 4)).to_have_text(scores)
    expect(tab.card("The splits").locator("svg")).to_have_count(2 + 3)
    expect(tab.card("Fits saved").locator(".bars .number").last).to_have_text(str(result["fits"]))
    curve = tab.chart("Validation curve: knn__n_neighbors")
    expect(curve.locator(".annotation-text")).to_have_text(["← Overfitting", "Underfitting →"])
    [grid] = traces(tab.chart("Two parameters")).values()
    assert np.shape(grid["z"]) == (2, 3) and np.max(grid["z"]) == result["best"]["value"]

    page.get_by_role("combobox", name="Search").select_option("2")
    winner = result["outer_folds"][1]["winner"]
    expect(tab.column("Trials", 2).first).to_have_text(score_text(winner["value"]))
    tab.column("Trials", 0).first.get_by_role("link").click()
    expect(tab.column("Fold scores", 1)).to_have_text(list(map(score_text, winner["fold_scores"])))


def test_any_trial_can_be_fitted_and_downloaded(api, nested, tab):
    name, result = nested
    trial = next(t for t in api.trials(name) if t["params"].get("knn__n_neighbors") == 1)
    assert trial["number"] != result["best"]["trial"]
    page = tab.sign_in(TOKEN, f"/studies/{name}/trials/{trial['number']}")
    with page.expect_download() as caught:
        page.get_by_role("button", name="Fit on all rows").click()
    assert load_model(caught.value.path())[-1].n_neighbors == 1
    assert caught.value.suggested_filename == f"{name}-trial-{trial['number']}.skops"


def test_the_report_is_one_file_that_asks_for_nothing(api, nested, open_tab, tmp_path, monkeypatch):
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)
    (name, result), path = nested, tmp_path / "report.html"
    tenfold("report", name, "--output", path, "--url", api.url)
    assert TOKEN not in path.read_text()
    tab = open_tab(path.as_uri(), offline=True)
    tab.page.goto(path.as_uri())
    all_drawn(tab)
    expect(tab.page.locator(".hero")).to_contain_text(score_text(result["estimate"]["low"]))
    expect(tab.page.locator(".description")).to_have_text(MARKUP)
    expect(tab.page.locator(f"{INJECTED}, a:not([href^='#'])")).to_have_count(0)
    tab.page.get_by_label("Inner folds").select_option("1")
    expect(tab.card("The splits").locator("rect.unused").first).to_be_attached()
    tab.column("Outer folds", 1).first.get_by_role("button").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("Inside outer fold 0")
    assert tab.requests == [path.as_uri()]

    kept = path.read_bytes()
    refused = tenfold("report", "unknown", "--output", path, "--url", api.url, code=1)
    assert "There is no study 'unknown'" in refused.err
    assert path.read_bytes() == kept


def test_markup_stays_text_in_pages_labels_and_hovers(api, tab):
    space = {
        SHORT: {"type": "categorical", "choices": [SHORT, {"a": "<i>"}, None]},
        "constructor": {"type": "float", "low": 0, "high": 1, "when": {SHORT: [SHORT]}},
        MARKUP: {"type": "float", "low": 0, "high": 1},
    }
    name = api.create(name="markup", description=MARKUP, space=space)
    for trial in api.suggest(name, count=12, worker=MARKUP)["trials"]:
        number = trial["number"]
        end = {"value": number} if number else {"error": MARKUP, "attributes": {SHORT: MARKUP}}
        api.report(name, {"trial": number, "step": 1, "value": 20}, {"trial": number} | end)
    page = tab.sign_in(TOKEN)
    expect(tab.column("Studies", 1).first).to_contain_text(MARKUP)
    page.get_by_role("link", name="markup").click()
    all_drawn(tab)
    expect(tab.chart("Slices").locator(".xtitle")).to_have_text(SHORT)
    expect(tab.chart("Slices").locator(".xtick")).to_have_text([SHORT, '{"a":"<i>"}', "null"])
    expect(tab.chart("Parallel coordinates").locator(".xtick").first).to_have_text(SHORT)
    for title in ("History", "Timeline"):
        chart = tab.chart(title)
        index = list(traces(chart)).index("Complete")
        hover = "(chart, curveNumber) => Plotly.Fx.hover(chart, [{curveNumber, pointNumber: 0}])"
        chart.evaluate(hover, index)
        expect(chart.locator(".hovertext")).to_contain_text(MARKUP)
        expect(page.locator(INJECTED)).to_have_count(0)

    page.get_by_role("link", name="#0").click()
    expect(tab.card("Why it failed").locator("pre")).to_have_text(MARKUP)
    expect(tab.card("Attributes").locator("dl")).to_have_text(SHORT + MARKUP)
    expect(tab.card("Outcome")).to_contain_text(MARKUP)
    expect(page.locator(INJECTED)).to_have_count(0)
