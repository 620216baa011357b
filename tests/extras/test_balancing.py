"""How writes under a load balancer are made, and how members follow their servers."""

import re

import pytest

from tests.extras.samples.certificates import certificate
from tests.harness.killing import kill_at
from tests.harness.proxy import DROP

NETWORK = {"networks": {"n": {}}, "subnets": {"n": {"network": "n", "cidr": "10.0.0.0/24"}}}


def site(members, name="first", **more):
    to_pool = {"listener": "http", "action": "redirect_to_pool", "redirect_pool": "api"}
    rule = {"type": "path", "compare_type": "starts_with", "value": "/api"}
    pool = {"load_balancer": "lb", "protocol": "http"}
    return (
        NETWORK
        | more
        | {
            "load_balancers": {"lb": {"subnet": "n", "name": name}},
            "lb_listeners": {"http": pool | {"port": 80, "pool": "web", "name": name}},
            "lb_pools": {
                "web": pool | {"monitor": {"type": "tcp"}, "members": members},
                "api": pool | {"name": name},
            },
            "lb_policies": {
                "api": to_pool | {"position": 2, "rules": [rule], "name": name},
                "no": {"listener": "http", "action": "reject", "position": 1},
            },
        }
    )


def at(*hosts, **fields):
    return [{"address": f"10.0.0.{host}", "port": 80} | fields for host in hosts]


def octavia_writes(proxy):
    return [(r.method, r.path.split("/")[-1]) for r in proxy.writes if "/lbaas/" in r.path]


def test_a_tree_is_one_call_and_so_is_a_change_of_members(member, work, proxy):
    work.stack(**site(at(11, 12, 13, 14)))
    proxy.once("POST", "/loadbalancers", lambda request: (request.forward(), DROP)[1])
    work.apply()
    assert [what for method, what in octavia_writes(proxy) if method == "POST"] == ["loadbalancers"]
    assert {each["name"]: each["position"] for each in member.list("lb_policies")} == {
        "no": 1,
        "first": 2,
    }
    assert work.plan() == {}

    other = work.elsewhere()
    other.stack("guest", lb_members={"guest": {"pool": "web", "weight": 7} | at(99)[0]})
    other.apply()
    before = {each["address"]: each["id"] for each in member.members("web")}
    proxy.requests.clear()
    work.stack(**site(at(11) + at(12, 15, 16, weight=5)))
    work.apply()
    assert octavia_writes(proxy) == [("PUT", "members")]
    after = {int(each["address"][7:]): each for each in member.members("web")}
    assert {host: each["weight"] for host, each in after.items()} == {
        11: 1,
        12: 5,
        15: 5,
        16: 5,
        99: 7,
    }
    assert all(after[host]["id"] == before[f"10.0.0.{host}"] for host in (11, 12, 99))

    def somebody_writes_first(request):
        path = f"/pools/{member.one('lb_pools', 'web')['id']}"
        member.call("load-balancer", "PUT", path, {"pool": {"tags": ["theirs"]}})
        return request.forward()

    listener = member.one("lb_listeners", "first")["id"]
    proxy.once("PUT", listener, somebody_writes_first)
    work.stack(**site(at(11) + at(12, 15, 16, weight=5), "second"))
    assert len(work.apply()) == 4
    assert all(
        member.one(kind, "second")
        for kind in ("load_balancers", "lb_listeners", "lb_pools", "lb_policies")
    )
    assert "lb_members.guest of stack 'guest'" in work.refused(
        "--allow-data-loss", command="destroy"
    )

    member.admin.call("load-balancer", "PUT", f"/quotas/{member.project}", {"quota": {"member": 6}})
    work.stack(**site(at(11, 12, 15, 16, 17, 18), "second"))
    assert "quota 'member'" in (message := work.refused()) and "adds 2 to the 5 in use" in message


@pytest.mark.campaign
def test_an_export_names_what_a_monitor_and_a_rule_have_beyond_their_fields(member, work):
    work.stack(**site(at(11)))
    work.apply()
    monitor = member.one("lb_pools", "web")["healthmonitor_id"]
    member.octavia("PUT", f"/healthmonitors/{monitor}", healthmonitor={"name": "probe"})
    policy = member.one("lb_policies", "first")
    rule = f"/l7policies/{policy['id']}/rules/{policy['rules'][0]['id']}"
    member.octavia("PUT", rule, rule={"admin_state_up": False})

    skipped = work.run("export", "--stack", "test", "--json").json["skipped"]

    assert {each["what"] for each in skipped if "has no field" in each["reason"]} == {
        "lb_pools.web.healthmonitor.name",
        "lb_policies.api.rules.admin_state_up",
    }


def rolling(version, **options):
    """In a subnet of its own, since the sandbox knows a dead member by its address alone."""
    subnets = {"n": {"network": "n", "cidr": "10.77.0.0/16"}}
    server = {"image": "cirros", "flavor": "m1.tiny", "networks": ["n"], "user_data": version}
    servers = {"web-${each.key}": server | {"for_each": ["a", "b"], "batch": 1} | options}
    return site(
        [{"server": f"web-{key}", "port": 80} for key in "ab"], servers=servers, subnets=subnets
    )


def story(proxy):
    """The writes to servers and members, in their order."""
    words = {
        r"DELETE .*/members/.*": "out",
        r"POST .*/members": "in",
        r"DELETE .*/servers/[^/]*": "delete",
        r"POST .*/servers": "create",
        r"POST .*/servers/.*/action": "rebuild",
    }
    lines = (f"{request.method} {request.path}" for request in proxy.writes)
    return [word for line in lines for text, word in words.items() if re.fullmatch(text, line)]


def test_a_batch_takes_a_member_out_first_and_goes_on_only_once_it_is_online(member, work, proxy):
    work.stack(**rolling("one"))
    work.apply()
    first, second = (member.one("servers", f"web-{key}") for key in "ab")
    dead = member.sandbox.dead_hosts / first["addresses"]["n"][0]["addr"]
    stack = rolling("two")
    stack["lb_pools"]["web"]["timeout"] = "15s"
    work.stack(**stack)
    proxy.requests.clear()
    dead.touch()
    try:
        for _ in range(2):  # the second run finds the first server new, and its member down
            assert "is ERROR" in work.refused("--allow-data-loss")
        assert story(proxy) == ["out", "delete", "create", "in"]
        assert member.one("servers", "web-b")["id"] == second["id"]
    finally:
        dead.unlink()
    work.stack(**rolling("two"))
    work.apply("--allow-data-loss")
    assert story(proxy) == ["out", "delete", "create", "in"] * 2
    assert [each["operating_status"] for each in member.members("web")] == ["ONLINE"] * 2
    assert work.plan() == {}


@pytest.mark.campaign
def test_servers_that_leave_are_taken_out_of_their_pool_a_batch_at_a_time(member, work, proxy):
    work.stack(**rolling("one"))
    work.apply()
    proxy.requests.clear()
    work.stack(**site([], subnets=rolling("one")["subnets"]))
    work.apply("--allow-data-loss")
    assert story(proxy) == ["out", "delete"] * 2


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("options", "turn"),
    [
        ({"rebuild": True}, ["out", "rebuild", "in"]),
        ({"replace": "create_first"}, ["create", "in", "out", "delete"]),
    ],
)
def test_a_member_follows_a_rebuild_and_a_server_that_is_made_first(
    member, work, proxy, options, turn
):
    work.stack(**rolling("one", **options))
    work.apply()
    proxy.requests.clear()
    work.stack(**rolling("two", **options))
    work.apply("--allow-data-loss")
    assert story(proxy) == turn * 2
    addresses = {server["addresses"]["n"][0]["addr"] for server in member.list("servers")}
    assert {each["address"] for each in member.members("web")} == addresses
    assert work.plan() == {}


@pytest.mark.campaign
def test_a_run_that_is_killed_as_it_asks_for_a_tree_leaves_one_tree(member, work, proxy):
    work.stack(**site(at(11, 12)))
    kill_at(work, proxy, "POST", "/loadbalancers", arrives=True)
    work.stack(**site(at(11, 12, 13)))
    assert work.apply() == {"lb_pools.web": "update"}
    assert len(member.list("load_balancers")) == 1 and len(member.members("web")) == 3
    work.destroy()
    assert member.census() == {}


@pytest.mark.campaign
def test_a_certificate_is_renewed_and_a_replacement_keeps_both_addresses(member, work):
    server = {"image": "cirros", "flavor": "m1.tiny", "networks": ["n"], "ignore": ["user_data"]}
    stack = site(
        [{"server": "web", "port": 80}],
        routers={"r": {"external_network": "public", "subnets": ["n"]}},
        servers={"web": server | {"user_data": "${load_balancers.lb.vip_address}"}},
        key_secrets={"tls": {"value": {"file": "tls.p12", "raw": True}}},
    )
    stack["load_balancers"]["lb"]["floating_ip"] = "public"
    stack["lb_listeners"]["http"] |= {
        "protocol": "terminated_https",
        "default_tls_container_ref": "tls",
    }
    (work.folder / "tls.p12").write_bytes(certificate("a.example")[0])
    work.stack(**stack)
    work.apply()
    (before,) = member.list("floating_ips")

    (work.folder / "tls.p12").write_bytes(renewed := certificate("a.example")[0])
    stack["lb_policies"]["api"]["position"], stack["lb_policies"]["no"]["position"] = 1, 2
    work.stack(**stack)
    assert work.apply("--allow-data-loss")["lb_listeners.http"] == "update"
    used = member.one("lb_listeners", "first")["default_tls_container_ref"]
    assert (
        used == member.one("key_secrets", "tls")["secret_ref"] and member.payload("tls") == renewed
    )
    assert member.one("lb_policies", "no")["position"] == 2

    assert work.apply("--replace", "load_balancers.lb")["floating_ips.lb"] == "update"
    (after,), balancer = member.list("floating_ips"), member.one("load_balancers", "first")
    assert after["port_id"] == balancer["vip_port_id"] != before["port_id"]
    assert all(after[key] == before[key] for key in ("floating_ip_address", "fixed_ip_address"))
    assert len(member.members("web")) == 1 and work.plan() == {}


def test_an_adopted_load_balancer_keeps_its_floating_ip(member, work):
    def stack(name, **options):
        work.stack(
            name,
            networks={"net": options},
            subnets={"net": {"network": "net", "cidr": "10.0.0.0/24", "dhcp": False} | options},
            routers={"r": {"external_network": "public", "subnets": ["net"]} | options},
            load_balancers={"lb": {"subnet": "net", "floating_ip": "public"} | options},
        )

    stack("first", keep=True)
    work.apply()
    (before,) = member.list("floating_ips")
    work.destroy()
    stack("second", adopt=True)
    assert work.apply()["floating_ips.lb"] == "adopt"
    (after,) = member.list("floating_ips")
    assert (after["id"], after["port_id"]) == (before["id"], before["port_id"])
