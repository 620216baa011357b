"""Against a real NetBox: `make test-netbox`."""

import secrets
from ipaddress import IPv4Address, IPv4Network, IPv6Interface

import pytest

from tests.allocation import processes
from tests.allocation.netbox import running
from tests.services.shop import Shop
from tests.services.test_examples import order_circuit
from trueup.allocation.netbox import NetBox
from trueup.services import Service, allocated

pytestmark = [pytest.mark.campaign, pytest.mark.server]


@pytest.fixture(scope="module")
def server():
    with running() as api:
        yield api


@pytest.fixture
def api(server):
    for path in ("ip-addresses", "prefixes", "vlans", "vlan-groups", "vrfs"):
        for each in server.list(path):
            server.call("DELETE", f"{path}/{each['id']}")
    return server


@pytest.fixture
def shop(api, sqlite):
    vrf = api.call("POST", "vrfs", {"name": "blue"})["id"]
    api.call("POST", "prefixes", [{"prefix": "10.0.0.0/23"}, {"prefix": "fd00::/64", "vrf": vrf}])
    api.call("POST", "vlan-groups", {"name": "A", "slug": "a", "vid_ranges": [[10, 12]]})
    netbox = NetBox(api.url, api.token, timeout=120)
    prefixes = netbox.prefixes("prefixes", prefix="10.0.0.0/23", length=24)
    vlans = netbox.vlans("vlans", group={"ams": "a"})
    loopbacks = netbox.addresses("six", IPv6Interface, prefix="fd00::/64", vrf="blue")

    class Lan(Service):
        site: str = "ams"
        vlan: int = allocated(vlans, scope="site", requestable=True)
        cidr: IPv4Network = allocated(prefixes, requestable=True)
        gateway: IPv4Address = allocated(netbox.addresses("hosts", IPv4Address), within="cidr")
        loopback: IPv6Interface = allocated(loopbacks, requestable=True)

    shop = Shop(sqlite, Lan)
    with shop.lifecycle:
        yield shop


def marked(api):
    fields = {"vlans": "vid", "prefixes": "prefix", "ip-addresses": "address"}
    return {each[f] for path, f in fields.items() for each in api.list(path) if each["description"]}


def test_vlans_prefixes_and_addresses_are_taken_and_given_back(shop, api):
    shop.done("create", "a")
    assert marked(api) == {10, "10.0.0.0/24", "10.0.0.1/24", "fd00::1/64"}
    assert shop.done("create", "b", {"vlan": 12, "loopback": "fd00::9/64"}) == {
        "site": "ams",
        "vlan": 12,
        "cidr": "10.0.1.0/24",
        "gateway": "10.0.1.1",
        "loopback": "fd00::9/64",
    }
    assert "10.0.0.0/23 is exhausted: its size is 2" in shop.submit("create", "c")["error"]
    assert "a is exhausted: its size is 3" in shop.submit("create", "d")["error"]
    for name in "abcd":
        shop.done("delete", name)
    assert marked(api) == set()
    assert len(api.list("prefixes")) == 2


def test_what_others_recorded_is_taken_only_by_adoption(shop, api):
    api.call("POST", "prefixes", {"prefix": "10.0.1.0/24", "description": "by hand"})
    assert "is not free" in shop.submit("create", "a", {"cidr": "10.0.1.0/24"})["error"]
    shop.done("delete", "a")
    assert marked(api) == {"10.0.1.0/24"}
    shop.done("create", "a", {"cidr": "10.0.1.0/24"}, adopt=True)
    (adopted,) = api.list("prefixes", prefix="10.0.1.0/24")
    assert adopted["description"].startswith("trueup:") and adopted["comments"] == "by hand"


def test_audit_sees_changes_made_in_netbox(shop, api):
    shop.done("create", "a")
    assert shop.client.audit(None) == {"findings": [], "problems": []}
    api.call("DELETE", f"vlans/{api.list('vlans')[0]['id']}")
    api.call("POST", "ip-addresses", {"address": "10.0.0.7/24", "description": "trueup:hosts:x"})
    found = {(each["finding"], each["value"]) for each in shop.client.audit(None)["findings"]}
    assert found == {("missing", 10), ("unclaimed", "10.0.0.7")}


def test_a_wrong_token_is_reported_but_not_shown(api, sqlite):
    token = f"nbt_{secrets.token_hex(6)}.{secrets.token_hex(20)}"

    class Host(Service):
        address: str = allocated(NetBox(api.url, token).addresses("hosts", prefix="10.0.0.0/24"))

    error = Shop(sqlite, Host).submit("create", "h")["error"]
    assert "NetBox answered 403" in error and token not in error


def test_sigkill_at_every_step_neither_loses_nor_doubles_an_address(api, sqlite):
    api.call("POST", "prefixes", {"prefix": "10.9.0.0/29"})
    inventory = (processes.netbox_addresses, api.url, api.token, "10.9.0.0/29")

    def taken():
        return [each["address"] for each in api.list("ip-addresses")]

    assert processes.kill_at_every_step(str(sqlite.url), inventory, taken) >= 24


def test_the_circuit_example_deploys_with_addresses_from_netbox(api, admin, work):
    api.call("POST", "prefixes", {"prefix": "100.64.0.0/22"})
    work.example("l2.py")
    work.env |= {"NETBOX_URL": api.url, "NETBOX_TOKEN": api.token}
    with order_circuit(work, admin):
        assert marked(api) == {"100.64.0.1/22", "100.64.0.2/22"}
    assert marked(api) == set()
