"""What a reader has chosen to look at is in the page's address, and outlives Back and a reload."""

from playwright.sync_api import expect

from tests.dashboard.test_pages import SPACE, add, new_token
from tests.support.api import TOKEN, Api
from tests.support.servers import wait_for


def test_back_finds_a_study_as_it_was_left(api, tab):
    name = api.create(space=SPACE)
    add(api, name, [float(n + 1) for n in range(60)])
    page, numbers = tab.sign_in(TOKEN, f"/studies/{name}"), tab.column("Trials", 0)
    page.get_by_label("Values", exact=True).select_option("log")
    page.get_by_label("State").select_option("complete")
    page.get_by_role("button", name="Trial", exact=True).click(click_count=2)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("Page 2 of 3")
    expect(tab.card("Importances")).to_contain_text("depth")
    link = page.get_by_role("link", name="#30")
    link.hover()
    top = link.bounding_box()["y"]
    assert page.evaluate("scrollY") > 1000

    link.click()
    expect(tab.card("Outcome")).to_be_visible()
    page.go_back()
    expect(numbers).to_have_text([f"#{n}" for n in range(34, 9, -1)])
    expect(page.get_by_label("State")).to_have_value("complete")
    wait_for(lambda: abs(link.bounding_box()["y"] - top) < 2, "the scroll to come back")

    link.click()
    page.get_by_role("link", name=f"← {name}").click()
    expect(numbers.first).to_have_text("#34")
    expect(numbers.first).to_be_in_viewport()
    assert tab.chart("History").evaluate("chart => chart.layout.yaxis.type") == "log"


def test_the_list_keeps_its_page_and_ticks_and_knows_every_owner(api, tab):
    with Api(api.url, new_token(api, "early-bird", "member")) as early:
        early.create(name="many-000")
    for n in range(1, 102):
        api.create(name=f"many-{n:03}")
    long = api.create(name="many-" + "W" * 120)
    page, names = tab.sign_in(TOKEN, "/?search=many"), tab.column("Studies", 1)
    expect(names.first).to_have_text(long)
    expect(page.get_by_role("button", name="Started")).to_be_in_viewport()
    expect(page.get_by_label("Owner").locator("option")).to_contain_text(["early-bird"])
    page.get_by_label("Compare many-101").check()
    page.get_by_role("button", name="Next").click()
    page.get_by_label("Compare many-000").check()
    page.get_by_role("button", name="Compare 2").click()
    expect(tab.column("value (minimize)", 0)).to_have_text(["many-101", "many-000"])
    page.go_back()
    expect(names).to_have_text(["many-002", "many-001", "many-000"])
    expect(page.locator(".pager")).to_contain_text("Page 2 of 2")
    expect(page.get_by_label("Compare many-000")).to_be_checked()

    page.goto("/?search=many-000&state=asleep&order_by=colour&page=9")
    expect(names).to_have_text(["many-000"])
    expect(page.locator(".notice").first).to_contain_text("no state “asleep”")
