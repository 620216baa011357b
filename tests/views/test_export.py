"""`trueup export`, on projects that were built by hand through the APIs."""

import re

import pytest
import yaml

from tests.harness.tenant import COLLECTIONS, until
from tests.openstack.samples.ground import KEYS

UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# What writing a mark touches.
BOOKKEEPING = ("description", "tags", "revision_number", "updated", "updated_at")
# What the cloud catches up on in its own time.
LAGGING = {
    "servers": ("addresses",),
    **dict.fromkeys(("floating_ips", "ports", "trunks"), ("status",)),
}


def state(tenant):
    """Every object as its API gives it, but for the mark."""
    return {
        (kind, item["id"]): {
            key: value
            for key, value in item.items()
            if key not in (*BOOKKEEPING, *LAGGING.get(kind, ()))
        }
        for kind in COLLECTIONS
        for item in tenant.list(kind)
        if not item.get("device_owner", "").startswith("network:")
    }


def exported(work, *arguments):
    result = work.run("export", "--out", work.file, *arguments)
    return yaml.safe_load((work.folder / work.file).read_text())["openstack"], result.err


def check_it_only_adopts(work, tenant):
    before = state(tenant)
    changes = work.changes()
    assert {(c["action"], len(c["fields"])) for c in changes.values()} == {("adopt", 0)}
    work.apply()
    assert work.plan() == {}
    assert state(tenant) == before


def shared(tenant, service, path, key):
    return tenant.request(service, "GET", path).json()[key][0]["id"]


def build_a_shop(t):
    public = shared(t, "network", "/networks?name=public", "networks")
    network = t.create("networks", name="shop.lan", description="Front of house")["id"]
    subnet = t.create(
        "subnets",
        name="shop",
        network_id=network,
        cidr="10.5.0.0/24",
        ip_version=4,
        dns_nameservers=["192.0.2.53"],
    )["id"]
    slaac = {"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}
    t.create("subnets", name="v6", network_id=network, cidr="fd00:5::/64", ip_version=6, **slaac)
    router = t.create("routers", name="edge", external_gateway_info={"network_id": public})["id"]
    t.call("network", "PUT", f"/routers/{router}/add_router_interface", {"subnet_id": subnet})
    t.update("routers", router, routes=[{"destination": "10.9.0.0/16", "nexthop": "10.5.0.9"}])
    group = t.create("security_groups", name="www")["id"]
    default = shared(t, "network", "/security-groups?name=default", "security_groups")
    for owner, port in ((group, 443), (default, 22)):
        rule = {"security_group_id": owner, "direction": "ingress", "protocol": "tcp"}
        rule |= {"port_range_min": port, "port_range_max": port}
        t.call("network", "POST", "/security-group-rules", {"security_group_rule": rule})
    policy = t.create("server_groups", name="apart", policy="soft-anti-affinity")["id"]
    volume = t.create("volumes", size=1)["id"]
    server = {
        "name": "till",
        "imageRef": shared(t, "image", "/images?name=cirros", "images"),
        "flavorRef": t.one("flavors", "m1.tiny")["id"],
        "networks": [{"uuid": network, "fixed_ip": "10.5.0.20"}],
        "security_groups": [{"name": "www"}],
        "metadata": {"motd": "${var.x} costs $${5}", "version": "1.10"},
    }
    t.call(
        "compute", "POST", "/servers", {"server": server, "os:scheduler_hints": {"group": policy}}
    )
    server = t.settled("till")["id"]
    until(lambda: t.list("volumes")[0]["status"] == "available")
    attachment = {"volumeAttachment": {"volumeId": volume}}
    t.call("compute", "POST", f"/servers/{server}/os-volume_attachments", attachment)
    until(lambda: t.list("volumes")[0]["status"] == "in-use")
    (port,) = t.list("ports", device_id=server)
    address = t.create("floating_ips", floating_network_id=public, port_id=port["id"])
    until(lambda: t.list("ports", device_id=server)[0]["status"] == "ACTIVE")
    return address["floating_ip_address"], port["id"], volume


def test_a_project_built_by_hand_is_written_as_a_person_would_and_only_adopted(work, member):
    address, port, volume = build_a_shop(member)

    kinds, warnings = exported(work)

    assert kinds == {
        "networks": {
            "shop-lan": {"name": "shop.lan", "description": "Front of house", "adopt": True}
        },
        "subnets": {
            "shop": {
                "network": "shop-lan",
                "cidr": "10.5.0.0/24",
                "dns": ["192.0.2.53"],
                "adopt": True,
            },
            "v6": {
                "network": "shop-lan",
                "cidr": "fd00:5::/64",
                "ipv6_mode": "slaac",
                "adopt": True,
            },
        },
        "routers": {
            "edge": {
                "external_network": "public",
                "subnets": ["shop"],
                "routes": [{"destination": "10.9.0.0/16", "nexthop": "10.5.0.9"}],
                "adopt": True,
            }
        },
        "security_groups": {"www": {"ingress": [{"protocol": "tcp", "port": 443}], "adopt": True}},
        "security_group_rules": {
            "default-tcp-22": {
                "protocol": "tcp",
                "port": 22,
                "security_group": "default",
                "adopt": True,
            }
        },
        "ports": {
            "till-eth0": {
                "network": "shop-lan",
                "addresses": ["10.5.0.20"],
                "security_groups": ["www"],
                "ignore": ["name"],
                "adopt": port,
            }
        },
        "volumes": {"till-data": {"size": 1, "ignore": ["name"], "adopt": volume}},
        "server_groups": {"apart": {"policy": "soft-anti-affinity", "adopt": True}},
        "servers": {
            "till": {
                "image": "cirros",
                "flavor": "m1.tiny",
                "ports": ["till-eth0"],
                "volumes": ["till-data"],
                "metadata": {"motd": "$${var.x} costs $$${5}", "version": "1.10"},
                "server_group": "apart",
                "adopt": True,
            }
        },
        "floating_ips": {
            "till": {"network": "public", "port": "till-eth0", "address": address, "adopt": True}
        },
    }
    unread = "servers.*.user_data: it is not read from the cloud"
    assert re.findall("skipped (.*)", warnings) == [unread]
    check_it_only_adopts(work, member)
    assert f"stack={member.name} " in member.one("servers", "till")["description"]


def test_an_admin_exports_only_its_own_project_with_the_rarer_kinds(member, admin, work):
    """`admin` is purged first, since its router holds on to the member's subnet."""
    strangers = member.create("networks", name="a-stranger")["id"]
    body = {"network_id": strangers, "cidr": "10.7.0.0/24", "ip_version": 4}
    interface = {"subnet_id": member.create("subnets", **body)["id"]}
    router = admin.create("routers", name="hub")["id"]
    admin.call("network", "PUT", f"/routers/{router}/add_router_interface", interface)
    segment = {"provider:network_type": "vxlan"}
    network = admin.create("networks", name="core", mtu=1400, **segment)["id"]
    pool = admin.create("subnet_pools", name="pool", prefixes=["10.64.0.0/16"])["id"]
    cut = {"subnetpool_id": pool, "prefixlen": 24, "ip_version": 4, "gateway_ip": None}
    admin.create("subnets", name="core", network_id=network, enable_dhcp=False, **cut)
    qos = admin.create("qos_policies", name="slow")["id"]
    limit = {"bandwidth_limit_rule": {"max_kbps": 500}}
    admin.call("network", "POST", f"/qos/policies/{qos}/bandwidth_limit_rules", limit)
    parent = admin.create("ports", name="parent", network_id=network, security_groups=[])
    other = admin.create("networks", name="tagged", mtu=1300)["id"]
    mac = parent["mac_address"]
    child = admin.create(
        "ports", name="child", network_id=other, mac_address=mac, qos_policy_id=qos
    )
    tagged = {"port_id": child["id"], "segmentation_type": "vlan", "segmentation_id": 7}
    admin.create("trunks", name="uplink", port_id=parent["id"], sub_ports=[tagged])
    admin.create("address_groups", name="office", addresses=["192.0.2.0/24"])
    share = {"object_type": "network", "object_id": network, "action": "access_as_shared"}
    admin.create("rbac_policies", target_tenant=member.project, **share)
    formats = {"disk_format": "raw", "container_format": "bare"}
    image = admin.create("images", name="golden", os_distro="debian", **formats)["id"]
    binary = {"Content-Type": "application/octet-stream"}
    admin.call("image", "PUT", f"/images/{image}/file", data=b"\0" * 1024, headers=binary)
    admin.call("image", "POST", f"/images/{image}/members", {"member": member.project})

    offered = work.run("export")  # to apply `members` would accept the offer for the project
    assert "members" not in yaml.safe_load(offered.out)["openstack"]["images"]["golden"]
    assert "images.golden.members" in offered.err

    member.call("image", "PUT", f"/images/{image}/members/{member.project}", {"status": "accepted"})
    kinds, warnings = exported(work)

    assert "subnets" not in kinds["routers"]["hub"]
    assert f"routers.hub.subnets: subnet '{interface['subnet_id']}' is not in" in warnings
    assert kinds["networks"] == {
        "core": {"mtu": 1400, "adopt": True},
        "tagged": {"mtu": 1300, "adopt": True},
    }
    assert kinds["subnets"]["core"].items() >= {"gateway": False, "subnet_pool": "pool"}.items()
    assert kinds["subnet_pools"] == {"pool": {"prefixes": ["10.64.0.0/16"], "adopt": True}}
    assert kinds["qos_policies"] == {"slow": {"bandwidth_limit": {"max_kbps": 500}, "adopt": True}}
    assert kinds["ports"]["parent"]["security_groups"] == []
    assert kinds["ports"]["child"]["mac_address"] == mac
    assert kinds["trunks"]["uplink"]["subports"] == [{"port": "child", "vlan": 7}]
    assert kinds["rbac_policies"] == {
        "core": {"object": "core", "target_project": member.name, "adopt": True}
    }
    assert kinds["images"]["golden"]["members"] == [member.name]
    assert not kinds.keys() & {"flavors", "projects", "users", "aggregates", "quotas"}
    assert not re.search(UUID, str(kinds))
    assert "trueup has no field" not in warnings
    check_it_only_adopts(work, admin)


def test_awkward_names_get_keys_of_their_own_and_stay_as_they_are(work, member):
    names = ["twin", "twin", "public", "no", "0755", "${env.HOME}", "a: b #c", "cafe\u0301", ""]
    ids = [member.create("networks", name=name)["id"] for name in names]
    public = shared(member, "network", "/networks?name=public&router:external=true", "networks")
    member.create("routers", name="out", external_gateway_info={"network_id": public})

    kinds, _ = exported(work)

    assert len(kinds["networks"]) == len(names)
    assert {kinds["networks"][key]["adopt"] for key in ("twin", "twin-2")} == set(ids[:2])
    assert kinds["routers"]["out"]["external_network"] == public
    check_it_only_adopts(work, member)


def test_what_cannot_be_adopted_is_listed_with_its_reason(work, member):
    work.stack(
        "other",
        networks={"theirs": {}},
        subnets={"theirs": {"network": "theirs", "cidr": "10.1.0.0/24"}},
    )
    work.apply()
    theirs = member.one("networks", "theirs")["id"]
    wordy = member.create("networks", name="wordy", description="x" * 250)["id"]
    member.create("ports", name="mine", network_id=theirs)
    member.create("ports", name="on-wordy", network_id=wordy)
    member.create("ports", name="vip", network_id=theirs, device_owner="Octavia")
    work.file = "export.yaml"

    kinds, warnings = exported(work)

    assert {key: port["network"] for key, port in kinds.pop("ports").items()} == {
        "mine": "theirs",
        "on-wordy": "wordy",
    }
    assert kinds == {}
    for text in (warnings, (work.folder / work.file).read_text()):
        assert f"network 'theirs' ({theirs}): it belongs to stack 'other'" in text
        assert f"network 'wordy' ({wordy}): no room for the ownership mark" in text
        assert "Octavia manages it" in text
    check_it_only_adopts(work, member)


def test_a_lost_file_is_written_again_unless_it_would_delete_something(work, member):
    networks = {"lan": {"name": "Office LAN", "keep": True}}
    work.stack("lost", networks=networks, ports={"vip": {"network": "lan"}})
    work.apply()
    assert "name it with --stack" in work.run("export", status=1).err

    text = work.run("export", "--stack", "lost", "--cloud", "member").out

    assert yaml.safe_load(text)["openstack"] == {
        "cloud": "member",
        "networks": {"lan": {"name": "Office LAN", "keep": True, "adopt": True}},
        "ports": {"vip": {"network": "lan", "adopt": True}},
    }
    work.write(work.file, text)
    assert work.plan() == {}

    member.update("ports", member.one("ports", "vip")["id"], device_owner="Octavia")
    result = work.run("export", "--stack", "lost", status=1)
    assert "has ports.vip, which cannot be exported" in result.err
    assert result.out == ""


def test_a_lost_file_has_the_stacks_unmarked_objects_and_its_other_blocks(work, admin, member):
    rule = {"security_group": "g", "protocol": "tcp", "port": 22}
    blocks = {
        "openstack": {
            "keypairs": {"k": {"public_key": KEYS[0], "protect": True}},
            "aggregates": {"a": {"name": admin.name}},
            "server_groups": {"s": {"name": "apart", "policy": "soft-anti-affinity"}},
            "security_groups": {"g": {"ingress": [{"protocol": "tcp", "port": 80}]}},
            "security_group_rules": {"ssh": rule},
            "role_assignments": {
                "r": {"user": member.name, "role": "reader", "project": admin.name}
            },
            "quotas": {"q": {"project": member.name, "network": {"router": 7}}},
        },
        "openstack.twin": {"networks": {"n": {"name": "twin"}}},
        "openstack.far": {"cloud": "member", "networks": {"n": {}}},
    }
    work.write(work.file, {"stack": "lost"} | blocks)
    addresses = work.apply().keys()
    work.lose_database()
    try:
        text = work.run("export", "--stack", "lost").out
        work.write(work.file, text)
        assert work.plan() == {}
        assert work.show()["resources"].keys() == addresses
        assert yaml.safe_load(text)["openstack"]["keypairs"]["k"]["protect"] is True
    finally:
        blocks["openstack"]["keypairs"]["k"]["protect"] = False
        work.write(work.file, {"stack": "lost"} | blocks)
        work.apply()
        work.destroy()


@pytest.mark.parametrize("content", ["stack: mine\n", ""])
def test_a_file_that_exists_is_not_overwritten(work, content):
    file = work.write("stack.yaml", content)
    assert "is not overwritten" in work.run("export", "--out", "stack.yaml", status=2).err
    assert file.read_text() == content


def test_a_part_of_a_project_is_chosen_by_address_or_by_tag(work, member):
    ids = {name: member.create("networks", name=name)["id"] for name in ("web", "web2", "db")}
    port = member.create("ports", name="web", network_id=ids["db"])["id"]
    member.create("ports", name="vip", network_id=ids["db"], device_owner="Octavia")
    for path in (f"/ports/{port}", f"/networks/{ids['web2']}"):
        member.call("network", "PUT", f"{path}/tags", {"tags": ["shop"]})

    def chosen(*arguments):
        result = work.run("export", "--json", *arguments).json
        assert result["skipped"] == []
        kinds = yaml.safe_load(result["text"])["openstack"]
        return {f"{kind}.{key}" for kind, entries in kinds.items() for key in entries}

    assert chosen("--only", "networks.web*", "db") == {f"networks.{name}" for name in ids}
    assert chosen("--tag", "shop") == {"networks.web2", "ports.web"}
    assert (
        "Did you mean 'networks.web'?" in work.run("export", "--only", "networks.wb", status=2).err
    )
    kinds, _ = exported(work, "--only", "ports.*", "--tag", "shop")
    assert (kinds.keys(), kinds["ports"]["web"]["network"]) == ({"ports"}, "db")
    check_it_only_adopts(work, member)


def test_what_no_field_can_say_is_named(work, member):
    network = member.create("networks", name="lan")["id"]
    v6 = {"cidr": "fd00::/64", "ip_version": 6, "ipv6_address_mode": "slaac"}
    member.create("subnets", name="v6", network_id=network, **v6)
    scope = {"address_scope": {"name": "scope", "ip_version": 4}}
    scope = member.call("network", "POST", "/address-scopes", scope)["id"]
    pool = member.create("subnet_pools", name="p", prefixes=["10.0.0.0/8"], address_scope_id=scope)

    skipped = work.run("export", "--json").json["skipped"]

    member.delete("subnet_pools", pool["id"])
    member.call("network", "DELETE", f"/address-scopes/{scope}")
    assert {each["what"]: each["reason"] for each in skipped} == dict.fromkeys(
        ("subnet_pools.p.address_scope_id", "subnets.v6.ipv6_ra_mode"), "trueup has no field for it"
    )
