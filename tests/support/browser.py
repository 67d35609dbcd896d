"""The Chromium on PATH, driven by Playwright."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.servers import NotInstalled

PATIENCE_MS = 120_000
"""Allows for a heavily loaded machine."""


@contextmanager
def chromium():
    """A headless browser. While it is open, this thread cannot run an event loop of its own."""
    if (program := shutil.which("chromium")) is None:
        raise NotInstalled("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"], timeout=PATIENCE_MS
        )
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    """A page with cookies of its own, which notes its requests and its console's errors."""

    def __init__(self, browser, url, **options):
        self.url = url
        self.errors, self.requests = [], []
        self.context = browser.new_context(base_url=url, **options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))

    @property
    def foreign_requests(self):
        own = urlsplit(self.url)[:2]
        return [url for url in self.requests if urlsplit(url)[:2] != own]

    def sign_in(self, token, then="/"):
        self.page.goto(then)
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()
        return self.page

    def card(self, title):
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.page.locator("article").filter(has=heading)

    def chart(self, title):
        """The first chart in a card, once it is drawn."""
        chart = self.card(title).locator(".chart[data-drawn]").first
        chart.scroll_into_view_if_needed()
        return chart

    def column(self, table, index):
        """The cells of a table's column."""
        region = self.page.locator(f'.scroller[aria-label="{table}"]')
        return region.locator(f"tbody td:nth-child({index + 1})")


def traces(chart):
    """What a chart was told to draw, by the names of its traces."""
    return {trace.get("name"): trace for trace in chart.evaluate("chart => chart.data")}
