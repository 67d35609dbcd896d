"""The pages in a real browser, on studies that the tests feed by hand."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

from tenfold_app.hosting import LOOPBACK, hosting, listen
from tests.support.api import TOKEN, Api
from tests.support.browser import traces
from tests.support.servers import free_port, wait_for

SPACE = {
    "rate": {"type": "float", "low": 1e-4, "high": 1, "log": True},
    "depth": {"type": "int", "low": 1, "high": 99},
}
RANGE = "chart => chart.layout.xaxis.range"
SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def add(api, name, values):
    params = ({"rate": 0.5 ** (i % 13), "depth": 1 + i * 7 % 99} for i in range(len(values)))
    trials = [{"params": p, "value": value} for p, value in zip(params, values, strict=True)]
    api.ok("POST", f"/studies/{name}/trials", {"trials": trials})


def new_token(api, name, role):
    return api.ok("POST", "/tokens", {"name": name, "role": role})["token"]


def test_an_update_fetches_the_change_and_keeps_zoom_scroll_focus_and_sort(api, tab):
    name = api.create(space=SPACE)
    add(api, name, [float(30 - n) for n in range(20)])
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    assert tab.chart("Slices").evaluate("chart => chart.layout.xaxis.type") == "log"
    history = tab.chart("History")
    history.hover()
    whole, box = history.evaluate(RANGE), history.bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 200, steps=3)
    page.mouse.up()
    zoomed = wait_for(lambda: (now := history.evaluate(RANGE)) != whole and now, "the zoom")
    page.get_by_role("button", name="Trial", exact=True).press("Enter")
    page.keyboard.press("Enter")
    expect(tab.column("Trials", 0).first).to_have_text("#19")
    link = page.get_by_role("link", name="#12")
    link.focus()
    history.scroll_into_view_if_needed()
    top = history.bounding_box()["y"]
    tab.requests.clear()

    with page.expect_response(lambda reply: "changed_since" in reply.url) as caught:
        add(api, name, [1.5])
    assert [trial["number"] for trial in caught.value.json()["trials"]] == [20]
    expect(page.locator(".hero")).to_contain_text("1.5000")
    expect(tab.column("Trials", 0).first).to_have_text("#20")
    wait_for(lambda: traces(history)["Best so far"]["y"][-1] == 1.5, "the chart to follow")
    assert history.evaluate(RANGE) == zoomed
    assert history.bounding_box()["y"] == top
    expect(link).to_be_focused()
    assert not [url for url in tab.requests if "/sample" in url]


def test_a_page_is_quiet_while_hidden_and_once_finished(api, tab):
    name = api.create(budget={"trials": 1})
    page = tab.page
    page.clock.install()
    tab.sign_in(TOKEN, f"/studies/{name}")
    expect(tab.card("No answer yet")).to_be_visible()

    def polls_in_a_minute():
        tab.requests.clear()
        for _ in range(6):
            page.clock.fast_forward(10_000)
            page.evaluate("fetch('/healthz').then(reply => reply.text())")
        return sum(url.endswith(f"/v1/studies/{name}") for url in tab.requests)

    wait_for(lambda: polls_in_a_minute() > 1, "a running study to be polled")
    page.evaluate(SET_HIDDEN, True)
    assert polls_in_a_minute() <= 1  # one may have been under way
    page.evaluate(SET_HIDDEN, False)
    api.suggest(name)
    api.report(name, {"trial": 0, "error": "out of memory"})
    expect(page.locator(".title .badge")).not_to_have_text("Running")
    assert polls_in_a_minute() <= 1

    tab.column("Trials", 0).get_by_role("link").click()
    expect(tab.card("Why it failed")).to_contain_text("out of memory")


@contextmanager
def server_on(port):
    with hosting(listen(LOOPBACK, port), TOKEN, None, database=None) as host, Api(host.url) as api:
        yield api


def test_a_page_outlives_a_restart_but_not_its_token(open_tab):
    port = free_port()
    with server_on(port) as api:
        name, tab = api.create(space=SPACE), open_tab(api.url)
        page = tab.sign_in(new_token(api, "ada", "viewer"), f"/studies/{name}")
        expect(tab.card("No answer yet")).to_be_visible()
    expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    with server_on(port) as api:
        add(api, name, [2.5])
        expect(page.locator(".hero")).to_contain_text("2.5000")
        expect(page.locator("#trouble")).to_be_empty()
        api.ok("DELETE", "/tokens/ada")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        tab.context.close()  # else it could fail to load something after the errors are sifted
    tab.errors[:] = [error for error in tab.errors if "Failed to load resource" not in error]


def test_a_large_study_is_sampled_and_its_table_paged_by_the_server(api, tab):
    name = api.create(space=SPACE)
    for start in (0, 1000, 2000):
        add(api, name, [float(abs(n - 1233)) for n in range(start, start + 1000)])
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    expect(page.get_by_text("of the 3,000 trials")).to_be_visible()
    drawn = traces(tab.chart("History"))
    assert len(drawn["Complete"]["x"]) < 1500
    assert drawn["Best so far"]["x"][-2:] == [1233, 2999]
    numbers = tab.column("Trials", 0)
    expect(numbers.first).to_have_text("#1233")
    page.get_by_role("button", name="Trial", exact=True).click()
    expect(numbers).to_have_text([f"#{n}" for n in range(25)])
    page.get_by_role("button", name="Next").click()
    expect(numbers).to_have_text([f"#{n}" for n in range(25, 50)])
    tab.card("Importances").scroll_into_view_if_needed()
    expect(tab.card("Importances")).to_contain_text("depth")


def test_controls_work_from_the_keyboard_for_the_owner_alone(api, open_tab):
    token = new_token(api, "owner", "member")
    with Api(api.url, token) as owner:
        name = owner.create(budget={"trials": 5})
    for other in (new_token(api, "colleague", "member"), new_token(api, "reader", "viewer")):
        page = open_tab(api.url).sign_in(other, f"/studies/{name}")
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        expect(page.locator(".heading button")).to_have_count(0)
        page.close()

    page = open_tab(api.url).sign_in(token, f"/studies/{name}")
    state = page.locator(".title .badge")
    with page.expect_request_finished(lambda request: request.method == "POST"):
        page.get_by_role("button", name="Pause").press("Enter")
    expect(state).to_have_text("Paused")
    with page.expect_request_finished(lambda request: request.method == "POST"):
        page.keyboard.press("Enter")
    expect(state).to_have_text("Running")
    for key in ("Tab", "Enter", "ControlOrMeta+a", "9", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("dialog")).to_have_count(0)
    assert api.study(name)["spec"]["budget"]["trials"] == 9
    for key in ("Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(state).to_have_text("Cancelled")
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete the study").click()
    expect(page).to_have_url(f"{api.url}/")
    api.refused(404, "GET", f"/studies/{name}")


def test_studies_are_searched_filtered_sorted_and_compared(api, tab):
    for name, values in [("pair-b", [3.0, 1.0]), ("pair-a", [2.0]), ("pair-c", [4.0])]:
        add(api, api.create(name=name, space=SPACE), values)
    api.ok("POST", "/studies/pair-c/pause")
    api.create(name="single")
    page, names = tab.sign_in(TOKEN), tab.column("Studies", 1)
    page.get_by_role("searchbox").press_sequentially("pair")
    expect(names).to_have_text(["pair-c", "pair-a", "pair-b"])
    page.get_by_label("State").select_option("running")
    page.get_by_role("button", name="Best value").click()
    expect(names).to_have_text(["pair-b", "pair-a"])
    page.reload()
    expect(names).to_have_text(["pair-b", "pair-a"])
    for name in ("pair-a", "pair-b"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare 2").click()
    lines = traces(tab.chart("value (minimize)"))
    assert {name: line["y"] for name, line in lines.items()} == {
        "pair-a": [2, 2],
        "pair-b": [3, 1, 1],
    }
    assert tab.errors == []
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(re.compile("/sign-in"))
    page.goto("/")
    expect(page).to_have_url(re.compile("/sign-in$"))
    # Requests that were under way as the session ended are rightly refused.
    tab.errors[:] = [error for error in tab.errors if "401" not in error]
