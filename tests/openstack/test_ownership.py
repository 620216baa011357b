"""A name, an equal value or a copied description is no proof of ownership."""

import json

import pytest

from tests.harness.proxy import DROP, Reply
from tests.harness.tenant import until
from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import NET, SERVER, attach_a_volume, attached, ports_open, routed

SSH = {"protocol": "tcp", "port": 22}


def test_an_equal_object_of_another_stack_is_used_and_never_changed_or_deleted(admin, work, proxy):
    admin.create("security_groups", name="theirs")
    equal = {
        "security_group_rules": {"x": SSH | {"security_group": "theirs"}},
        "role_assignments": {"x": {"user": admin.name, "project": admin.name, "role": "reader"}},
        "keypairs": {"x": {"public_key": KEYS[0]}},
        "server_groups": {"x": {"policy": "affinity"}},
    }
    work.stack("first", **equal)
    work.apply()
    proxy.requests.clear()

    work.stack("second", **equal)
    assert work.run("apply", work.file, "--yes").err.count("never changed or deleted") == 4
    assert (
        work.show()["resources"]["server_groups.x"]["id"] == admin.one("server_groups", "x")["id"]
    )
    work.stack("second", **equal | {"keypairs": {"x": {"public_key": KEYS[1]}}})
    assert "cannot be adopted" in work.refused()
    work.stack("second", **equal | {"keypairs": {"x": {"public_key": KEYS[0], "adopt": True}}})
    assert "belongs to stack 'first', as keypairs.x" in work.refused()
    assert work.destroy() == {}
    assert proxy.writes == [] and ports_open(admin, "theirs") == {22}


def test_a_quota_is_owned_limit_by_limit(admin, work):
    def limits():
        quota = admin.call("network", "GET", f"/quotas/{admin.project}")
        return [quota[name] for name in ("port", "router", "subnet")]

    def stack(name, **limits):
        work.stack(name, quotas={"q": {"project": admin.name} | limits})

    router = limits()[1]
    admin.call("network", "PUT", f"/quotas/{admin.project}", {"quota": {"subnet": 4}})
    stack("first", network={"port": 7}, compute={"cores": 5})
    work.apply()
    stack("second", network={"port": 8})
    assert "network.port belongs to stack 'first', as quotas.q" in work.refused()
    stack("second", network={"port": 7, "router": 3, "subnet": 4})
    work.apply()
    assert (limits(), work.plan()) == ([7, 3, 4], {})
    work.destroy()
    assert limits() == [7, router, 4]

    stack("first", compute={"cores": 5})
    work.elsewhere().apply()
    assert (limits()[0] > 7, work.plan()) == (True, {})
    work.destroy()


@pytest.mark.parametrize("kind", ["security_group_rules", "role_assignments"])
def test_what_another_stack_makes_after_the_plan_outlasts_this_one(admin, work, proxy, kind):
    admin.create("security_groups", name="theirs")
    fields, method, ending = {
        "security_group_rules": (SSH | {"security_group": "theirs"}, "POST", "-rules"),
        "role_assignments": (
            {"user": admin.name, "project": admin.name, "role": "reader"},
            "PUT",
            admin.one("roles", "reader")["id"],
        ),
    }[kind]
    first = work.elsewhere()
    first.env = first.env | {"http_proxy": None}
    first.stack("first", **{kind: {"x": fields}})
    work.stack("second", **{kind: {"x": fields}})
    proxy.once(method, ending, lambda r: first.spawn("apply", first.file, "--yes").wait() and None)
    work.spawn("apply", work.file, "--yes").communicate()
    work.destroy()
    assert first.plan() == {}
    assert first.destroy() == {f"{kind}.x": "delete"}
    assert ports_open(admin, "theirs") == set()


def test_the_record_outweighs_a_mark_that_has_lost_its_flags(member, work):
    others = {key: {} for key in "abc"}
    work.stack(networks=others | {"protect": {"protect": True}, "keep": {"keep": True}})
    work.apply()
    for flag in ("protect", "keep"):
        network = member.one("networks", flag)
        text = network["description"].replace(f" {flag}]", "]")
        member.update("networks", network["id"], description=text)
    work.stack(networks=others)
    assert "is protected" in work.refused()
    work.stack(networks=others | {"protect": {"protect": False}})
    work.apply()
    work.destroy()
    assert member.names("networks") == ["keep"]


def test_without_a_record_a_copy_is_not_taken_for_the_object_that_is_gone(member, work):
    work.stack(networks={key: {} for key in "abc"})
    work.apply()
    ours = member.one("networks", "a")
    member.create("networks", name="bobs-net", description=ours["description"])
    member.delete("networks", ours["id"])
    member.delete_records()
    for command in ("apply", "destroy"):
        assert "lost in networks.a." in work.elsewhere().refused(command=command)
    assert "bobs-net" in member.names("networks")


def test_the_keys_of_a_map_that_is_left_out_stay_the_stacks(member, work):
    for more, left in [({"metadata": {"k": "1"}}, 1), ({}, 1), ({"metadata": {}}, 0)]:
        work.stack(volumes={"v": {"size": 1} | more})
        work.elsewhere().apply()
        assert len(member.one("volumes", "v")["metadata"]) == left


def test_a_rule_that_becomes_equal_to_somebody_elses_gives_way_to_it(member, work):
    group = member.create("security_groups", name="theirs")["id"]
    theirs = {"direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
    body = {"security_group_rule": theirs | {"security_group_id": group}}
    member.call("network", "POST", "/security-group-rules", body)
    for port in (80, 22):
        work.stack(security_group_rules={"r": SSH | {"security_group": "theirs", "port": port}})
        work.apply()
    assert ports_open(member, "theirs") == {22} and work.plan() == {}
    work.destroy()
    assert ports_open(member, "theirs") == {22}


def test_a_volume_that_the_stack_did_not_attach_is_never_detached(member, work, proxy):
    def stack(*listed, **more):
        volumes = {key: {"size": 1} for key in ("a", "b")}
        work.stack(volumes=volumes, servers={"vm": SERVER | {"volumes": list(listed)} | more})

    stack("a")
    work.apply()
    attach_a_volume(member, "vm")
    assert work.elsewhere().plan() == {}
    stack("b")
    work.apply()
    assert attached(member, "vm") == {"b", "theirs"}
    stack("b", user_data="new")
    assert work.apply("--allow-data-loss") == {"servers.vm": "replace"}
    assert attached(member, "vm") == {"b", "theirs"} and work.plan() == {}

    stack("theirs", user_data="new")
    work.apply()
    stack(user_data="new")
    work.elsewhere().apply()
    assert attached(member, "vm") == set()


def test_a_volume_that_is_attached_between_the_plan_and_the_write_stays(member, work, proxy):
    work.stack(volumes={"a": {"size": 1}}, servers={"vm": SERVER | {"volumes": ["a"]}})
    work.apply()
    work.stack(volumes={"a": {"size": 1}}, servers={"vm": SERVER | {"volumes": []}})
    proxy.rule = lambda r: attach_a_volume(member, "vm") if r.matches("POST", "/images") else None
    work.apply()
    assert attached(member, "vm") == {"theirs"}


@pytest.mark.parametrize("sees_the_record", [True, False])
def test_a_whole_list_leaves_another_stacks_parts_and_removes_those_added_by_hand(
    member, work, sees_the_record
):
    platform = {"security_groups": {"g": {"ingress": [SSH]}}, "routers": {"r": {"subnets": []}}}
    work.stack("platform", **platform)
    work.apply()
    (own,) = member.records()
    work.stack(
        "team",
        **NET,
        security_group_rules={
            "web": SSH | {"security_group": "g", "port": 443, "description": "TLS"}
        },
        router_interfaces={"i": {"router": "r", "subnet": "net"}},
    )
    work.apply()
    assert work.plan() == {}
    for image in member.records():
        if not sees_the_record and image["id"] != own["id"]:
            member.delete("images", image["id"])
    by_hand = {
        "security_group_id": member.one("security_groups", "g")["id"],
        "direction": "ingress",
    }
    member.call("network", "POST", "/security-group-rules", {"security_group_rule": by_hand})

    work.stack("platform", **platform)
    assert work.apply() == {"security_groups.g": "update"}
    assert (ports_open(member, "g"), routed(member, "r")) == ({22, 443}, {"net"})
    assert "cannot be deleted" in work.refused(command="destroy")


def test_a_list_gives_up_another_stacks_subnet_that_it_had_itself(member, work):
    work.stack("team", **NET)
    work.apply()
    for subnets in (["net"], []):
        work.stack("platform", routers={"r": {"subnets": subnets}})
        work.elsewhere().apply()
        assert routed(member, "r") == {*subnets}


def test_taking_away_a_subnet_that_somebody_else_joined_needs_consent(member, work):
    work.stack(routers={"r": {"subnets": []}})
    work.apply()
    network = member.create("networks", name="theirs")["id"]
    subnet = member.create(
        "subnets", name="theirs", network_id=network, cidr="10.1.0.0/24", ip_version=4
    )
    path = f"/routers/{member.one('routers', 'r')['id']}/add_router_interface"
    member.call("network", "PUT", path, {"subnet_id": subnet["id"]})
    assert "data would be lost in routers.r" in work.refused()
    work.apply("--allow-loss-of", "routers.*")
    assert routed(member, "r") == set()


def test_an_object_whose_description_was_copied_from_ours_is_left_for_good(member, work):
    work.stack(networks={"net": {}, "other": {}})
    work.apply()
    ours = member.one("networks", "net")
    member.create("networks", name="bobs-net", description=ours["description"])
    bobs = member.one("networks", "bobs-net")
    assert f"'bobs-net' ({bobs['id']}) bears a copy" in work.run("apply", work.file, "--yes").err
    member.delete("networks", ours["id"])
    assert work.elsewhere().apply() == {"networks.net": "create"}
    work.destroy()
    assert member.list("networks") == [bobs]
    work.elsewhere().apply()
    assert member.names("networks") == ["bobs-net", "net", "other"]


def test_only_a_duplicate_from_the_stacks_own_lost_request_goes_without_consent(
    member, work, proxy
):
    work.env["TRUEUP_SETTLE"], late = "1s", []
    work.stack(networks={"net": {}})
    proxy.once("POST", "/networks", lambda request: late.append(request) or DROP)
    work.apply()
    (first,) = member.list("networks")
    late[0].forward()
    assert work.elsewhere().apply() == {"networks.net": "delete"}
    assert [each["id"] for each in member.list("networks")] == [first["id"]]

    work.stack(networks={"net": {}, "plain": {}})
    work.apply()
    original = member.one("networks", "plain")
    twin = member.create("networks", name="plain", description=original["description"])
    assert f"'plain' ({twin['id']}) is a duplicate of 'plain' (" in work.run("plan", work.file).out
    assert "data would be lost in networks.plain" in work.refused()
    work.apply("--allow-loss-of", "networks.plain")
    assert member.one("networks", "plain")["id"] == original["id"]


def test_a_long_description_written_by_hand_stays_and_so_does_the_ownership(member, work):
    work.stack(networks={"net": {"protect": True}, "other": {}})
    work.apply()
    id, text = member.one("networks", "net")["id"], "x" * 200
    member.update("networks", id, description=text)
    other = member.one("networks", "other")
    member.update("networks", other["id"], description=other["description"].ljust(255, "y"))
    assert work.elsewhere().plan() == {}
    assert "is protected" in work.refused(command="destroy")
    work.stack(networks={"net": {"mtu": 1300, "protect": False}, "other": {"mtu": 1300}})
    work.elsewhere().apply()
    assert [(n["description"], n["mtu"]) for n in member.list("networks", id=id)] == [(text, 1300)]
    work.destroy()
    assert member.census() == {}


def test_a_second_file_with_the_same_name_deletes_nothing_without_consent(member, work):
    work.stack(networks={"a": {}, "b": {}})
    work.apply()
    other = work.elsewhere()
    other.stack(security_groups={"g": {}})
    assert "data would be lost in networks.a, networks.b" in other.refused()
    assert member.census() == {"networks": 2}


def test_a_stack_that_was_made_twice_is_mended(member, work, proxy):
    work.stack(
        **NET,
        routers={"x": {"subnets": ["net"], "external_network": "public"}},
        security_groups={"g": {"ingress": [SSH]}},
        volumes={"data": {"size": 1, "protect": True}},
        servers={
            "vm": SERVER
            | {
                "networks": ["net"],
                "security_groups": ["g"],
                "volumes": ["data"],
                "floating_ip": "public",
            }
        },
    )
    work.apply()
    single = member.census()
    first = {raw["id"] for kind in single for raw in member.list(kind)}
    member.delete_records()

    def hide(content):
        for items in (each for each in content.values() if isinstance(each, list)):
            items[:] = [
                item for item in items if not (isinstance(item, dict) and item.get("id") in first)
            ]

    with proxy.ruled_by(lambda r: r.forward().edited(hide) if r.method == "GET" else None):
        work.elsewhere().apply()
    assert member.census() == {kind: 2 * count for kind, count in single.items()}
    member.delete_records()

    assert "data would be lost" in work.refused()
    assert set(work.apply("--allow-data-loss").values()) == {"delete", "forget"}
    assert member.census() == single | {"volumes": 2}
    until(lambda: sorted(v["status"] for v in member.list("volumes")) == ["available", "in-use"])
    assert work.plan() == {} and routed(member, "x") == {"net"}


@pytest.mark.parametrize("trouble", ["cinder", "users"])
def test_a_service_that_the_stack_does_not_use_may_fail(admin, work, proxy, sandbox, trouble):
    def rule(request):
        if trouble == "cinder" and f":{request.port}" in sandbox.url("cinder"):
            return Reply(503, headers={"Retry-After": "120"})
        if trouble == "users" and request.path.endswith("/users"):
            return Reply(200, json.dumps({"users": [], "truncated": True}).encode())
        return None

    proxy.rule = rule
    work.stack(networks={"net": {}})
    assert work.apply() == {"networks.net": "create"}
    proxy.requests.clear()
    assert work.elsewhere().plan() == {}
    assert {r.path for r in proxy.requests if r.method == "GET"} <= {
        "/v2/images",
        "/v2.0/networks",
        "/v3",
    }
    work.destroy()
    assert (admin.census(), admin.records()) == ({}, [])


def test_an_object_out_of_this_users_reach_is_not_forgotten(member, work):
    admin = member.admin
    other = admin.create("projects", name=f"{member.name}-other", domain_id="default")["id"]
    role = admin.request("identity", "GET", "/roles?name=member").json()["roles"][0]["id"]
    grant = f"/projects/{other}/users/{member.user}/roles/{role}"
    admin.call("identity", "PUT", grant)
    work.stack(networks={"net": {}, "away": {"project": other}})
    work.apply()
    admin.call("identity", "DELETE", grant)  # as for a colleague who never had it
    member.login()
    work.stack(networks={"net": {}})
    assert "left for a user who can see" in work.run("apply", work.file, "--yes").err
    admin.call("identity", "PUT", grant)
    work.apply("--allow-data-loss")
    work.destroy()
    left = admin.call("network", "GET", f"/networks?project_id={other}")
    for network in left:
        admin.delete("networks", network["id"])
    assert not left


def test_a_keypair_survives_a_move_to_another_block(member, work):
    kinds = {"keypairs": {"k": {"public_key": KEYS[0]}}}
    work.stack(**kinds)
    work.apply()
    work.write(work.file, {"stack": "test", "openstack.prod": kinds})
    work.apply("--allow-data-loss")
    assert member.names("keypairs") == ["k"]
    work.destroy()
    assert member.names("keypairs") == []
