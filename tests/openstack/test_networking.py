"""Day-two changes to ports, trunks, groups and routers."""

import json
import threading

from tests.harness.proxy import Reply

SERVER = {"image": "cirros", "flavor": "m1.tiny"}
NET = {
    "networks": {"net": {}},
    "subnets": {"net": {"network": "net", "cidr": "10.0.0.0/24"}},
}


def addresses(port):
    return {ip["ip_address"] for ip in port["fixed_ips"]}


def test_addresses_come_and_go_in_place_and_slaac_stays(member, work):
    def stack(*wanted, mac="FA-16-3E-00-00-0A"):
        subnets = {
            "v4": {"network": "net", "cidr": "10.0.0.0/24"},
            "v6": {"network": "net", "cidr": "2001:0DB8:1:0::/64"},
            "auto": {"network": "net", "cidr": "2001:db8:2::/64", "ipv6_mode": "slaac"},
        }
        ports = {
            "dual": {"network": "net", "addresses": [*wanted], "mac_address": mac},
            "six": {"subnet": "v6", "description": "next to ${ports.dual.addresses.0}"},
        }
        servers = {"vm": SERVER | {"ports": ["dual", "six"]}}
        work.stack(networks={"net": {}}, subnets=subnets, ports=ports, servers=servers)

    stack("10.0.0.5")
    work.apply()
    before, slaac = member.one("ports", "dual"), "2001:db8:2:0:f816:3eff:fe00:a"
    assert addresses(before) == {"10.0.0.5", slaac}
    assert all(":" in address for address in addresses(member.one("ports", "six")))

    stack("10.0.0.5", "2001:DB8:1:0:0:0:0:0005")
    assert work.apply()["ports.dual"] == "update"
    stack("2001:db8:1::5", mac="fa16.3e00.000a")
    assert work.apply() == {"ports.dual": "update", "ports.six": "update"}
    after = member.one("ports", "dual")
    assert addresses(after) == {"2001:db8:1::5", slaac}
    assert (after["id"], after["device_id"]) == (before["id"], before["device_id"])
    assert member.one("ports", "six")["description"].startswith("next to 2001:db8:1::5 ")
    assert work.show("ports.dual")["resources"]["ports.dual"]["addresses"][0] == "2001:db8:1::5"
    assert work.plan() == {}


def test_groups_are_unmanaged_if_omitted_and_leave_their_ports_before_they_go(member, work):
    def stack(groups, **port):
        ports = {"p": {"network": "net", **port}}
        work.stack(networks={"net": {}}, security_groups={g: {} for g in groups}, ports=ports)

    def state():
        port = member.one("ports", "p")
        pairs = [pair["ip_address"] for pair in port["allowed_address_pairs"]]
        return port["port_security_enabled"], len(port["security_groups"]), pairs

    secured = {"security_groups": ["a"], "allowed_address_pairs": ["10.9.0.1"]}
    stack("a", **secured)
    work.apply()
    stack("a")
    assert work.plan() == {}
    stack("a", port_security=False)
    assert work.apply() == {"ports.p": "update"}
    assert state() == (False, 0, [])
    stack("a", port_security=True, **secured)
    assert work.apply() == {"ports.p": "update"}
    assert state() == (True, 1, ["10.9.0.1"])
    stack("", security_groups=[])
    assert work.apply() == {"ports.p": "update", "security_groups.a": "delete"}
    assert state()[1] == 0 and member.names("security_groups") == []


def test_a_trunk_is_made_before_its_server_and_not_changed_under_it(member, work, proxy):
    def stack(*trunked):
        ports = {name: {"network": "net"} for name in ("a", "b")}
        trunks = {name: {"port": name} for name in trunked}
        work.stack(**NET, ports=ports, trunks=trunks, servers={"vm": SERVER | {"ports": [*ports]}})

    busy = json.dumps({"NeutronError": {"type": "PortNotReady", "message": "not ready"}})
    proxy.once("POST", "/trunks", lambda request: Reply(409, busy.encode()))
    stack("a")
    work.apply()
    order = [request.path.rpartition("/")[2] for request in proxy.writes]
    assert order[-4:] == ["ports", "trunks", "trunks", "servers"]

    stack("b")
    message = work.refused(command="plan")
    assert "cannot add a trunk to the port 'b' while a server has it" in message
    assert "cannot remove a trunk from the port 'a'" in message

    proxy.requests.clear()
    work.destroy()
    order = [request.path.split("/")[2] for request in proxy.writes]
    assert order[0] == "servers" and order.index("trunks") < len(order) - 3
    assert member.census() == {}


def test_a_replaced_subnet_is_taken_off_its_router_and_ports_and_put_back(member, work):
    def stack(cidr):
        work.stack(
            networks={"net": {}},
            subnets={"net": {"network": "net", "cidr": cidr}},
            routers={"r": {"external_network": "public", "subnets": ["net"]}},
            servers={"vm": SERVER | {"networks": ["net"], "floating_ip": "public"}},
        )

    stack("10.0.0.0/24")
    work.apply()
    server, (public,) = member.one("servers", "vm"), member.list("floating_ips")
    stack("10.1.0.0/24")
    changes = work.changes()
    assert changes["subnets.net"]["action"] == "replace" and changes["ports.vm-eth0"]["downtime"]
    assert not any(change["data_loss"] for change in changes.values())
    work.apply()
    (after,) = member.list("floating_ips")
    assert after["id"] == public["id"] and after["fixed_ip_address"].startswith("10.1.0.")
    assert member.one("ports", "vm-eth0")["device_id"] == server["id"]
    assert work.plan() == {}


def test_writes_to_one_router_go_one_at_a_time_and_ports_can_be_its_interfaces(member, work, proxy):
    turn, overlaps = threading.Lock(), []

    def watch(request):
        if not (request.writes and "/routers/" in request.path):
            return None
        overlaps.append(turn.locked())
        with turn:
            return request.forward()

    def stack(**router):
        subnets = {f"s{n}": {"network": "net", "cidr": f"10.0.{n}.0/24"} for n in range(4)}
        work.stack(
            networks={"net": {}},
            subnets=subnets,
            ports={f"p{n}": {"subnet": f"s{n}"} for n in (2, 3)},
            routers={"r": {"subnets": ["s0", "s1"], **router}, "theirs": {}},
            router_interfaces={"extra": {"router": "theirs", "port": "p3"}},
        )

    proxy.rule = lambda request: "p3" not in str(request.body) and watch(request)
    stack(ports=["p2"])
    work.apply("--target", "routers.r")
    assert overlaps == [False] * 3
    work.apply()
    assert member.one("ports", "p2")["device_id"] == member.one("routers", "r")["id"]
    assert member.one("ports", "p3")["device_id"] == member.one("routers", "theirs")["id"]
    stack(ports=[])
    work.apply()
    assert member.one("ports", "p2")["device_id"] == ""
    assert work.plan() == {}
    work.destroy()
    assert member.census() == {}


def test_groups_that_name_each_other_form_no_cycle(member, work):
    groups = {a: {"ingress": [{"remote_group": b}]} for a, b in ("ab", "ba")}
    work.stack(security_groups=groups)
    work.apply()
    rules = member.one("security_groups", "a")["security_group_rules"]
    assert member.one("security_groups", "b")["id"] in [rule["remote_group_id"] for rule in rules]
    work.destroy()
    assert member.census() == {}
