"""Studies of users' own code with folds: the estimate, each run, its curves and its output."""

from playwright.sync_api import expect

from tenfold.formatting import score_text
from tests.support.api import TOKEN
from tests.support.browser import traces
from tests.support.servers import wait_for


def train(api, name):
    """Does every run. The loss is least at x = 0, and `accuracy` comes with each step."""
    while runs := api.suggest(name, count=20)["trials"]:
        for run in runs:
            which = {"trial": run["number"], "fold": run["fold"], "outer": run["outer"]}
            loss = run["params"]["x"] + run["fold"] / 8
            steps = [
                which | {"step": step, "value": loss + 1 / step, "metrics": {"accuracy": step / 4}}
                for step in (1, 2)
            ]
            log = f"\x1b[32m<b>fold {run['fold']}\x1b[0m\n10%\r100%\n"
            api.report(name, *steps, which | {"value": loss, "log": log})


def test_a_study_with_folds_shows_its_estimate_edges_runs_curves_and_logs(api, tab):
    name = api.create(folds=2, confirm=2, pruner="none", budget={"trials": 10})
    api.ok("POST", f"/studies/{name}/trials", {"trials": [{"params": {"x": 0}}]})
    train(api, name)
    estimate = api.result(name)["estimate"]
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    expect(page.locator(".hero .tile strong")).to_have_text(["0.3125", "0.0625"])
    expect(page.locator(".hero")).to_contain_text(f"to {score_text(estimate['high'])}")
    expect(page.locator(".hero")).to_contain_text("mean of 2 fresh runs")
    expect(tab.card("Checks")).to_contain_text("The best x, 0, is at the low end of its range")
    assert tab.chart("Candidates × folds").evaluate("c => c.data[0].customdata[0]") == [0, 0]
    assert traces(tab.chart("Intermediate values"))["Best"]["y"] == [1, 0.5, None]
    page.get_by_label("Metric").select_option("accuracy")
    curves = tab.card("Intermediate values").locator(".chart[data-drawn]")
    expect(curves.locator(".ytitle")).to_have_text("accuracy")
    assert traces(curves)["Best"]["y"] == [0.25, 0.5, None]

    page.get_by_role("link", name="Trial 0").click()
    names = ["Fold 0", "Fold 1", "Confirming run 1", "Confirming run 2"]
    expect(tab.column("Runs", 0)).to_have_text(names)
    expect(tab.column("Runs", 2)).to_have_text(["0.0000", "0.1250", "0.2500", "0.3750"])
    expect(curves.locator(".ytitle")).to_have_text(["value", "accuracy"])
    assert [line["y"][-1] for line in traces(curves.first).values()] == [0.5, 0.625, 0.75, 0.875]
    page.get_by_role("combobox", name="Run").select_option(label="Fold 1")
    wait_for(lambda: page.get_by_role("log").text_content() == "<b>fold 1\n100%\n", "the log")


def test_a_nested_study_shows_each_outer_folds_search(api, tab):
    name = api.create(folds=2, outer_folds=2, pruner="none", budget={"trials": 2})
    train(api, name)
    scores = [score_text(fold["score"]) for fold in api.result(name)["outer_folds"]]
    page = tab.sign_in(TOKEN, f"/studies/{name}?search=2")
    expect(page.locator(".hero")).to_contain_text("Expected on new data")
    expect(tab.column("Outer folds", 3)).to_have_text(scores)
    with page.expect_download() as caught:
        tab.card("Trials inside outer fold 1").get_by_role("link", name="Export CSV").click()
    assert caught.value.suggested_filename == f"{name}-outer-fold-1.csv"
    header, row, _ = caught.value.path().read_text().splitlines()
    assert header.endswith(",outer_fold") and row.endswith(",1")


def test_a_curve_goes_on_from_a_checkpoint(api):
    name = api.create()
    for steps in [(1, 2, 3), (3, 4)]:
        [run] = api.suggest(name)["trials"]
        points = [{"trial": 0, "step": step, "value": run["attempt"]} for step in steps]
        api.report(name, *points, {"trial": 0, "release": True})
    [curve] = api.ok("GET", f"/studies/{name}/curves")["curves"]
    assert (curve["steps"], curve["values"]) == ([1, 2, 3, 4], [1, 1, 2, 2])
