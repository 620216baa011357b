"""What a replacement must not take over, and what it must not forget when it is broken off."""

import pytest

from tests.harness.killing import kill_at
from tests.harness.proxy import Reply
from tests.harness.tenant import until
from tests.openstack.scenes import NET, SERVER, attach_a_volume


def test_a_members_image_that_an_admin_published_is_replaced(member, work):
    work.write("i.raw", "x" * 512)
    work.stack(images={"i": {"file": "i.raw"}})
    work.apply()
    member.admin.update("images", member.one("images", "i")["id"], visibility="public")
    work.write("i.raw", "y" * 512)
    assert "cannot keep visibility" in work.changes()["images.i"]["reason"]
    work.apply("--allow-data-loss")
    assert member.find("images", "i")


@pytest.mark.parametrize("action", ["access_as_shared", "access_as_external"])
def test_a_network_offered_to_one_project_is_not_offered_to_all(admin, member, work, action):
    def stack(**more):
        policy = {"object": "n", "target_project": admin.name, "action": action}
        work.stack(networks={"n": {"project": member.name} | more}, rbac_policies={"p": policy})

    stack()
    work.apply()
    stack(project=admin.name)
    work.apply("--allow-data-loss")
    id = admin.one("networks", "n")["id"]
    policies = admin.call("network", "GET", f"/rbac-policies?object_id={id}")
    work.destroy()
    assert "*" not in {p["target_tenant"] for p in policies}


def test_a_long_description_does_not_fail_a_replacement(member, work):
    work.stack(**NET)
    work.apply()
    member.update("subnets", member.one("subnets", "net")["id"], description="x" * 200)
    work.stack(networks=NET["networks"], subnets={"net": {"network": "net", "cidr": "10.1.0.0/24"}})
    assert "cannot keep description" in work.changes()["subnets.net"]["reason"]
    work.apply("--allow-data-loss")
    assert member.one("subnets", "net")["cidr"] == "10.1.0.0/24"


def test_a_replacement_names_an_attribute_that_has_no_field(member, work):
    work.stack(servers={"vm": {"image": "cirros", "flavor": "m1.tiny", "networks": []}})
    work.apply()
    member.update("servers", member.one("servers", "vm")["id"], accessIPv4="192.0.2.7")
    reason = work.changes("--replace", "servers.vm")["servers.vm"]["reason"]
    assert "cannot keep accessIPv4" in reason


def test_a_group_taken_off_after_a_kill_stays_off(member, work, proxy):
    work.stack(**NET, ports={"p": {"network": "net"}})
    work.apply()
    wide, narrow = (member.create("security_groups", name=n)["id"] for n in ("wide", "narrow"))
    port = member.one("ports", "p")["id"]
    member.update("ports", port, security_groups=[wide])
    work.stack(**NET | {"networks": {"net": {}, "b": {}}}, ports={"p": {"network": "b"}})
    kill_at(work, proxy, "DELETE", port)
    member.update("ports", port, security_groups=[narrow])
    work.apply("--allow-data-loss")
    assert member.one("ports", "p")["security_groups"] == [narrow]


def test_a_volume_that_moved_on_does_not_block_a_killed_replacement(member, work, proxy):
    work.stack(servers={"vm": SERVER, "other": SERVER})
    work.apply()
    attach_a_volume(member, "vm")
    work.stack(servers={"vm": SERVER | {"user_data": "new"}, "other": SERVER})
    kill_at(work, proxy, "POST", "/servers")
    until(lambda: member.one("volumes", "theirs")["status"] == "available")
    path = f"/servers/{member.one('servers', 'other')['id']}/os-volume_attachments"
    volume = member.one("volumes", "theirs")["id"]
    member.call("compute", "POST", path, {"volumeAttachment": {"volumeId": volume}})
    until(lambda: member.one("volumes", "theirs")["status"] == "in-use")
    assert "cannot keep volumes" in work.changes()["servers.vm"]["reason"]
    work.apply("--allow-data-loss")
    (attachment,) = member.one("volumes", "theirs")["attachments"]
    assert attachment["server_id"] == member.one("servers", "other")["id"]
    member.settled("vm")


def test_a_router_whose_delete_failed_keeps_its_unlisted_parts(member, work, proxy):
    work.stack(**NET, routers={"r": {"subnets": ["net"]}})
    work.apply()
    work.stack(**NET, routers={"r": {}})
    work.apply()
    work.stack(**NET, routers={"r": {"availability_zone_hints": ["nova"]}})
    id = member.one("routers", "r")["id"]
    proxy.once("DELETE", id, lambda request: Reply(403))
    work.refused("--allow-data-loss")
    work.apply("--allow-data-loss")
    assert member.list("ports", device_id=member.one("routers", "r")["id"])


def test_a_network_that_was_shared_with_all_by_hand_stays_so(admin, member, work):
    work.stack(networks={"n": {"project": member.name}})
    work.apply()
    (old,) = admin.call("network", "GET", f"/networks?project_id={member.project}")
    admin.update("networks", old["id"], shared=True)
    work.stack(networks={"n": {"project": admin.name}})
    work.apply()
    shared = admin.one("networks", "n")["shared"]
    work.destroy()
    assert shared


def test_losing_an_attribute_that_has_no_field_needs_consent(member, work):
    pool = member.create("subnet_pools", name="pool", prefixes=["10.9.0.0/16"])["id"]
    scope = {"address_scope": {"name": member.name, "ip_version": 4}}
    scope = member.call("network", "POST", "/address-scopes", scope)["id"]
    member.update("subnet_pools", pool, address_scope_id=scope)
    pools = {"pool": {"prefixes": ["10.9.0.0/16"], "adopt": True}}
    work.stack(subnet_pools=pools)
    work.apply()

    again = ("--replace", "subnet_pools.pool")
    assert "cannot keep address_scope_id" in work.changes(*again)["subnet_pools.pool"]["reason"]
    assert "data would be lost in subnet_pools.pool" in work.refused(*again)
    assert member.one("subnet_pools", "pool")["address_scope_id"] == scope
    work.apply(*again, "--allow-loss-of", "subnet_pools.pool")
    member.call("network", "DELETE", f"/address-scopes/{scope}")
    assert not work.changes(*again)["subnet_pools.pool"]["data_loss"]
