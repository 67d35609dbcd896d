"""Numbers and labels that differ read differently, and charts draw nothing that is not there."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from tests.support.api import TOKEN
from tests.support.browser import Tab, traces
from tests.support.servers import wait_for

ENCODERS = [f"/models/pretrained/encoder-{size}/weights.bin" for size in ("base", "large")]
FAILURE = 'ZeroDivisionError: division by zero\n\n  File "a.py", line 2, in f\n    1 / 0\n    ~~^~~'
PIXEL_OF_BEST = """chart => {
  const box = chart.querySelector(".scatterlayer .trace .point").getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}"""


@pytest.fixture(scope="module")
def name(api):
    """Trial 0 is the best and has no `warmup`; trial 8 failed."""
    space = {
        "encoder": {"type": "categorical", "choices": ENCODERS},
        "warmup": {"type": "int", "low": 8, "high": 300, "log": True},
        "rate": {"type": "float", "low": 0, "high": 1},
    }
    space["warmup"]["when"] = {"encoder": ENCODERS[1:]}
    params = [
        {"encoder": ENCODERS[n % 2], "rate": n / 10} | ({"warmup": 9 + 30 * n} if n % 2 else {})
        for n in range(9)
    ]
    ends = [{"value": 0.0011 + n * 1e-7} for n in range(8)] + [{"error": FAILURE}]
    name = api.create(space=space)
    trials = [{"params": p} | end for p, end in zip(params, ends, strict=True)]
    api.ok("POST", f"/studies/{name}/trials", {"trials": trials})
    return name


@pytest.fixture(scope="module")
def call(api, browser):
    """Calls a function that one of the dashboard's modules exports."""
    tab = Tab(browser, api.url)
    tab.page.goto("/sign-in")
    script = "async ([file, name, args]) => (await import(`/static/js/${file}`))[name](...args)"
    yield lambda file, name, *args: tab.page.evaluate(script, [file, name, list(args)])
    tab.context.close()


def test_the_table_tells_values_and_choices_apart_and_names_a_failures_cause(api, name, tab):
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    values = [f"0.001100{n}" for n in range(8)]
    expect(tab.column("Trials", 2)).to_have_text([*values, "ZeroDivisionError: division by zero"])
    expect(tab.column("Trials", 3)).to_contain_text(["base", "large"])
    page.get_by_label("State").select_option("failed")
    with page.expect_download() as caught:
        page.get_by_role("link", name="Export CSV").click()
    assert caught.value.suggested_filename == f"{name}-failed.csv"
    rows = caught.value.path().read_text()
    assert "8,failed" in rows and "complete" not in rows

    slices = tab.card("Slices").locator(".chart[data-drawn]")
    expect(slices).to_have_count(3)
    expect(slices.nth(0).locator(".xtick")).to_contain_text(["base", "large"])
    expect(slices.nth(1).locator(".xtick")).to_contain_text(["50", "100"])
    by_warmup, by_rate = traces(slices.nth(1)), traces(slices.nth(2))
    assert by_warmup["Best"]["x"] == [] and by_warmup["Complete"]["customdata"] == [1, 3, 5, 7]
    assert (by_rate["Best"]["customdata"], by_rate["Failed"]["x"]) == ([0], [0.8])

    parallel = tab.chart("Parallel coordinates")
    [unused] = [
        n for n in parallel.evaluate("c => c.layout.annotations") if n["text"] == "not used"
    ]
    best = traces(parallel)["Marked"]
    assert (best["x"][1], best["y"][1]) == (unused["x"], unused["y"]) and unused["y"] < 0


def test_a_double_click_opens_no_trial_and_the_toolbar_covers_no_legend(api, name, open_tab):
    tab = open_tab(api.url, viewport={"width": 375, "height": 700})
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    expect(tab.card("Importances")).to_contain_text("rate")
    history = tab.chart("History")
    toolbar, legend = (history.locator(part).bounding_box() for part in (".modebar", ".legend"))
    assert toolbar["y"] + toolbar["height"] <= legend["y"]

    history.evaluate("chart => chart.on('plotly_doubleclick', () => (window.wentBack = true))")
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.mouse.move(*history.evaluate(PIXEL_OF_BEST))
    page.mouse.dblclick(*history.evaluate(PIXEL_OF_BEST))
    page.clock.run_for(2_000)
    assert page.evaluate("window.wentBack")
    page.clock.resume()
    page.mouse.click(*history.evaluate(PIXEL_OF_BEST))
    page.wait_for_url("**/trials/0")
    assert sum("/trials/" in url for url in tab.requests) == 1


def test_charts_keep_trials_from_before_a_space_was_changed(api, tab):
    unit = {"type": "float", "low": 0, "high": 1}
    name = api.create(space={"x": unit, "kind": {"type": "categorical", "choices": list("abc")}})
    trials = [{"params": {"x": 0.0, "kind": "c"}, "value": 1}]
    api.ok("POST", f"/studies/{name}/trials", {"trials": trials})
    space = {"x": unit | {"low": 0.5}, "kind": {"type": "categorical", "choices": list("ab")}}
    change = {"space": space | {"dropout": unit}, "past_values": {"dropout": 0.25}}
    api.ok("PATCH", f"/studies/{name}", change)
    tab.sign_in(TOKEN, f"/studies/{name}")
    assert traces(tab.chart("Parallel coordinates"))["Marked"]["y"][:3] == [0, 1, 0.25]


def test_a_slice_has_ticks_where_its_trials_fill_little_of_a_log_range(api, tab):
    rate = {"type": "float", "low": 1e-6, "high": 1, "log": True}
    depth = {"type": "int", "low": 1, "high": 900, "log": True}
    name = api.create(space={"rate": rate, "depth": depth})
    trials = [{"params": {"rate": n / 100, "depth": n}, "value": n} for n in (3, 4, 6)]
    api.ok("POST", f"/studies/{name}/trials", {"trials": trials})
    tab.sign_in(TOKEN, f"/studies/{name}")
    slices = tab.card("Slices").locator(".chart[data-drawn]")
    expect(slices.nth(0).locator(".xtick")).to_contain_text(["0.03", "0.05"])
    expect(slices.nth(1).locator(".xtick")).to_have_text(["3", "4", "5", "6"])


def test_the_parameters_that_matter_most_have_columns(api, tab):
    names = [f"p{n}" for n in range(14)]
    name = api.create(space={each: {"type": "float", "low": 0, "high": 1} for each in names})
    trials = api.suggest(name, count=30)["trials"]
    api.report(name, *({"trial": t["number"], "value": t["params"]["p13"]} for t in trials))
    page = tab.sign_in(TOKEN, f"/studies/{name}")
    headings = tab.card("All trials").get_by_role("columnheader")
    wait_for(lambda: "p13" in headings.all_text_contents(), "the last parameter's column")
    expect(headings).to_have_count(6 + 12)
    page.get_by_role("combobox", name="Parameters").select_option("all")
    expect(headings).to_have_count(6 + 14)


@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from(["x" * 20, "a", "b", "😀"]), max_size=6), max_size=8))
def test_labels_that_differ_are_cut_to_texts_that_differ(call, pieces):
    texts = list(dict.fromkeys(map("".join, pieces)))
    cut = call("core/labels.js", "shortenedApart", texts, 16)
    assert len(set(cut)) == len(texts) and all(len(text) <= 18 for text in cut)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (FAILURE, "ZeroDivisionError: division by zero"),
        (
            "epoch 3\nTraceback (most recent call last):\n  File 'a'\n    ^^\nKeyError: 'x'\n",
            "KeyError: 'x'",
        ),
        (
            '  File "a.py", line 1\n    f(\n     ^\nSyntaxError: never closed',
            "SyntaxError: never closed",
        ),
        ("\nout of memory\nwhile loading", "out of memory"),
    ],
)
def test_the_cause_of_an_error_is_found_wherever_it_stands(call, error, cause):
    assert call("core/format.js", "causeOf", error) == cause
