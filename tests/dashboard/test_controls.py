"""Buttons and forms that change something, on pages that may be stale or clicked twice."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.dashboard.test_pages import SPACE, add, new_token
from tests.support.api import TOKEN, Api


def test_the_budget_is_shown_and_can_only_rise(api, tab):
    name = api.create(space=SPACE, budget={"trials": 3, "seconds": 9000})
    add(api, name, [1.0, 2.0, 3.0])
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    page.get_by_role("button", name="Raise the budget").click()
    dialog = page.get_by_role("dialog")
    trials, seconds = dialog.get_by_label("Trials"), dialog.get_by_label("Seconds")
    expect(trials).to_have_value("3")
    expect(dialog.get_by_role("spinbutton")).to_have_count(2)  # a new limit could end the study
    seconds.fill("1")
    assert seconds.evaluate("input => input.validity.rangeUnderflow")
    seconds.fill("9000")

    api.ok("PATCH", f"/studies/{name}", {"budget": {"trials": 50, "seconds": 9999}})
    trials.fill("20")
    trials.press("Enter")
    expect(dialog).to_contain_text("someone has changed it to 50")
    trials.fill("70")
    trials.press("Enter")
    expect(dialog).to_have_count(0)
    budget = api.study(name)["spec"]["budget"]
    assert (budget["trials"], budget["seconds"]) == (70, 9999)

    page.get_by_role("button", name="Pause").hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".title .badge")).to_have_text("Paused")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.reload()
    assert not [url for url in tab.requests if "/resume" in url]


def test_a_study_is_tagged_shared_and_given_away(api, tab):
    token = new_token(api, "ann", "member")
    new_token(api, "ben", "member")
    with Api(api.url, token) as ann:
        name = ann.create(description="two\nlines")
    api.suggest(name)
    api.report(name, {"trial": 0, "error": "no such mount"})
    page = tab.sign_in(token, f"/studies/{name}")
    dialog, buttons = page.get_by_role("dialog"), page.locator(".title button")
    page.get_by_role("button", name="Edit and share").click()
    api.ok("PATCH", f"/studies/{name}", {"description": "changed elsewhere"})
    dialog.get_by_label("Tags").fill(" vision, <b>q3</b>,")
    dialog.get_by_label("Editors").fill("ann")
    dialog.get_by_label("Owner").fill("ben")
    page.keyboard.press("Enter")
    expect(buttons).to_have_text(["Edit", "Retry failed trials", "Pause", "Cancel"])
    study = api.study(name)
    assert (study["owner"], study["editors"]) == ("ben", ["ann"])
    assert (study["tags"], study["description"]) == (["vision", "<b>q3</b>"], "changed elsewhere")
    page.get_by_role("button", name="Retry failed trials").click()
    page.get_by_role("button", name="Retry them").click()
    expect(tab.column("Trials", 1)).to_have_text(["Queued"])

    api.create(tags=["vision"])
    page.get_by_role("link", name="<b>q3</b>").click()
    expect(tab.column("Studies", 1).locator("a.strong")).to_have_text([name])
    page.get_by_role("combobox", name="Tag").select_option("vision")
    expect(tab.column("Studies", 1)).to_have_count(2)


def test_a_voided_result_no_longer_leads(api, tab):
    name = api.create(space=SPACE)
    add(api, name, [0.5, 2.0])
    page = tab.sign_in(TOKEN, f"/studies/{name}/trials/0")
    page.get_by_role("button", name="Void this result").click()
    page.get_by_label("What was wrong with it").fill("trained on the test rows")
    page.keyboard.press("Enter")
    expect(tab.card("Outcome").locator(".badge")).to_have_text("Voided")
    expect(tab.card("Outcome")).to_contain_text("0.5000")
    expect(tab.card("Why it was voided")).to_contain_text("trained on the test rows")
    page.get_by_role("link", name=f"← {name}").click()
    expect(page.locator(".winner")).to_have_text("Trial 1")
    expect(tab.column("Trials", 1)).to_have_text(["Complete", "Voided"])


@pytest.mark.parametrize("trials", [2, 1002])  # of the larger study, a page holds a sample
def test_a_retry_is_offered_only_for_failures_that_are_not_voided(api, tab, trials):
    name = api.create(space=SPACE)
    for _ in range(2):
        add(api, name, [1.0] * (trials // 2))
    api.ok("POST", f"/studies/{name}/trials/1/void", {"reason": "a leak"})
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    tab.chart("History")
    retry = page.get_by_role("button", name="Retry failed trials")
    expect(retry).to_have_count(0)
    api.suggest(name)
    api.report(name, {"trial": trials, "error": "no such mount"})
    expect(retry).to_be_visible()


def test_trials_that_a_cancel_stops_did_not_fail_a_rung(api, tab):
    name = api.create(folds=2)
    api.suggest(name, count=2)
    api.report(name, {"trial": 0, "fold": 0, "value": 1})
    api.ok("POST", f"/studies/{name}/cancel")
    tab.sign_in(TOKEN, f"/studies/{name}")
    expect(tab.column("Trials", 1)).to_have_text(["Pruned"] * 2)
    assert tab.card("Survival through the rungs").count() == 0


def test_a_token_for_one_study_has_that_study_as_its_home(api, tab):
    name = api.create(tags=["vision"])
    token = api.ok("POST", "/tokens", {"name": "node", "role": "member", "study": name})["token"]
    page = tab.sign_in(token)
    expect(page.locator(".title button")).to_have_text(["Edit", "Pause", "Cancel"])
    expect(page.locator(".top nav a, a.tag")).to_have_text(["API"])


def test_try_it_out_acts_as_the_signed_in_user(api, tab):
    name = api.create()
    page = tab.sign_in(TOKEN)
    page.goto("/docs#/Studies/pause_study")
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("name", exact=True).fill(name)
    with page.expect_response(f"**/{name}/pause") as caught:
        page.get_by_role("button", name="Execute").click()
    assert caught.value.json()["state"] == "paused"
    expect(page.locator(".curl-command")).not_to_contain_text("CSRF")


def test_last_seen_goes_by_the_servers_clock(api, tab):
    api.ok("POST", "/workers", {"id": "w", "host": "node", "versions": {}})
    tab.page.clock.set_system_time(datetime.now(UTC) + timedelta(hours=5))
    tab.sign_in(TOKEN, "/workers")
    expect(tab.column("Workers", 4)).to_have_text(re.compile(r"Just now|^[\d.]+ s ago"))
