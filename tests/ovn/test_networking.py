"""What stacks come to in OVN's own databases and logical flows."""

import pytest
import yaml

from tests.harness.tenant import until
from tests.harness.workspace import Workspace
from tests.openstack.scenes import NET, SERVER
from tests.ovn.databases import gateway_port, host_of, rows, trace

pytestmark = pytest.mark.xdist_group("ovn")

OFFICE, STRANGER = "198.51.100.7", "192.0.2.7"
PACKETS = {
    "22": "tcp.dst==22",
    "80": "tcp.dst==80",
    "443": "tcp.dst==443",
    "udp 443": "udp.dst==443",
    "ping": "icmp4.type==8",
}


def reaching_web_a(sandbox, api):
    """The packets that get through, by their sender. Outsiders aim at the floating IP."""
    a, b = (api.one("ports", f"web-{key}-eth0") for key in "ab")
    (public,) = api.list("floating_ips", port_id=a["id"])
    (uplink,) = rows(sandbox, "nb", "Logical_Switch_Port", "type=localnet")
    gateway = gateway_port(api, "web")
    until(lambda: host_of(sandbox, f"cr-lrp-{gateway['id']}"), "the gateway to be claimed")
    from_outside = (
        f'inport=="{uplink["name"]}" && eth.src==02:00:00:00:00:01 && '
        f"eth.dst=={gateway['mac_address']} && ip4.dst=={public['floating_ip_address']}"
    )
    senders = {
        "office": f"{from_outside} && ip4.src=={OFFICE}",
        "stranger": f"{from_outside} && ip4.src=={STRANGER}",
        "web-b": f'inport=="{b["id"]}" && eth.src=={b["mac_address"]} && '
        f"eth.dst=={a['mac_address']} && ip4.src=={b['fixed_ips'][0]['ip_address']} && "
        f"ip4.dst=={a['fixed_ips'][0]['ip_address']}",
    }

    def arrives(sender, packet):
        return f'output("{a["id"]}")' in trace(sandbox, f"{sender} && ip.ttl==64 && {packet}")

    return {
        who: {name for name, packet in PACKETS.items() if arrives(sender, packet)}
        for who, sender in senders.items()
    }


def test_the_rules_of_web_allow_what_they_say_and_drop_the_rest(sandbox, member, work):
    work.example("web.yaml")
    work.apply()
    assert work.plan() == {}
    assert reaching_web_a(sandbox, member) == {
        "office": {"22", "443"},
        "stranger": {"443"},
        "web-b": {"443", "ping"},
    }

    stack = yaml.safe_load((work.folder / work.file).read_text())
    stack["openstack"]["security_groups"]["web"]["ingress"][0]["port"] = 80
    work.write(work.file, stack)
    assert work.apply() == {"security_groups.web": "update"}
    assert reaching_web_a(sandbox, member) == {
        "office": {"22", "80"},
        "stranger": {"80"},
        "web-b": {"80", "ping"},
    }

    network, router = member.one("networks", "web"), member.one("routers", "web")
    work.destroy()
    assert member.census() == {}
    assert not rows(sandbox, "nb", "Logical_Switch", f"name=neutron-{network['id']}")
    assert not rows(sandbox, "nb", "Logical_Router", f"name=neutron-{router['id']}")


def test_a_routers_routes_reach_ovn_and_leave_it(sandbox, member, work):
    def apply(*hosts):
        routes = [{"destination": f"192.0.2.{n}/32", "nexthop": f"10.0.0.{n}"} for n in hosts]
        work.stack(**NET, routers={"r": {"subnets": ["net"], "routes": routes}})
        work.apply()
        assert work.plan() == {}
        held = rows(sandbox, "nb", "Logical_Router_Static_Route")
        return {row["ip_prefix"]: row["nexthop"] for row in held if "192.0.2." in row["ip_prefix"]}

    assert apply(7, 8) == {"192.0.2.7/32": "10.0.0.7", "192.0.2.8/32": "10.0.0.8"}
    assert apply(8, 9) == {"192.0.2.8/32": "10.0.0.8", "192.0.2.9/32": "10.0.0.9"}
    assert apply() == {}


@pytest.mark.parametrize("role", ["admin", "member"])
def test_a_router_may_turn_off_what_ovn_has_no_switch_for(sandbox, request, role, tmp_path):
    api = request.getfixturevalue(role)
    work = Workspace(tmp_path, own=api.cloud)
    work.stack(routers={"r": {"external_network": "public", "ha": False, "distributed": False}})
    assert work.apply() == {"routers.r": "create"}
    assert api.one("routers", "r")["external_gateway_info"]
    assert work.plan() == {}


def test_ha_false_does_not_replace_a_router_that_exists(admin, work):
    work.stack(routers={"r": {}})
    work.apply()
    before = admin.one("routers", "r")["id"]
    work.stack(routers={"r": {"ha": False}})
    assert work.apply() == {}
    assert admin.one("routers", "r")["id"] == before


def test_a_distributed_router_is_refused_before_anything_is_made(admin, work):
    work.stack(**NET, routers={"r": {"distributed": True}})
    assert "lacks the extension 'dvr'" in work.run("apply", work.file, "--yes", status=1).err
    assert admin.census() == {}


def test_a_member_puts_a_trunk_on_a_servers_port_and_takes_it_off(sandbox, member, work):
    ports = {key: {"network": "net"} for key in ("nic", "sub")}
    plain = NET | {"ports": ports, "servers": {"vm": SERVER | {"ports": ["nic"]}}}
    work.stack(**plain)
    work.apply()
    work.stack(**plain, trunks={"t": {"port": "nic", "subports": [{"port": "sub", "vlan": 7}]}})
    assert work.apply() == {"trunks.t": "create"}
    nic, sub = (member.one("ports", key)["id"] for key in ports)
    until(lambda: host_of(sandbox, sub) == host_of(sandbox, nic), "the subport to be claimed")
    assert host_of(sandbox, sub) in ("cmp01", "cmp02")
    assert work.plan() == {}

    work.stack(**plain)
    assert work.apply() == {"trunks.t": "delete"}
    assert work.plan() == {}
    work.destroy()
    assert member.census() == {}
