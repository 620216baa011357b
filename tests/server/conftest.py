import pytest

from tests.harness.workspace import Workspace
from tests.server.running import CATALOG, Server


@pytest.fixture(scope="package")
def cloudless(tmp_path_factory):
    """One server on SQLite, with no cloud. Its tests share the xdist group `cloudless`."""
    work = Workspace(tmp_path_factory.mktemp("cloudless"))
    with Server(work, CATALOG, "--sweep", "12h", db=f"sqlite:///{work.folder}/db") as server:
        yield server


@pytest.fixture
def team(request):
    """A name for this test's own team."""
    return request.node.name[5:60].partition("[")[0]
