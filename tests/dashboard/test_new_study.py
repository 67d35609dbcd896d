"""The form for a new study, in a real browser."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.folds.simulated import panel
from tests.support.api import TOKEN, Api


def test_each_file_is_read_afresh_and_its_values_are_shown(tab, tmp_path):
    (first := tmp_path / "first.csv").write_bytes(
        "town;size\nKöln;35,352\nUlm;-1\n".encode("cp1252")
    )
    (second := tmp_path / "second.csv").write_text('town,size\nZürich,"35,352"\n<b>,"1,200,000"\n')
    page = tab.sign_in(TOKEN, "/new")
    page.get_by_label("Upload a file").set_input_files(first)
    expect(page.get_by_role("alert")).to_contain_text("encoding")
    assert "422" in tab.errors.pop()
    page.get_by_text("How to read the file").click()
    page.get_by_label("Encoding").fill("cp1252")
    page.get_by_label("Missing values").fill("-1; unknown")
    page.get_by_label("Decimal mark").select_option(",")
    page.get_by_role("button", name="Read it again").click()
    columns = page.get_by_role("table")
    expect(columns).to_contain_text("Köln · Ulm")
    expect(columns).to_contain_text("35.352 · (missing)")

    page.get_by_label("Upload a file").set_input_files(second)
    expect(columns).to_contain_text("Zürich · <b>")
    expect(columns).to_contain_text("35352 · 1200000")
    expect(page.get_by_label("Encoding")).to_have_value("")
    expect(page.get_by_label("Decimal mark")).to_have_value("")


def test_a_viewer_gets_no_preview(api):
    path = f"/datasets/{api.upload(panel(np.random.default_rng(0)))}/preview"
    assert api.ok("GET", path)["values"]["region"] == ["p0", "p1", "p2", "p3", "p4"]
    with Api(api.url, api.ok("POST", "/tokens", {"name": "vi", "role": "viewer"})["token"]) as vi:
        vi.refused(403, "GET", path)


def test_the_form_asks_how_to_split_related_rows(api, tab, tmp_path):
    table = panel(np.random.default_rng(0), "patient", count=25, rows=20)
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    page = tab.sign_in(TOKEN, "/new")
    page.get_by_label("Upload a file").set_input_files(path)
    page.get_by_label("Target").select_option("y")
    page.get_by_label("Name").fill("visits")
    start = page.get_by_role("button", name="Start the study")
    start.click()
    expect(page.get_by_role("alert")).to_contain_text("Column 'patient' (25 values in 500 rows)")
    assert "422" in tab.errors.pop()
    page.get_by_label("The model is for").select_option("none")
    page.get_by_label("The model predicts").select_option("date")
    start.click()
    page.wait_for_url("**/studies/visits")
    study = api.study("visits")
    assert (study["spec"]["data"]["groups"], study["plan"]["time"]) == ("none", "date")


def test_an_error_offers_the_forms_own_fields_and_a_mended_file_is_read_again(tab, tmp_path):
    rows = "".join(f"{n}.5,{n % 2}\n" for n in range(200))
    (path := tmp_path / "doses.csv").write_text(f"dose,y\n{rows}it's; lost,1\n")
    page = tab.sign_in(TOKEN, "/new")
    page.get_by_label("Upload a file").set_input_files(path)
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("Skip lines: 202")
    expect(alert).not_to_contain_text("--")
    assert "422" in tab.errors.pop()
    alert.get_by_role("button", name="Missing values: it's; lost").click()
    expect(tab.column("Columns", 5)).to_have_text(["1", "0"])
    expect(alert).to_have_count(0)

    path.write_text(f"dose,y\n{rows}")
    page.get_by_text("How to read the file").click()
    page.get_by_role("button", name="Read it again").click()
    expect(alert).to_contain_text("doses.csv has changed or moved. Choose it again.")
    with page.expect_file_chooser() as chooser:
        page.get_by_label("Upload a file").click()
    chooser.value.set_files(path)
    expect(page.get_by_text("doses.csv: 200 rows")).to_be_visible()
    expect(alert).to_have_count(0)


def test_the_form_shows_a_hidden_mistake_and_opens_no_older_study(api, tab, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=40), "y": rng.normal(size=40)})
    table.to_csv(path := tmp_path / "plain.csv", index=False)
    api.create(name="taken", data={"dataset": api.upload(table), "target": "y"})
    page = tab.sign_in(TOKEN, "/new")
    page.get_by_label("Upload a file").set_input_files(path)
    page.get_by_label("Target").select_option("y")
    page.get_by_label("Name").fill("taken")
    start, alert = page.get_by_role("button", name="Start the study"), page.get_by_role("alert")
    for _ in range(2):
        with page.expect_response("**/v1/studies"):
            start.click()
        expect(alert).to_have_text("There is a study named taken already. Choose another name.")

    page.get_by_label("Name").fill("free")
    page.get_by_text("More options").click()
    page.get_by_label("Positive class").fill("3")
    page.get_by_label("Folds").fill("1")
    page.get_by_text("More options").click()
    start.click()
    expect(page.get_by_label("Folds")).to_be_focused()
    page.keyboard.press("ArrowUp")
    start.click()
    expect(alert).to_contain_text("Target: column 'y' has 40 distinct values")
    assert "422" in tab.errors.pop()


def test_studies_whose_splits_differ_are_compared_with_a_warning(api, tab):
    data = {"dataset": api.upload(panel(np.random.default_rng(1), "patient")), "target": "y"}
    for name, groups in [("grouped", "patient"), ("shuffled", "none"), ("again", "none")]:
        api.create(name=name, data=data | {"groups": groups, "time": "none"})
    page = tab.sign_in(TOKEN, "/compare?study=grouped&study=shuffled")
    expect(page.get_by_text("Their splits differ in groups")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="groups: patient")).to_contain_text("grouped")
    page.goto("/compare?study=again&study=shuffled")
    expect(page.get_by_role("row")).to_have_count(3)
    expect(page.get_by_text("Their splits differ")).to_have_count(0)
