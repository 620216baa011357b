import shutil
from pathlib import Path

import pytest

from tests.harness.workspace import Workspace
from tests.server.console.browser import Tab, chromium
from tests.server.console.team import Team
from tests.server.running import Server


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("console")


@pytest.fixture(scope="module")
def server(folder):
    shutil.copy(Path(__file__).with_name("catalog.py"), folder)
    with Server(
        Workspace(folder), folder / "catalog.py", db=f"sqlite:///{folder}/trueup.db"
    ) as server:
        yield server


@pytest.fixture
def team(server):
    return Team(server)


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
