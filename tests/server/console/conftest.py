import pytest

from tests.server.console.browser import Tab, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, server):
    """Opens a tab for a user. Any error in its console fails the test."""
    tabs = []

    def visit(route, token=None):
        tabs.append(tab := Tab(browser, server.url))
        tab.go(route)
        if token:
            tab.sign_in(token)
        return tab

    yield visit
    errors = [error for tab in tabs for error in tab.errors]
    for tab in tabs:
        tab.context.close()
    assert not errors
