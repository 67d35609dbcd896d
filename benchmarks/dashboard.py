"""The first view of a study's page with 50,000 trials, against the same with 500. Goal: 2× at most.

    python -m benchmarks.dashboard [--database URL] [--repeats N]

The time runs from the start of navigation until the best trial, the history chart and the first
page of the trial table are all there, by the page's own clock. A first visit has an empty browser
cache. A later visit has plotly.js cached, which leaves more of the time to the trials.
"""

import argparse
import math
import os
import random
import statistics
import tempfile

from tests.support.api import TOKEN, Api, served
from tests.support.browser import Tab, chromium

SIZES = (500, 50_000)
SPACE = {
    "rate": {"type": "float", "low": 1e-5, "high": 1e-1, "log": True},
    "dropout": {"type": "float", "low": 0, "high": 1},
    "layers": {"type": "int", "low": 1, "high": 8},
    "optimizer": {"type": "categorical", "choices": ["sgd", "adam"]},
}
STOPWATCH = """
window.firstView = new Promise((resolve) => {
  const parts = [".hero .winner", "#search .chart[data-drawn] .point", "#trials tbody tr"];
  new MutationObserver(() => {
    if (parts.every((part) => document.querySelector(part))) resolve(performance.now());
  }).observe(document, {subtree: true, childList: true, attributeFilter: ["data-drawn"]});
});
"""


def make_study(api: Api, size: int) -> str:
    name, rng = api.create(space=SPACE, budget={"trials": size}), random.Random(0)

    def trial() -> dict[str, object]:
        rate, dropout = 10 ** rng.uniform(-5, -1), rng.random()
        params = {"rate": rate, "dropout": dropout, "layers": rng.randint(1, 8)}
        value = (math.log10(rate) + 3) ** 2 + (dropout - 0.3) ** 2
        return {"params": params | {"optimizer": rng.choice(["sgd", "adam"])}, "value": value}

    for _ in range(size // 500):
        api.ok("POST", f"/studies/{name}/trials", {"trials": [trial() for _ in range(500)]})
    return name


def visit(tab: Tab, name: str) -> float:
    """Seconds to the first view."""
    tab.page.goto(f"/studies/{name}")
    seconds = tab.page.evaluate("firstView") / 1000
    tab.page.goto("about:blank")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--database", help="An empty database; by default SQLite.")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    times = {kind: {size: [] for size in SIZES} for kind in ("first visit", "later visit")}
    with tempfile.TemporaryDirectory() as home:
        os.environ["TENFOLD_HOME"] = home
        with served(options.database) as api:
            names = {size: make_study(api, size) for size in SIZES}
        # A new server, which has neither study in memory.
        with served(options.database) as api, chromium() as browser:
            for _ in range(options.repeats):
                for size in SIZES:
                    tab = Tab(browser, api.url)
                    tab.page.add_init_script(STOPWATCH)
                    tab.sign_in(TOKEN, "/workers")
                    for by_size in times.values():
                        by_size[size].append(visit(tab, names[size]))
                    tab.context.close()
                    if tab.errors:
                        raise SystemExit(f"The page logged errors: {tab.errors}")
    for kind, by_size in times.items():
        small, large = (statistics.median(by_size[size]) for size in SIZES)
        print(
            f"{kind}: {small:.2f} s with {SIZES[0]:,} trials, {large:.2f} s with {SIZES[1]:,}: "
            f"{large / small:.2f}× (medians of {options.repeats})"
        )


if __name__ == "__main__":
    main()
