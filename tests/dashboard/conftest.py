from contextlib import ExitStack

import pytest

from tests.support.api import served
from tests.support.browser import Tab, chromium
from tests.support.servers import NotInstalled


@pytest.fixture(scope="module")
def browser():
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(chromium())
        except NotInstalled as missing:
            pytest.skip(str(missing))
        yield opened


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A server with no workers, for a module's tests to share."""
    with served(f"sqlite:///{tmp_path_factory.mktemp('database') / 'tenfold.db'}") as client:
        yield client


@pytest.fixture
def open_tab(browser):
    """Opens tabs. One that logs an error or turns to another origin fails the test."""
    tabs = []

    def open_one(url, **options):
        tabs.append(Tab(browser, url, **options))
        return tabs[-1]

    yield open_one
    for tab in tabs:
        tab.context.close()
    assert [tab.errors + tab.foreign_requests for tab in tabs] == [[]] * len(tabs)


@pytest.fixture
def tab(open_tab, api):
    return open_tab(api.url)
