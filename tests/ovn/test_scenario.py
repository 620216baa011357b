"""Neutron's kinds, from their creation to their deletion, on OVN."""

import pytest

from tests.openstack.samples import network
from tests.openstack.samples.running import is_basic, scenario_on
from trueup.openstack.client.services import NETWORK
from trueup.openstack.provider import provider
from trueup.testing.scenario import Suite

KINDS = [
    k
    for k in provider.kinds.values()
    if k.service is NETWORK and is_basic(k) and not k.listing.inline_only
]


@pytest.fixture(params=KINDS, ids=lambda kind: kind.name)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def scenario(sandbox, tmp_path_factory):
    with scenario_on(sandbox, tmp_path_factory, [network]) as scenario:
        yield scenario


@pytest.mark.xdist_group("ovn")
class TestEveryNetworkKind(Suite):
    pass
