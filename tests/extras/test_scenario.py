"""The kinds that the basic scenario leaves out, from their creation to their deletion."""

from functools import cache
from pathlib import Path

import pytest

from tests.extras.samples import balancing, reaching, sharing, storing
from tests.harness.answers import RecordedScenario, check_kind, replay
from tests.harness.extras import tenant_with_extras
from tests.harness.workspace import Workspace
from tests.openstack.samples.running import is_basic
from trueup.openstack.provider import provider
from trueup.testing.scenario import Suite, registered

GROUND = {
    "networks": {"a": {}, "b": {}},
    "subnets": {key: {"network": key, "cidr": f"10.0.{n}.0/24"} for n, key in enumerate("ab", 1)},
    "routers": {"a": {"external_network": "public", "subnets": ["b"]}},
    "ports": {
        "vip": {"subnet": "b", "addresses": ["10.0.2.10"]},
        "a": {"subnet": "b", "addresses": ["10.0.2.11"]},
        "b": {"subnet": "b", "addresses": ["10.0.2.12", "10.0.2.13"]},
    },
    "servers": {key: {"image": "cirros", "flavor": "m1.tiny", "ports": [key]} for key in "ab"},
}

GROUPS = {"load-balancer": "balancing", "shared-file-system": "sharing"}


def group_of(kind):
    return None if is_basic(kind) else GROUPS.get(kind.listing.service, "others")


def answers(group):
    return Path(__file__).with_name(f"answers-{group}.jsonl")


@pytest.fixture(scope="class")
def scenario(request, sandbox, tmp_path_factory):
    """The samples refer to the objects of another stack: the ground, and what they need."""
    with tenant_with_extras(sandbox, "admin") as api:
        below, work = (Workspace(tmp_path_factory.mktemp("stack"), own=api.cloud) for _ in range(2))
        kinds, samples = dict(GROUND), {}
        for module in request.cls.modules:
            kinds |= module.below(api, below)
        below.stack("ground", **kinds)
        below.apply()
        shown = below.show()["resources"]
        for module in request.cls.modules:
            samples |= module.samples(api, lambda address: shown[address]["id"], below.folder)
        yield RecordedScenario(answers(request.cls.group), work, "openstack", samples)
        below.destroy()
        assert api.census() == {}


def for_kinds_of(group):
    kinds = [
        k for k in provider.kinds.values() if group_of(k) == group and not k.listing.inline_only
    ]
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.name)


@pytest.mark.campaign
@for_kinds_of("balancing")
class TestOctavia(Suite):
    group, modules = "balancing", [balancing]


@pytest.mark.campaign
@for_kinds_of("sharing")
class TestManila(Suite):
    group, modules = "sharing", [sharing]


@pytest.mark.campaign
@for_kinds_of("others")
class TestTheOthers(Suite):
    group, modules = "others", [storing, reaching]


kind = registered(provider, group_of)


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    return cache(lambda group: replay(answers(group), tmp_path_factory.mktemp("stack")))


def test_it_is_planned_as_it_was_against_the_cloud(stages, kind):
    check_kind(stages(group_of(kind)), kind)
