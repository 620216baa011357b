"""What every test shares: the sandbox, a project in it, and the rules for markers and skips."""

import os
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

from tests.harness import namespaces
from tests.harness.postgresql import database_url, postgresql  # noqa: F401 (fixtures)
from tests.harness.proxy import Proxy
from tests.harness.releases import FIRST_RELEASE, install
from tests.harness.tenant import SERVICES, Tenant
from tests.harness.workspace import Workspace
from trueup.sandbox import Sandbox, ensure_up, ovn
from trueup.sandbox.local.layout import BACKENDS

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--zed", choices=BACKENDS, help="test on Debian's Zed, with this back end")


@pytest.fixture(scope="session")
def sandbox(request) -> Sandbox:
    """The one in TRUEUP_SANDBOX_DIR, or the default one. All tests share it, and leave it up."""
    return request.getfixturevalue("zed") if request.config.option.zed else ensure_up()


@pytest.fixture(scope="session")
def zed(request, tmp_path_factory):
    from tests.zed import cloud  # which imports all of openstacksdk

    if obstacle := namespaces.obstacle() or ovn.obstacle():
        pytest.skip(obstacle)
    with cloud.started(tmp_path_factory.mktemp("zed"), request.config.option.zed) as sandbox:
        yield sandbox


@pytest.fixture
def member(sandbox):
    """A project of this test's own, and a user who is a plain member of it."""
    tenant = Tenant(sandbox, "member")
    yield tenant
    tenant.purge()


@pytest.fixture
def admin(sandbox):
    """A project of this test's own, and a user who is an admin."""
    tenant = Tenant(sandbox, "admin")
    yield tenant
    tenant.purge()


@pytest.fixture
def work(request, tmp_path):
    """A folder to run trueup in. Its cloud is the test's `admin` or `member`, if it has one."""
    roles = [role for role in ("admin", "member") if role in request.fixturenames]
    return Workspace(tmp_path, **{role: request.getfixturevalue(role).cloud for role in roles})


@pytest.fixture
def proxy(sandbox, work):
    """Stands between `work` and the sandbox."""
    proxy = Proxy({urlsplit(sandbox.url(name)).port for name, _ in SERVICES.values()})
    work.env["http_proxy"] = proxy.url
    yield proxy
    proxy.close()


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    return install(FIRST_RELEASE, tmp_path_factory.mktemp("first-release"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if {"sandbox", "postgresql"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.server)


def pytest_sessionfinish(session: pytest.Session) -> None:
    # Under xdist, only the controller has every worker's results.
    if hasattr(session.config, "workerinput"):
        return
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter.stats.get("skipped"):
        reporter.write_line("\nIn CI, a skipped test fails the run.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
