import pytest

from trueup.model.address import Address


@pytest.mark.parametrize(
    ("block", "path", "module", "key"),
    [("openstack", "lan", "", "lan"), ("openstack.east", "general/node-1", "general", "node-1")],
)
def test_an_address_knows_what_it_was_made_of(block, path, module, key):
    address = Address(str(Address.of(block, "networks", path)))
    assert (address.block("openstack"), address.kind) == (block, "networks")
    assert (address.module, address.key) == (module, key)
