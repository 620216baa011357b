"""Lists that leave objects out and do not say so, as from a replica that lags."""

from tests.harness.proxy import Reply
from tests.openstack.scenes import NET, SERVER, adopt_a_server, attach_a_volume


def emptied(request, key):
    return request.forward().edited(lambda content: content[key].clear())


def without(ending, key):
    return lambda request: emptied(request, key) if request.matches("GET", ending) else None


def without_ports_of_devices(request):
    """A plan lists a project's ports. Those of one server are asked for later."""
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
    ports = adopt_a_server(member, work)
    work.stack(**NET, ports=ports)
    proxy.rule = without_ports_of_devices
    proxy.once("DELETE", member.one("servers", "vm")["id"], lambda request: Reply(409))
    work.apply("--allow-data-loss")
    assert member.names("servers") == []
    assert member.one("ports", "nic")["id"] == ports["nic"]["adopt"]


def test_an_interface_that_no_list_has_is_kept_and_then_removed(member, work, proxy):
    router = member.create("routers", name="theirs")["id"]
    work.stack(**NET, router_interfaces={"up": {"router": "theirs", "subnet": "net"}})
    work.apply()
    proxy.rule = without("/ports", "ports")
    assert work.plan() == {}
    work.stack(**NET)
    proxy.once("PUT", "/remove_router_interface", lambda request: Reply(409))
    work.apply()
    assert member.list("ports", device_id=router) == []


def test_an_unlisted_volume_that_would_go_with_a_server_stands_in_the_way(member, work, proxy):
    work.stack(**NET, servers={"vm": SERVER})
    work.apply()
    attach_a_volume(member, "vm", delete_on_termination=True)
    work.stack(**NET)
    proxy.rule = without("/volumes/detail", "volumes")
    assert "would delete the volume 'theirs'" in work.refused("--allow-data-loss")


def test_what_an_unlisted_project_holds_stands_in_the_way(admin, work, proxy):
    work.stack(projects={"p": {"name": (name := f"{admin.name}-p")}})
    work.apply()
    network = admin.create("networks", name="theirs", project_id=admin.one("projects", name)["id"])
    proxy.rule = without("/v3/projects", "projects")
    assert "the network 'theirs'" in work.refused("--allow-data-loss", command="destroy")
    admin.delete("networks", network["id"])
    work.destroy()


def test_a_member_deletes_what_it_has_in_an_unlisted_project(member, work, proxy):
    admin, name = member.admin, f"{member.name}-p"
    other = admin.create("projects", name=name, domain_id="default")["id"]
    role = admin.one("roles", "member")["id"]
    admin.call("identity", "PUT", f"/projects/{other}/users/{member.user}/roles/{role}")
    work.stack(networks={"a": {}, "b": {"project": name}})
    work.apply()
    work.stack(networks={"a": {}})
    proxy.rule = without("/auth/projects", "projects")
    assert work.apply() == {"networks.b": "delete"}
    assert admin.list("networks", project_id=other) == []
