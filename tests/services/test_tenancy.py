"""Which objects of an operator's stack an instance may use."""

import pytest

from tests.services.shop import Shop
from trueup.model.graph import Live
from trueup.services import Instance, Service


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
