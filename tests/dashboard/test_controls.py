"""Buttons and forms that change something, on pages that may be stale or clicked twice."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.dashboard.test_pages import SPACE, add
from tests.support.api import TOKEN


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
    expect(dialog).to_contain_text("someone has raised it to 50")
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
