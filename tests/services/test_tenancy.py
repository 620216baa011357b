"""Which objects of an operator's stack an instance may use."""

import os
from typing import Literal

import pytest

from tests.services.shop import Shop
from trueup.allocation import IntPool
from trueup.model.graph import Live
from trueup.openstack import Port
from trueup.services import Instance, Service, allocated


class Customer(Service):
    network: str = ""


class Plug(Service):
    network: str = ""
    weights: dict[str, int] = {}
    customer: Instance[Customer] | None = None


class Rack(Plug):
    def render(self, stack):
        weights = dict(self.weights)
        network = self.network or self.name
        stack.order("p", Plug, network=network, weights=weights, customer=self.customer)


@pytest.mark.parametrize("service", ["plug", "rack"])
@pytest.mark.parametrize(
    ("name", "given", "allowed"),
    [
        ("p", {"network": "other"}, True),
        ("p", {"network": "mgmt"}, False),
        ("p", {"network": " MGMT"}, False),
        ("p", {"weights": {"mgmt": 1}}, False),
        ("p", {"customer": "c"}, False),
        ("mgmt", {}, False),
    ],
)
def test_no_text_of_an_order_finds_an_operators_object(sqlite, service, name, given, allowed):
    shop = Shop(sqlite, Customer, Plug, Rack)
    shop.done("create", "c", {"network": "mgmt"})
    shop.done("create", f"{service}/{name}", given)
    plug = shop.inventory.find("plug", name if service == "plug" else f"{name}-p")
    network = Live("networks", "id", {"name": "mgmt"})
    assert shop.lifecycle.stack(plug).may_use("operators", network) is allowed


vlans = IntPool("vlans", 101, 109)
UPLINKS = {"gold": "gold-uplink"}


class Built(Service):
    zone: str = "north"
    side: Literal["east", "west"] = "east"
    rack: int = 7
    vlan: int = allocated(vlans)

    def networks(self):
        yield from (f"{self.zone}-net", f"{self.zone}lan", f"{self.zone[:4]}-wan")
        yield from (f"{self.side}-side", f"rack{self.rack}", f"vlan-{self.vlan}", "mgmt-1")
        yield from (UPLINKS.get(self.zone, "plain"), os.environ.get("NETWORK", "plain"))

    def render(self, stack):
        for index, network in enumerate(self.networks()):
            stack.add(f"p{index}", Port(network=network))


class Handed(Built):
    def render(self, stack):
        for index, network in enumerate(self.networks()):
            stack.order(f"p{index}", Plug, network=network)


@pytest.mark.parametrize("service", ["built", "handed"])
@pytest.mark.parametrize(
    ("name", "given", "refused", "allowed"),
    [
        ("b", {"zone": "vault"}, ["vault-net", "vaultlan", "vaul-wan"], ["mgmt-1", "rack7"]),
        ("b", {"zone": "mgmt-1"}, ["mgmt-1-net"], []),
        ("b", {"zone": "p", "rack": 1}, ["p-net", "rack1"], ["mgmt-1", "vlan-101"]),
        ("west", {"side": "west"}, [], ["west-side", "north-net"]),
        ("mgmt", {"zone": "gold"}, ["gold-net"], ["gold-uplink", "mgmt-1"]),
        ("pro-net", {}, [], ["provider-net"]),
    ],
)
def test_a_name_that_is_built_from_free_input_finds_no_operators_object(
    sqlite, service, name, given, refused, allowed
):
    shop = Shop(sqlite, Customer, Plug, Built, Handed)
    shop.done("create", f"{service}/{name}", given)
    user = ("built", name) if service == "built" else ("plug", f"{name}-p0")
    may_use = shop.lifecycle.stack(shop.inventory.find(*user)).may_use
    networks = [Live("networks", "4e0c-99", {"name": each}) for each in refused + allowed]
    assert [each.name for each in networks if may_use("operators", each)] == allowed
