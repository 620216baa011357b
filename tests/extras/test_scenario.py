"""The kinds that the basic scenario leaves out, from their creation to their deletion."""

from pathlib import Path

import pytest

from tests.extras.samples import balancing, reaching, storing
from tests.harness.answers import RecordedScenario, check_kind, replayed
from tests.harness.extras import tenant_with_extras
from tests.harness.workspace import Workspace
from tests.openstack.samples.running import is_basic
from trueup.openstack.provider import provider
from trueup.testing.scenario import Suite, registered

ANSWERS = Path(__file__).with_name("answers.jsonl")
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

kind, stages = registered(provider, lambda kind: not is_basic(kind)), replayed(ANSWERS)


@pytest.fixture(scope="module")
def scenario(sandbox, tmp_path_factory):
    """The samples refer to the objects of another stack."""
    with tenant_with_extras(sandbox, "admin") as api:
        below, work = (Workspace(tmp_path_factory.mktemp("stack"), own=api.cloud) for _ in range(2))
        kinds = {}
        for some in (
            GROUND,
            balancing.below(below),
            storing.below(below),
            reaching.below(api.name),
        ):
            kinds |= {name: kinds.get(name, {}) | entries for name, entries in some.items()}
        below.stack("ground", **kinds)
        below.apply()
        shown = below.show()["resources"]

        def id(address):
            return shown[address]["id"]

        samples = (
            balancing.samples(api, id)
            | storing.samples(api, id, below.folder)
            | reaching.samples(api, id)
        )
        yield RecordedScenario(ANSWERS, work, "openstack", samples)
        below.destroy()
        assert api.census() == {}


@pytest.mark.xdist_group("extras-scenario")
class TestEveryKind(Suite):
    pass


def test_it_is_planned_as_it_was_against_the_cloud(stages, kind):
    check_kind(stages, kind)
