"""Every registered kind, from its creation to its deletion."""

from pathlib import Path

import pytest

from tests.harness.answers import RecordedScenario
from tests.harness.tenant import Tenant
from tests.harness.workspace import Workspace
from tests.openstack.samples import compute, identity, network, storage
from tests.openstack.samples.ground import Ground
from trueup.openstack.provider import provider
from trueup.testing.scenario import Suite, registered

kind = registered(provider)


@pytest.fixture(scope="module")
def scenario(sandbox, tmp_path_factory):
    tenant = Tenant(sandbox, "admin")
    below, work = (Workspace(tmp_path_factory.mktemp("stack"), own=tenant.cloud) for _ in range(2))
    try:
        ground = Ground(tenant, below)
        samples = {}
        for module in (network, identity, compute, storage):
            samples |= module.samples(ground)
        yield RecordedScenario(
            Path(__file__).with_name("answers.jsonl"), work, "openstack", samples
        )
        below.destroy()
        assert tenant.census() == {}
    finally:
        tenant.purge()


@pytest.mark.xdist_group("openstack-scenario")
class TestEveryKind(Suite):
    pass
