"""Takes samples through the scenario, on whichever cloud a test has."""

from contextlib import contextmanager

from tests.harness.tenant import Tenant
from tests.harness.workspace import Workspace
from tests.openstack.samples import compute, identity, network, storage
from tests.openstack.samples.ground import Ground
from trueup.testing.scenario import Scenario

EVERY_MODULE = (network, identity, compute, storage)
_TESTED_APART = ("port_forwardings", "volume_attachments")


def is_basic(kind):
    """The others are in tests/extras."""
    return not (kind.listing.service or kind.name in _TESTED_APART)


@contextmanager
def scenario_on(sandbox, tmp_path_factory, modules=EVERY_MODULE, run=Scenario):
    """In a project of its own, which must be empty at the end."""
    tenant = Tenant(sandbox, "admin")
    below, work = (Workspace(tmp_path_factory.mktemp("stack"), own=tenant.cloud) for _ in range(2))
    try:
        ground = Ground(tenant, below)
        samples = {}
        for module in modules:
            samples |= module.samples(ground)
        yield run(work, "openstack", samples)
        below.destroy()
        assert tenant.census() == {}
    finally:
        tenant.purge()
