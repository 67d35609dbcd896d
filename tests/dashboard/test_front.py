"""Studies with several objectives or constraints."""

from playwright.sync_api import expect

from tests.support.api import TOKEN
from tests.support.browser import traces

LIMIT = {"gb": {"max": 16}}
RESULTS = [(0.9, 30, 2, 8), (0.99, 5, 1, 32), (0.8, 40, 3, 8), (0.7, 10, 4, 8)]


def test_the_front_has_a_chart_and_a_table(api, tab):
    objectives = {"score": "maximize", "<b>ms": "minimize", "watts": "minimize"}
    name = api.create(objectives=objectives, constraints=LIMIT)
    for run, (*values, gb) in zip(api.suggest(name, count=4)["trials"], RESULTS, strict=True):
        named = dict(zip(objectives, values, strict=True))
        api.report(name, {"trial": run["number"], "values": named, "metrics": {"gb": gb}})
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    drawn = traces(tab.chart("The front so far"))
    assert (drawn["Front"]["x"], drawn["Front"]["y"]) == ([30, 10], [0.9, 0.7])
    assert (drawn["Beaten"]["x"], drawn["Infeasible"]["x"]) == ([40], [5])
    expect(tab.column("The front", 0)).to_have_text(["#0", "#3"])
    expect(tab.card("The front so far").locator(".xtitle")).to_have_text("<b>ms (minimize)")
    page.get_by_label("Across").select_option("watts")
    expect(tab.card("The front so far").locator(".xtitle")).to_have_text("watts (minimize)")
    expect(tab.card("Importances")).to_contain_text("explaining score, the first objective")
    tab.column("Trials", 0).last.get_by_role("link").click()
    expect(tab.card("Outcome")).to_contain_text("gb is 32, above its max of 16")
    page.goto(f"/?search={name}")
    expect(tab.column("Studies", 4).locator(".hint")).to_have_text(["score, <b>ms, watts"])


def test_an_infeasible_trial_sets_no_record(api, tab):
    name = api.create(direction="maximize", constraints=LIMIT)
    for run, (value, *_, gb) in zip(api.suggest(name, count=4)["trials"], RESULTS, strict=True):
        api.report(name, {"trial": run["number"], "value": value, "metrics": {"gb": gb}})
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    expect(page.locator(".hero .winner")).to_have_text("Trial 0")
    drawn = traces(tab.chart("History"))
    assert (drawn["Best so far"]["y"], drawn["Infeasible"]["y"]) == ([0.9, 0.9], [0.99])
    expect(tab.column("Trials", 1)).to_have_text(["Complete"] * 3 + ["Infeasible"])
