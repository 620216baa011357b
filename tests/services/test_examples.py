"""The command line and the examples, on the sandbox."""

import itertools
import threading
from contextlib import contextmanager

import pytest

from tests.harness.postgresql import query
from tests.harness.proxy import Reply

# The examples' pools have fixed VLANs, which one cloud can give out only once.
pytestmark = pytest.mark.xdist_group("example-vlans")
ACME = ("tenant-network", "acme")
ENDPOINTS = "endpoints=[{name: a, site: ams, vlan: 177}, {name: z, site: fra}]"


def service(work, *arguments, status=0):
    return work.run("service", *arguments, "--catalog", work.file, "--json", status=status).json


def pool(work, name):
    return work.run("pool", "show", name, "--catalog", work.file, "--json").json


def test_a_tenant_network_lives_and_leaves_nothing(admin, work):
    work.example("catalog.py")
    preview = service(work, "create", *ACME, "--set", "owner=ops", "--preview")
    assert (len(preview["changes"]), preview["notes"], admin.census()) == (3, [], {})
    found = service(work, "create", *ACME, "--set", "owner=ops")
    assert found["active"] == preview["attributes"]
    assert found["outputs"] == {"network_id": admin.one("networks", "acme")["id"]}
    assert admin.one("subnets", "acme")["cidr"] == "10.64.0.0/24"

    service(work, "update", *ACME, "--set", "uplinks[name=a]={}")
    assert admin.one("networks", "acme-a")["provider:segmentation_id"] == 100

    # Neutron makes the second uplink, and refuses the MTU.
    edits = ("--set", "uplinks[name=b]={}", "--set", "mtu=60000")
    found = service(work, "update", *ACME, *edits, status=1)
    assert (found["phase"], found["active"]["mtu"]) == ("active", 1400) and "MTU" in found["error"]
    assert admin.names("networks") == ["acme", "acme-a"]
    (claim,) = pool(work, "vlans")["claims"]
    assert (claim["value"], claim["instance"], claim["path"]) == (
        100,
        "acme",
        "uplinks[name=a].vlan",
    )

    assert "--yes" in work.run("service", "delete", *ACME, status=1).err
    assert service(work, "delete", *ACME, "--yes")["phase"] == "deleted"
    assert admin.census() == {}
    assert [each["used"] for each in work.run("pool", "list", "--json").json] == [0, 0]


@contextmanager
def order_circuit(work, admin):
    """Deploys l2.py, and deletes it again at the end."""
    work.write("clouds.yaml", {"clouds": {"ams": admin.cloud, "fra": admin.cloud}})
    service(work, "create", "customer", "acme", "--set", "contact=noc")
    edits = ("--set", "customer=acme", "--set", "bgp_key=hunter22", "--set", ENDPOINTS)
    preview = service(work, "create", "circuit", "c", *edits, "--preview")
    subnet = next(each for each in preview["changes"] if each["address"] == "ams.subnets.a")
    assert {"path": "cidr", "before": None, "after": "(not yet known)"} in subnet["fields"]
    assert service(work, "create", "circuit", "c", *edits)["phase"] == "pending"
    assert service(work, "approve", "circuit", "c")["phase"] == "active"
    assert sorted(n["provider:segmentation_id"] for n in admin.list("networks")) == [177, 2000]
    assert admin.one("ports", "default-c-z")["fixed_ips"][0]["ip_address"] == "100.64.0.2"
    yield
    service(work, "delete", "circuit", "c", "--yes")
    service(work, "approve", "circuit", "c")
    assert admin.census() == {}


def test_the_circuit_deploys_to_two_clouds_from_postgresql(admin, work, postgresql):
    """With a table in the place of NetBox, which `make test-netbox` has."""
    url = work.env["TRUEUP_DB"] = postgresql.new_database()
    query(url, "CREATE TABLE ips (value inet, owner text)")
    query(url, "INSERT INTO ips VALUES ('100.64.0.1/22'), ('100.64.0.2/22')")
    work.example("l2.py")
    lines = (work.folder / "l2.py").read_text().splitlines()
    table = f"from trueup.allocation.sql import SqlTable; peering = SqlTable('p', '{url}', 'ips')"
    work.write("l2.py", "\n".join(table if "from_env" in line else line for line in lines))
    with order_circuit(work, admin):
        assert "hunter22" not in str(query(url, "SELECT * FROM revisions, instance_events"))
    assert query(url, "SELECT count(owner) FROM ips") == [(0,)]


LAN = """
    from trueup.allocation import PrefixPool
    from trueup.openstack import Network, Subnet, Volume
    from trueup.services import Service, allocated

    prefixes = PrefixPool("prefixes", "10.7.0.0/16", length=24)

    class Lan(Service):
        cidr: str = allocated(prefixes)
        disk: bool = False
        keep: bool = False

        def render(self, stack):
            network = stack.add("lan", Network(name=self.name), keep=self.keep)
            subnet = Subnet(name=self.name, network=network, cidr=self.cidr)
            stack.add("lan", subnet, keep=self.keep)
            if self.disk:
                stack.add("data", Volume(name=self.name, size=1))
"""


@pytest.fixture
def lan(member, work):
    work.file = work.write("catalog.py", LAN).name
    work.env["TRUEUP_SETTLE"] = "1s"


def test_adoption_takes_live_objects_and_kept_ones_keep_their_values(lan, member, work):
    network = member.create("networks", name="old")
    subnet = member.create(
        "subnets", name="old", network_id=network["id"], cidr="10.7.0.0/24", ip_version=4
    )
    work.run("pool", "reserve", "prefixes", "10.7.0.0/24")
    edits = ("--set", "cidr=10.7.0.0/24", "--set", "keep=true")
    service(work, "create", "lan", "old", *edits, "--adopt")
    assert service(work, "show", "lan", "old")["resources"]["subnets.lan"]["id"] == subnet["id"]
    assert "[trueup/" in member.one("subnets", "old")["description"]
    service(work, "delete", "lan", "old", "--yes")
    assert member.one("subnets", "old")["description"] == ""
    (claim,) = pool(work, "prefixes")["claims"]
    assert (claim["value"], claim["state"]) == ("10.7.0.0/24", "reserved")


def test_a_volume_goes_only_with_consent(lan, member, work):
    service(work, "create", "lan", "l")
    service(work, "update", "lan", "l", "--set", "disk=true")
    for command in (("rollback",), ("delete", "--yes")):
        found = service(work, *command, "lan", "l", status=1)
        assert found["phase"] == "active" and "volumes.data" in found["error"]
    assert member.names("volumes") == ["l"]
    service(work, "rollback", "lan", "l", "--allow-loss-of", "volumes.data")
    assert member.names("volumes") == []


@pytest.mark.parametrize("finish", ["retry", "delete"])
def test_a_killed_command_is_finished_by_the_next(lan, member, work, proxy, finish):
    landed, killed, writes = threading.Event(), threading.Event(), itertools.count()

    def hold_the_first_answer(request):
        if request.writes and next(writes) == 0:
            request.forward()
            landed.set()
            killed.wait(120)
            return Reply(503)
        return None

    proxy.rule = hold_the_first_answer
    with work.spawn("service", "create", "lan", "l") as process:
        assert landed.wait(120)
        process.kill()
    killed.set()
    assert service(work, "show", "lan", "l")["phase"] == "deploying"
    service(work, finish, "lan", "l", "--yes")
    expected = ["l"] if finish == "retry" else []
    assert member.names("networks") == member.names("subnets") == expected
    assert pool(work, "prefixes")["used"] == len(expected)
