"""What the file leaves out stays as it is, through a replacement too."""

import pytest

from tests.harness.killing import kill_at
from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import NET, SERVER, attach_a_volume


def only(raw, *names):
    return {name: raw[name] for name in names}


@pytest.mark.parametrize("killed", [False, True])
def test_a_port_keeps_its_groups_its_address_and_its_pairs(member, work, proxy, killed):
    def stack(**port):
        work.stack(
            **NET,
            ports={"p": {"network": "net"} | port},
            servers={"vm": SERVER | {"ports": ["p"]}},
        )

    stack()
    work.apply()
    groups = [member.create("security_groups", name="theirs")["id"]]
    pairs = [{"ip_address": "10.0.0.250"}]
    old = member.one("ports", "p")["id"]
    member.update("ports", old, security_groups=groups, allowed_address_pairs=pairs)
    member.call("network", "PUT", f"/ports/{old}/tags", {"tags": ["theirs"]})
    before = member.one("ports", "p")
    stack(mac_address="52:54:00:00:00:01")
    if killed:
        kill_at(work, proxy, "POST", "/ports")
        work.lose_database()
    work.apply()
    after = member.one("ports", "p")
    assert after["id"] != old and work.plan() == {}
    kept = ("security_groups", "fixed_ips", "tags", "device_id")
    assert only(after, *kept) == only(before, *kept)
    assert [pair["ip_address"] for pair in after["allowed_address_pairs"]] == ["10.0.0.250"]


def test_on_somebody_elses_network_the_plan_says_what_a_member_cannot_keep(admin, member, work):
    network = admin.create("networks", name=f"{admin.name}-shared", shared=True)
    admin.create(
        "subnets", network_id=network["id"], cidr="10.9.0.0/24", ip_version=4, enable_dhcp=False
    )
    work.env["OS_CLOUD"] = "member"
    work.stack(networks={"own": {}}, ports={"p": {"network": "own"}})
    work.apply()
    member.update("ports", member.one("ports", "p")["id"], security_groups=[])
    work.stack(networks={"own": {}}, ports={"p": {"network": network["name"]}})
    assert work.changes()["ports.p"]["reason"] == "cannot keep mac_address"
    work.apply()
    assert member.one("ports", "p")["security_groups"] == []
    work.destroy()


def test_a_server_keeps_what_the_file_leaves_out_and_the_plan_names_the_rest(member, work):
    member.create("keypairs", name="k", public_key=KEYS[0])
    group = member.create("server_groups", name="near", policy="soft-affinity")["id"]
    once = {"keypair": "k", "server_group": "near", "user_data": "once", "tags": ["a"]}
    work.stack(servers={"vm": SERVER | once | {"metadata": {"stays": "1", "goes": "2"}}})
    work.apply()
    old = member.one("servers", "vm")["id"]
    member.call("compute", "POST", f"/servers/{old}/metadata", {"metadata": {"theirs": "3"}})

    work.stack(servers={"vm": SERVER | {"config_drive": True, "metadata": {"stays": "1"}}})
    assert "cannot keep user_data" in work.changes()["servers.vm"]["reason"]
    work.elsewhere().apply("--allow-data-loss")
    new = member.one("servers", "vm")
    assert new["id"] != old and (new["key_name"], new["tags"]) == ("k", ["a"])
    assert {k: v for k, v in new["metadata"].items() if ":" not in k} == {
        "stays": "1",
        "theirs": "3",
    }
    assert member.call("compute", "GET", f"/os-server-groups/{group}")["members"] == [new["id"]]
    assert work.plan() == {}


def test_a_subnet_keeps_its_settings_but_for_those_outside_its_new_range(member, work):
    work.stack(**NET)
    work.apply()
    pool = [{"start": "10.0.0.10", "end": "10.0.0.20"}]
    id = member.one("subnets", "net")["id"]
    member.update("subnets", id, dns_nameservers=["192.0.2.53"], allocation_pools=pool)
    for cidr, reason in (("10.0.0.0/23", ""), ("10.5.0.0/24", "cannot keep allocation_pools")):
        work.stack(**NET | {"subnets": {"net": {"network": "net", "cidr": cidr}}})
        assert work.changes()["subnets.net"]["reason"] == reason
        work.apply()
        subnet = member.one("subnets", "net")
        assert (subnet["dns_nameservers"], subnet["enable_dhcp"]) == (["192.0.2.53"], False)
        assert (subnet["allocation_pools"] == pool) == (not reason)


@pytest.mark.parametrize("killed", [False, True])
def test_a_list_that_the_file_leaves_out_is_made_again_in_the_new_owner(
    member, work, proxy, killed
):
    def stack(parent):
        ports = {key: {"network": "net"} for key in ("a", "b", "tagged")}
        work.stack(networks={"net": {}}, ports=ports, trunks={"t": {"port": parent}})

    stack("a")
    work.apply()
    tagged = {"segmentation_type": "vlan", "segmentation_id": 7}
    tagged["port_id"] = member.one("ports", "tagged")["id"]
    path = f"/trunks/{member.one('trunks', 't')['id']}/add_subports"
    member.call("network", "PUT", path, {"sub_ports": [tagged]})
    stack("b")
    if killed:
        kill_at(work, proxy, "PUT", "/add_subports")
    work.apply()
    trunk = member.one("trunks", "t")
    assert (trunk["port_id"], trunk["sub_ports"]) == (member.one("ports", "b")["id"], [tagged])
    assert work.plan() == {}


def test_a_group_that_moves_to_another_project_takes_its_rules_along(admin, member, work):
    rules = [{"protocol": "tcp", "port": 22, "remote_group": "g"}]
    work.stack(security_groups={"g": {"ingress": rules, "egress": []}})
    work.apply()
    work.stack(security_groups={"g": {"project": member.name}})
    assert work.apply() == {"security_groups.g": "replace"}
    group = member.one("security_groups", "g")
    (rule,) = group["security_group_rules"]
    assert (rule["port_range_min"], rule["remote_group_id"]) == (22, group["id"])


def test_a_killed_replacement_keeps_its_flags_and_volumes_through_a_destroy_of_something_else(
    member, work, proxy
):
    work.stack(networks={"other": {}}, servers={"vm": SERVER | {"keep": True}})
    work.apply()
    attach_a_volume(member, "vm")
    work.stack(networks={"other": {}}, servers={"vm": SERVER | {"user_data": "new"}})
    kill_at(work, proxy, "POST", "/servers")
    assert member.list("servers") == []
    assert work.destroy("--target", "networks.other") == {"networks.other": "delete"}
    work.elsewhere().apply()
    server = member.one("servers", "vm")
    assert server["description"].endswith(" keep]")
    assert [a["server_id"] for a in member.one("volumes", "theirs")["attachments"]] == [
        server["id"]
    ]


def test_the_plan_says_that_a_deleted_volume_or_server_is_gone(member, work):
    work.stack(networks={"net": {}}, volumes={"v": {"size": 1}}, servers={"vm": SERVER})
    work.apply()
    ids = {f"{k}.{n}": member.one(k, n)["id"] for k, n in (("volumes", "v"), ("servers", "vm"))}
    for address, id in ids.items():
        member.delete(address.partition(".")[0], id)
    work.stack(networks={"net": {"mtu": 1300}}, volumes={"v": {"size": 1}}, servers={"vm": SERVER})
    work.apply("--target", "networks.net")
    reasons = {address: change["reason"] for address, change in work.elsewhere().changes().items()}
    assert reasons == {a: f"{id} is gone, and the new one will be empty" for a, id in ids.items()}


def test_a_create_shows_its_fields_unless_the_plan_is_brief(member, work):
    rule = {"protocol": "tcp", "port": 22, "remote": "0.0.0.0/0"}
    servers = {"vm": SERVER | {"user_data": "hush-hush"}}
    work.stack(security_groups={"db": {"ingress": [rule]}}, servers=servers)
    text = work.run("plan", work.file).out
    assert "ingress: + {protocol: tcp, port: 22, remote: 0.0.0.0/0}" in text
    assert "flavor: m1.tiny" in text and "hush-hush" not in text
    assert "\n+ security_groups.db\n+ servers.vm\n" in work.run("plan", work.file, "--brief").out
