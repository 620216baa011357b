"""Loading a catalog, and editing it while it has instances."""

import textwrap

import pytest

from tests.harness.workspace import EXAMPLES
from tests.services.shop import Shop
from trueup.allocation import IntPool
from trueup.model.errors import InputError, RefusedError
from trueup.services import Service, allocated
from trueup.services.catalog.catalog import Catalog
from trueup.services.client.migration import migrate
from trueup.services.instances.reader import Query
from trueup.testing import Trial, TrueupError

HEAD = """\
from trueup.allocation import *
from trueup.services import *
p = IntPool("p", 1, 9)
class A(Service): pass
"""
vlans = IntPool("vlans", 100, 109)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class A(Service): pass", "two services are called 'a'"),
        ("p = IntPool('p', 1, 2)", "two pools or allocators are called 'p'"),
        ("IntPool('q', 9, 1)", r"catalog.py:5:1: .*\(9, 1\) is not"),
        ("class B(Service): name: str", "every service has 'name'"),
        ("class B(Service, approve={'craete'}): pass", "approve takes"),
        ("class B(Service): site: str; v: int = allocated(p, scope='sit')", "Did you mean 'site'"),
        ("class B(Service): s: Secret[str]; v: int = allocated(p, scope='s')", "may be shown"),
        ("class B(Service): v: Secret[int] = allocated(p)", "cannot be secret"),
        ("class B(Service): s: str; v: int = allocated(p, within='s')", "`within=` goes with"),
        (
            "class B(Service): v: int = allocated(p); w: int = allocated(p, scope='v')",
            "both with and without a scope",
        ),
        (
            "class P(Part): v: int = allocated(p)\nclass B(Service): ps: list[P]",
            "B.ps.v: the items of 'ps' need a `name`",
        ),
        (
            "class P(Part): s: Secret[str]\nclass B(Service): ps: list[list[P]]",
            "B.ps: it can hold one class of part",
        ),
    ],
)
def test_a_mistake_in_a_catalog_is_found_at_load(tmp_path, text, message):
    (tmp_path / "catalog.py").write_text(HEAD + textwrap.dedent(text))
    with pytest.raises(InputError, match=message):
        Catalog.load(tmp_path / "catalog.py")


class First(Service, name="net"):
    size: int = 1
    vlan: int = allocated(vlans)

    def render(self, stack):
        stack.output("carries", [self.vlan])


class Third(Service, name="net", version=3):
    hosts: int
    tag: int = allocated(vlans)
    spare: int = allocated(vlans)

    @classmethod
    def migrate(cls, attributes, version):
        if version == 1:
            return {"hosts": 256 // attributes["size"], "vlan": attributes["vlan"]}
        return {"hosts": attributes["hosts"], "tag": attributes["vlan"]}


def verdicts(findings):
    return {finding["name"]: finding["verdict"] for finding in findings}


def test_check_foretells_a_migration_and_a_broken_instance_stops_no_other(database):
    shop = Shop(database, First)
    for name, size in {"a": 2, "b": 0, "c": 4}.items():
        shop.done("create", name, {"size": size})
    assert set(verdicts(shop.client.check(Query())).values()) == {"current"}
    shop = shop.reopened(Third)
    findings = list(shop.client.check(Query()))
    assert verdicts(findings) == {"a": "outdated", "b": "broken", "c": "outdated"}
    assert findings[0]["after"] == {"hosts": 128, "tag": 100, "spare": 103}
    assert "from version 1: ZeroDivisionError" in findings[1]["error"]
    assert shop.claimed(vlans) == [100, 101, 102]
    done = migrate(shop.client, Query(), shop.order("migrate", "any"))
    assert verdicts(done) == {"a": "migrated", "b": "broken", "c": "migrated"}
    assert shop.show("a")["active"] == findings[0]["after"]
    assert shop.done("update", "c", {"hosts": 1}) == {"hosts": 1, "tag": 102, "spare": 104}
    shop.done("delete", "b")
    with pytest.raises(RefusedError, match="stored by version 3 of net"):
        shop.reopened(First).submit("update", "a")


def test_a_rollback_deploys_the_stored_stack_and_not_the_edited_class(sqlite):
    class Edited(First, name="net"):
        def render(self, stack):
            stack.output("carries", ["other"])

    shop = Shop(sqlite, First)
    shop.done("create", "a")
    shop = shop.reopened(Edited)
    assert shop.submit("update", "a")["outputs"] == {"carries": ["other"]}
    assert shop.submit("rollback", "a")["outputs"] == {"carries": [100]}


def test_an_attribute_that_becomes_allocated_keeps_its_value(sqlite):
    class ByHand(Service, name="net"):
        vlan: int

    Shop(sqlite, ByHand).done("create", "a", {"vlan": 107})
    shop = Shop(sqlite, First)
    assert shop.done("update", "a")["vlan"] == 107
    assert shop.claimed(vlans) == [107]


def test_an_author_tests_the_example_with_no_cloud():
    with Trial(EXAMPLES / "catalog.py") as trial:
        acme = trial.create("tenant-network", "acme", owner="ops", uplinks=[{"name": "a"}])
        assert acme.resources["subnets.lan"]["cidr"] == "10.64.0.0/24"
        assert acme.resources["networks.uplink-a"]["provider"]["segmentation_id"] == 100
        assert acme.outputs == {"network_id": "${networks.lan.id}"}
        with pytest.raises(TrueupError, match="owner: it is fixed"):
            trial.update("tenant-network", "acme", {"owner": "dev"})
        trial.delete("tenant-network", "acme")
        assert trial.claimed("vlans") == []


def test_a_trial_stands_in_for_external_allocators():
    with Trial(EXAMPLES / "l2.py", external={"peering": ["100.64.0.9/22"]}) as trial:
        trial.create("customer", "acme", contact="noc")
        ends = [{"name": "a", "site": "fra"}]
        circuit = trial.create("circuit", "c", customer="acme", bgp_key="k3y", endpoints=ends)
        assert circuit.resources["fra.ports.a"]["addresses"] == ["100.64.0.9"]
        with pytest.raises(TrueupError, match="no value is free"):
            trial.update("circuit", "c", {"endpoints[name=b].site": "ams"})
