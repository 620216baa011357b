"""Lists that leave objects out and do not say so, as from a replica that lags."""

from tests.harness.proxy import Reply

NET = {
    "networks": {"net": {}},
    "subnets": {"net": {"network": "net", "cidr": "10.0.0.0/24", "dhcp": False}},
}
SERVER = {"image": "cirros", "flavor": "m1.tiny"}


def emptied(request, key):
    return request.forward().edited(lambda content: content[key].clear())


def without_ports_of_devices(request):
    """A plan lists a project's ports. Those of one server or router are asked for later."""
    asked = request.matches("GET", "/ports") and "device_id" in request.query
    return emptied(request, "ports") if asked else None


def test_what_a_list_leaves_out_keeps_its_parts_and_its_ties(admin, work, proxy):
    work.stack(
        **NET,
        security_groups={"web": {"ingress": [{"protocol": "tcp", "port": 80}]}},
        ports={"nic": {"subnet": "net"}},
        volume_types={"fast": {"name": f"{admin.name}-fast"}},
        volumes={"data": {"size": 1, "type": "fast"}},
        servers={"app": SERVER | {"ports": ["nic"]}},
    )
    work.apply()
    keys = {
        "/subnets": "subnets",
        "/security-groups": "security_groups",
        "/ports": "ports",
        "/volumes/detail": "volumes",
    }

    def rule(request):
        key = next((key for ending, key in keys.items() if request.matches("GET", ending)), None)
        return key and emptied(request, key)

    proxy.rule = rule
    assert work.plan() == {}


def test_a_port_moves_between_servers_whose_lists_of_ports_are_empty(member, work, proxy):
    def stack(holder):
        servers = {name: SERVER | {"ports": ["nic"] * (name == holder)} for name in "ab"}
        work.stack(**NET, ports={"nic": {"subnet": "net"}}, servers=servers)

    stack("a")
    work.apply()
    stack("b")
    proxy.rule = without_ports_of_devices
    proxy.once("POST", "/os-interface", lambda request: request.forward() and Reply(500))
    work.apply()
    assert member.one("ports", "nic")["device_id"] == member.one("servers", "b")["id"]
    assert work.plan() == {}


def test_a_second_try_to_delete_a_server_still_spares_its_adopted_port(member, work, proxy):
    work.stack(**NET)
    work.apply()
    image, flavor = member.admin.one("images", "cirros"), member.one("flavors", "m1.tiny")
    boot = {"imageRef": image["id"], "networks": [{"uuid": member.one("networks", "net")["id"]}]}
    id = member.create("servers", name="vm", flavorRef=flavor["id"], **boot)["id"]
    member.settled("vm")
    (port,) = member.list("ports", device_id=id)
    ports = {"nic": {"network": "net", "adopt": port["id"]}}
    work.stack(**NET, ports=ports, servers={"vm": SERVER | {"adopt": True, "ports": ["nic"]}})
    work.apply()

    work.stack(**NET, ports=ports)
    proxy.rule = without_ports_of_devices
    proxy.once("DELETE", id, lambda request: Reply(409))
    work.apply("--allow-data-loss")
    assert member.names("servers") == []
    assert member.one("ports", "nic")["id"] == port["id"]


def test_a_second_try_to_remove_an_interface_does_not_take_it_for_gone(member, work, proxy):
    router = member.create("routers", name="theirs")["id"]
    work.stack(**NET, router_interfaces={"up": {"router": "theirs", "subnet": "net"}})
    work.apply()
    work.stack(**NET)
    proxy.rule = without_ports_of_devices
    proxy.once("PUT", "/remove_router_interface", lambda request: Reply(409))
    work.apply()
    assert member.list("ports", device_id=router) == []
