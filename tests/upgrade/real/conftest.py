from contextlib import ExitStack

import pytest

from tests.harness import namespaces
from tests.upgrade.real import root
from tests.upgrade.real.hosts import DebianBed
from trueup.sandbox.hosts import machine


@pytest.fixture
def bed(tmp_path):
    if obstacle := machine.obstacle("systemd") or namespaces.obstacle():
        pytest.skip(obstacle)
    if not {"bookworm", "bookworm-security"} <= root.mirrors().keys():
        pytest.skip("it needs bookworm and bookworm-security among apt's sources")
    with ExitStack() as running:
        yield DebianBed(running, tmp_path / "bed")


@pytest.fixture
def operator(operator, bed):
    operator.env |= {"OS_CLIENT_CONFIG_FILE": str(bed.dir / "clouds.yaml"), "OS_CLOUD": "lab"}
    return operator
